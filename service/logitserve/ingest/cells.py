"""From a batch's column, as it was saved, to numbers, moments, vectors or distinct texts.

An Arrow kernel converts the plain spellings. Any other gets the field's own rule, once for each
distinct value.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from logitserve.errors import BadRows, BadValue, Fault
from logitserve.ingest import casts, conventions
from logitserve.ingest.casts import BYTES, PROBED_CELLS
from logitserve.ingest.pictures import Pictures
from logitserve.ingest.vectors import MAYBE_VECTOR, is_list, parse_vector, read_vectors
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.io.sources.memory import text_column
from logitserve.io.strings import text_bytes, text_edges
from logitserve.model.fields.date_spelling import is_date, parse_date
from logitserve.model.fields.number import finite_number
from logitserve.model.fields.spelling import (
    MISSING,
    MISSING_QUANTITY,
    Ambiguous,
    fold,
    is_number,
    parse_number,
)
from logitserve.options import spell
from logitserve.types import Floats, Integers

CellType: TypeAlias = Literal["number", "date", "vector", "picture", "values"]

# Reads one text. The callable gives what settles a text with two readings.
Rule: TypeAlias = Callable[[str, Callable[[], Any]], object]

TWO_READINGS = r"^\s*[-+]?[1-9]\d?\d?[.,]\d{3}\s*$"
# A code such as the postcode 02134, whose zero a number would lose.
ZERO_PADDED = r"^\s*0+[1-9][0-9]*\s*$"
# More digits than a float holds, so ids that differ would merge. A time in nanoseconds ends in 000.
LONG_INTEGER = r"^\s*-?[1-9]\d{13,}([1-9]\d\d|\d[1-9]\d|\d\d[1-9])\s*$"
TRUTH_NUMBERS = {"true": 1.0, "false": 0.0} | dict.fromkeys(MISSING_QUANTITY, np.nan)
UUID = pa.uuid()
UNREADABLE = (pa.BaseExtensionType, pa.DurationType)


@dataclass(frozen=True, slots=True)
class Values:
    """Row i holds `texts[codes[i]]`. An empty cell holds ""."""

    texts: pa.Array
    codes: Integers

    @classmethod
    def of(cls, text: pa.Array) -> "Values":
        coded = text.dictionary_encode()
        return cls(coded.dictionary, coded.indices.to_numpy())


# An array holds float64 or datetime64[s], with NaN or NaT for a gap.
ParsedColumn: TypeAlias = Values | Pictures | np.ndarray


def cell_type_of(cells: ParsedColumn) -> CellType:
    if isinstance(cells, Values):
        return "values"
    if isinstance(cells, Pictures):
        return "picture"
    return "date" if cells.dtype.kind == "M" else "vector" if cells.ndim > 1 else "number"


def read_values(batch: Batch, name: str) -> Values:
    return CellReader(batch, name, Reading()).values()


class CellReader:
    """Reads one column of one batch, and raises BadRows for a cell that does not fit.

    A value with two readings is settled by the user's option, or else by the table's other
    cells, or else by `remembered`. `choice` then holds what settled it. After `dates`, `zoned`
    says which of them had a zone.
    """

    def __init__(self, batch: Batch, name: str, reading: Reading, remembered: Any = None) -> None:
        self.source, self.name, self.reading = batch.source, name, reading
        self.remembered = remembered
        self.choice: Any = None
        self.zoned: np.ndarray | bool = False
        saved = batch.column(name)
        saved = text_column(saved.to_pylist()) if saved.type == UUID else saved
        self._saved = saved if saved.null_count < len(saved) else pa.nulls(len(saved), pa.string())
        self._place = batch.place

    @cached_property
    def column(self) -> pa.Array:
        saved = self._saved
        return saved.dictionary_decode() if pa.types.is_dictionary(saved.type) else saved

    def read(self, cell_type: CellType) -> ParsedColumn:
        if cell_type == "vector":
            return read_vectors(self.column, self.name)
        if cell_type == "picture":
            return self.pictures()
        if cell_type == "values":
            return self.values()
        return self.dates() if cell_type == "date" else self.numbers()

    def guess(self, *, in_utc: bool = False) -> ParsedColumn | None:
        """In the type that all these cells fit. None for a type that no field takes."""
        kind = self.column.type
        if (pictures := self.pictures()).are_pictures():
            return pictures
        unreadable = isinstance(kind, UNREADABLE) or pa.types.is_interval(kind) or kind in BYTES
        if pa.types.is_nested(kind) or unreadable:
            return self.read("vector") if is_list(kind) else None
        if _is_numeric(kind):
            numbers = self.numbers()
            is_code = not pa.types.is_floating(kind) and self._has_long_integers(numbers)
            return self.values() if is_code else numbers
        if _is_dated(kind):
            return self.dates(in_utc=in_utc)
        probed = (cell.as_py() for cell in self._text().slice(0, PROBED_CELLS))
        first = next((text for text in probed if fold(text) not in MISSING_QUANTITY), "")
        if not first or is_number(first):
            with suppress(BadRows):
                numbers = self.numbers()
                is_code = self._may_be_names(numbers) or self._has_long_integers(numbers)
                return self.values() if is_code else numbers
        if not first or is_date(first):
            with suppress(BadRows):
                return self.dates(in_utc=in_utc)
        if (vector := parse_vector(first) if MAYBE_VECTOR.match(first) else None) is not None:
            with suppress(BadRows):
                return self.read("vector") if vector.size > 1 else self.values()
        return self.values()

    def pictures(self) -> Pictures:
        cells = self.column
        if pa.types.is_run_end_encoded(cells.type):
            cells = pc.run_end_decode(cells)
        if pa.types.is_temporal(cells.type):  # Python cannot hold every date, even to refuse it.
            cells = casts.to_text(cells)
        return Pictures(cells, self.source.find_file, self._place)

    def values(self) -> Values:
        """Only the distinct values are turned into text."""
        saved = self._saved
        coded = pa.types.is_dictionary(saved.type)
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            found = (saved.indices if coded else saved).dictionary_encode("encode")
            distinct = saved.dictionary.take(found.dictionary) if coded else found.dictionary
            texts, codes = Values.of(casts.to_text(distinct)), found.indices.to_numpy()
            return Values(
                texts.texts, texts.codes[codes] if len(texts.texts) < len(distinct) else codes
            )
        return Values.of(self._text())

    def numbers(self) -> Floats:
        kind = self.column.type
        if _is_numeric(kind):
            # Arrow's cast of a decimal is not the nearest float, but that of its text is.
            plain = casts.to_text(self.column) if pa.types.is_decimal(kind) else self.column
        else:
            plain = self._with_decimal_points()
        numbers = None if plain is None else casts.to_numbers(plain)
        if numbers is None:
            return self._each(self._text(), self._number, "decimal", np.float64)
        return numbers

    def truths(self) -> Floats | None:
        """1 and 0, if the cells are true and false."""
        if _is_numeric(self.column.type):
            return None
        if not any(
            cell.lower() in ("true", "false") for cell in self._text()[:PROBED_CELLS].to_pylist()
        ):
            return None
        values = self.values()
        numbers = [TRUTH_NUMBERS.get(fold(text)) for text in values.texts.to_pylist()]
        return None if None in numbers else np.array(numbers)[values.codes]

    def dates(self, *, in_utc: bool = False) -> np.ndarray:
        """A time that has a zone is the time on the clock, unless it is wanted `in_utc`."""
        if _is_dated((column := self.column).type):
            self.zoned = bool(getattr(column.type, "tz", None)) and not in_utc
            try:
                column = pc.local_timestamp(column) if self.zoned else column
            except pa.ArrowInvalid as error:  # This machine does not know the zone.
                raise BadRows([Fault(None, self.name, str(error))]) from None
            return np.asarray(column.to_numpy(zero_copy_only=False), "datetime64[s]")
        text = self._text()
        if (moments := casts.to_moments(text)) is not None:
            return moments
        moments = casts.to_moments(text, "UTC") if in_utc else casts.clock_moments(text)
        if moments is not None:
            self.zoned = not in_utc
            return moments
        numbers = casts.to_numbers(text)
        if numbers is not None and (moments := casts.compact_moments(numbers)) is not None:
            return moments
        if not in_utc:
            text, self.zoned = casts.without_zones(text)
            if self.zoned.any() and (moments := casts.to_moments(text)) is not None:
                return moments
        if not (self.reading.dates or self.remembered) and conventions.seems_year_first(text):
            advice = f"write years in four digits, or else pass {spell('dates', 'dmy')}"
            message = f"{self.name!r} seems to have the year first, as in 24/01/31; {advice}"
            raise BadRows([Fault(None, self.name, message)])
        each = partial(self._each, rule=self._date, question="dates", dtype="datetime64[s]")
        # Moments seldom repeat, but their days and their times of day do.
        with suppress(BadRows):
            days, clocks = casts.days_and_clocks(text)
            times = casts.to_moments(clocks)
            times = each(clocks) if times is None else times
            return np.asarray(each(days) + times.view("timedelta64[s]"))
        return each(text)

    def _text(self) -> pa.Array:
        try:
            self.column = casts.to_text(self.column)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            fault = Fault(0, self.name, f"cannot be read from the type {self.column.type}")
            raise BadRows([fault]) from None
        return self.column

    def _with_decimal_points(self) -> pa.Array | None:
        """The text as Arrow reads numbers, if its kernels can make it so."""
        text = self._text()
        raw = text_bytes(text).tobytes()
        points, commas = b"." in raw, b"," in raw
        if not (commas or (points and self._doubts_points())):
            return text
        mark = self._settle("decimal")
        if mark is None:
            return None
        if pc.any(pc.match_substring_regex(text, TWO_READINGS)).as_py():
            self.choice = mark
        return casts.with_decimal_points(text, mark)

    def _doubts_points(self) -> bool:
        said = self.reading.decimal == "comma" or self.remembered == ","
        return said or conventions.may_use_decimal_commas(self.source)

    def _settle(self, question: conventions.Question, cells: pa.Array | None = None) -> Any:
        """None if nothing settles it, or if `cells` contradict the rest of the table."""
        if question == "dates" and self.reading.dates:
            return self.reading.dates
        if question == "decimal" and self.reading.decimal:
            return {"point": ".", "comma": ","}[self.reading.decimal]
        found = conventions.answers(self.source, question, self.name)
        if cells is not None:
            found |= conventions.shown_by(cells, question)
        return self.remembered if not found else found.pop() if len(found) == 1 else None

    def _each(
        self, cells: pa.Array, rule: Rule, question: conventions.Question, dtype: DTypeLike
    ) -> np.ndarray:
        values, results = Values.of(cells), []
        settle = cache(partial(self._settle, question, values.texts))
        for code, text in enumerate(values.texts.to_pylist()):
            try:
                results.append(rule(text, settle))
            except BadValue as error:
                row = int(np.argmax(values.codes == code))
                raise BadRows([Fault(row, self.name, str(error))]) from None
        return np.array(results, dtype)[values.codes]

    def _number(self, text: str, settle: Callable[[], Any]) -> float | None:
        try:
            number = parse_number(text, self.choice)
        except Ambiguous:
            if settle() == "," or "," in text or self._doubts_points():
                self.choice = settle()
                number = parse_number(text, self.choice)
            else:
                number = parse_number(text, ".")
        return None if number is None else finite_number(number)

    def _date(self, text: str, settle: Callable[[], Any]) -> int | None:
        with suppress(Ambiguous):
            return parse_date(text, self.choice)
        self.choice = settle()
        if self.choice is None:
            day, month = spell("dates", "dmy"), spell("dates", "mdy")
            raise BadValue(f"could have the day first ({day}) or the month ({month})")
        return parse_date(text, self.choice)

    def _has_long_integers(self, numbers: Floats) -> bool:
        if not (np.abs(numbers[:PROBED_CELLS]) >= 2**53).any():
            return False
        return bool(pc.any(pc.match_substring_regex(self._text(), LONG_INTEGER)).as_py())

    def _may_be_names(self, numbers: Floats) -> bool:
        """Whether a category would make more of these cells: a level None, or a code 02134."""
        if np.isnan(numbers).all():
            return not MISSING.issuperset(map(fold, self.values().texts.to_pylist()))
        text = self._text()
        firsts = text_bytes(text).take(text_edges(text)[:-1], mode="clip")
        if not ((firsts <= ord("0")) & (numbers >= 1)).any():
            return False
        return bool(pc.any(pc.match_substring_regex(text, ZERO_PADDED)).as_py())


def _is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _is_dated(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))
