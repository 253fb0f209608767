"""Arrow's own conversions, for the columns that are plainly spelt."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.io.strings import python_values, text_edges
from logitserve.model.fields.date import EARLIEST
from logitserve.model.fields.number import surely_finite
from logitserve.model.fields.spelling import MISSING_QUANTITY, as_text
from logitserve.types import Floats

# A lone point is left to the rule, since it may have been a lone comma.
_MARKS = MISSING_QUANTITY - {"."}
USUAL_MARKS = pa.array([*_MARKS, *map(str.upper, _MARKS), "NaN", "None"])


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


def to_moments(text: pa.Array) -> np.ndarray | None:
    """With NaT for a gap, or None unless all are ISO 8601, with zones or without."""
    for zone in (None, "UTC"):
        moments = _cast(text, pa.timestamp("us", zone))
        if moments is not None and not (moments < np.datetime64(EARLIEST, "s")).any():
            return moments.astype("datetime64[s]")
    return None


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
