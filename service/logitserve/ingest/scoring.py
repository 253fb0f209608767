"""Files to be scored, a batch at a time, with their columns matched to a model's fields."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.execution.blocks import judged_rows
from logitserve.execution.threads import ordered_map
from logitserve.ingest.encoding import field_columns, read_elements, read_fields
from logitserve.ingest.label_cells import read_labels
from logitserve.ingest.learning.spellings import FINAL_MARKS
from logitserve.ingest.learning.target import label_text
from logitserve.ingest.pictures import picture_rows
from logitserve.io.inputs import Address
from logitserve.io.options import Reading
from logitserve.io.sources.arrays import ArraySource
from logitserve.io.sources.base import BATCH_ROWS, Batch, LazyBatch, Source, batch_rows
from logitserve.io.sources.pictures import PictureFiles
from logitserve.io.sources.registry import open_sources
from logitserve.model.fields.spelling import MISSING_QUANTITY, is_number
from logitserve.model.label_sets import labels_in
from logitserve.model.labels import index_labels
from logitserve.model.model import Model
from logitserve.model.names import find_columns
from logitserve.model.rows import Rows, numbered
from logitserve.model.schema import Schema
from logitserve.model.targets import Multilabel
from logitserve.options import spell
from logitserve.progress import Progress
from logitserve.types import Integers, Label

T = TypeVar("T")
NO_LABEL, UNKNOWN_LABEL = -1, -2
# What a score takes with its copies. To cut batches costs time, so only many classes call for it.
SCORE_BYTES, MOST_SCORE_MEMORY = 48, 2**28


@dataclass(frozen=True)
class Scorable:
    """
    batch: the rows as they were saved. Those of a bare array have no columns.
    labels: class indices, NO_LABEL or UNKNOWN_LABEL; empty unless they were asked for. For a
        multi-label model, (rows, classes) of booleans.
    """

    batch: Batch
    rows: Rows
    labels: Integers
    unknown_labels: tuple[str, ...]

    def place(self, row: int) -> str:
        return self.batch.place(row)


class _Columns(NamedTuple):
    read: Callable[[Schema, Batch, Sequence[str], Reading], Rows]
    features: list[str]
    label: str | None


class ClassIndex:
    """Finds labels among a model's classes, in any letter case that leaves no doubt."""

    def __init__(self, classes: Sequence[Label]) -> None:
        self.exact = {label_text(str(label)): index for index, label in enumerate(classes)}
        folded = {name.casefold(): index for name, index in self.exact.items()}
        self.folded = folded if len(folded) == len(classes) else {}
        if set(folded) in ({"0", "1"}, {"false", "true"}):
            self.folded = {"0": 0, "1": 1, "false": 0, "true": 1} | folded

    def find(self, labels: Sequence[Label], codes: Integers) -> tuple[Integers, tuple[str, ...]]:
        """The class of `labels[code]` for each code, and the labels that are no class."""
        names = [label_text(str(label)) for label in labels]
        indices = list(map(self._index, names))
        unknown = (name for name, i in zip(names, indices, strict=True) if i == UNKNOWN_LABEL)
        return np.array(indices, np.intp)[codes], tuple(unknown)

    def _index(self, name: str) -> int:
        absent = NO_LABEL if name.casefold() in MISSING_QUANTITY else UNKNOWN_LABEL
        if name not in self.exact and (stem := name.rstrip(FINAL_MARKS))[-1:].isalpha():
            absent = self.exact.get(stem, self.folded.get(stem.casefold(), absent))
        return self.exact.get(name, self.folded.get(name.casefold(), absent))


class LabelSetIndex(ClassIndex):
    """Finds the labels in cells that hold several. One that the model lacks is left out."""

    def __init__(self, target: Multilabel) -> None:
        super().__init__(target.classes)
        self.target = target

    def find(self, labels: Sequence[Label], codes: Integers) -> tuple[Integers, tuple[str, ...]]:
        members, unknown = np.zeros((len(labels), len(self.target.classes)), bool), list[str]()
        for row, cell in zip(members, labels, strict=True):
            parts = labels_in(str(cell), self.target.separator)
            indices, lacking = super().find(parts, np.arange(len(parts)))
            row[indices[indices >= 0]] = True
            unknown += lacking
        return members[codes], tuple(dict.fromkeys(unknown))


@contextmanager
def open_scoring(
    model: Model, data: Sequence[Address | Source], reading: Reading, *, labelled: bool = False
) -> Iterator["Scoring"]:
    wanted = [*(field.name for field in model.schema.fields), *model.schema.ignored]
    if labelled and model.target.name:
        wanted.insert(0, model.target.name)
    with open_sources(data, reading, wanted) as sources:
        for note in (note for source in sources for note in source.notes):
            logging.getLogger("logitserve").warning("%s", note)
        yield Scoring(model, sources, reading, labelled)


def read_batches(
    model: Model, data: Sequence[Address | Source], reading: Reading, *, labelled: bool = False
) -> Iterator[Scorable]:
    with open_scoring(model, data, reading, labelled=labelled) as scoring:
        yield from scoring.map(lambda rows: rows)


class Scoring:
    """Refuses a file that lacks a column at once, before any row is read."""

    def __init__(
        self, model: Model, sources: Sequence[Source], reading: Reading, labelled: bool = False
    ) -> None:
        self.model, self.sources, self.reading, self.labelled = model, sources, reading, labelled
        self._columns = {source: self._match(source) for source in sources if source.columns}
        target = model.target
        self._several = isinstance(target, Multilabel)
        self._classes = (
            LabelSetIndex(target) if isinstance(target, Multilabel) else ClassIndex(target.classes)
        )

    def map(
        self, function: Callable[[Scorable], T], batches: Iterable[LazyBatch] | None = None
    ) -> Iterator[T]:
        """`function` of each batch, or of only `batches`, in order. It runs on several threads."""
        jobs = self._jobs() if batches is None else self._table_jobs(batches)
        done, progress = 0, Progress("Scored {:,} rows")

        def run(job: Callable[[], Scorable]) -> tuple[int, T]:
            batch = job()
            return len(batch.rows), function(batch)

        for count, result in ordered_map(run, jobs):
            progress(done := done + count)
            yield result

    def _jobs(self) -> Iterator[Callable[[], Scorable]]:
        for source in self.sources:
            if isinstance(source, ArraySource):
                yield from self._array_jobs(source)
            else:
                yield from self._table_jobs(source.batches())

    def _table_jobs(self, batches: Iterable[LazyBatch]) -> Iterator[Callable[[], Scorable]]:
        limits, classes = [picture_rows(self.model.schema)], len(self.model.classes)
        if BATCH_ROWS * classes * SCORE_BYTES > min(self.reading.batch_memory, MOST_SCORE_MEMORY):
            limits.append(judged_rows(classes))
        if most := min(filter(None, limits), default=None):
            batches = _cut(batches, most)
        return (partial(self._read, batch) for batch in batches)

    def _match(self, source: Source) -> _Columns:
        schema, label = self.model.schema, None
        if isinstance(source, PictureFiles) and not schema.picture_fields:
            raise InputError(f"{source.name} holds pictures, and this model takes none")
        if self.labelled:
            if isinstance(source, PictureFiles):
                source.check_classes()
            if (target := source.target or self.model.target.name) is None:
                raise InputError(f"name the labels' column in {source.name} with {spell('target')}")
            (label,) = find_columns([target], source.columns, source.name)
        columns = [name for name in source.columns if name != label]
        if (names := field_columns(schema, columns, source.name)) is not None:
            return _Columns(read_fields, names, label)
        counting = ([str(n + first) for n in range(len(columns))] for first in (0, 1))
        if all(map(is_number, columns)) and columns not in counting:
            advice = f"pass {spell('header', False)}"
            raise InputError(f"{source.name} starts with numbers, not names; {advice}")
        return _Columns(read_elements, columns, label)

    def _read(self, load: LazyBatch) -> Scorable:
        schema, batch = self.model.schema, load()
        read, names, label = self._columns[batch.source]
        # An empty row is a row of gaps to a model that takes one, and otherwise no row at all.
        if not schema.takes_empty_rows:
            batch = batch.without_filler()
        with batch.naming_lines():
            rows = read(schema, batch, names, self.reading)
            if label is None:
                return Scorable(batch, rows, np.empty(0, np.intp), ())
            labels = read_labels(batch, label, several=self._several)
        return Scorable(batch, rows, *self._classes.find(labels.texts.to_pylist(), labels.codes))

    def _array_jobs(self, source: ArraySource) -> Iterator[Callable[[], Scorable]]:
        schema = self.model.schema
        if schema.matrix_width is None:
            raise InputError(
                f"{source.name} holds bare numbers, and this model needs a table with named columns"
            )
        X, y = source.load(labelled=self.labelled, schema=schema)
        index = numbered if self._several else index_labels
        classes, codes = index(y) if self.labelled and y is not None else ((), np.empty(0, np.intp))
        labels, unknown = self._classes.find(classes, codes)
        step = min(batch_rows(X.size / max(X.shape[0], 1)), judged_rows(len(self.model.classes)))

        def read(start: int) -> Scorable:
            batch = Batch(source, pa.table({}), partial(source.row_place, start + 1))
            with batch.naming_lines():
                rows = schema.read_matrix(X[start : start + step])
            return Scorable(batch, rows, labels[start : start + step], unknown)

        return (partial(read, start) for start in range(0, X.shape[0], step))


def _cut(batches: Iterable[LazyBatch], most: int) -> Iterator[LazyBatch]:
    for load in batches:
        batch = load()
        for first in range(0, len(batch) or 1, most):
            yield partial(batch.take, np.arange(first, min(first + most, len(batch))))
