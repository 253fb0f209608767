"""One version of one model, with what a request needs of it worked out in advance."""

from typing import NamedTuple

import orjson

from logitserve.model.answer import NO_OPTIONS, Options
from logitserve.model.explain import MOST_PARTS
from logitserve.model.explain_pictures import explanation_bytes
from logitserve.model.fields import Image, Vector
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.serving.metrics.recent import RecentTraffic
from logitserve.serving.metrics.recording import ModelMetrics
from logitserve.serving.metrics.shared_counters import SharedCounters

# How much a request may work through before it yields to others: about a millisecond's worth.
SLICE_CELLS = 2**17
SLICE_REPLY_BYTES = 2**20
SLOW_SLICE_ROWS = 8
NUMBER_BYTES = 22


class NumericForms(NamedTuple):
    """How a row can be numbers alone: lists in one of `shapes` (flat first), or by `names`."""

    shapes: tuple[tuple[int, ...], ...] = ()
    names: tuple[str, ...] = ()


class ServedModel:
    """A request takes one of these and uses no other, so no reply mixes two versions."""

    def __init__(self, name: str, version: int, model: Model, counters: SharedCounters) -> None:
        self.name = name
        self.version = version
        self.model = model
        self.metrics = ModelMetrics(counters, name, model.classes)
        self.recent = RecentTraffic(counters, name, version, model)
        self.classes_json = orjson.Fragment(orjson.dumps(model.classes))
        self.field_names = tuple(field.name for field in model.schema.fields)
        self.picture_fields = model.schema.picture_fields
        # Those that take a value in several forms: flat, nested, or as a picture's file.
        self.shaped_fields = [
            field
            for field in model.schema.fields
            if isinstance(field, Image)
            or (isinstance(field, Vector) and field.shape[1:] and not field.sparse)
        ]
        self.numeric_forms = _numeric_forms(model.schema)
        self._label_bytes = max(len(orjson.dumps(label)) for label in model.classes)
        self._explanation_bytes = 100 + sum(
            (len(term.name) + 70) * min(term.width, 1 + MOST_PARTS) for term in model.design.terms
        )
        self._explanation_bytes += sum(map(explanation_bytes, model.design.terms))
        self.is_slow = any(term.is_slow for term in model.design.terms)
        self.has_text = any(field.kind == "text" for field in model.schema.fields)
        self.default_sizes = self.sizes(NO_OPTIONS)

    def sizes(self, options: Options) -> tuple[int, int]:
        """About how many bytes of reply each row makes, and how many rows make a time slice."""
        schema, classes = self.model.schema, len(self.model.classes)
        size = self._label_bytes + NUMBER_BYTES * classes * options.raw_scores + 8
        size += classes * (NUMBER_BYTES if options.probabilities else 8)  # Unsent, but held.
        size += min(options.top_k or 0, classes) * (self._label_bytes + NUMBER_BYTES + 26)
        size += options.explain * self._explanation_bytes
        cells = max(
            schema.matrix_width or 64 * len(schema.fields), len(self.model.design.dense_columns)
        )
        rows = SLOW_SLICE_ROWS if self.is_slow else SLICE_CELLS // cells
        return size, max(1, min(rows, SLICE_REPLY_BYTES // size))


def _numeric_forms(schema: Schema) -> NumericForms:
    if schema.matrix_width is None or (schema.picture_fields and schema.vector is None):
        return NumericForms()
    if schema.vector is not None:
        return NumericForms(((schema.matrix_width,), schema.vector.shape))
    return NumericForms(((schema.matrix_width,),), tuple(field.name for field in schema.fields))
