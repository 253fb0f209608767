"""LibSVM text: each line is a label, then `index:value` for each value that is not zero."""

import codecs
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from logitserve.data.array_files.opening import opened
from logitserve.errors import InputError
from logitserve.model.types import Floats, Integers

HIGHEST_INDEX = 2**25
CHUNK_BYTES = 2**24
IGNORED = re.compile(rb"#.*|[ \t]qid:\d+")
PAIR = re.compile(rb"(\d{1,18}):([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")
PAIR_ON_EACH_LINE = bytes.maketrans(b" \t", b"\n\n")


class Chunk(NamedTuple):
    labels: list[bytes]
    counts: Integers
    indices: Integers
    values: Floats


def read_libsvm(path: Path) -> tuple[sparse.csr_array, np.ndarray | None]:
    """The rows, with index i in column i, and their labels unless no line has one."""
    chunks, first_line = [], 1
    with opened(path) as file:
        while text := file.read(CHUNK_BYTES) + file.readline():
            text = text.removeprefix(codecs.BOM_UTF8)
            lines = text.splitlines()
            if b"#" in text or b"qid:" in text:
                lines = [IGNORED.sub(b"", line) for line in lines]
            labelled = next((bool(chunk.labels[0]) for chunk in chunks), None)
            try:
                chunk = _parse(lines, labelled)
            except ValueError as error:
                raise _first_fault(path, lines, first_line, labelled, error) from None
            chunks += [chunk] if chunk.labels else []
            first_line += len(lines)
    if not chunks:
        raise InputError(f"{path} holds no rows")
    labels, counts, indices, values = zip(*chunks, strict=True)
    starts = np.concatenate([[0], *counts]).cumsum()
    columns = np.concatenate(indices)
    shape = (len(starts) - 1, int(columns.max(initial=0)) + 1)
    matrix = sparse.csr_array((np.concatenate(values), columns, starts), shape=shape)
    matrix.sort_indices()
    return matrix, _labels([label for part in labels for label in part])


def _split(line: bytes) -> tuple[bytes, bytes]:
    """A line's label, which is empty if it has none, and its pairs."""
    label, *pairs = line.split(None, 1)
    return (b"", line) if b":" in label else (label, pairs[0] if pairs else b"")


def _parse(lines: list[bytes], labelled: bool | None) -> Chunk:
    """Raises ValueError for any fault; `_first_fault` then finds it line by line."""
    rows = [_split(line) for line in lines if line and not line.isspace()]
    labels = [label for label, _ in rows]
    counts = np.array([pairs.count(b":") for _, pairs in rows], np.int64)
    # With one pair on each line this is a CSV file, which Arrow parses on all cores.
    text = b"\n".join([b"index:value", *(pairs for _, pairs in rows), b""])
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.translate(PAIR_ON_EACH_LINE)),
        parse_options=pyarrow.csv.ParseOptions(delimiter=":", quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types={"index": pa.int32(), "value": pa.float64()}, null_values=[]
        ),
    )
    # DLPack, because Arrow's to_numpy spends a third of a second importing pandas.
    indices, values = (np.from_dlpack(pa.concat_arrays(column.chunks)) for column in table.columns)
    if not (np.isfinite(values).all() and ((indices >= 0) & (indices <= HIGHEST_INDEX)).all()):
        raise ValueError("a value or an index is out of range")
    places = np.repeat(np.arange(len(rows)) * (HIGHEST_INDEX + 1), counts) + indices
    if not (places[1:] > places[:-1]).all() and not np.diff(np.sort(places)).all():
        raise ValueError("an index is repeated")
    if labelled is None:
        labelled = bool(labels and labels[0])
    if any(_label_fault(label, labelled) for label in set(labels)):
        raise ValueError("a label is wrong")
    return Chunk(labels, counts, indices, values)


def _label_fault(label: bytes, labelled: bool) -> str | None:
    if bool(label) != labelled:
        return f"it has {'a' if label else 'no'} label, unlike the first row"
    if b"," in label:
        return f"{_shown(label)} is several labels, and a row can have only one class"
    if label.lower() in (b"nan", b"?") or not label.isascii():
        return f"{_shown(label)} is not a label"
    return None


def _pairs_fault(pairs: bytes) -> str | None:
    seen = set()
    for word in pairs.split():
        if not (pair := PAIR.fullmatch(word)) or math.isinf(float(pair[2])):
            return f"expected index:value with a finite value, but found {_shown(word)}"
        if (index := int(pair[1])) > HIGHEST_INDEX:
            return f"index {index:,} is above the limit of {HIGHEST_INDEX:,}"
        if index in seen:
            return f"index {index} appears twice"
        seen.add(index)
    return None


def _first_fault(
    path: Path, lines: list[bytes], first_line: int, labelled: bool | None, error: ValueError
) -> InputError:
    for number, line in enumerate(lines, start=first_line):
        if line.strip():
            label, pairs = _split(line)
            labelled = bool(label) if labelled is None else labelled
            if fault := _label_fault(label, labelled) or _pairs_fault(pairs):
                return InputError(f"{path}, line {number}: {fault}")
    return InputError(f"{path} is not a LibSVM file: {error}")


def _shown(word: bytes) -> str:
    return repr(word[:40].decode(errors="replace"))


def _labels(words: list[bytes]) -> np.ndarray | None:
    if not words[0]:
        return None
    # `+1` and `1.0` are both the class 1. Any other label keeps its spelling.
    names = {word: re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", word.decode()) for word in set(words)}
    return np.array([names[word] for word in words], dtype=object)
