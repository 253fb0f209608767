"""LibSVM text: each line is a label, then `index:value` for each value that is not zero."""

import codecs
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from logitserve.errors import InputError
from logitserve.execution.parallel import ordered_map
from logitserve.io.sources.compression import opened
from logitserve.model.labels import index_labels
from logitserve.types import Integers

HIGHEST_INDEX = 2**25
LONGEST_LABEL = 100
CHUNK_BYTES = 2**20
NEWLINE, RETURN = b"\n\r"
WORD_ON_EACH_LINE = bytes.maketrans(b" \t\r", b"\n\n\n")
WORD = re.compile(rb"[^ \t\r\n]+")
PAIR = re.compile(rb"(\d{1,18}):([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


class Chunk(NamedTuple):
    """Whole lines with no comments. `labelled` is whether the file's first row has a label."""

    path: Path
    first_line: int
    text: bytes
    labelled: bool


class Rows(NamedTuple):
    labels: np.ndarray | None
    counts: Integers
    indices: np.ndarray
    values: np.ndarray


def read_libsvm(path: Path) -> tuple[sparse.csr_array, np.ndarray | None]:
    """The rows, with index i in column i, and their labels unless no line has one."""
    parts = list(ordered_map(_rows, _chunks(path)))
    if not parts:
        raise InputError(f"{path} holds no rows")
    labels, counts, indices, values = zip(*parts, strict=True)
    columns = np.concatenate(indices)
    starts = np.concatenate([[0], *counts]).cumsum(
        dtype=sparse.get_index_dtype(maxval=len(columns))
    )
    shape = (len(starts) - 1, int(columns.max(initial=0)) + 1)
    matrix = sparse.csr_array((np.concatenate(values), columns, starts), shape=shape)
    matrix.sort_indices()
    return matrix, None if labels[0] is None else np.concatenate(labels)


def _chunks(path: Path) -> Iterator[Chunk]:
    line, labelled = 1, None
    with opened(path) as file:
        while text := file.read(CHUNK_BYTES) + file.readline():
            text = text.removeprefix(codecs.BOM_UTF8)
            if b"#" in text:
                text = re.sub(rb"#[^\r\n]*", b"", text)
            if b"q" in text:
                text = re.sub(rb"qid:\d+(?!\S)", b"", text)
            if first := WORD.search(text):
                labelled = b":" not in first[0] if labelled is None else labelled
                yield Chunk(path, line, text, labelled)
            line += text.count(b"\n")


def _rows(chunk: Chunk) -> Rows:
    try:
        return _parse(b"\n" + chunk.text + b"\n", chunk.labelled)
    except ValueError as error:
        for number, line in enumerate(chunk.text.splitlines(), start=chunk.first_line):
            if fault := _line_fault(WORD.findall(line), chunk.labelled):
                raise InputError(f"{chunk.path}, line {number}: {fault}") from None
        raise InputError(f"{chunk.path} is not a LibSVM file: {error}") from None


def _parse(text: bytes, labelled: bool) -> Rows:
    """With one word on each line and the labels cut out, this is a CSV file that Arrow can read."""
    original = np.frombuffer(text, np.uint8)
    words = np.frombuffer(bytearray(text).translate(WORD_ON_EACH_LINE), np.uint8)
    starts, ends = (np.flatnonzero(np.diff(words == NEWLINE)) + 1).reshape(-1, 2).T
    breaks = np.flatnonzero((original == NEWLINE) | (original == RETURN))
    line_edges = np.unique(starts.searchsorted(breaks))
    firsts, counts = line_edges[:-1], np.diff(line_edges) - labelled
    labels = _cut_labels(words, starts[firsts], ends[firsts]) if labelled else None
    table = pyarrow.csv.read_csv(
        pa.py_buffer(words),
        pyarrow.csv.ReadOptions(column_names=["i", "v"], use_threads=False, block_size=len(words)),
        pyarrow.csv.ParseOptions(delimiter=":", quote_char=False),
        pyarrow.csv.ConvertOptions(column_types={"i": "int32", "v": "float64"}, null_values=[]),
    )
    # DLPack, because Arrow's to_numpy spends a third of a second importing pandas.
    indices, values = (np.from_dlpack(pa.concat_arrays(column.chunks)) for column in table.columns)
    if not (np.isfinite(values).all() and ((indices >= 0) & (indices <= HIGHEST_INDEX)).all()):
        raise ValueError("a value or an index is out of range")
    places = np.repeat(np.arange(len(counts)) * (HIGHEST_INDEX + 1), counts) + indices
    if not (places[1:] > places[:-1]).all() and not np.diff(np.sort(places)).all():
        raise ValueError("an index is repeated")
    return Rows(labels, counts, indices, values)


def _cut_labels(words: np.ndarray, starts: Integers, ends: Integers) -> np.ndarray:
    """The labels between `starts` and `ends`, which are blanked in `words`."""
    if (width := int((ends - starts).max())) > LONGEST_LABEL:
        raise ValueError("a label is too long")
    # A shorter label is padded with the line break that follows it.
    places = np.minimum(starts[:, None] + np.arange(width + 1), ends[:, None])
    padded, which = np.unique(words[places].view(f"S{width + 1}").ravel(), return_inverse=True)
    words[places] = NEWLINE
    spellings = [word.rstrip(b"\n") for word in padded.tolist()]
    if any(map(_label_fault, spellings)):
        raise ValueError("a label is wrong")
    # `+1` and `1.0` are both the class 1. Any other label keeps its spelling.
    classes, indices = index_labels(
        [re.sub(rb"^\+?(-?\d+)(\.0*)?$", rb"\1", s) for s in spellings], from_file=True
    )
    return np.array(classes)[indices[which]]


def _label_fault(label: bytes) -> str | None:
    if b":" in label:
        return "it has no label, unlike the first row"
    if b"," in label:
        return f"{_shown(label)} is several labels, and a row can have only one class"
    if label.lower() in (b"nan", b"na", b"?") or not re.fullmatch(rb"[!-~]+", label):
        return f"{_shown(label)} is not a label"
    return f"its label is over {LONGEST_LABEL} characters" if len(label) > LONGEST_LABEL else None


def _line_fault(words: list[bytes], labelled: bool) -> str | None:
    if words and labelled and (fault := _label_fault(words.pop(0))):
        return fault
    seen = set()
    for word in words:
        if not (pair := PAIR.fullmatch(word)) or math.isinf(float(pair[2])):
            return f"expected index:value with a finite value, but found {_shown(word)}"
        if (index := int(pair[1])) > HIGHEST_INDEX:
            return f"index {index:,} is above the limit of {HIGHEST_INDEX:,}"
        if index in seen:
            return f"index {index} appears twice"
        seen.add(index)
    return None


def _shown(word: bytes) -> str:
    return repr(word[:40].decode(errors="replace"))
