"""From one column's profile to its field, and the plain term for that."""

import re
from collections import Counter
from typing import Any, TypeAlias, get_args

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.ingest import words
from logitserve.ingest.learning.cell_types import CODE_NAME, is_row_number, names_pictures, present
from logitserve.ingest.learning.spellings import merge_spellings
from logitserve.ingest.parsing import ParseOptions
from logitserve.ingest.profile import ColumnProfile, Profile
from logitserve.ingest.profile.counts import Counts
from logitserve.ingest.profile.moments import Moments
from logitserve.io.options import Kind
from logitserve.model.fields import Boolean, Category, Date, Number, Vector
from logitserve.model.fields.boolean import SPELLINGS, TRUTH
from logitserve.model.fields.category import level_key
from logitserve.model.fields.date_spelling import DateOrder
from logitserve.model.fields.number import offsets_for
from logitserve.model.fields.spelling import MISSING, MISSING_QUANTITY, DecimalMark, as_text, shown
from logitserve.model.terms import AnyTerm, Calendar, Elements, Levels, Linear
from logitserve.model.terms.tokenising import UNSPACED
from logitserve.options import spell

FEWEST_ROWS_FOR_IDS = 10
FEWEST_ROWS_FOR_A_LEVEL = 2
FEW_VALUES = 20
FEWEST_GAPS, LEAST_SHARE_OF_GAPS = 20, 0.01
SAMPLED_TEXTS = 1000
# Two characters of a script without spaces say about as much as a word.
STRETCH = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")

Counted: TypeAlias = list[tuple[str, int]]


def is_id(name: str, column: ColumnProfile) -> bool:
    if "number" in column.summaries:
        return is_row_number(name, column.summaries["number"])
    if "values" not in column.summaries:
        return False
    counts = column.summaries["values"]
    rows, distinct, words_in_each = _texture(counts)
    could_be = CODE_NAME.search(name) or (rows >= FEWEST_ROWS_FOR_IDS and words_in_each < 1.5)
    return bool(could_be) and distinct >= 0.95 * rows


def make_term(
    name: str, profile: Profile, kind: Kind | None, case: str | None, parsing: ParseOptions
) -> tuple[AnyTerm, list[str]]:
    """The term, which holds the field, and what the user should hear of it."""
    column = profile.columns[name]
    ((cell_type, summary),) = column.summaries.items()
    remembered = parsing.remembered.get(name)
    if cell_type == "picture":
        pixels = parsing.reading.pixels or (None if isinstance(remembered, str) else remembered)
        return summary.term(name, summary.count < profile.rows, pixels), []
    if cell_type != "values":
        # Files that chose differently leave nothing to remember.
        choice = next(iter(column.choices)) if len(column.choices) == 1 else None
        if remembered in get_args(DateOrder if cell_type == "date" else DecimalMark):
            choice = remembered  # Callers' values keep their meaning, however this file is written.
        gaps = _gaps(summary.count, profile.rows)
        if cell_type == "date":
            return _date(summary, gaps, choice or parsing.reading.dates, column.zoned), []
        if cell_type == "vector":
            return _vector(summary, gaps), []
        return _number(summary, gaps, choice, parsing.missing_values.get(name, ()))
    if kind is None and (kind := _kind_of_values(summary)) == "text":
        _refuse_lost_pictures(name, present(summary)[0])
    if kind == "text":
        texts, counts = summary.merged
        gaps = _gaps(summary.rows - int(counts[words.is_missing(texts)].sum()), profile.rows)
        term = words.learn_words(name, texts, counts, gaps["gaps"])
        return structs.replace(term, fields=(structs.replace(term.fields[0], **gaps),)), []
    if kind == "boolean":
        return Linear(fields=(_boolean(name, summary, profile.rows),)), []
    return _category(name, summary, case, profile.rows)


def _gaps(present: int, rows: int) -> dict[str, Any]:
    """A weight learned from a few gaps would decide every row, the day the column arrives empty."""
    rare = 0 < rows - present < min(FEWEST_GAPS, LEAST_SHARE_OF_GAPS * rows)
    return {"gaps": present < rows and not rare, "rare_gaps": rare}


def _refuse_lost_pictures(name: str, texts: Any) -> None:
    if names_pictures(texts):
        raise InputError(
            f"column {shown(name)} names pictures, but there is no file {shown(texts[0].as_py())} "
            "beside the table or in the working directory; mend the paths, or to train on the "
            f"names pass {spell('kinds', {name: 'text'})}"
        )


def _texture(counts: Counts) -> tuple[int, int, float]:
    """The rows that hold a value, their distinct values, and the words in a typical one."""
    texts, rows = present(counts)
    sample = texts.take(np.arange(0, len(texts), len(texts) // SAMPLED_TEXTS + 1)).to_pylist()
    words_in_each = np.mean([len(STRETCH.findall(text[:1000])) for text in sample])
    return int(rows.sum()) + counts.forgotten, len(texts) + counts.forgotten, float(words_in_each)


def _kind_of_values(counts: Counts) -> Kind:
    rows, distinct, words_in_each = _texture(counts)
    if distinct <= FEW_VALUES:
        found = {as_text(text).lower() for text in present(counts)[0].to_pylist()}
        # A lone F or N is more likely a code than half of a truth value.
        if found <= {*SPELLINGS[0], *SPELLINGS[1]} or any(found == set(p) for p in SPELLINGS[2:4]):
            return "boolean"
    sentences = words_in_each >= 3.5 and distinct > 4
    seldom_repeat = distinct > (0.3 if distinct > FEW_VALUES else 0.8) * rows
    # Ids that are all there is to learn from may at least share their parts.
    ids = distinct >= 0.95 * rows > FEW_VALUES
    return "text" if sentences or ids or (words_in_each >= 1.5 and seldom_repeat) else "category"


def _number(
    moments: Moments, gaps: dict[str, Any], decimal: Any, marks: tuple[float, ...]
) -> tuple[Linear, list[str]]:
    floats: dict[str, Any] = {key: float(figure) for key, figure in moments.summary().items()}
    name = moments.name
    field = Number(name=name, decimal=decimal, missing_values=marks, **gaps, **floats)
    term = Linear(fields=(field,), offset=float(offsets_for(field.mean, field.spread)))
    if not marks:
        return term, []
    found = ", ".join(f"{mark:.15g}" for mark in marks)
    return term, [
        f"In {shown(name)}, read {found} as missing, since all other "
        f"values are from {field.low:g} to {field.high:g}. If it is a real value, pass "
        f"{spell('kinds', {name: 'number'})}."
    ]


def _date(moments: Moments, gaps: dict[str, Any], order: Any, zoned: frozenset[bool]) -> Calendar:
    floats: dict[str, Any] = {key: float(figure) for key, figure in moments.summary().items()}
    zones: Any = "mixed" if len(zoned) > 1 else "present" if True in zoned else "absent"
    timed = not moments.whole
    field = Date(name=moments.name, timed=timed, order=order, zones=zones, **gaps, **floats)
    return Calendar(fields=(field,))


def _vector(moments: Moments, gaps: dict[str, Any]) -> Elements:
    figures = {key: figure.ravel() for key, figure in moments.summary().items()}
    field = Vector(name=moments.name, shape=moments.mean.shape, **gaps, **figures)
    return Elements(fields=(field,), offset=offsets_for(field.mean, field.spread))


def _boolean(name: str, counts: Counts, all_rows: int) -> Boolean:
    rows = {0.0: 0, 1.0: 0}
    for spelling, count in counts.items():
        word = as_text(spelling).lower()
        if word in TRUTH:
            rows[TRUTH[word]] += count
        elif word not in MISSING_QUANTITY:
            raise InputError(f"column {shown(name)} holds {shown(spelling)}, not true or false")
    known = sum(rows.values())
    mean = rows[1.0] / known
    return Boolean(name=name, mostly=mean > 0.5, mean=mean, **_gaps(known, all_rows))


def _category(name: str, counts: Counts, case: str | None, rows: int) -> tuple[Levels, list[str]]:
    spellings = counts.items()
    named = [pair for pair in spellings if level_key(pair[0], keep_case=False) not in MISSING]
    codes = _marks_that_are_codes(spellings, named)
    absent = sum(count for _, count in spellings) - sum(count for _, count in named + codes)
    names = merge_spellings(name, named + codes, case)
    field = Category(
        name=name,
        levels=tuple(level for level, n in names.rows.items() if n >= FEWEST_ROWS_FOR_A_LEVEL),
        rare=tuple(level for level, n in names.rows.items() if n < FEWEST_ROWS_FOR_A_LEVEL),
        keep_case=names.keep_case,
        slips=names.slips,
        **_gaps(counts.rows - absent, rows),
    )
    like = "since it is like the other codes and the column also has empty cells"
    notes = [f"In {shown(name)}, {shown(code)} is a level, {like}." for code, _ in codes]
    return Levels(fields=(field,)), names.notes + notes


def _marks_that_are_codes(spellings: Counted, named: Counted) -> Counted:
    """NA is Namibia among ZA and BW, in a column that has another way to leave a gap."""

    def shape(text: str) -> object:
        return (text := text.strip()).isalpha() and (len(text), text.isupper(), text.islower())

    if len(named) < 2 or all(text.strip() for text, _ in spellings):
        return []
    marks = [pair for pair in spellings if pair[0].strip().lower() in ("na", "nan")]
    shapes = Counter(shape(text) for text, _ in named) if marks else Counter()
    return [pair for pair in marks if shapes[shape(pair[0])] >= 0.8 * len(named)]
