"""What training leaves with a model for the gate. It is never stored, copied or pickled."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.ingest.dataset import Dataset
from logitserve.model.entries import Entries
from logitserve.model.fields import AnyField, Category, Image
from logitserve.model.fields.base import Substitute
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.model.rows import Distinct, Rows
from logitserve.model.schema import Schema
from logitserve.types import Floats

# The second gives 500 rows of any width.
SAMPLE_MEMORY, MEMORY_FOR_AN_ELEMENT = 2**26, 2**14
# A share of the rows is scored, so that the gate stays cheap beside the fit.
SHARE, FEWEST_ROWS, MOST_ROWS, MOST_SCORES = 0.1, 1000, 4000, 2**21


@dataclass(frozen=True)
class Evidence:
    """`held_out` is the quality on held-out training rows, which a test set replaces in a Model."""

    schema: Schema
    class_rows: tuple[int, ...]
    class_factors: Floats | None
    sample: Block
    held_out: Quality | None = None

    @classmethod
    def of(cls, dataset: Dataset, class_weight: Any) -> "Evidence":
        """Before training, while the parsed rows are still at hand."""
        factors = None
        if isinstance(class_weight, Mapping):
            factors = np.array([class_weight.get(label, 1.0) for label in dataset.classes])
        # A table's sample is drawn for training anyway. An array's would be one more large copy.
        memory = dataset.memory
        if vector := dataset.schema.vector:
            memory = min(memory, max(SAMPLE_MEMORY, MEMORY_FOR_AN_ELEMENT * vector.size))
        sample = dataset.draw_sample(memory)
        return cls(dataset.schema, dataset.class_rows, factors, sample)

    def attach(self, model: Model) -> Model:
        model.__dict__["evidence"] = self
        return model

    @staticmethod
    def find(model: Model) -> "Evidence | None":
        return model.__dict__.get("evidence")

    def fingerprint(self) -> str:
        """Of the sample, and of counts and means over all the rows, in any order of columns."""
        rows: Rows = self.sample.features
        digest = hashlib.sha256()
        parts: list[Any] = [np.array(self.class_rows), self.sample.labels, self.sample.weights]
        for field in sorted(self.schema.fields, key=lambda field: field.name):
            # In float32, since the last digits depend on the order of a sum.
            summary = [np.float32(getattr(field, name, 0.0)) for name in ("mean", "spread")]
            names = (*field.levels, *field.rare) if isinstance(field, Category) else ()
            parts += [field.name, *names, *summary, *_parts(rows[field.name])]
        for part in parts:
            is_text = part is None or isinstance(part, str)
            digest.update(repr(part).encode() if is_text else np.ascontiguousarray(part).data)
        return digest.hexdigest()

    @cached_property
    def judged(self) -> Block:
        """Part of the sample. Rare classes get more than their share, and less weight."""
        sample, classes = self.sample, len(self.class_rows)
        wanted = min(
            max(SHARE * sum(self.class_rows), FEWEST_ROWS), MOST_ROWS, MOST_SCORES / classes
        )
        chances = np.full(len(sample), wanted / len(sample))
        if sample.labels.ndim == 1:
            even = wanted / classes / np.bincount(sample.labels)[sample.labels]
            chances = np.maximum(chances, even / 2)
        chosen = np.flatnonzero(np.random.default_rng(0).random(len(sample)) < chances)
        weights = (1.0 if sample.weights is None else sample.weights) / np.minimum(chances, 1)
        return Block(sample.features.take(chosen), sample.labels[chosen], weights[chosen], 0)

    def rows_for(self, schema: Schema) -> Rows:
        """The judged rows, as a model with the same names and kinds of fields would read them."""
        rows: Rows = self.judged.features
        numbers, objects = np.empty((len(rows), sum(f.size for f in schema.fields))), {}
        gaps = np.column_stack([rows.missing(field.name) for field in schema.fields])
        for index, field in enumerate(schema.fields):
            own = self.schema.fields[self.schema.places[field.name].number]
            values = _converted(rows[field.name], own, field)
            if field.size:
                filled = np.where(gaps[:, [index]], field.fill, values)
                numbers[:, schema.places[field.name].span] = filled
            else:
                objects[field.name] = values
        return Rows(schema.places, numbers, objects, gaps if gaps.any() else None)


def _converted(values: Any, own: AnyField, field: AnyField) -> Any:
    if isinstance(own, Category):
        # The last name stands for rare levels, gaps and UNSEEN, whose own names are not known.
        codes = np.array([_read(field, name) for name in (*own.levels, "\0")], np.float64)
        return codes[np.minimum(values[:, 0].astype(np.intp), len(own.levels))]
    if isinstance(own, Image) and isinstance(field, Image) and own.shape != field.shape:
        pictures = values.reshape(-1, *own.shape)
        return np.array([_read(field, picture) for picture in pictures], np.uint8)
    if own.size and not field.size:
        return Entries.of_matrix(values)
    if field.size and not own.size:
        dense = np.zeros((len(values.starts) - 1, field.size))
        dense[np.repeat(np.arange(len(dense)), np.diff(values.starts)), values.columns] = (
            values.values
        )
        return dense
    return values


def _read(field: AnyField, value: object) -> Any:
    try:
        return field.read(value)
    except Substitute as substitute:
        return substitute.value


def _parts(column: Any) -> list[Any]:
    if isinstance(column, Distinct):
        return [*column.values, column.codes.astype(np.int64)]
    if isinstance(column, Entries):
        return [column.starts.astype(np.int64), column.columns.astype(np.int64), column.values]
    return [column]
