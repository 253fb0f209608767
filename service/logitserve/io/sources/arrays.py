"""What the files of a bare matrix share: NumPy archives, IDX images and LibSVM."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.addresses import locate
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import LazyBatch, Source
from logitserve.io.sources.idx import read_idx
from logitserve.model.schema import Schema
from logitserve.options import spell

Arrays: TypeAlias = tuple[Any, np.ndarray | None]


class ArraySource(Source):
    """It has no columns, and so no batches of cells: it is loaded whole, with any labels."""

    where_labels_go: str

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        super().__init__(file.name, pa.schema([]), [file])
        self.file, self.reading = file, reading

    def batches(self, partition: None = None) -> Iterator[LazyBatch]:
        return iter(())

    def read(self) -> Arrays:
        raise NotImplementedError

    def load(self, *, labelled: bool, schema: Schema | None = None) -> Arrays:
        """`schema` is that of the model which is to score the rows."""
        name, labels = self.name, self.reading.labels
        X, y = self.read()
        if X.ndim < 2:
            raise InputError(
                f"{name} holds no rows of features: its shape is {X.shape}. Is it the labels?"
            )
        if labels is not None:
            if y is not None:
                raise InputError(f"{name} holds its own labels, so leave out {labels}")
            y = read_idx(locate(labels, self.file.scratch))
        if y is None and labelled:
            advice = self.where_labels_go.format(labels=spell("labels"))
            raise InputError(f"{name} holds no labels; {advice}")
        if y is not None and (y.ndim not in (1, 2) or len(y) != X.shape[0]):
            raise InputError(
                f"{name} holds {X.shape[0]:,} rows, but the labels in {labels or 'it'} "
                f"have the shape {y.shape}"
            )
        return X, y

    @classmethod
    def stack(cls, sources: Sequence[Any], arrays: Sequence[Any]) -> tuple[Any, int | None]:
        """The sources' arrays as one, and the number that the files give its first column."""
        if len({array.shape[1:] for array in arrays}) > 1:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise InputError(f"the files hold arrays of different shapes: {shapes}")
        return np.concatenate(arrays) if len(arrays) > 1 else arrays[0], None


class Idx(ArraySource):
    where_labels_go = "name their file with {labels}"

    def read(self) -> Arrays:
        return read_idx(self.file), None
