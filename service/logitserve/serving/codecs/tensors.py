"""From the Open Inference Protocol's tensors, in JSON or binary, to rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from logitserve.serving.codecs import Rows, json_numbers
from logitserve.serving.codecs.json_rows import PIECE_BYTES, pieces
from logitserve.serving.codecs.json_text import LONGEST_ROW, loads, row_too_long
from logitserve.serving.refusal import Invalid, invalid
from logitserve.serving.served import Layouts

NUMERIC = {
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<u2"),
}
FIXED_SIZE = {**NUMERIC, "BOOL": np.dtype(bool)}
DATATYPES = {*FIXED_SIZE, "BYTES"}
VALUES_IN_A_RUN = 2**13


@dataclass(slots=True)
class Tensor:
    """`data` is a view of the body: JSON text, unless it is `binary`."""

    name: str
    datatype: str
    shape: list[int]
    data: memoryview
    binary: bool

    def fault(self, message: str) -> Invalid:
        return invalid(message, "inputs", self.name)

    def misshapen(self) -> Invalid:
        return self.fault(f"the data does not match the shape {self.shape}")


def matrix_rows(tensor: Tensor, shapes: Sequence[tuple[int, ...]]) -> Iterable[Rows]:
    """One tensor that holds whole rows, each in one of `shapes`."""
    if tuple(tensor.shape[1:]) not in shapes:
        raise tensor.fault(f"expected the shape {[-1, *shapes[0]]}, not {tensor.shape}")
    if tensor.binary:
        return (_array(tensor).reshape(tensor.shape),)
    return _regrouped(tensor, shapes[0][0])


def named_rows(tensors: Sequence[Tensor]) -> Iterator[Rows]:
    """One tensor for each field."""
    names = [tensor.name for tensor in tensors]
    if len(set(names)) < len(names) or len({tensor.shape[0] for tensor in tensors}) > 1:
        raise invalid("inputs must have different names, and the same number of rows", "inputs")
    widths = [math.prod(tensor.shape[1:]) for tensor in tensors]
    row_bytes = max(sum(len(tensor.data) for tensor in tensors) // tensors[0].shape[0], 1)
    if row_bytes > LONGEST_ROW or sum(widths) > LONGEST_ROW:
        raise row_too_long()
    rows = zip(*map(_column, tensors, widths, repeat(len(tensors))), strict=True)
    count = max(1, min(VALUES_IN_A_RUN // sum(widths), PIECE_BYTES // row_bytes))
    while run := [dict(zip(names, row, strict=True)) for row in islice(rows, count)]:
        yield run


def _column(tensor: Tensor, width: int, columns: int) -> Iterator[Any]:
    # With no layout, since float64 would round a long integer that names a category.
    values = chain.from_iterable(map(_listed, _flat_runs(tensor, Layouts(), columns)))
    return values if width == 1 else iter(lambda: list(islice(values, width)), [])


def _listed(run: Rows) -> list[Any]:
    """NaN is the only way in which a binary tensor can say that a number is missing."""
    return run if isinstance(run, list) else [v if v == v else None for v in run.tolist()]


def _regrouped(tensor: Tensor, width: int) -> Iterator[Rows]:
    left: Rows = []
    for run in _flat_runs(tensor, Layouts(((), tuple(tensor.shape[1:])))):
        if len(left):
            arrays = isinstance(left, np.ndarray) and isinstance(run, np.ndarray)
            run = np.concatenate([left, run]) if arrays else _listed(left) + _listed(run)
        whole = len(run) - len(run) % width
        left = run[whole:]
        if not whole:
            continue
        if isinstance(run, list):
            yield [run[start : start + width] for start in range(0, whole, width)]
        else:
            yield run[:whole].reshape(-1, width)


def _flat_runs(tensor: Tensor, layouts: Layouts, columns: int = 1) -> Iterator[Rows]:
    """The elements in row-major order, and exactly as many as the shape says."""
    data, shape = tensor.data, tensor.shape
    runs: Iterable[Rows]
    if tensor.binary:
        runs = _strings(tensor) if tensor.datatype == "BYTES" else _slices(_array(tensor), columns)
    elif bytes(data[:1]) != b"[":
        raise tensor.fault("expected a list as `data`, or `parameters.binary_data_size`")
    elif len(data) < json_numbers.SHORTEST:
        runs = (_flattened(tensor, loads(bytes(data))),)
    else:
        runs = (
            _flattened(tensor, piece) for piece in pieces(data, 0, len(data) - 1, layouts, columns)
        )
    left = math.prod(shape)
    for run in runs:
        left -= len(run)
        if left < 0:
            break
        yield run
    if left:
        raise tensor.misshapen()


def _flattened(tensor: Tensor, members: Rows) -> Rows:
    if isinstance(members, np.ndarray):
        return members.ravel()
    if members and isinstance(members[0], list):
        for length in tensor.shape[1:]:
            if any(not isinstance(member, list) or len(member) != length for member in members):
                raise tensor.misshapen()
            members = list(chain.from_iterable(members))
    return members


def _array(tensor: Tensor) -> np.ndarray:
    dtype = FIXED_SIZE[tensor.datatype]
    if len(tensor.data) != math.prod(tensor.shape) * dtype.itemsize:
        raise tensor.misshapen()
    array = np.frombuffer(tensor.data, dtype)
    return (array.astype(np.uint32) << 16).view(np.float32) if tensor.datatype == "BF16" else array


def _slices(array: np.ndarray, columns: int) -> Iterator[Rows]:
    size = 1 + 8 * VALUES_IN_A_RUN // columns
    return (array[start : start + size] for start in range(0, len(array), size))


def _strings(tensor: Tensor) -> Iterator[Rows]:
    """Each is a 4-byte length, then its bytes."""
    data, end = tensor.data, 0
    while end < len(data):
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise tensor.fault("a string runs past the end of the tensor's data")
        if end - start > LONGEST_ROW:
            raise row_too_long()
        try:
            yield [str(data[start:end], "utf-8")]
        except UnicodeError:
            raise tensor.fault("strings must be UTF-8") from None
