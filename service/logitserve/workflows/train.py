"""From labelled rows to a model, and on to a stored version."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.execution.memory import release_unused
from logitserve.execution.resources import UNBOUNDED, Resources, claim
from logitserve.execution.threads import single_threaded_blas
from logitserve.gate.evidence import Evidence
from logitserve.ingest.arrays import array_dataset
from logitserve.ingest.dataset import Dataset
from logitserve.io.addresses import Database, locate, scratch_space, stem
from logitserve.io.image_encoder import pixels_for
from logitserve.io.inputs import Address
from logitserve.io.options import Reading, Roles
from logitserve.model.containers import check_aligned, is_frame
from logitserve.model.fields.spelling import fold
from logitserve.model.label_sets import USUAL_SEPARATORS, as_cells, refuse_joined_labels
from logitserve.model.model import Model
from logitserve.model.pictures.files import stands_for_picture
from logitserve.model.targets import Multilabel
from logitserve.options import spell
from logitserve.training.footprint import within_budget
from logitserve.training.train import train
from logitserve.workflows.options import TrainOptions

if TYPE_CHECKING:
    from logitserve.workflows.publish import Publication

# What needs Arrow or the report is imported where it is used, so that fitting an array is quick.


class Trained(NamedTuple):
    """`notes` are what the user should hear: columns left out, rows with no label."""

    model: Model
    notes: tuple[str, ...]


@dataclass(frozen=True)
class TrainedVersion:
    name: str
    store: str
    model: Model
    notes: tuple[str, ...]
    publication: "Publication"


def train_version(
    data: Sequence[Address], options: TrainOptions, name: str | None, store: str, *, promote: bool
) -> TrainedVersion:
    """With no `name`, the model takes that of the first file."""
    from logitserve.store import check_name
    from logitserve.store.backends import backend
    from logitserve.workflows.publish import store_version

    name = _default_name(data[0]) if name is None else name
    check_name(name)
    backend(store).check_writable()
    options = _inheriting(options, name, store)
    model, notes = train_model(data, None, None, options, assess=options.test is None)
    publication = store_version(model, name, store, promote=promote)
    return TrainedVersion(name, store, publication.model, notes, publication)


def train_model(X: Any, y: Any, weights: Any, options: TrainOptions, *, assess: bool) -> Trained:
    """`X` is files, a frame or a matrix. Files hold their own labels and weights."""
    X = X if y is None else _with_pictures_named(X)
    files, limits = _files(X), options.limits
    _check_test(options)
    rule = options.decisions.rule()
    if limits.cluster and not files:
        raise InputError(f"{spell('cluster')} needs files for its workers to read; save X as one")
    with ExitStack() as stack:
        # Once woken, BLAS's own threads would spin on the cores that ours need.
        stack.enter_context(single_threaded_blas())
        resources, reading = UNBOUNDED, options.reading
        if files or limits.given():
            resources = stack.enter_context(claim(limits.memory, limits.cluster))
            reading = replace(reading, batch_memory=resources.batch_memory)
        if options.settings.encoder and (files or is_frame(X)):
            reading = replace(reading, pixels=pixels_for(options.settings.encoder))
        if files:
            from logitserve.ingest.files import open_dataset

            if y is not None or weights is not None:
                raise InputError("files hold their own labels and weights; pass target= or weight=")
            dataset = stack.enter_context(open_dataset(files, reading, options.roles, resources))
        else:
            dataset = _dataset_in_memory(X, y, weights, reading, options.roles, resources)
        if resources is not UNBOUNDED:
            dataset = within_budget(dataset, options.settings)
        settings = replace(options.settings, assess=True) if assess else options.settings
        evidence = Evidence.of(dataset, settings.class_weight)
        rule = rule or options.decisions.inherited_for(dataset.classes)
        notes = list(dataset.notes)
        trained = Trained(train(dataset, settings, rule, notes), tuple(notes))
        if trained.model.quality:
            evidence = replace(evidence, held_out=trained.model.quality)
        if options.test is not None:
            trained = _tested(trained, options, reading, resources)
    if resources.budget.reserved:
        release_unused()
    return Trained(evidence.attach(trained.model), trained.notes)


def _inheriting(options: TrainOptions, name: str, store: str) -> TrainOptions:
    """The live version's way to read columns, and its rule, unless it predicts something else."""
    from logitserve.store import load

    with suppress(InputError):  # A live version that cannot be read holds the new one back.
        live = load(name, store)
        target = fold(live.target.name or "")
        if fold(options.roles.target or target) == target:
            vector, reading = live.schema.vector, options.reading
            if vector and vector.first_index == 0 and reading.first_index is None:
                reading = replace(reading, first_index=0)  # Though no row may now use that index.
            multi_label = options.roles.multi_label or _multi_label_of(live)
            return replace(
                options,
                reading=reading,
                roles=replace(options.roles, live=live.schema, multi_label=multi_label),
                decisions=replace(options.decisions, inherited=getattr(live.target, "rule", None)),
            )
    return options


def _with_pictures_named(X: Any) -> Any:
    """A list of pictures stands for a table with one column."""
    if not (isinstance(X, list | tuple) and X and stands_for_picture(X[0])):
        return X
    import pyarrow as pa

    from logitserve.io.sources.frame import picture_column

    return pa.table({"image": picture_column(X)})


def _multi_label_of(live: Model) -> str | None:
    if isinstance(live.target, Multilabel):
        return live.target.separator
    joined = any(mark in str(label) for label in live.classes for mark in USUAL_SEPARATORS)
    return "none" if joined else None


def _files(X: Any) -> list[Any]:
    """The files that `X` names, if that is what it is."""
    items = X if isinstance(X, list | tuple) else [X]
    return list(items) if all(isinstance(item, str | os.PathLike) for item in items) else []


def _dataset_in_memory(
    X: Any, y: Any, weights: Any, reading: Reading, roles: Roles, resources: Resources
) -> Dataset:
    check_aligned(X=X, y=y, sample_weight=weights, group=roles.group, time=roles.time)
    if is_frame(X):
        from logitserve.ingest.frames import frame_dataset

        dataset = frame_dataset(X, y, weights, reading, roles, resources)
    else:
        keys, others = None, roles
        if roles.split == "rows" or not isinstance(roles.split_column, str | None):
            others = replace(roles, group=None, time=None)
        for name in (*others.given(), *reading.given()):
            if name != "multi_label":
                raise InputError(f"{spell(name)} is for a DataFrame or files, and X is an array")
        if y is None:
            raise InputError("pass the rows' labels as y")
        if roles.split_column is not None:
            from logitserve.ingest.frames import matrix_keys

            keys = matrix_keys(roles, np.shape(X)[0])
        y, separator = as_cells(y, roles.multi_label) or (y, None)
        dataset = array_dataset(X, y, weights, keys=keys, separator=separator)
        dataset = replace(dataset, split=roles.split) if roles.split else dataset
    if roles.multi_label is None and not dataset.label_sets:
        refuse_joined_labels(dataset.classes)
    return replace(dataset, resources=resources)


def _check_test(options: TrainOptions) -> None:
    """Before the training, which may be long."""
    if options.test_labels is not None and options.test is None:
        raise InputError(f"{spell('test_labels')} needs {spell('test')}")
    if options.test_query is not None and options.test is None:
        raise InputError(f"{spell('test_query')} needs {spell('test')}")
    for path in _files(options.test) + _files(options.test_labels)[:1] * bool(_files(options.test)):
        if Database.at(path, Path()):
            if not options.test_query:
                raise InputError(f"choose the rows to test on with {spell('test_query')}")
        elif "://" in str(path):
            with scratch_space() as scratch:
                locate(path, scratch)
        elif str(path) != "-" and not Path(path).exists():
            raise InputError(f"there is no file {path}")


def _tested(
    trained: Trained, options: TrainOptions, reading: Reading, resources: Resources
) -> Trained:
    from logitserve.evaluation.evaluate import quality_on_files
    from logitserve.ingest.frames import memory_source

    test, labels = options.test, options.test_labels
    if not (data := _files(test)):
        X, y = test if isinstance(test, tuple) and len(test) == 2 else (test, labels)
        check_aligned(X=X, y=y)
        separator = getattr(trained.model.target, "separator", None)
        data, labels, resources = [memory_source("the test rows", X, y, separator)], None, UNBOUNDED
    reading = replace(reading, labels=labels, query=options.test_query)
    quality, notes = quality_on_files(trained.model, data, reading, resources.cluster)
    return Trained(structs.replace(trained.model, quality=quality), trained.notes + notes)


def _default_name(address: Address) -> str:
    """The stem, less what a name cannot start with."""
    return stem(address).lstrip(".- ").rstrip() or "model"
