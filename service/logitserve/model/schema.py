"""The fields that a model takes, and the ways to read rows of them."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import BadRows, Fault
from logitserve.model.column_reader import Column, read_columns
from logitserve.model.containers import is_frame, is_sparse
from logitserve.model.entries import SciPyEntries
from logitserve.model.fields import AnyField, Image, Number, Vector
from logitserve.model.fields.number import LARGEST, surely_finite
from logitserve.model.pictures.files import is_path
from logitserve.model.row_reader import RowReader
from logitserve.model.rows import Place, Rows

CACHED_CELLS = 2**18
ALL = slice(None)


def ranges_of(rows: int, most: int) -> list[slice]:
    return [ALL] if rows <= most else [slice(at, at + most) for at in range(0, rows, most)]


class Schema(msgspec.Struct, frozen=True, eq=False, dict=True, forbid_unknown_fields=True):
    """`ignored` names the columns that training left out; a row may carry them."""

    fields: tuple[AnyField, ...]
    ignored: tuple[str, ...] = ()

    @cached_property
    def places(self) -> dict[str, Place]:
        edges = pairwise(accumulate((field.size for field in self.fields), initial=0))
        return {f.name: Place(i, slice(*next(edges))) for i, f in enumerate(self.fields)}

    @cached_property
    def measurements(self) -> list[Sequence[Number | Vector]]:
        """Fields whose values are judged together: all the numbers, and each vector."""
        numbers = [field for field in self.fields if isinstance(field, Number)]
        vectors = [[field] for field in self.fields if isinstance(field, Vector)]
        return [numbers, *vectors] if numbers else list(vectors)

    @cached_property
    def vector(self) -> Vector | None:
        """The only field, if it is a vector. A row can then be that vector, with no name."""
        return self._rows.vector

    @cached_property
    def picture_fields(self) -> tuple[str, ...]:
        return tuple(f.name for f in self.fields if isinstance(f, Image | Vector) and f.pixels)

    @cached_property
    def matrix_width(self) -> int | None:
        """How many numbers make a row, if a row can be a plain list of numbers."""
        return self._rows.matrix_width

    @cached_property
    def takes_empty_rows(self) -> bool:
        return all(field.gaps or field.rare_gaps for field in self.fields)

    @cached_property
    def _rows(self) -> RowReader:
        return RowReader(self.fields, self.places, self.ignored)

    def read(self, X: Any) -> Rows:
        """Rows in any form that Python callers hold them. Like all below, it raises BadRows."""
        _, read = self.row_ranges(X)
        return read(ALL)

    def row_ranges(
        self, X: Any, most: int = sys.maxsize
    ) -> tuple[list[slice], Callable[[slice], Rows]]:
        """Ranges of at `most` so many of X's rows that fit the cache, and a way to read one."""
        if isinstance(X, list | tuple):
            if self._rows.picture:
                X = [Path(row) if is_path(row) else row for row in X]
            return ranges_of(len(X), most), lambda rows: self.read_rows(X[rows])
        if type(X) is not np.ndarray and is_frame(X):
            from logitserve.ingest.frames import frame_ranges  # It loads Arrow; a server must not.

            return frame_ranges(self, X, most)
        sliceable = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
        rows = X.shape[0] if sliceable and X.ndim else 0
        if rows and X.size >= 2 * CACHED_CELLS:
            most = min(most, -(-rows * CACHED_CELLS // X.size))
        return ranges_of(rows, most), lambda span: self.read_matrix(X if span == ALL else X[span])

    def read_rows(self, instances: Sequence[Any]) -> Rows:
        """Rows as JSON gives them: lists in training order, or objects by field name."""
        return self._rows.read(instances)

    def read_columns(self, columns: Sequence[Column]) -> Rows:
        """One column for each field, in order."""
        return read_columns(self.fields, self.places, columns)

    def read_matrix(self, matrix: Any) -> Rows:
        """An array or a SciPy sparse matrix, with a row for each instance. NaN is a gap."""
        if type(matrix) is not np.ndarray:
            if is_sparse(matrix):
                return self._read_sparse(matrix)
            if np.ma.is_masked(matrix):
                matrix = np.where(matrix.mask, np.array(None), matrix.data)
            matrix = np.asarray(matrix)
        if matrix.dtype.kind not in "biuf":
            cells = np.frompyfunc(_nan_as_gap, 1, 1)(matrix)
            return self.read_rows(np.atleast_1d(cells).tolist())
        if self.vector is None and self._rows.picture and matrix.ndim > 1:
            return self.read_rows(list(matrix))
        matrix = matrix.astype(np.float64, copy=False)
        if matrix.shape[1:] == (self.matrix_width,) and surely_finite(matrix):
            return self._rows.of_numbers(matrix)
        self._check_shape(matrix.shape)
        return self.read_columns([matrix] if self.vector else list(matrix.T))

    def example(self) -> object:
        return {field.name: field.example() for field in self.fields}

    def _read_sparse(self, matrix: Any) -> Rows:
        self._check_shape(matrix.shape)
        if self.vector is None or not self.vector.sparse:
            return self.read_matrix(matrix.toarray())
        rows = matrix.tocsr()
        if not (rows.dtype.kind == "f" and surely_finite(rows.data)):
            rows = rows.astype(np.float64)
            for bad in np.flatnonzero(~(np.abs(rows.data) <= LARGEST)):
                row = int(np.searchsorted(rows.indptr, bad, side="right")) - 1
                cell = self.vector.element_name(int(rows.indices[bad]))
                fault = Fault(row, self.vector.name, f"expected a finite number at {cell}")
                raise BadRows([fault])
        entries = SciPyEntries(rows.indptr, rows.indices, rows.data, rows)
        return Rows(self.places, np.empty((rows.shape[0], 0)), {self.vector.name: entries})

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        rows = [(self.matrix_width,), self.vector.shape] if self.vector else [(len(self.fields),)]
        if shape[1:] not in rows:
            forms = (f"(rows, {', '.join(map(str, row))})" for row in dict.fromkeys(rows))
            message = f"expected an array of shape {' or '.join(forms)}, not {shape}"
            raise BadRows([Fault(None, None, message)])


def _nan_as_gap(cell: object) -> object:
    return None if isinstance(cell, float) and cell != cell else cell
