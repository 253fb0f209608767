"""From the options `costs` and `threshold` to a decision rule."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from logitserve.errors import InputError
from logitserve.options import OptionGroup, option, spell

if TYPE_CHECKING:
    from logitserve.model.targets.rules import AnyRule
    from logitserve.types import Label

ACTUAL = "actual"


@dataclass(frozen=True)
class Decisions(OptionGroup):
    """`inherited` is the live version's rule."""

    title = "Decisions"

    costs: Any = option(
        None,
        "Predict the class of least expected cost. A table with a column 'actual', a column for "
        "each predicted class, and a cost in each cell.",
        "FILE",
        str | None,
    )
    threshold: Any = option(
        None,
        "Of two classes, predict CLASS when its probability is at least P. 'none' predicts the "
        "most probable class, whatever rule the live version has.",
        "CLASS=P",
        str | None,
    )

    inherited: "AnyRule | None" = None

    def inherited_for(self, classes: "Sequence[Label]") -> "AnyRule | None":
        """None if the classes have changed, which holds the version back anyway."""
        with suppress(InputError):
            if self.inherited is not None:
                self.inherited.decider(classes)
            return self.inherited
        return None

    def rule(self) -> "AnyRule | None":
        """None if neither option was given."""
        if self.costs is not None and self.threshold is not None:
            raise InputError(f"give {spell('costs')} or {spell('threshold')}, but not both")
        if self.costs is not None:
            return _costs(self.costs)
        return None if self.threshold is None else _threshold(self.threshold)


def _threshold(given: Any) -> "AnyRule":
    from logitserve.model.targets.rules import MostProbable, Threshold

    pair = given
    if isinstance(given, str):
        if given.strip().lower() == "none":
            return MostProbable()
        pair = given.rsplit("=", 1)
    elif isinstance(given, Mapping) and len(given) == 1:
        (pair,) = given.items()
    if not (isinstance(pair, tuple | list) and len(pair) == 2 and 0 <= _number(pair[1]) <= 1):
        raise InputError(
            f"the threshold must be a class and a probability from 0 to 1, such as "
            f"{spell('threshold', {'yes': 0.2})}, or {spell('threshold', 'none')}; not {given!r}"
        )
    return Threshold(_label(pair[0]), _number(pair[1]))


def _costs(given: Any) -> "AnyRule":
    """`given` is a file, a frame, or a mapping from actual class to predicted class to cost."""
    from logitserve.model.containers import is_frame
    from logitserve.model.targets.rules import Costs

    rows = list(given.items()) if isinstance(given, Mapping) else []
    if isinstance(given, str | os.PathLike) or is_frame(given):
        rows = _read_rows(given)
    if not rows or not all(isinstance(row, Mapping) for _, row in rows):
        raise InputError("the costs need a row for each actual class, by predicted class")
    labels = tuple(_label(actual) for actual, _ in rows)
    if len(set(labels)) < len(labels):
        raise InputError("the table of costs has two rows for one actual class")
    matrix = []
    for actual, (_, row) in zip(labels, rows, strict=True):
        costs = [math.nan] * len(labels)
        for predicted, cost in row.items():
            if not math.isnan(cost := _number(cost)):  # A spreadsheet may save an empty column.
                costs[_row_of(_label(predicted), labels)] = cost
        for predicted, cost in zip(labels, costs, strict=True):
            if not math.isfinite(cost):
                raise InputError(
                    f"the costs need a number for predicting {predicted!r} when it is {actual!r}"
                )
        matrix.append(tuple(costs))
    return Costs(labels, tuple(matrix))


def _row_of(column: str, labels: tuple[str, ...]) -> int:
    from logitserve.model.names import listed
    from logitserve.model.targets.rules import class_index

    try:
        return class_index(column, labels, "")
    except InputError:
        raise InputError(
            f"the costs have a column {column!r}, but no row for it; the rows are {listed(labels)}"
        ) from None


def _read_rows(table: Any) -> list[tuple[Any, Any]]:
    from logitserve.ingest.cells import CellReader, read_values
    from logitserve.ingest.frames import memory_source
    from logitserve.io.options import Reading
    from logitserve.io.sources.base import batches_of
    from logitserve.io.sources.registry import open_sources
    from logitserve.model.names import find_columns

    if not isinstance(table, str | os.PathLike):
        table = memory_source("the table of costs", table, None)
    rows = []
    with open_sources([table], Reading(), [ACTUAL]) as sources:
        for load in batches_of(sources):
            batch = load().without_filler()
            (actual,) = find_columns([ACTUAL], batch.source.columns, batch.source.name)
            # A column with no digit in it is one of remarks.
            cells = batch.rows.drop_columns(actual).to_pydict()
            names = [name for name in cells if re.search(r"\d", str(cells[name]))]
            with batch.naming_lines():
                columns = [CellReader(batch, name, Reading()).numbers() for name in names]
                labels = read_values(batch, actual)
            for label, *costs in zip(
                labels.texts.take(labels.codes).to_pylist(), *columns, strict=True
            ):
                rows.append((label, dict(zip(names, costs, strict=True))))
    return rows


def _label(label: Any) -> str:
    return str(label).strip()


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
