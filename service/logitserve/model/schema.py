"""The fields that a model takes, and the weight columns that each one owns."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows, Fault
from logitserve.model import frames
from logitserve.model.columns import Column, encode_columns
from logitserve.model.encoded import Encoded, Entries
from logitserve.model.fields import AnyField, Number, Vector
from logitserve.model.fields.number import LARGEST, surely_finite
from logitserve.model.names import find_columns
from logitserve.model.rows import RowEncoder
from logitserve.types import Floats, Integers


class Schema(msgspec.Struct, frozen=True, eq=False, dict=True):
    """`ignored` names the columns that training left out; a row may carry them."""

    fields: tuple[AnyField, ...]
    ignored: tuple[str, ...] = ()

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        edges = accumulate((field.width for field in self.fields), initial=0)
        return tuple(slice(start, stop) for start, stop in pairwise(edges))

    @cached_property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    @cached_property
    def offsets(self) -> Floats:
        return np.concatenate([field.offsets for field in self.fields])

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([field.spreads for field in self.fields])

    @cached_property
    def dense_columns(self) -> Integers:
        """The weight column behind each column of `Encoded.dense`."""
        sparse = [field.is_sparse for field in self.fields]
        return np.flatnonzero(~np.repeat(sparse, [field.width for field in self.fields]))

    @cached_property
    def measurements(self) -> list[Integers]:
        """Groups of columns in the user's units: each vector, and all the numbers together."""
        placed = list(zip(self.fields, self.spans, strict=True))
        numbers = [span.start for field, span in placed if isinstance(field, Number)]
        vectors = [np.arange(s.start, s.stop) for field, s in placed if isinstance(field, Vector)]
        return [np.array(numbers), *vectors] if numbers else list(vectors)

    @cached_property
    def vector(self) -> Vector | None:
        """The only field, if it is a vector. A row can then be that vector, with no name."""
        return self._rows.vector

    @cached_property
    def matrix_width(self) -> int | None:
        """How many numbers make a row, if a row can be a plain list of numbers."""
        return self._rows.matrix_width

    @cached_property
    def _rows(self) -> RowEncoder:
        return RowEncoder(self.fields, self.spans, self.ignored)

    def encode(self, X: Any) -> Encoded:
        """Rows in any form that Python callers hold them. Like all below, it raises BadRows."""
        if frames.is_table(X):
            return self.encode_table(X)
        return self.encode_rows(X) if isinstance(X, list | tuple) else self.encode_matrix(X)

    def encode_rows(self, instances: Sequence[Any]) -> Encoded:
        """Rows as JSON gives them: lists in training order, or objects by field name."""
        return self._rows.encode(instances)

    def encode_columns(self, columns: Sequence[Column]) -> Encoded:
        """One column for each field, in order."""
        return encode_columns(self.fields, self.spans, columns)

    def encode_table(self, table: Any) -> Encoded:
        """A pandas, Polars or Arrow table, whose columns are matched by name."""
        given = frames.columns_by_name(table)
        if self.vector is not None and self.vector.name not in given:
            return self.encode_matrix(np.column_stack(list(given.values())))
        names = find_columns([field.name for field in self.fields], given, "the table")
        return self.encode_columns(list(map(frames.column_for, self.fields, map(given.get, names))))

    def encode_matrix(self, matrix: Any) -> Encoded:
        """An array or a SciPy sparse matrix, with a row for each instance. NaN is a gap."""
        if type(matrix) is not np.ndarray:
            if hasattr(matrix, "tocsr"):
                return self._encode_sparse(matrix)
            if np.ma.is_masked(matrix):
                matrix = np.where(matrix.mask, np.array(None), matrix.data)
            matrix = np.asarray(matrix)
        if matrix.dtype.kind not in "biuf":
            cells = np.frompyfunc(_nan_as_gap, 1, 1)(matrix)
            return self.encode_rows(np.atleast_1d(cells).tolist())
        matrix = matrix.astype(np.float64, copy=False)
        if matrix.shape[1:] == (self.matrix_width,) and surely_finite(matrix):
            return self._rows.of_numbers(matrix)
        self._check_shape(matrix.shape)
        return self.encode_columns([matrix] if self.vector else list(matrix.T))

    def takes_as_it_is(self, X: Any) -> bool:
        """Whether X is a SciPy matrix that is already the encoding of a sparse vector."""
        if getattr(X, "format", None) != "csr" or self.vector is None or not self.vector.sparse:
            return False
        return X.shape[1:] == (self.width,) and X.dtype.kind == "f" and surely_finite(X.data)

    def example(self) -> object:
        return {field.name: field.example() for field in self.fields}

    def _encode_sparse(self, matrix: Any) -> Encoded:
        self._check_shape(matrix.shape)
        if self.vector is None or not self.vector.sparse:
            return self.encode_matrix(matrix.toarray())
        rows = matrix.tocsr().astype(np.float64)  # A copy, which is ours to tidy.
        rows.sum_duplicates()
        if len(bad := np.flatnonzero(~(np.abs(rows.data) <= LARGEST))):
            row = int(np.searchsorted(rows.indptr, bad[0], side="right")) - 1
            cell = self.vector.column_name(int(rows.indices[bad[0]]))
            raise BadRows([Fault(row, self.vector.name, f"expected a finite number at {cell}")])
        return Encoded(np.empty((rows.shape[0], 0)), Entries(rows.indptr, rows.indices, rows.data))

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        rows = [(self.width,), self.vector.shape] if self.vector else [(len(self.fields),)]
        if shape[1:] not in rows:
            forms = (f"(rows, {', '.join(map(str, row))})" for row in dict.fromkeys(rows))
            message = f"expected an array of shape {' or '.join(forms)}, not {shape}"
            raise BadRows([Fault(None, None, message)])


def _nan_as_gap(cell: object) -> object:
    return None if isinstance(cell, float) and cell != cell else cell
