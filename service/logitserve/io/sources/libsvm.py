"""LibSVM text: each line is a label, then `index:value` for each value that is not zero."""

import codecs
import logging
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from logitserve.errors import InputError
from logitserve.execution.threads import ordered_map
from logitserve.io.inputs import Input
from logitserve.io.sources.arrays import Arrays, ArraySource
from logitserve.io.sources.text import LONGEST_ROW
from logitserve.model.fields import Vector
from logitserve.model.labels import index_labels
from logitserve.model.schema import Schema
from logitserve.options import spell
from logitserve.types import Integers

HIGHEST_INDEX = 2**25
# Each index up to the highest has weights and figures, whether or not a row uses it.
FREE_INDICES, INDICES_FOR_A_VALUE = 2**22, 16
LONGEST_LABEL = 100
CHUNK_BYTES = 2**20
NEWLINE, RETURN = b"\n\r"
WORD_ON_EACH_LINE = bytes.maketrans(b" \t\r", b"\n\n\n")
WORD = re.compile(rb"[^ \t\r\n]+")
PAIR = re.compile(rb"(\d{1,18}):([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)")


class Chunk(NamedTuple):
    """Whole lines with no comments. `labelled` is whether the file's first row has a label."""

    name: str
    first_line: int
    text: bytes
    labelled: bool


class ParsedChunk(NamedTuple):
    labels: np.ndarray | None
    counts: Integers
    indices: np.ndarray
    values: np.ndarray


class LibSvm(ArraySource):
    """The file does not say whether it numbers its features from 0 or from 1."""

    where_labels_go = "start each line with its label"

    def read(self) -> Arrays:
        """Index i is in column i."""
        if not (parts := list(ordered_map(_rows, _chunks(self.file)))):
            raise InputError(f"{self.name} holds no rows")
        labels, counts, indices, values = zip(*parts, strict=True)
        columns = np.concatenate(indices)
        index_type = sparse.get_index_dtype(maxval=len(columns))
        starts = np.concatenate([[0], *counts]).cumsum(dtype=index_type)
        shape = (len(starts) - 1, int(columns.max(initial=0)) + 1)
        matrix = sparse.csr_array((np.concatenate(values), columns, starts), shape=shape)
        matrix.sort_indices()
        return matrix, None if labels[0] is None else np.concatenate(labels)

    @classmethod
    def stack(cls, sources: Sequence["LibSvm"], arrays: Sequence[Any]) -> tuple[Any, int]:
        """From 1, as the format intends, unless a file uses the index 0."""
        if (first := sources[0].reading.first_index) is None:
            first = int(not any(map(_uses_zero, arrays)))
        width = max(1, max(X.shape[1] for X in arrays) - first)
        values = sum(X.nnz for X in arrays)
        if width > FREE_INDICES + INDICES_FOR_A_VALUE * values:
            name = max(zip(sources, arrays, strict=True), key=lambda it: it[1].shape[1])[0].name
            raise InputError(
                f"{name} uses the index {width + first - 1:,}, but there are only {values:,} "
                f"values in all. A model has figures for every index, which would take over "
                f"{56 * width >> 20:,} MiB; mend the index, or number the features without gaps"
            )
        parts = [each._renumbered(X, first, width) for each, X in zip(sources, arrays, strict=True)]
        return sparse.vstack(parts, format="csr"), first

    def load(self, *, labelled: bool, schema: Schema | None = None) -> Arrays:
        X, y = super().load(labelled=labelled)
        if schema is None or (width := schema.matrix_width) is None:
            return X, y
        trained = field.first_index if isinstance(field := schema.fields[0], Vector) else None
        if (first := self.reading.first_index) is None:
            first = self._first_index(X, width, trained)
        if trained is not None and X.shape[1] > first + width:
            message = "%s has indices above %d, which training never saw: they get no weight"
            logging.getLogger("logitserve").info(message, self.name, first + width - 1)
            X = X[:, : first + width]
        return self._renumbered(X, first, width), y

    def _first_index(self, X: Any, width: int, trained: int | None) -> int:
        """As in the model's training file. A file that looks otherwise is refused."""
        looks = 0 if _uses_zero(X) else 1 if X.shape[1] - 1 == width else None
        if len(firsts := {first for first in (looks, trained) if first is not None}) == 1:
            return firsts.pop()
        if not firsts:
            raise InputError(
                f"cannot tell whether {self.name} numbers its features from 0 or from 1; "
                f"say which with {spell('first_index')}"
            )
        retrain = f", or train again with {spell('first_index', 0)} if both count from 0"
        raise InputError(
            f"{self.name} seems to number its features from {looks}, and the model's training file "
            f"from {trained}; say how this file counts with {spell('first_index')}"
            f"{retrain if trained else ''}"
        )

    def _renumbered(self, X: Any, first: int, width: int) -> sparse.csr_array:
        """`width` columns, of which the first is the file's index `first`."""
        if first == 1 and _uses_zero(X):
            raise InputError(f"{self.name} uses the index 0, so {spell('first_index')} cannot be 1")
        if (used := X.shape[1] - 1) > (last := first + width - 1):
            raise InputError(f"{self.name} uses the index {used}, and the model's last is {last}")
        return sparse.csr_array((X.data, X.indices - first, X.indptr), shape=(X.shape[0], width))


def _uses_zero(X: sparse.csr_array) -> bool:
    return bool(X.indices.min(initial=1) == 0)


def _chunks(file: Input) -> Iterator[Chunk]:
    line, labelled = 1, None
    with file.open() as stream:
        while text := stream.read(CHUNK_BYTES) + (rest := stream.readline(LONGEST_ROW)):
            if len(rest) == LONGEST_ROW and b"\r" not in rest:
                line += text.count(b"\n", 0, -len(rest))
                raise InputError(
                    f"{file.name}, line {line}: the row is over {LONGEST_ROW >> 20} MiB"
                )
            text += b"" if text.endswith(b"\n") else stream.readline()
            text = text.removeprefix(codecs.BOM_UTF8)
            if b"#" in text:
                text = re.sub(rb"#[^\r\n]*", b"", text)
            if b"q" in text:
                text = re.sub(rb"qid:\d+(?!\S)", b"", text)
            if first := WORD.search(text):
                labelled = b":" not in first[0] if labelled is None else labelled
                yield Chunk(file.name, line, text, labelled)
            line += text.count(b"\n")


def _rows(chunk: Chunk) -> ParsedChunk:
    try:
        return _parse(b"\n" + chunk.text + b"\n", chunk.labelled)
    except ValueError as error:
        for number, line in enumerate(chunk.text.splitlines(), start=chunk.first_line):
            if fault := _line_fault(WORD.findall(line), chunk.labelled):
                raise InputError(f"{chunk.name}, line {number}: {fault}") from None
        raise InputError(f"{chunk.name} is not a LibSVM file: {error}") from None


def _parse(text: bytes, labelled: bool) -> ParsedChunk:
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
    return ParsedChunk(labels, counts, indices, values)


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
