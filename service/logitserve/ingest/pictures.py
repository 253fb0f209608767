"""A column of pictures: paths, bytes, base64, or Hugging Face's `{bytes, path}`."""

import math
import os
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadValue, InputError
from logitserve.execution.threads import on_all_cores
from logitserve.ingest.casts import BYTES, PROBED_CELLS, TEXTS
from logitserve.io.strings import python_values
from logitserve.model.fields import Image
from logitserve.model.fields.spelling import MISSING_QUANTITY, fold
from logitserve.model.pictures.files import file_of, is_path, is_picture
from logitserve.model.pictures.pixel_format import Decoded, PixelFormat
from logitserve.model.schema import Schema
from logitserve.types import Integers

FEW_CELLS, BATCH_CELLS = 2**10, 2**22
# How each format's signature starts in base64.
ENCODED = re.compile(
    r"\s*(data:image/|iVBORw0K|[/_]9j[/_]|UklGR.{6}XRUJQ|Qk.{6}AAAAA|R0lGOD|SUk[qr]A|TU0A[KL])"
)


# Decoding tiny pictures is mostly Python, and threads that take turns at it only slow each other.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Pictures:
    """The cells as they were saved. A file is read only when its pixels are needed."""

    cells: pa.Array
    find_file: Callable[[str], os.PathLike[str]]
    place: Callable[[int], str]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Integers) -> "Pictures":
        return Pictures(self.cells.take(rows), self.find_file, partial(_place, self.place, rows))

    def values(self) -> list[Any]:
        """As the field reads them, with None for a gap."""
        return list(map(self._value, python_values(self.cells)))

    def decoded(self, pixels: PixelFormat) -> np.ndarray:
        """An array of objects, each Decoded or None, which holds nothing more of the batch."""
        values, result = self.values(), np.empty(len(self), object)

        def decode(rows: Sequence[int]) -> None:
            for row in (row for row in rows if values[row] is not None):
                try:
                    result[row] = Decoded(pixels.decode_file(checked_file(values[row])))
                except BadValue as error:
                    raise self.refusal(row, error) from None

        if not _is_tiny(pixels):
            on_all_cores(decode, range(len(self)))
        else:
            with _one_at_a_time:
                decode(range(len(self)))
        return result

    def refusal(self, row: int, error: BadValue) -> InputError:
        place, value = self.place(row), self._value(self.cells[row].as_py())
        if isinstance(value, os.PathLike) and Path(value).name not in f"{place} {error}":
            place += f" ({os.fspath(value)})"
        return InputError(f"{place}: {error}")

    def present(self) -> Integers:
        """The rows that hold something."""
        cells, held = self.cells, self.cells.is_valid().to_numpy(zero_copy_only=False)
        if cells.type in TEXTS[:2]:
            doubtful = pc.less(pc.binary_length(cells), 16).fill_null(False)
            rows = np.flatnonzero(doubtful.to_numpy(zero_copy_only=False))
        else:
            rows = np.flatnonzero(held)
        for some in np.array_split(rows, len(rows) // 64 + 1):
            held[some] = [value is not None for value in self[some].values()]
        return np.flatnonzero(held)

    def are_pictures(self) -> bool:
        """By the first cells that hold something. Names of files that are not there are text."""
        kind = self.cells.type
        named = pa.types.is_struct(kind) and {"bytes", "b64"} & {field.name for field in kind}
        if not (named or kind in TEXTS or kind in BYTES):
            return False
        cells = self.cells.drop_null() if self.cells.null_count else self.cells
        for cell in cells.slice(0, PROBED_CELLS).to_pylist():
            if isinstance(cell, str) and not (is_path(cell) or ENCODED.search(cell, 0, 40)):
                continue
            value = self._value(cell)
            if isinstance(value, os.PathLike):
                found = is_path(os.fspath(value)) and os.path.isfile(value)  # noqa: PTH113 - never raises
            else:
                found = is_picture(value) if isinstance(value, bytes) else isinstance(value, str)
            if found:
                return True
        return False

    def _value(self, cell: Any) -> Any:
        if isinstance(cell, str) and cell.startswith('{"'):  # An object in a column of text.
            with suppress(ValueError):
                cell = orjson.loads(cell)
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("b64") or cell.get("path")
        if not isinstance(cell, str):
            return None if cell in (None, b"") else cell
        if not is_path(cell):
            if fold(cell[:16]) in MISSING_QUANTITY:
                return None
            if ENCODED.match(cell):
                return cell
        return self.find_file(cell.strip())


def turn_to_decode(schema: Schema) -> AbstractContextManager[object]:
    """To be held while the fields read their pictures."""
    tiny = any(isinstance(field, Image) and _is_tiny(field.pixels) for field in schema.fields)
    return _one_at_a_time if tiny else nullcontext()


def _is_tiny(pixels: PixelFormat) -> bool:
    return math.prod(pixels.shape) <= FEW_CELLS


def checked_file(value: object) -> bytes | os.PathLike[str]:
    if (file := file_of(value)) is None:
        raise BadValue("expected a picture's path, its bytes, or those in base64")
    return file


def picture_rows(schema: Schema) -> int | None:
    """The most rows that a batch may have, where short cells stand for many pixels."""
    fields: list[Any] = [field for field in schema.fields if field.name in schema.picture_fields]
    cells = sum(math.prod(field.shape) for field in fields)
    return min(max(BATCH_CELLS // cells, 64), 1024) if cells else None


def _place(place: Callable[[int], str], rows: Integers, row: int) -> str:
    return place(int(rows[row]))
