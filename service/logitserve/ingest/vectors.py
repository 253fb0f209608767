"""A column of lists of numbers, such as embeddings, whether typed or written out in each cell."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadRows, Fault
from logitserve.ingest.casts import LISTS, TEXTS
from logitserve.model.fields.number import LARGEST, surely_finite
from logitserve.model.fields.spelling import MISSING_QUANTITY, fold
from logitserve.types import Floats

# What NumPy, PyTorch, Spark and R print around their numbers.
CALL = r"(?:[a-z]+\.)?(?:array|tensor|DenseVector)\("
WRAPPER = re.compile(rf"{CALL}(\[.*\])(?:,[^\[\]]*)?\)|c(\(.*\))", re.S)
SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
NUMBER = re.compile(r"[^\s,\[\]]+")
BRACKETS = str.maketrans("{(})", "[[]]")
# Cheap, so that other columns pay nothing. A row of bare numbers may as well be a phone number.
MAYBE_VECTOR = re.compile(
    rf"\s*(?:[\[{{(]|c\(|{CALL})[\s\[{{(]*(?:np\.\w+\()?[-+.\d]"
    r"|\s*(?:(?:[-+.\deE]+[\s,;|]+){15}|(?:-?\d+\.\d[-+\deE]*[\s,;|]+){2})[-+.\d]"
)
SAMPLED_TEXTS = 100


def is_list(kind: pa.DataType) -> bool:
    """Whether it is a list, or a list of lists, of numbers."""
    if not isinstance(kind, LISTS):
        return False
    inner = kind.value_type
    return bool(pa.types.is_integer(inner) or pa.types.is_floating(inner) or is_list(inner))


def mostly_vectors(texts: pa.Array) -> bool:
    """Whether nearly all of the texts spell vectors of one shape, or ones that were cut short."""
    sample = texts.take(np.arange(0, len(texts), len(texts) // SAMPLED_TEXTS + 1)).to_pylist()
    likely = list(filter(MAYBE_VECTOR.match, sample))
    if len(likely) <= len(sample) / 2:
        return False
    vectors = (parse_vector(text.replace("...,", "").replace("...", "")) for text in likely)
    shapes = Counter(vector.shape for vector in vectors if vector is not None and vector.size > 1)
    return max(shapes.values(), default=0) >= 0.9 * len(sample)


def parse_vector(text: str) -> Floats | None:
    """From [1, 2], [1 2], {1,2}, (1, 2), array([1., 2.]) or 1 2, nested or not."""
    with suppress(ValueError, TypeError):
        if (vector := np.array(orjson.loads(text))).ndim and vector.dtype.kind in "iuf":
            return vector.astype(np.float64, copy=False)
    text = found[1] or found[2] if (found := WRAPPER.fullmatch(text := text.strip())) else text
    text = SCALAR.sub(r"\1", text) if "np." in text else text
    if text[:1] + text[-1:] in ("[]", "{}", "()"):
        text = text[1:-1].translate(BRACKETS)
    separator = next((mark for mark in "|;," if mark in text), None)
    with suppress(ValueError):
        if "[" not in text:
            return np.array(text.split(separator), np.float64) if text.strip() else None
        text = NUMBER.sub(lambda number: repr(float(number[0])), text)
        text = text if separator else re.sub(r"(?<=[\d\]])\s+(?=[-\d\[])", ",", text)
        return np.array(orjson.loads(f"[{text}]"), np.float64)
    return None


def read_vectors(column: pa.Array, name: str) -> Floats:
    """An array with a row for each cell. A missing vector is a row of NaN."""
    if column.type in TEXTS:
        texts = enumerate(column.to_pylist())
        cells = {row: t for row, t in texts if t and fold(t[:9]) not in MISSING_QUANTITY}
        present = np.fromiter(cells, np.intp)
    else:
        present = np.flatnonzero(~column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    if not len(present):
        return np.empty((len(column), 0))
    refuse = _Refusal(present, name)
    if column.type in TEXTS:
        numbers = _from_texts(list(cells.values()), refuse)
    else:
        numbers = _from_lists(column.drop_null(), refuse)
    if not surely_finite(numbers):
        refuse(~(np.abs(numbers) <= LARGEST), "expected a list of finite numbers")
    if len(present) == len(column):
        return numbers
    vectors = np.full((len(column), *numbers.shape[1:]), np.nan)
    vectors[present] = numbers
    return vectors


class _Refusal:
    """Raises for the first of `rows` that has a bad element."""

    def __init__(self, rows: np.ndarray, name: str) -> None:
        self.rows, self.name = rows, name

    def __call__(self, bad: np.ndarray, message: str) -> None:
        if bad.any():
            row = self.rows[np.argmax(bad.reshape(len(self.rows), -1).any(axis=1))]
            raise BadRows([Fault(int(row), self.name, message)])


def _from_texts(texts: list[str], refuse: _Refusal) -> Floats:
    vectors = list(map(parse_vector, texts))
    shapes = [() if vector is None else vector.shape for vector in vectors]
    refuse(np.array(["..." in text for text in texts]), "this list was cut short as it was saved")
    refuse(np.array([not shape for shape in shapes]), "expected a list of numbers, like [1, 2]")
    ((usual, _),) = Counter(shapes).most_common(1)
    message = f"expected a list of {' × '.join(map(str, usual))} numbers, as in other rows"
    refuse(np.array([shape != usual or 0 in shape for shape in shapes]), message)
    return np.array(vectors)


def _from_lists(cells: pa.Array, refuse: _Refusal) -> Floats:
    refuse(np.full(len(refuse.rows), not is_list(cells.type)), "expected a list of numbers")
    shape: list[int] = []
    while isinstance(cells.type, LISTS):
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        shape.append(int(np.bincount(lengths).argmax()) or int(lengths.max()) or 1)
        refuse(lengths != shape[-1], f"expected a list of {shape[-1]} numbers, as in other rows")
        cells = cells.flatten()
    return np.asarray(cells.to_numpy(zero_copy_only=False), np.float64).reshape(-1, *shape)
