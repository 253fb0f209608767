"""A Dataset from the files that a user names."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from numpy.typing import DTypeLike

from logitserve.errors import InputError
from logitserve.execution.blocks import Block
from logitserve.execution.resources import UNBOUNDED, Resources
from logitserve.execution.shards import LocalShards, Shards
from logitserve.ingest.arrays import array_dataset
from logitserve.ingest.blocks import blocks_of
from logitserve.ingest.cluster_scan import ClusterScan
from logitserve.ingest.dataset import Dataset, KeyRule
from logitserve.ingest.learning import learn
from logitserve.ingest.parsing import Parsed, ParseOptions
from logitserve.ingest.profile import Profile
from logitserve.ingest.sampling import sampled_rows
from logitserve.ingest.scan import TableScan, labelled_rows
from logitserve.ingest.shares import share_out
from logitserve.io.inputs import Address
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.arrays import ArraySource
from logitserve.io.sources.base import Source, batches_of
from logitserve.io.sources.pictures import PictureFiles
from logitserve.io.sources.registry import open_sources
from logitserve.model.design import Design


@contextmanager
def open_dataset(
    data: Sequence[Address], reading: Reading, roles: Roles, resources: Resources = UNBOUNDED
) -> Iterator[Dataset]:
    """The Dataset can be used until the block ends."""
    wanted = list(
        filter(None, [roles.target, roles.weight, roles.split_column, *roles.drop, *roles.kinds])
    )
    with open_sources(data, reading, wanted) as sources:
        sources = [s.for_training() if isinstance(s, PictureFiles) else s for s in sources]
        if arrays := [source for source in sources if isinstance(source, ArraySource)]:
            if len(set(map(type, sources))) > 1 or (reading.labels and len(sources) > 1):
                raise InputError("several files must be of one kind, and each hold its own labels")
            dataset = _array_dataset(arrays, roles, resources)
        else:
            dataset = table_dataset(sources, reading, _as_declared(roles, sources[0]), resources)
        notes = (*(note for source in sources for note in source.notes), *dataset.notes)
        yield replace(dataset, resources=resources, notes=notes)


def table_dataset(
    sources: Sequence[Source], reading: Reading, roles: Roles, resources: Resources = UNBOUNDED
) -> Dataset:
    cluster = resources.cluster
    shares = share_out(sources, cluster) if cluster else []
    latest: list[TableScan | ClusterScan] = []

    def scan(parsing: ParseOptions) -> Profile:
        latest.clear()  # Frees its rows before the next scan reads them again.
        latest.append(
            ClusterScan(cluster, shares, parsing)
            if cluster
            else TableScan(partial(batches_of, sources), parsing, resources.budget)
        )
        if (profile := latest[0].profile) is None:
            raise InputError(f"{sources[0].name} has no rows")
        return profile

    learned = learn(sources, reading, roles, scan)
    classes = learned.classes

    chosen = partial(sampled_rows, sum(classes.rows), learned.schema, others=learned.row_bytes)

    @cache
    def sample(memory: int) -> Block:
        return labelled_rows(Parsed.join(latest[0].take(learned, chosen(memory))), learned)

    def encode(design: Design, dtype: DTypeLike, keys: KeyRule | None = None) -> Shards:
        if learned.schema.picture_fields and not cluster and resources.budget.has_room_for_rows():
            rows, memory = sum(classes.rows), resources.solver_memory
            if len(chosen(memory)) == rows:  # So decode them only once.
                return LocalShards(
                    blocks_of(sample(memory), design, len(classes.rows), dtype, keys)
                )
        return latest[0].encode(learned, design, dtype, keys)

    return Dataset(
        learned.schema,
        learned.design,
        classes.labels,
        classes.rows,
        encode,
        sample,
        learned.parsing.target,
        learned.notes,
        split=roles.split,
        label_sets=classes.sets,
    )


def _as_declared(roles: Roles, source: Source) -> Roles:
    """What a format says of its own columns holds unless the user says otherwise."""
    return replace(
        roles, target=roles.target or source.target, kinds={**source.kinds, **roles.kinds}
    )


def _array_dataset(sources: list[ArraySource], roles: Roles, resources: Resources) -> Dataset:
    name = sources[0].name
    if roles not in (Roles(), Roles(group="none")):
        raise InputError(f"{name} has no named columns, so no option can name one")
    if resources.cluster:
        raise InputError(f"{name} is read whole, so a cluster cannot share it; save it as Parquet")
    matrices, labels = zip(*(source.load(labelled=True) for source in sources), strict=True)
    X, first_index = sources[0].stack(sources, matrices)
    if first_index is not None and roles.live and (live := roles.live.vector):
        X.resize((X.shape[0], max(X.shape[1], live.width)))  # The last features may not occur.
    dataset = array_dataset(X, ArraySource.stack(sources, labels)[0], first_index=first_index)
    if not resources.budget.has_room_for_rows():
        log = logging.getLogger("logitserve")
        log.warning("%s is held whole, whatever the memory limit. CSV and Parquet stream.", name)
    if first_index is None:
        return dataset
    notes = (*dataset.notes, f"Features are numbered from {first_index}.")
    return replace(dataset, notes=notes)
