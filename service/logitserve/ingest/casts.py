"""Arrow's own conversions, for the columns that are plainly spelt."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.io.strings import python_values, text_edges
from logitserve.model.fields.date import EARLIEST
from logitserve.model.fields.date_spelling import ZONE
from logitserve.model.fields.number import surely_finite
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text
from logitserve.types import Floats

TEXTS = (pa.string(), pa.large_string(), pa.string_view())
BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
# So many of a column's first cells suggest what it holds.
PROBED_CELLS = 16
# A lone point is left to the rule, since it may have been a lone comma.
_MARKS = MISSING_QUANTITY - {"."}
USUAL_MARKS = pa.array([*_MARKS, *map(str.upper, _MARKS), "NaN", "None"])
ISO_ZONE = re.compile(r"(Z|[-+](?:[01]\d|2[0-3])(:?[0-5]\d)?)$")


def to_text(column: pa.Array) -> pa.Array:
    """With "" for a gap."""
    # Arrow spells these unlike the fields' rule: 12345678901.0 with an exponent, for one.
    if pa.types.is_floating(column.type) or pa.types.is_temporal(column.type):
        coded = column.dictionary_encode()
        texts = pa.array(map(as_text, python_values(coded.dictionary)), pa.string())
        column = texts.take(coded.indices)
    text = column if column.type == pa.string() else column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def to_numbers(column: pa.Array) -> Floats | None:
    """With NaN for a gap, or None if any cell needs a closer look."""
    numbers: Floats | None
    if column.type == pa.string():
        numbers = _cast(column, pa.float64())
    else:  # NumPy's cast has less overhead, which tells on the short batches of a wide table.
        numbers = column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    if numbers is None or surely_finite(numbers) or surely_finite(numbers[~np.isnan(numbers)]):
        return numbers
    return None


def with_decimal_points(text: pa.Array, mark: str) -> pa.Array | None:
    """Without grouping, and with a point for `mark`. None if a cell is not grouped in threes."""
    other = "," if mark == "." else "."
    grouped = text.filter(pc.match_substring(text, other))
    if len(grouped):
        pattern = rf"^\s*[-+]?[1-9]\d?\d?([{other}]\d{{3}})+([{mark}]\d*)?\s*$"
        if not pc.all(pc.match_substring_regex(grouped, pattern)).as_py():
            return None
        text = pc.replace_substring(text, other, "")
    return text if mark == "." else pc.replace_substring(text, mark, ".")


def days_and_clocks(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """What comes before the first space, and what comes after it as a time on 1970-01-01."""
    parts = pc.split_pattern(pc.binary_join_element_wise(text, "", " "), " ", max_splits=1)
    clocks = pc.binary_join_element_wise("1970-01-01", pc.list_element(parts, 1), " ")
    return pc.list_element(parts, 0), pc.ascii_rtrim_whitespace(clocks)


def to_moments(text: pa.Array, zone: str | None = None) -> np.ndarray | None:
    """With NaT for a gap, or None unless all are ISO 8601: with zones if `zone` is given."""
    moments = _cast(text, pa.timestamp("us", zone))
    if moments is None or (moments < np.datetime64(EARLIEST, "s")).any():
        return None
    return moments.astype("datetime64[s]")


def clock_moments(text: pa.Array) -> np.ndarray | None:
    """The times on the clock, if all are ISO 8601 with zones that are written alike."""
    head = (ISO_ZONE.search(cell) for cell in text[:PROBED_CELLS].to_pylist())
    if not (size := next((len(found[0]) for found in head if found), 0)):
        return None
    zones = pc.utf8_slice_codeunits(text, -size).unique().to_pylist()
    if not all(map(ISO_ZONE.fullmatch, filter(None, zones))):
        return None
    return to_moments(pc.utf8_slice_codeunits(text, 0, -size))


def without_zones(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """`without_zone` of each, and which had one."""
    zoned = pc.match_substring_regex(text, ZONE.pattern).to_numpy(zero_copy_only=False)
    return pc.replace_substring_regex(text, ZONE.pattern, r"\1\2") if zoned.any() else text, zoned


def compact_moments(numbers: Floats) -> np.ndarray | None:
    """None unless all are like 202401, 20240131 or 2024013114, down to seconds, or NaN."""
    present = ~np.isnan(numbers)
    values = numbers[present]
    digits = len(f"{values.max(initial=0):.0f}")
    if digits not in (6, 8, 10, 12, 14) or values.min() < 0 or (values % 1).any():
        return None
    full = values.astype(np.int64) * 10 ** (14 - digits) + (digits == 6) * 10**6
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    year = full // 10**10
    months = ((year - 1970) * 12 + month - 1).view("datetime64[M]")
    days = months + (day - 1).view("timedelta64[D]")
    real = (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12)
    real &= (days.astype(months.dtype) == months) & (hour < 24) & (minute < 60) & (second < 60)
    moments = np.full(len(numbers), "NaT", "datetime64[s]")
    moments[present] = days + (hour * 3600 + minute * 60 + second).view("timedelta64[s]")
    return moments if real.all() else None


def _cast(text: pa.Array, kind: pa.DataType) -> np.ndarray | None:
    if np.diff(text_edges(text)).all():  # An empty cell is sure to fail.
        with suppress(pa.ArrowInvalid):
            return _cast_all(text, kind)
    trimmed = pc.ascii_trim_whitespace(text)
    with suppress(pa.ArrowInvalid):
        return _cast_all(pc.if_else(pc.is_in(trimmed, USUAL_MARKS), None, trimmed), kind)
    return None


def _cast_all(column: pa.Array, kind: pa.DataType) -> np.ndarray:
    column.slice(0, 4).cast(kind, safe=False)  # A cast goes on after a bad cell, and slowly.
    return np.asarray(column.cast(kind, safe=False).to_numpy(zero_copy_only=False))
