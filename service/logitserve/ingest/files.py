"""A Dataset from the files that a user names."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from logitserve.errors import InputError
from logitserve.execution.resources import UNBOUNDED, Resources
from logitserve.ingest.array_files import array_file_dataset, is_array_file
from logitserve.ingest.cluster_scan import ClusterScan
from logitserve.ingest.dataset import Dataset
from logitserve.ingest.learning import learn
from logitserve.ingest.parsing import Plan
from logitserve.ingest.profile import Profile
from logitserve.ingest.scan import TableScan
from logitserve.ingest.shares import deal
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.base import Table, pieces_of
from logitserve.io.sources.opening import Input, find_inputs, open_table

log = logging.getLogger("logitserve")

Surveyor = Callable[[Plan], TableScan | ClusterScan]


@contextmanager
def open_dataset(
    paths: Sequence[Path], reading: Reading, roles: Roles, resources: Resources = UNBOUNDED
) -> Iterator[Dataset]:
    """The Dataset can be used until the block ends."""
    with find_inputs(paths) as inputs:
        arrays = all(is_array_file(source.path) for source in inputs)
        dataset = (_of_arrays if arrays else _of_tables)(inputs, reading, roles, resources)
        yield replace(dataset, memory=resources.solver_memory)


def table_dataset(
    tables: Sequence[Table], reading: Reading, roles: Roles, surveyor: Surveyor | None = None
) -> Dataset:
    surveyor = surveyor or partial(TableScan, partial(pieces_of, tables), bound=UNBOUNDED.bound)
    latest: list[TableScan | ClusterScan] = []

    def survey(plan: Plan) -> Profile:
        latest.clear()  # Frees its rows before the next survey reads them again.
        latest.append(surveyor(plan))
        if (profile := latest[0].profile) is None:
            raise InputError(f"{tables[0].name} has no rows")
        return profile

    learned = learn(tables, reading, roles, survey)
    classes, encode = learned.classes, partial(latest[0].encode, learned)
    return Dataset(
        learned.schema, classes.labels, classes.rows, encode, learned.plan.target, learned.notes
    )


def _of_tables(
    inputs: list[Input], reading: Reading, roles: Roles, resources: Resources
) -> Dataset:
    if reading.labels:
        raise InputError("--labels is for IDX images; name a table's labels with --target")
    wanted = list(filter(None, [roles.target, roles.weight, *roles.drop, *roles.kinds]))
    tables = [open_table(source, wanted, reading) for source in inputs]
    surveyor: Surveyor = partial(TableScan, partial(pieces_of, tables), bound=resources.bound)
    if cluster := resources.cluster:
        surveyor = partial(ClusterScan, cluster, deal(inputs, tables, cluster))
    return table_dataset(tables, reading, roles, surveyor)


def _of_arrays(
    inputs: list[Input], reading: Reading, roles: Roles, resources: Resources
) -> Dataset:
    name, files = inputs[0].name, [source.path for source in inputs]
    if roles != Roles():
        raise InputError(f"{name} has no named columns, so no option can name one")
    if resources.cluster:
        raise InputError(f"{name} is read whole, so --cluster cannot share it; save it as Parquet")
    dataset = array_file_dataset(files, reading.labels, reading.first_index)
    if not resources.bound.has_room_for_rows():
        log.warning("%s is held whole, which may exceed --memory. CSV and Parquet stream.", name)
    return dataset
