"""From a batch's column, as it was saved, to numbers, moments, vectors or distinct texts.

An Arrow kernel converts the plain spellings. Any other gets the field's own rule, once for each
distinct value.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.data.options import Reading
from logitserve.data.strings import text_bytes, text_edges
from logitserve.data.tables import conventions
from logitserve.data.tables.base import Batch
from logitserve.data.vectors import is_list, read_vectors
from logitserve.errors import BadRows, BadValue, Fault
from logitserve.model.fields.date import EARLIEST
from logitserve.model.fields.date_spelling import date_readings, parse_date
from logitserve.model.fields.number import finite_number, surely_finite
from logitserve.model.fields.spelling import (
    MISSING,
    MISSING_QUANTITY,
    Ambiguous,
    as_text,
    fold,
    number_with,
    parse_number,
)
from logitserve.model.types import Floats, Integers

Form: TypeAlias = Literal["number", "date", "vector", "values"]

USUAL_MARKS = pa.array(
    sorted({*MISSING_QUANTITY, *map(str.upper, MISSING_QUANTITY), "NaN", "None"})
)
# A code such as the postcode 02134, whose zero a number would lose.
ZERO_PADDED = r"^\s*0+[1-9][0-9]*\s*$"
PROBED_CELLS = 16


@dataclass(frozen=True, slots=True)
class Values:
    """Row i holds `texts[codes[i]]`. An empty cell holds ""."""

    texts: pa.Array
    codes: Integers


# An array holds float64 or datetime64[s], with NaN or NaT for a gap.
Cells: TypeAlias = Values | np.ndarray


def form_of(cells: Cells) -> Form:
    if isinstance(cells, Values):
        return "values"
    return "date" if cells.dtype.kind == "M" else "vector" if cells.ndim > 1 else "number"


class CellReader:
    """Reads one column of one batch, and raises BadRows for a cell that does not fit.

    A value with two readings is settled by the user's option, or else by the table's other
    cells, or else by `remembered`. `choice` then holds what settled it.
    """

    def __init__(self, batch: Batch, name: str, reading: Reading, remembered: Any = None) -> None:
        self.table, self.name, self.reading = batch.table, name, reading
        self.remembered = remembered
        self.choice: Any = None
        column = batch.column(name)
        self.column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def read(self, form: Form) -> Cells:
        if form == "vector":
            return read_vectors(self.column, self.name)
        return (
            self.values if form == "values" else self.dates() if form == "date" else self.numbers()
        )

    def guess(self) -> Cells | None:
        """In the form that all these cells fit. None for a type that no field takes."""
        kind = self.column.type
        if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
            return self.read("vector") if is_list(kind) else None
        if _is_number(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return self.numbers() if _is_number(kind) else self.dates()
        probed = self._text.slice(0, PROBED_CELLS).to_pylist()
        first = next((text for text in probed if fold(text) not in MISSING_QUANTITY), "")
        if not first or number_with(".", first) is not None or number_with(",", first) is not None:
            with suppress(BadRows):
                numbers = self.numbers()
                return self.values if self._may_be_names(numbers) else numbers
        if not first or date_readings(first) != (None, None):
            with suppress(BadRows):
                return self.dates()
        return self.values

    @cached_property
    def values(self) -> Values:
        coded = self._text.dictionary_encode()
        return Values(coded.dictionary, coded.indices.to_numpy())

    def numbers(self) -> Floats:
        if _is_number(self.column.type):
            # Arrow's cast of a decimal is not the nearest float, but that of its text is.
            source = self._text if pa.types.is_decimal(self.column.type) else self.column
            numbers = _cast(source, pa.float64())
        else:
            numbers = _cast(self._plain_numbers(), pa.float64())
        if numbers is not None and (
            surely_finite(numbers) or surely_finite(numbers[numbers == numbers])
        ):
            return numbers
        return np.array(self._each(self._number), np.float64)[self.values.codes]

    def dates(self) -> np.ndarray:
        typed = pa.types.is_timestamp(self.column.type) or pa.types.is_date(self.column.type)
        if typed:
            return np.asarray(self.column.to_numpy(zero_copy_only=False).astype("datetime64[s]"))
        for zone in (None, "UTC"):
            moments = _cast(self._text, pa.timestamp("us", zone))
            if moments is not None and not (moments < np.datetime64(EARLIEST, "s")).any():
                return moments.astype("datetime64[s]")
        return np.array(self._each(self._date), "datetime64[s]")[self.values.codes]

    @cached_property
    def _text(self) -> pa.Array:
        column = self.column
        if column.type == pa.float64():  # Arrow would write 12345678901.0 with an exponent.
            coded = column.dictionary_encode()
            column = pa.array(map(as_text, coded.dictionary.to_pylist()), pa.string())
            column = column.take(coded.indices)
        try:
            text = column.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise BadRows([Fault(0, self.name, f"cannot be read from {column.type}")]) from None
        return text.fill_null("") if text.null_count else text

    def _plain_numbers(self) -> pa.Array | None:
        """The text with decimal points and no grouping, if that takes no more than a swap."""
        text = self._text
        raw = text_bytes(text)
        points, commas = (bool((raw == ord(mark)).any()) for mark in ".,")
        if not (commas or (points and self._doubts_points)):
            return text
        mark = self._settle("decimal")
        if mark is None or (commas if mark == "." else points):
            return None
        if pc.any(pc.match_substring_regex(text, r"^[-+]?[1-9]\d?\d?[.,]\d{3}$")).as_py():
            self.choice = mark
        return pc.replace_substring(text, ",", ".") if commas else text

    @cached_property
    def _doubts_points(self) -> bool:
        said = self.reading.decimal == "comma" or self.remembered == ","
        return said or conventions.may_use_decimal_commas(self.table)

    def _number(self, text: str) -> float | None:
        try:
            number = parse_number(text, None)
        except Ambiguous:
            mark = self._settle("decimal")
            if mark == "," or "," in text or self._doubts_points:
                self.choice = mark
            else:
                mark = "."
            number = parse_number(text, mark)
        return None if number is None else finite_number(number)

    def _date(self, text: str) -> int | None:
        try:
            return parse_date(text, self.choice)
        except Ambiguous:
            self.choice = self._settle("dates")
        if self.choice is None:
            raise BadValue("could have the day first (--dates dmy) or the month (--dates mdy)")
        return parse_date(text, self.choice)

    def _settle(self, question: conventions.Question) -> Any:
        if question == "dates" and self.reading.dates:
            return self.reading.dates
        if question == "decimal" and self.reading.decimal:
            return {"point": ".", "comma": ","}[self.reading.decimal]
        found = conventions.answers(self.table, question, self.name)
        return self.remembered if not found else found.pop() if len(found) == 1 else None

    def _each(self, rule: Callable[[str], object]) -> list[Any]:
        results = []
        for code, text in enumerate(self.values.texts.to_pylist()):
            try:
                results.append(rule(text))
            except BadValue as error:
                row = int(np.argmax(self.values.codes == code))
                raise BadRows([Fault(row, self.name, str(error))]) from None
        return results

    def _may_be_names(self, numbers: Floats) -> bool:
        """Whether a category would make more of these cells: a level None, or a code 02134."""
        if np.isnan(numbers).all():
            return not MISSING.issuperset(map(fold, self.values.texts.to_pylist()))
        raw, edges = text_bytes(self._text), text_edges(self._text)
        firsts = raw[edges[:-1][numbers >= 1]]
        if not (firsts <= ord("0")).any():
            return False
        return bool(pc.any(pc.match_substring_regex(self._text, ZERO_PADDED)).as_py())


def _is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _cast(column: pa.Array | None, kind: pa.DataType) -> np.ndarray | None:
    """None if any cell is neither a plain spelling of the type nor a usual missing mark."""
    if column is None:
        return None
    is_text = column.type == pa.string()
    # A cast is slow to fail, so one that is sure to is not tried.
    if not is_text or np.diff(text_edges(column)).all():
        with suppress(pa.ArrowInvalid):
            return _cast_all(column, kind)
    with suppress(pa.ArrowInvalid):
        return _cast_all(_without_marks(column), kind) if is_text else None
    return None


def _cast_all(column: pa.Array, kind: pa.DataType) -> np.ndarray:
    column.slice(0, PROBED_CELLS).cast(kind, safe=False)  # If it must fail, then quickly.
    return np.asarray(column.cast(kind, safe=False).to_numpy(zero_copy_only=False))


def _without_marks(text: pa.Array) -> pa.Array:
    trimmed = pc.ascii_trim_whitespace(text)
    return pc.if_else(pc.is_in(trimmed, USUAL_MARKS), None, trimmed)
