"""Scoring files into a file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from logitserve.ingest.scoring import Scorable, Scoring, open_scoring
from logitserve.io.inputs import Address
from logitserve.io.options import Reading
from logitserve.io.output import formats
from logitserve.io.output.destination import format_of, is_gzipped, staged
from logitserve.io.output.scored import ScoredColumns, warning_text
from logitserve.model.answer import Options, answer
from logitserve.model.model import Model


@dataclass
class Totals:
    """`warnings` counts them by field and kind, and `first_warning` says where one is."""

    rows: int = 0
    warnings: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    first_warning: str | None = None


class _WarningsNeedAColumn(Exception):
    pass


def predict_files(
    model: Model,
    data: Sequence[Address],
    reading: Reading,
    options: Options,
    output: Address | None,
    format: formats.Format | None = None,
    warnings: bool | None = None,
) -> Totals:
    """With `warnings=None`, the output has a column of warnings only if there are any."""
    format = format or format_of(output)
    with open_scoring(model, data, reading) as scoring:
        files = (file for source in scoring.sources for file in source.files)
        inputs = [*data, *(place for file in files for place in (file.name, file.address))]

        def write(with_column: bool) -> Totals:
            columns = ScoredColumns(model, scoring.sources, options, warnings=with_column)
            totals = Totals()
            parts = _parts(
                scoring, columns, format, totals, may_warn=warnings is not None or with_column
            )
            with staged(output, inputs) as file:
                formats.write(file, columns.schema, parts, format, gzipped=is_gzipped(output))
            return totals

        try:
            return write(bool(warnings))
        except _WarningsNeedAColumn:
            return write(True)


def _parts(
    scoring: Scoring,
    columns: ScoredColumns,
    format: formats.Format,
    totals: Totals,
    *,
    may_warn: bool,
) -> Iterator[Any]:
    def score(scorable: Scorable) -> tuple[Scorable, Any, Any]:
        if not len(scorable.rows):
            return scorable, [], None
        with scorable.batch.naming_lines():
            result = answer(scoring.model, scorable.rows, columns.options)
        if result.warnings and not may_warn:
            raise _WarningsNeedAColumn
        return (
            scorable,
            result.warnings,
            formats.render(columns.rows(scorable.batch, result), format),
        )

    for scorable, notices, part in scoring.map(score):
        totals.rows += len(scorable.rows)
        totals.warnings.update((notice.field, notice.kind) for notice in notices)
        if notices and totals.first_warning is None:
            totals.first_warning = f"{scorable.place(notices[0].row)}: {warning_text(notices[0])}"
        if part is not None:
            yield part
