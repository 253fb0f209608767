"""What a table's own cells show about values that have two readings: 1,234 and 01/02/2024."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.ingest.casts import TEXTS
from logitserve.io.sources.base import Batch, Source

Question: TypeAlias = Literal["decimal", "dates"]


def _only_with(mark: str, other: str) -> str:
    fraction = rf"\d*{mark}(\d\d?|\d{{4,}})|(0|\d{{4,}})?{mark}\d+"
    grouped = rf"\d{{1,3}}([{other}\pZ']\d{{3}})+{mark}\d*|\d{{1,3}}({other}\d{{3}}){{2,}}"
    return rf"^[-+−(\pZ\p{{Sc}}]*({fraction}|{grouped})[-)%\pZ\p{{Sc}}]*$"


HEAD_ROWS = 1024
MONTH, NO_MONTH = r"(0[1-9]|1[0-2])", r"(1[3-9]|2\d|3[01])"
YEAR, SHORT_YEAR = r"([-/.]\d{4}|/\d\d)\b", r"[-.]\d\d($|[\s,T])"
# For each answer, the values that can be read in that way alone.
EVIDENCE = {
    "decimal": {".": _only_with(r"\.", ","), ",": _only_with(",", r"\.")},
    "dates": {
        "dmy": rf"^\D*{NO_MONTH}[-/.]\d\d?{YEAR}|^\s*{NO_MONTH}[-.]{MONTH}{SHORT_YEAR}",
        "mdy": rf"^\D*\d\d?[-/.]{NO_MONTH}{YEAR}|^\s*{MONTH}[-.]{NO_MONTH}{SHORT_YEAR}",
    },
}
THREE_SHORT_PARTS = r"^\s*(?P<first>\d\d)[-/.]\d\d?[-/.](?P<last>\d\d?)(?:\D|$)"
FEWEST_DAYS = 8


def answers(source: Source, question: Question, column: str) -> set[Any]:
    """What the column shows, or else what the others' first rows do. Two answers conflict."""
    if (question, column) not in source.conventions:
        head = {answer: _showing(source, pattern) for answer, pattern in EVIDENCE[question].items()}
        found = {answer for answer, columns in head.items() if column in columns}
        found = found or _first(question, column, (load() for load in source.batches()))
        source.conventions[question, column] = found or {each for each in head if head[each]}
    return set(source.conventions[question, column])


def shown_by(column: pa.Array, question: Question) -> set[str]:
    if (texts := _texts(column)) is None:
        return set()
    return {
        answer
        for answer, pattern in EVIDENCE[question].items()
        if pc.any(pc.match_substring_regex(texts, pattern)).as_py()
    }


def may_use_decimal_commas(source: Source) -> bool:
    """In any other table, 1.234 is taken as written."""
    return source.delimiter == ";" or bool(_showing(source, EVIDENCE["decimal"][","]))


def seems_year_first(texts: pa.Array) -> bool:
    """As in 24/01/31: the last part could be a day, and varies more than the first."""
    if not (found := pc.extract_regex(texts, THREE_SHORT_PARTS).drop_null()):
        return False
    firsts, lasts = (list(map(int, part.unique().to_pylist())) for part in found.flatten())
    could_be = min(firsts) > 12 and min(lasts) > 0 and max(lasts) <= 31
    return could_be and len(lasts) >= max(FEWEST_DAYS, 2 * len(firsts))


def _showing(source: Source, pattern: str) -> set[str]:
    """The columns whose first rows have a match. One search covers them all."""
    if pattern not in source.conventions:
        rows = next(source.batches())().rows.slice(0, HEAD_ROWS)
        named = zip(rows.column_names, rows.columns, strict=True)
        parts = [(name, _texts(chunk)) for name, column in named for chunk in column.chunks]
        texts = [(name, part) for name, part in parts if part is not None]
        cells = pa.chunked_array([part for _, part in texts], pa.string()).combine_chunks()
        ends = np.cumsum([len(part) for _, part in texts])
        places = pc.indices_nonzero(pc.match_substring_regex(cells, pattern)).to_numpy()
        found = np.unique(ends.searchsorted(places, "right"))
        source.conventions[pattern] = {texts[index][0] for index in found}
    return set(source.conventions[pattern])


def _texts(column: pa.Array) -> pa.Array | None:
    column = column.dictionary if pa.types.is_dictionary(column.type) else column
    if column.type == TEXTS[0]:
        return column
    return column.cast(pa.string()) if column.type in TEXTS else None


def _first(question: Question, name: str, batches: Iterable[Batch]) -> set[str]:
    return next(filter(None, (shown_by(batch.column(name), question) for batch in batches)), set())
