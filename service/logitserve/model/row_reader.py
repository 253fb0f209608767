"""Reading rows as JSON gives them: lists in training order, or objects by field name."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import call, itemgetter
from typing import Any

import numpy as np

from logitserve.errors import MOST_FAULTS, BadRows, BadValue, Fault
from logitserve.model.column_reader import Column, distinct, read_columns, refuse_empty_rows
from logitserve.model.entries import Entries
from logitserve.model.fields import AnyField, Category, Image, Number, Text, Vector
from logitserve.model.fields.base import Substitute
from logitserve.model.fields.number import NUMBER_TYPES
from logitserve.model.fields.spelling import LONGEST_SHOWN, nearest, shown
from logitserve.model.fields.vector import plain_matrix, plain_numbers
from logitserve.model.names import listed, match_names
from logitserve.model.rows import Distinct, Place, Rows, RowWarning
from logitserve.types import Floats

FEWEST_ROWS_FOR_COLUMNS = 96
NUMBER_OR_NULL = NUMBER_TYPES | {type(None)}


class RowReader:
    """`_row_by_row` is the rule. The other ways give what it would, sooner, or decline."""

    def __init__(
        self, fields: Sequence[AnyField], places: Mapping[str, Place], ignored: Sequence[str]
    ) -> None:
        self.fields, self.places = fields, places
        self.names = [field.name for field in fields]
        self.known = frozenset(self.names).union(ignored)
        self.pick = itemgetter(*self.names) if fields[1:] else lambda row: (row[self.names[0]],)
        self.rules: list[Any] = [(field.name, field.read, field.size) for field in fields]
        self.unsized = [field for field in fields if not field.size]
        self.vector = fields[0] if len(fields) == 1 and isinstance(fields[0], Vector) else None
        self.is_one_text = len(fields) == 1 and isinstance(fields[0], Text | Category)
        (only, *others) = fields
        takes_pictures = not others and isinstance(only, Image | Vector) and only.pixels
        self.picture: Any = only if takes_pictures else None
        self.numbers = all(isinstance(field, Number) for field in fields)
        self.matrix_width = self.vector.width if self.vector else self.numbers * len(fields) or None
        if isinstance(self.picture, Image):
            self.matrix_width = math.prod(self.picture.shape)
        are_small = all(field.size and not isinstance(field, Vector) for field in fields)
        self.small_rules = [field.read for field in fields] if are_small else None
        self.has_marks = any(getattr(field, "missing_values", ()) for field in fields)

    def of_numbers(self, matrix: Floats) -> Rows:
        """Rows of `matrix_width` finite numbers."""
        if self.has_marks:
            return read_columns(self.fields, self.places, list(matrix.T))
        if self.unsized:
            if self.picture:
                return self._row_by_row(list(matrix))
            return Rows(self.places, matrix[:, :0], {self.names[0]: Entries.of_matrix(matrix)})
        return Rows(self.places, matrix, {})

    def read(self, instances: Sequence[Any]) -> Rows:
        if self.picture and len(instances) == 1 and type(instances[0]) is bytes:
            with suppress(Substitute, BadValue):
                pixels = self.picture.read(instances[0])[None]
                if self.vector:
                    return Rows(self.places, pixels, {})
                return Rows(self.places, np.empty((1, 0)), {self.names[0]: pixels})
        if self.matrix_width and (plain := self._plain(instances, self.matrix_width)) is not None:
            return self.of_numbers(plain)
        if self.small_rules and len(instances) == 1:
            try:
                typed = map(call, self.small_rules, self._values(0, instances[0]))
                row = np.fromiter(chain.from_iterable(typed), np.float64)
                return Rows(self.places, row[None], {})
            except (Substitute, BadValue, BadRows):
                pass
        if len(instances) >= FEWEST_ROWS_FOR_COLUMNS:
            with suppress(BadRows):
                rows = [self._values(0, instance) for instance in instances]
                columns = list(map(_column, self.fields, zip(*rows, strict=True)))
                return read_columns(self.fields, self.places, columns)
        return self._row_by_row(instances)

    def _plain(self, instances: Sequence[Any], width: int) -> np.ndarray | None:
        rows = []
        for row in instances:
            if type(row) is dict and self.numbers and len(row) == width:
                try:
                    rows.append(self.pick(row))
                except KeyError:
                    return None
            elif type(row) is list and len(row) == width:
                rows.append(row)
            else:
                return None
        if len(rows) == 1 and width <= 32:
            return np.array(rows, np.float64) if plain_numbers(rows[0]) else None
        return plain_matrix(rows, width) if rows else None

    def _row_by_row(self, instances: Sequence[Any]) -> Rows:
        if not instances:
            raise BadRows([Fault(None, None, f"expected at least one row, each {self._form}")])
        numbers: list[float] = []
        objects, gaps, warnings, unseen = [], [], [], {}
        faults: list[Fault] = []
        for row, instance in enumerate(instances):
            try:
                cells = self._values(row, instance)
            except BadRows as error:
                faults += error.faults
                cells = ()
            for (name, read, size), value in zip(self.rules, cells, strict=False):
                try:
                    typed = read(value)
                except Substitute as substitute:
                    typed = substitute.value
                    gaps += [(row, self.places[name].number)] * substitute.is_gap
                    if substitute.warning:
                        warnings.append(RowWarning(row, name, *substitute.warning))
                    if not substitute.is_gap:
                        unseen[row, name] = value
                except BadValue as error:
                    faults.append(Fault(row, name, str(error)))
                    continue
                if size:
                    numbers.extend(typed)
                else:
                    objects.append(typed)
            if len(faults) >= MOST_FAULTS:
                break
        if faults:
            raise BadRows(self._flat_row(instances) or faults)
        count, columns, missing = len(instances), {}, None
        for index, field in enumerate(self.unsized):
            values = objects[index :: len(self.unsized)]
            columns[field.name] = field.column(values, Distinct(values, np.arange(count)))
        if gaps:
            missing = np.zeros((count, len(self.fields)), bool)
            for cell in gaps:
                missing[cell] = True
        matrix = np.array(numbers, np.float64).reshape(count, len(numbers) // count)
        rows = Rows(self.places, matrix, columns, missing, warnings, unseen)
        return rows if missing is None else refuse_empty_rows(self.fields, rows, missing)

    def _values(self, row: int, instance: Any) -> Sequence[Any]:
        """The instance's value for each field."""
        if self.picture and not self._is_named(instance):
            return (instance,)
        if isinstance(instance, dict):
            if len(instance) == len(self.names) or self.known.issuperset(instance):
                try:
                    return self.pick(instance)
                except KeyError:
                    pass
            return self._loosely_named(row, instance)
        if self.is_one_text and isinstance(instance, str):
            return (instance,)
        if not isinstance(instance, list | tuple | np.ndarray):
            raise BadRows([Fault(row, None, f"expected {self._form}")])
        if self.vector is not None:
            return (instance,)
        if len(instance) != len(self.names):
            raise BadRows([Fault(row, None, f"expected {self._form}; got {len(instance)} values")])
        return instance  # type: ignore[return-value]

    def _is_named(self, instance: Any) -> bool:
        """Whether it is a row that holds the model's one picture, and not that picture itself."""
        if isinstance(instance, dict):
            return self.names[0] in instance or not {"b64", "bytes"}.intersection(
                islice(instance, 2)
            )
        return self.vector is None and type(instance) is list and len(instance) == 1

    def _loosely_named(self, row: int, instance: dict[Any, Any]) -> Sequence[Any]:
        # However large the object, a few keys more than could match are enough to refuse it.
        keys = list(map(str, islice(instance, len(self.known) + MOST_FAULTS)))
        matches = match_names(self.known, keys)
        missing = [name for name in self.names if name not in matches and name not in instance]
        matched = set(matches.values())
        unknown = [key for key in keys if key not in matched]
        if missing or unknown:
            raise BadRows(list(islice(self._name_faults(row, missing, unknown), MOST_FAULTS)))
        named = dict(zip(keys, instance.values(), strict=True))
        return [named[matches[name]] for name in self.names]

    def _name_faults(self, row: int, missing: list[str], unknown: list[str]) -> Iterator[Fault]:
        for key in unknown:
            near = nearest(key, missing) or nearest(key, self.names)
            hint = f"did you mean {shown(near)}?" if near else f"they are {listed(self.names)}"
            yield Fault(row, key[:LONGEST_SHOWN], f"not one of the model's fields; {hint}")
        for name in missing:
            hint = "; send null if it has no value" * (len(self.fields) > 1 or self.fields[0].gaps)
            yield Fault(row, name, f"this field is required{hint}")

    def _flat_row(self, instances: Sequence[Any]) -> list[Fault]:
        if self.picture and (len(instances) == 1 or type(instances[0]) not in NUMBER_TYPES):
            return []
        is_row = list | dict | str if self.is_one_text else list | dict
        if any(isinstance(value, is_row) for value in instances[: len(self.names)]):
            return []
        form = 'one row is sent as {"instances": [[...]]} or {"instances": [{...}]}'
        return [Fault(0, None, f"expected a list of rows, each {self._form}; {form}")]

    @property
    def _form(self) -> str:
        if bare := self.vector or self.picture:
            return str(bare.expected)
        if self.is_one_text:
            return f"a string, or an object with the key {shown(self.names[0])}"
        count = f"{len(self.names)} value{'s' * (len(self.names) > 1)}"
        return f"a list of {count} in the order {listed(self.names)}, or an object with those keys"


def _column(field: AnyField, cells: Sequence[Any]) -> Column:
    if isinstance(field, Number) and NUMBER_OR_NULL.issuperset(map(type, cells)):
        with suppress(OverflowError):
            numbers = np.array(cells, np.float64)
            gaps = np.count_nonzero(np.isnan(numbers))
            if not gaps or gaps == cells.count(None):  # A NaN that was sent is no gap.
                return numbers
    return distinct(cells)
