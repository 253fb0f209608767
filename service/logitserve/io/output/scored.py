"""The columns of a scored file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from logitserve.io.sources.base import Batch, Source
from logitserve.io.sources.memory import as_type, common_type
from logitserve.model.answer import Answer, Options
from logitserve.model.model import Model
from logitserve.model.names import match_names
from logitserve.model.rows import RowWarning
from logitserve.model.targets import Multilabel


class ScoredColumns:
    """The inputs' columns, then `prediction`, `p_<class>` and whatever else was asked for."""

    def __init__(
        self, model: Model, sources: Sequence[Source], options: Options, *, warnings: bool
    ) -> None:
        self.classes, self.options, self.warnings = pa.array(model.classes), options, warnings
        self.ranks = min(options.top_k or 0, len(model.classes))
        label, number = self.classes.type, pa.float64()
        self.predicted = pa.list_(label) if isinstance(model.target, Multilabel) else label
        added = {"prediction": self.predicted} | {f"p_{name}": number for name in model.classes}
        for rank in range(1, self.ranks + 1):
            added |= {f"top_{rank}": label, f"top_{rank}_probability": number}
        if options.raw_scores:
            added |= {f"raw_{name}": number for name in model.classes}
        if options.explain:
            added["explanation"] = pa.string()
        if warnings:
            added["warnings"] = pa.string()
        self.inputs = _input_types(sources)
        names = [_unlike(name, added, self.inputs) for name in self.inputs]
        self.schema = pa.schema([*zip(names, self.inputs.values(), strict=True), *added.items()])

    def rows(self, batch: Batch, answer: Answer) -> pa.Table:
        size = len(answer.argmax)
        given = match_names(self.inputs, batch.source.columns)
        columns = [
            as_type(batch.column(given[name]), kind) if name in given else pa.nulls(size, kind)
            for name, kind in self.inputs.items()
        ]
        columns += [pa.array(answer.predictions, self.predicted), *answer.probabilities.T]
        for ranked in [[row[rank] for row in answer.top_k or []] for rank in range(self.ranks)]:
            columns += [[each.label for each in ranked], [each.probability for each in ranked]]
        if answer.raw_scores is not None:
            columns += list(answer.raw_scores.T)
        if answer.explanations is not None:
            columns.append(answer.explanations.lines)
        if self.warnings:
            columns.append(_warning_cells(answer.warnings, size))
        return pa.table(columns, schema=self.schema)


def warning_text(notice: RowWarning) -> str:
    return f"{notice.kind}{f' in {notice.field}' if notice.field else ''}: {notice.message}"


def _input_types(sources: Sequence[Source]) -> dict[str, pa.DataType]:
    """Every source's columns, with text for one whose types differ beyond widening."""
    types: dict[str, pa.DataType] = {}
    for source in sources:
        known = {given: name for name, given in match_names(types, source.columns).items()}
        for column in source.schema:
            name = known.get(column.name, column.name)
            types[name] = common_type(types.get(name, column.type), column.type)
    return types


def _unlike(name: str, added: dict[str, Any], inputs: dict[str, Any]) -> str:
    """A file that was scored before already has a `prediction`: it becomes `input_prediction`."""
    unique = name
    while unique in added or (unique != name and unique in inputs):
        unique = f"input_{unique}"
    return unique


def _warning_cells(notices: Sequence[RowWarning], rows: int) -> pa.Array:
    by_row = defaultdict(list)
    for notice in notices:
        by_row[notice.row].append(warning_text(notice))
    places = np.zeros(rows, np.intp)
    places[list(by_row)] = np.arange(1, len(by_row) + 1)
    return pa.array([None, *map(" | ".join, by_row.values())], pa.string()).take(places)
