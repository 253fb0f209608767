"""What a table's own cells show about values that have two readings: 1,234 and 01/02/2024."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from logitserve.io.sources.base import Batch, Source

Question: TypeAlias = Literal["decimal", "dates"]


def _only_with(mark: str, other: str) -> str:
    fraction = rf"\d*{mark}(\d\d?|\d{{4,}})|(0|\d{{4,}})?{mark}\d+"
    grouped = rf"\d{{1,3}}([{other}\pZ']\d{{3}})+{mark}\d*|\d{{1,3}}({other}\d{{3}}){{2,}}"
    return rf"^[-+−(\pZ\p{{Sc}}]*({fraction}|{grouped})[-)%\pZ\p{{Sc}}]*$"


HEAD_ROWS = 1024
NO_MONTH = r"(1[3-9]|2\d|3[01])"
# For each answer, the values that can be read in that way alone.
EVIDENCE = {
    "decimal": {".": _only_with(r"\.", ","), ",": _only_with(",", r"\.")},
    "dates": {
        "dmy": rf"^\D*{NO_MONTH}[-/.]\d\d?([-/.]\d{{4}}|/\d\d)\b",
        "mdy": rf"^\D*\d\d?[-/.]{NO_MONTH}([-/.]\d{{4}}|/\d\d)\b",
    },
}


def answers(source: Source, question: Question, column: str) -> set[Any]:
    """What the column shows, or else what the others' first rows do. Two answers conflict."""
    if (question, column) not in source.conventions:
        head = _head(source, question)
        found = head[column] or _first(question, column, (load() for load in source.batches()))
        source.conventions[question, column] = found or set().union(*head.values())
    return set(source.conventions[question, column])


def shown_by(column: pa.Array, question: Question) -> set[str]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return set()
    return {
        answer
        for answer, pattern in EVIDENCE[question].items()
        if pc.any(pc.match_substring_regex(column.cast(pa.string()), pattern)).as_py()
    }


def may_use_decimal_commas(source: Source) -> bool:
    """In any other table, 1.234 is taken as written."""
    return source.delimiter == ";" or any(
        "," in found for found in _head(source, "decimal").values()
    )


def _head(source: Source, question: Question) -> dict[str, set[str]]:
    if question not in source.conventions:
        first = next(source.batches())()
        batches = [replace(first, rows=first.rows.slice(0, HEAD_ROWS))]
        source.conventions[question] = {
            name: _first(question, name, batches) for name in source.columns
        }
    return dict(source.conventions[question])


def _first(question: Question, name: str, batches: Iterable[Batch]) -> set[str]:
    return next(filter(None, (shown_by(batch.column(name), question) for batch in batches)), set())
