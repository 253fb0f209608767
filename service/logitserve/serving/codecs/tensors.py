"""From the Open Inference Protocol's tensors, in JSON or binary, to rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np

from logitserve.model.pictures.files import is_picture
from logitserve.serving.codecs import Rows, json_numbers
from logitserve.serving.codecs.json_rows import BATCH_BYTES, batches
from logitserve.serving.codecs.json_text import LONGEST_ROW, loads, row_too_long
from logitserve.serving.refusal import Invalid, invalid
from logitserve.serving.served import NumericForms

NUMERIC = {
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<u2"),
}
FIXED_SIZE = {**NUMERIC, "BOOL": np.dtype(bool)}
DATATYPES = {*FIXED_SIZE, "BYTES"}
BATCH_VALUES = 2**13


class Tensor(NamedTuple):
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
    count = max(1, min(BATCH_VALUES // sum(widths), BATCH_BYTES // row_bytes))
    while batch := [dict(zip(names, row, strict=True)) for row in islice(rows, count)]:
        yield batch


def _column(tensor: Tensor, width: int, columns: int) -> Iterator[Any]:
    # Not as arrays, since float64 would round a long integer that names a category.
    values = chain.from_iterable(map(_listed, _flat_batches(tensor, NumericForms(), columns)))
    return values if width == 1 else iter(lambda: list(islice(values, width)), [])


def _listed(batch: Rows) -> list[Any]:
    """NaN is the only way in which a binary tensor can say that a number is missing."""
    return batch if isinstance(batch, list) else [v if v == v else None for v in batch.tolist()]


def _regrouped(tensor: Tensor, width: int) -> Iterator[Rows]:
    left: Rows = []
    for batch in _flat_batches(tensor, NumericForms(((), tuple(tensor.shape[1:])))):
        if len(left):
            arrays = isinstance(left, np.ndarray) and isinstance(batch, np.ndarray)
            batch = np.concatenate([left, batch]) if arrays else _listed(left) + _listed(batch)
        whole = len(batch) - len(batch) % width
        left = batch[whole:]
        if not whole:
            continue
        if isinstance(batch, list):
            yield [batch[start : start + width] for start in range(0, whole, width)]
        else:
            yield batch[:whole].reshape(-1, width)


def _flat_batches(tensor: Tensor, forms: NumericForms, columns: int = 1) -> Iterator[Rows]:
    """The elements in row-major order, and exactly as many as the shape says."""
    data, shape = tensor.data, tensor.shape
    parts: Iterable[Rows]
    if tensor.binary:
        parts = _strings(tensor) if tensor.datatype == "BYTES" else _slices(_array(tensor), columns)
    elif bytes(data[:1]) != b"[":
        raise tensor.fault("expected a list as `data`, or `parameters.binary_data_size`")
    elif len(data) < json_numbers.SHORTEST:
        parts = (_flattened(tensor, loads(bytes(data))),)
    else:
        parts = (
            _flattened(tensor, batch) for batch in batches(data, 0, len(data) - 1, forms, columns)
        )
    left = math.prod(shape)
    for batch in parts:
        left -= len(batch)
        if left < 0:
            break
        yield batch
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
    size = 1 + 8 * BATCH_VALUES // columns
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
        if is_picture(data[start:end]) and b"\0" in (content := bytes(data[start:end])):
            yield [content]
            continue
        try:
            yield [str(data[start:end], "utf-8")]
        except UnicodeError:
            raise tensor.fault("strings must be UTF-8") from None
