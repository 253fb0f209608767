"""From a batch of a training table to its labelled rows, with each column in a useful type."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import BadRows, Fault, InputError
from logitserve.ingest.cells import CellReader, CellType, ParsedColumn, Values
from logitserve.ingest.label_cells import read_labels
from logitserve.ingest.split_keys import read_keys
from logitserve.ingest.wide import plain_columns
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch
from logitserve.model.names import find_columns
from logitserve.options import spell
from logitserve.types import Floats, Integers


@dataclass(frozen=True)
class ParseOptions:
    """
    features: each one's type, or None to let every batch take the type that its cells fit.
    unlabelled: the spellings, beside a blank, that mean a row has no label.
    split: "group" or "time", and its column.
    separator: what stands between a row's labels, if it can have several, or none.
    missing_values: for some columns, numbers that mark a gap.
    remembered: the live version's decimal mark, order of dates or PixelFormat for a column.
    """

    features: Mapping[str, CellType | None]
    target: str
    weight: str | None
    reading: Reading
    unlabelled: tuple[str, ...] = ()
    split: tuple[str, str] | None = None
    separator: str | None = None
    missing_values: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    remembered: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Parsed:
    """
    columns: None stands for a type that no field takes.
    choices: what settled a column's values with two readings, where it had any.
    zoned: for each column of dates, whether they had zones: one answer, or both.
    unlabelled, weightless: how many rows were left out for each reason.
    """

    columns: dict[str, ParsedColumn | None]
    choices: dict[str, Any]
    zoned: dict[str, frozenset[bool]]
    labels: Values
    weights: Floats | None
    unlabelled: int
    weightless: int
    keys: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels.codes)

    def take(self, rows: Integers) -> "Parsed":
        return self._combined([self], lambda parts: _taken(parts[0], rows))

    @staticmethod
    def join(batches: Sequence["Parsed"]) -> "Parsed":
        return Parsed._combined(batches, _joined)

    @staticmethod
    def _combined(batches: Sequence["Parsed"], combine: Callable[[list[Any]], Any]) -> "Parsed":
        columns = {name: combine([b.columns[name] for b in batches]) for name in batches[0].columns}
        names = ("labels", "weights", "keys")
        others = {name: combine([getattr(b, name) for b in batches]) for name in names}
        return replace(batches[0], columns=columns, **others)


def _taken(column: Any, rows: Integers) -> Any:
    if not isinstance(column, Values):
        return None if column is None else column[rows]
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Values(column.texts.take(used), codes)


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], Values):
        return Values.of(pa.concat_arrays([part.texts.take(part.codes) for part in parts]))
    if parts[0] is None:
        return None
    # A batch of nothing but gaps does not know a vector's shape.
    shape = max(part.shape[1:] for part in parts)
    return np.concatenate([p if p.size else np.full((len(p), *shape), np.nan) for p in parts])


def parse(batch: Batch, parsing: ParseOptions) -> Parsed:
    wanted = [*parsing.features, parsing.target, *filter(None, [parsing.weight])]
    wanted = list(dict.fromkeys([*wanted, *(parsing.split or ())[1:]]))
    given = find_columns(wanted, batch.source.columns, batch.source.name)
    names = dict(zip(wanted, given, strict=True))
    batch = batch.without_filler()
    rows = len(batch)
    if not parsing.separator:
        batch = _labelled(batch, names[parsing.target], parsing)
    labelled, weights = len(batch), None
    if parsing.weight:
        weights = _weights(batch, names[parsing.weight], parsing.reading)
        if not weights.all():
            batch, weights = batch.take(np.flatnonzero(weights)), weights[weights > 0]
    maybe_numbers = [
        names[name]
        for name, cell_type in parsing.features.items()
        if cell_type in (None, "number")
        and name not in parsing.missing_values
        and not parsing.remembered.get(name)
    ]
    plain = plain_columns(batch, maybe_numbers, parsing.reading)
    columns: dict[str, ParsedColumn | None] = {}
    choices, zoned = {}, {}
    for name, cell_type in parsing.features.items():
        if names[name] in plain:
            columns[name] = plain[names[name]]
            continue
        reader = CellReader(batch, names[name], parsing.reading, parsing.remembered.get(name))
        try:
            with batch.naming_lines():
                cells = reader.read(cell_type) if cell_type else reader.guess()
        except InputError as error:
            raise InputError(f"{error}; mend it, or {override_advice(name)}") from None
        if name in parsing.missing_values and isinstance(cells, np.ndarray):
            cells = np.where(np.isin(cells, parsing.missing_values[name]), np.nan, cells)
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            had = np.broadcast_to(reader.zoned, len(cells))[~np.isnat(cells)]
            zoned[name] = frozenset(answer for answer in (False, True) if answer in had)
        columns[name] = cells
        if reader.choice:
            choices[name] = reader.choice
    labels = read_labels(batch, names[parsing.target], several=bool(parsing.separator))
    keys = None
    if parsing.split:
        keys = read_keys(batch, parsing.split[0], names[parsing.split[1]], parsing.reading)
    return Parsed(
        columns, choices, zoned, labels, weights, rows - labelled, labelled - len(batch), keys
    )


def override_advice(column: str) -> str:
    return f"pass {spell('kinds', {column: 'category'})} or {spell('drop', [column])}"


def _labelled(batch: Batch, target: str, parsing: ParseOptions) -> Batch:
    with batch.naming_lines():
        labels = read_labels(batch, target, several=False)
    blank = pc.equal(pc.utf8_trim_whitespace(labels.texts), "")
    marked = pc.is_in(labels.texts, pa.array(parsing.unlabelled, pa.string()))
    missing = pc.or_(blank, marked).to_numpy(zero_copy_only=False)
    return batch.take(np.flatnonzero(~missing[labels.codes])) if missing.any() else batch


def _weights(batch: Batch, name: str, reading: Reading) -> Floats:
    with batch.naming_lines():
        weights = CellReader(batch, name, reading).numbers()
        if not (sound := weights >= 0).all():
            raise BadRows([Fault(int(sound.argmin()), name, "a weight must be 0 or more")])
    return weights
