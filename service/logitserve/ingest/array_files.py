"""Files that hold a bare matrix rather than a table: NumPy archives, IDX images and LibSVM."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import InputError
from logitserve.ingest.arrays import array_dataset
from logitserve.ingest.dataset import Dataset
from logitserve.io.sources.array_kinds import kind_of
from logitserve.io.sources.idx import read_idx
from logitserve.io.sources.npz import read_npz
from logitserve.model.fields import Vector
from logitserve.model.schema import Schema

WHERE_LABELS_GO = {
    "npz": "save them in it as y",
    "idx": "name their file with --labels",
    "libsvm": "start each line with its label",
}


def is_array_file(path: Path) -> bool:
    return kind_of(path) is not None


def array_file_dataset(
    paths: Sequence[Path], labels: Path | None = None, first_index: int | None = None
) -> Dataset:
    """The rows of all `paths`, to train on."""
    kind, *others = set(map(kind_of, paths))
    if others or (labels and len(paths) > 1):
        raise InputError("several files must all be of one kind, and each hold its own labels")
    matrices, targets = zip(*(_read(path, labels) for path in paths), strict=True)
    for path, y in zip(paths, targets, strict=True):
        if y is None:
            raise InputError(f"{path} holds no labels; {WHERE_LABELS_GO[str(kind)]}")
    y = _joined(targets)
    if kind != "libsvm":
        return array_dataset(_joined(matrices), y)

    from scipy import sparse

    from logitserve.io.sources import libsvm_numbering as numbering

    first_index = numbering.for_training(matrices, first_index)
    width = max(1, max(matrix.shape[1] for matrix in matrices) - first_index)
    parts = [
        numbering.renumbered(path, matrix, first_index, width, drop_unseen=False)
        for path, matrix in zip(paths, matrices, strict=True)
    ]
    dataset = array_dataset(sparse.vstack(parts, format="csr"), y)
    field = msgspec.structs.replace(dataset.schema.fields[0], first_index=first_index)
    return replace(
        dataset,
        schema=msgspec.structs.replace(dataset.schema, fields=(field,)),
        notes=(*dataset.notes, f"Features are numbered from {first_index}."),
    )


def read_arrays(
    path: Path, labels: Path | None = None, *, schema: Schema, first_index: int | None = None
) -> tuple[Any, np.ndarray | None]:
    """The rows of `path`, to score with a model that has `schema`, and any labels."""
    if (width := schema.matrix_width) is None:
        raise InputError(
            f"{path} holds bare numbers, and this model needs a table with named columns"
        )
    X, y = _read(path, labels)
    if kind_of(path) != "libsvm":
        return X, y

    from logitserve.io.sources import libsvm_numbering as numbering

    field = schema.fields[0]
    trained = field.first_index if isinstance(field, Vector) else None
    if first_index is None:
        first_index = numbering.for_scoring(path, X, width, trained)
    return numbering.renumbered(path, X, first_index, width, drop_unseen=trained is not None), y


def _read(path: Path, labels: Path | None) -> tuple[Any, np.ndarray | None]:
    X: Any
    match kind_of(path):
        case "npz":
            X, y = read_npz(path)
        case "idx":
            X, y = read_idx(path), None
        case _:
            from logitserve.io.sources.libsvm import read_libsvm

            X, y = read_libsvm(path)
    if X.ndim < 2:
        raise InputError(
            f"{path} holds no rows of features: its shape is {X.shape}. Is it the labels?"
        )
    if labels is not None:
        if y is not None:
            raise InputError(f"{path} holds its own labels, so leave out {labels}")
        y = read_idx(labels)
    if y is not None and (y.ndim not in (1, 2) or len(y) != X.shape[0]):
        raise InputError(
            f"{path} holds {X.shape[0]:,} rows, but the labels in {labels or 'it'} "
            f"have the shape {y.shape}"
        )
    return X, y


def _joined(arrays: Sequence[Any]) -> Any:
    if len({array.shape[1:] for array in arrays}) > 1:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"the files hold arrays of different shapes: {shapes}")
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
