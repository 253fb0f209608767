"""Whether a column, taken whole, holds numbers, dates, vectors or other values."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import InputError
from logitserve.ingest.casts import PROBED_CELLS
from logitserve.ingest.cells import LONG_INTEGER, ZERO_PADDED, CellType
from logitserve.ingest.parsing import override_advice
from logitserve.ingest.profile import ColumnProfile
from logitserve.ingest.profile.counts import Counts
from logitserve.ingest.profile.moments import Moments
from logitserve.ingest.vectors import mostly_vectors
from logitserve.io.options import Kind
from logitserve.model.fields.date_spelling import is_date
from logitserve.model.fields.spelling import MISSING_QUANTITY, is_number, shown
from logitserve.model.pictures.files import is_path
from logitserve.types import Integers

CELL_TYPES: dict[Kind, CellType] = {
    "number": "number",
    "date": "date",
    "vector": "vector",
    "image": "picture",
    "boolean": "values",
    "category": "values",
    "text": "values",
}
# A number under such a name is a code, and its size means nothing.
CODE_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|guid|zip|zip.?code|post(al)?.?code)$)|[a-z](Id|ID)$"
    r"|^index$"
)
# What pandas and R call a row index as they save it, and as they read it back.
INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)*|\.\.\.1")
HIDDEN_INDEX_NAME = re.compile(r"__index_level_\d+__")
MAYBE_INDEX_NAME = re.compile(
    r"index|level_0|Unnamed: 1|(?i:row[_. ]?(names?|nr|num|number|index))"
)
DATE_NAME = re.compile(r"(?i)date|day|month|period|time|(\b|_)(dt|ym|yyyymm)")
FEWEST_ROWS_FOR_ROW_NUMBERS = 20
MOST_STRAY_SPELLINGS = 5
FEW_COUNTS = 20
SERIAL_DAYS = range(36_526, 51_136)  # The years 2000 to 2039.

# Quick tests that spare most texts the full rule. One with \pL would take milliseconds to compile.
MAYBE_NUMBER = r"^[^A-DF-Za-df-z]*\p{Nd}[^A-DF-Za-df-z]*$"
MAYBE_DATE = (
    r"\d[-/._年]\d\d?[-/._月]\d|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).{0,12}\d\d"
    r"|(19|20)\d\d([-/年 ]?(?i:[jfmasondq])|[-/年]\d|\d{4}[T _-])|\d[-/ ]?(19|20)\d\d$"
)
SEASON = r"^(19|20)\d\d[-/]\d\d$"
RANGE = (
    r"(?i)^(([<>≤≥]=?|(more|less|fewer) than|over|under|above|below|up to|at least) ?\d+"
    r"|\d+ ?(\+|plus|(or |and )?(more|less|fewer|over|under|up|above)|(-|–|to) ?\d+))( ?\w+)?$"
)
MAYBE_WITH_UNIT = r"^[-+−]?\d"
WITH_UNIT = r"^[-+−]?(?P<number>\d[\d.,]*)\pZ?(?P<unit>[\pL°][\pL°/²³]{0,9})$"


def is_blank(column: ColumnProfile) -> bool:
    filled = (
        cell_type != "values" or len(present(each)[0])
        for cell_type, each in column.summaries.items()
    )
    return column.unreadable or not any(filled)


def is_constant(column: ColumnProfile) -> bool:
    ((cell_type, summary),) = column.summaries.items()
    if cell_type == "values":
        return len(summary.merged[0]) == 1
    return cell_type != "picture" and bool(np.all(summary.low == summary.high))


def is_row_number(name: str, numbers: Moments) -> bool:
    """Whether they are consecutive integers, in any order, as far as their moments can tell."""
    count = numbers.count
    return bool(
        numbers.whole
        and count >= (2 if CODE_NAME.search(name) else FEWEST_ROWS_FOR_ROW_NUMBERS)
        and numbers.high - numbers.low == count - 1
        and np.isclose(numbers.squares / count, (count**2 - 1) / 12, rtol=1e-9)
    )


def is_saved_index(name: str, column: ColumnProfile) -> bool:
    """Tables that were joined repeat their row numbers, and filtered ones skip some."""
    numbers = column.summaries.get("number")
    if HIDDEN_INDEX_NAME.fullmatch(name):
        return True
    if INDEX_NAME.fullmatch(name):
        return numbers is None or bool(numbers.whole)
    counts_rows = numbers and numbers.whole and numbers.low in (0, 1) and numbers.high >= 10
    return bool(counts_rows and MAYBE_INDEX_NAME.fullmatch(name))


def outliers(name: str, column: ColumnProfile) -> tuple[float, ...]:
    numbers: Moments = column.summaries.get("number", Moments(name))
    return numbers.peaks.outliers(numbers.count)


def may_be_serial_dates(name: str, column: ColumnProfile) -> bool:
    numbers = column.summaries.get("number", Moments(name))
    return bool(numbers.whole and SERIAL_DAYS.start < numbers.low < numbers.high < SERIAL_DAYS.stop)


def present(counts: Counts) -> tuple[pa.Array, Integers]:
    """The texts that could be a quantity or a name, trimmed, and their counts."""
    texts, rows = counts.merged
    texts = pc.utf8_trim_whitespace(texts)
    kept = pc.invert(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING_QUANTITY)))
    return texts.filter(kept), rows[kept.to_numpy(zero_copy_only=False)]


def choose_type(name: str, column: ColumnProfile) -> CellType:
    """A few words among numbers or dates leave the type as it is: they are then refused by line."""
    summaries = column.summaries
    if "picture" in summaries:
        return "picture"
    if "vector" in summaries:
        return "vector"
    numbers, dates = (summaries.get(cell_type, Moments(name)) for cell_type in ("number", "date"))
    if "values" not in summaries:
        if _are_compact_dates(name, numbers):
            return "date"
        codes = CODE_NAME.search(name) and numbers.whole and not is_row_number(name, numbers)
        return "date" if dates.count > numbers.count else "values" if codes else "number"
    texts, counts = present(summaries["values"])
    rows = numbers.count + dates.count + counts.sum()

    def mostly(already: int, maybe: str, rule: Callable[[str], bool]) -> bool:
        fits = _matches(texts, maybe)
        if 2 * (already + counts[fits].sum()) <= rows:
            return False
        fits[fits] = list(map(rule, texts.filter(fits).to_pylist()))
        share = (already + counts[fits].sum()) / rows
        return bool(share >= 0.9 or (share > 0.5 and np.sum(~fits) <= MOST_STRAY_SPELLINGS))

    whole = numbers.whole and not _matches(texts, r"^[-+]?\d*[.,]\d*[1-9]\d*$").any()
    if whole and (CODE_NAME.search(name) or _matches(texts, ZERO_PADDED).any()):
        return "values"
    if whole and 2 * len(texts) <= rows and _matches(texts, LONG_INTEGER).any():
        return "values"
    if mostly(numbers.count, MAYBE_NUMBER, is_number):
        return "values" if whole and _are_counts_and_ranges(numbers, texts, counts) else "number"
    if mostly(dates.count, MAYBE_DATE, is_date):
        seasons = texts.filter(_matches(texts, SEASON)).to_pylist()  # As 2012-13 is no month.
        return "date" if all(map(is_date, seasons)) else "values"
    if mostly_vectors(texts):
        return "vector"
    if not names_pictures(texts):
        _refuse_units(name, texts, counts)
    return "values"


def names_pictures(texts: pa.Array) -> bool:
    return len(texts) > 0 and all(map(is_path, texts[:PROBED_CELLS].to_pylist()))


def _are_compact_dates(name: str, numbers: Moments) -> bool:
    """One in eight numbers near 202401 spells a month, so a few such rows prove nothing."""
    if not numbers.compact:
        return False
    varied = numbers.high - numbers.low >= 5 and numbers.count >= (4 if numbers.low > 1e6 else 12)
    return bool(varied or DATE_NAME.search(name))


def _are_counts_and_ranges(numbers: Moments, texts: pa.Array, counts: Integers) -> bool:
    """As in 0, 1, 2 and 3+. A word that stands once among them is more likely a slip."""
    if max(len(texts), numbers.high - numbers.low) > FEW_COUNTS:
        return False
    words = ~np.array(list(map(is_number, texts.to_pylist())), bool)
    repeats = 2 * len(texts) <= numbers.count + counts.sum()
    levels = _matches(texts, RANGE) | (counts > 1)
    return bool(repeats and words.any() and levels[words].all())


def _matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))


def _refuse_units(name: str, texts: pa.Array, counts: Integers) -> None:
    """12.5 kg is a measurement, though a few values such as 36 months make a fair category."""
    if not _matches(texts, MAYBE_WITH_UNIT).any():
        return
    with_unit = _matches(texts, WITH_UNIT)
    if counts[with_unit].sum() <= 0.8 * counts.sum():
        return
    units = pc.extract_regex(texts.filter(with_unit), WITH_UNIT).field("unit").unique()
    if len(units) <= 2 and len(texts) > min(20, counts.sum() / 2):
        raise InputError(
            f"column {shown(name)} holds numbers with a unit, such as "
            f"{shown(texts.filter(with_unit)[0].as_py())}; remove the unit, or "
            + override_advice(name)
        )
