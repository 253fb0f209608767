"""From one column's profile to its field, and the plain term for that."""

import re
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.ingest import words
from logitserve.ingest.learning.cell_types import CODE_NAME, is_row_number, names_pictures, present
from logitserve.ingest.learning.spellings import merge_spellings
from logitserve.ingest.profile import ColumnProfile, Profile
from logitserve.ingest.profile.counts import Counts
from logitserve.ingest.profile.moments import Moments
from logitserve.io.options import Kind, Reading
from logitserve.model.fields import Boolean, Category, Date, Number, Vector
from logitserve.model.fields.boolean import SPELLINGS, TRUTH
from logitserve.model.fields.category import level_key
from logitserve.model.fields.number import offsets_for
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text, shown
from logitserve.model.terms import AnyTerm, Calendar, Elements, Levels, Linear
from logitserve.model.terms.tokenising import UNSPACED
from logitserve.options import spell

FEWEST_ROWS_FOR_IDS = 10
FEWEST_ROWS_FOR_A_LEVEL = 2
FEW_VALUES = 20
SAMPLED_TEXTS = 1000
# Two characters of a script without spaces say about as much as a word.
STRETCH = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")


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
    name: str, profile: Profile, kind: Kind | None, case: str | None, reading: Reading
) -> tuple[AnyTerm, list[str]]:
    """The term, which holds the field, and what the user should hear of it."""
    column = profile.columns[name]
    ((cell_type, summary),) = column.summaries.items()
    if cell_type == "picture":
        return summary.term(name, summary.count < profile.rows, reading.pixels), []
    if cell_type != "values":
        # Files that chose differently leave nothing to remember.
        choice = next(iter(column.choices)) if len(column.choices) == 1 else None
        gaps = summary.count < profile.rows
        if cell_type == "date":
            return _date(summary, gaps, choice or reading.dates), []
        return _vector(summary, gaps) if cell_type == "vector" else _number(
            summary, gaps, choice
        ), []
    if kind is None and (kind := _kind_of_values(summary)) == "text":
        _refuse_lost_pictures(name, present(summary)[0])
    gaps = summary.rows < profile.rows
    if kind == "text":
        texts, counts = summary.merged
        gaps = gaps or bool(words.is_missing(texts).any())
        return words.learn_words(name, texts, counts, gaps), []
    if kind == "boolean":
        return Linear(fields=(_boolean(name, summary, profile.rows),)), []
    return _category(name, summary, case, gaps)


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


def _number(moments: Moments, gaps: bool, decimal: Any) -> Linear:
    floats: dict[str, Any] = {key: float(figure) for key, figure in moments.summary().items()}
    field = Number(name=moments.name, gaps=gaps, decimal=decimal, **floats)
    return Linear(fields=(field,), offset=float(offsets_for(field.mean, field.spread)))


def _date(moments: Moments, gaps: bool, order: Any) -> Calendar:
    floats: dict[str, Any] = {key: float(figure) for key, figure in moments.summary().items()}
    field = Date(name=moments.name, timed=not moments.whole, gaps=gaps, order=order, **floats)
    return Calendar(fields=(field,))


def _vector(moments: Moments, gaps: bool) -> Elements:
    figures = {key: figure.ravel() for key, figure in moments.summary().items()}
    field = Vector(name=moments.name, shape=moments.mean.shape, gaps=gaps, **figures)
    return Elements(fields=(field,), offset=offsets_for(field.mean, field.spread))


def _boolean(name: str, counts: Counts, all_rows: int) -> Boolean:
    rows = {0.0: 0, 1.0: 0}
    for spelling, count in counts.items():
        word = as_text(spelling).lower()
        if word in TRUTH:
            rows[TRUTH[word]] += count
        elif word not in MISSING_QUANTITY:
            raise InputError(f"column {shown(name)} holds {shown(spelling)}, not true or false")
    return Boolean(name=name, mostly=rows[1.0] > rows[0.0], gaps=sum(rows.values()) < all_rows)


def _category(name: str, counts: Counts, case: str | None, gaps: bool) -> tuple[Levels, list[str]]:
    spellings = counts.items()
    named = [pair for pair in spellings if level_key(pair[0], keep_case=True) is not None]
    names = merge_spellings(name, named, case)
    field = Category(
        name=name,
        levels=tuple(level for level, n in names.rows.items() if n >= FEWEST_ROWS_FOR_A_LEVEL),
        rare=tuple(level for level, n in names.rows.items() if n < FEWEST_ROWS_FOR_A_LEVEL),
        gaps=gaps or len(named) < len(spellings),
        keep_case=names.keep_case,
    )
    return Levels(fields=(field,)), names.notes
