"""The server's log of predictions: each line's `input` is a row."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import Batch, LazyBatch, Source
from logitserve.io.sources.memory import as_type, common_type, text_column, typed_column
from logitserve.io.sources.outcomes import Outcomes
from logitserve.io.sources.registry import is_log_file, open_sources
from logitserve.model.fields.spelling import fold, shown
from logitserve.model.names import listed, match_names
from logitserve.options import spell
from logitserve.types import Integers

CHUNK_BYTES = 2**21
ABOUT = {"request_id": "id", "request_row": "row", "request_time": "time"}
SPARSE = "holds sparse vectors, and training reads those only from LibSVM files and matrices"


class Line(msgspec.Struct, gc=False):
    id: str
    row: int
    time: str
    model: str
    input: msgspec.Raw


class Chunk(NamedTuple):
    """Whole lines of a file, which of them are wanted, and the outcome of each of those."""

    file: Input
    offset: int
    size: int
    first_line: int
    lines: Integers
    outcomes: pa.Table | None


_decode_lines = msgspec.json.Decoder(Line).decode_lines
_decode_input = msgspec.json.Decoder(dict[str, Any]).decode


class PredictionLog(Source):
    """It holds the lines that were whole when it was opened, since a server may still be writing.

    With outcomes, it holds only the rows that have one.
    """

    def __init__(self, input: Input, reading: Reading, wanted: Collection[str]) -> None:
        every = input.files() if input.is_folder() else [input]
        files = list(filter(is_log_file, every))
        if len(files) < len(every):
            self.notes += (
                f"{input.name} holds a prediction log, so its other files are not read.",
            )
        outcomes = None
        if reading.outcomes is not None:
            plain = replace(reading, outcomes=None, labels=None, query=None)
            with open_sources([reading.outcomes], plain, ["id", "row"]) as sources:
                outcomes = Outcomes(sources, list(wanted))
            self.target = outcomes.target
        self._about = [name for name in ABOUT if outcomes is None or name in wanted]
        self._spellings: dict[str, str] = {}
        self._sparse: set[str] = set()
        types, models = self._scan(files, reading.logged_model, outcomes)
        if reading.logged_model not in models and len(models) == 1:
            types, _ = self._scan(files, min(models), outcomes)
        elif reading.logged_model not in models and models:
            choice = spell("logged_model")
            raise InputError(
                f"{input.name} logs {listed(sorted(models))}; choose one with {choice}"
            )
        if not self._chunks:
            cause = f"with an id that is in {outcomes.name}" if outcomes and models else "yet"
            raise InputError(f"{input.name} has no logged rows {cause}")
        if outcomes:
            found = sum(len(chunk.lines) for chunk in self._chunks)
            message = f"Found {found:,} of the {len(outcomes.table):,} outcomes in the log."
            logging.getLogger("logitserve").info(message)
        if unread := sorted(self._sparse.difference(match_names(wanted, list(types)).values())):
            if len(unread) + len(outcomes.table.column_names if outcomes else ()) == len(types):
                raise InputError(f"{listed(unread)} in {input.name} {SPARSE}")
            self.notes += (f"Left out {listed(unread)}, which {SPARSE}.",)
            types = {name: kind for name, kind in types.items() if name not in unread}
        super().__init__(input.name, pa.schema(types), files)

    def find_file(self, name: str) -> os.PathLike[str]:
        """Callers wrote the cells, so none may name a file. No path leads on from a file's own."""
        return self.files[0].path / name.lstrip("/")

    def partitions(self) -> Iterable[int]:
        return range(len(self._chunks))

    def batches(self, partition: int | None = None) -> Iterator[LazyBatch]:
        for chunk in self._chunks if partition is None else [self._chunks[partition]]:
            yield partial(self._parse, chunk)

    def _scan(
        self, files: list[Input], model: str | None, outcomes: Outcomes | None
    ) -> tuple[dict[str, pa.DataType], set[str]]:
        """Finds the model's chunks. Returns their columns' types, and all the models' names."""
        self._chunks: list[Chunk] = []
        types: dict[str, pa.DataType] = {}
        models: set[str] = set()
        joined: dict[int, int] = {}
        for file, offset, first_line, data in chain.from_iterable(map(_whole_lines, files)):
            lines = _decode(file, first_line, data)
            models.update(line.model for line in lines)
            kept, table = [at for at, line in enumerate(lines) if line.model == model], None
            if outcomes:
                places = {at: _outcome(lines[at], outcomes, joined) for at in kept}
                kept = [at for at in kept if places[at] is not None]
                table = outcomes.table.take(pa.array([places[at] for at in kept], pa.int64()))
            if kept:
                chunk = Chunk(file, offset, len(data), first_line, np.array(kept), table)
                self._chunks.append(chunk)
                for name, column in self._columns(chunk, lines).items():
                    types[name] = common_type(types.get(name, column.type), column.type)
        return types, models

    def _parse(self, chunk: Chunk) -> Batch:
        with chunk.file.open() as stream:
            stream.seek(chunk.offset)
            lines = _decode(chunk.file, chunk.first_line, stream.read(chunk.size))
        found, absent = self._columns(chunk, lines), pa.nulls(len(chunk.lines))
        rows = {each.name: as_type(found.get(each.name, absent), each.type) for each in self.schema}

        def place(row: int) -> str:
            return f"{chunk.file.name}, line {chunk.first_line + chunk.lines[row]}"

        return Batch(self, pa.table(rows), place)

    def _columns(self, chunk: Chunk, lines: list[Line]) -> dict[str, pa.Array]:
        lines = [lines[at] for at in chunk.lines.tolist()]
        with _naming_damage(chunk.file, chunk.first_line):
            rows = [_decode_input(line.input) for line in lines]
        cells = {name: [getattr(line, ABOUT[name]) for line in lines] for name in self._about}
        for key in dict.fromkeys(chain.from_iterable(rows)):
            name, values = self._spelling(key, rows), [row.get(key) for row in rows]
            if name in cells:
                values = [
                    b if key in row else a
                    for a, b, row in zip(cells[name], values, rows, strict=True)
                ]
            cells[name] = values
        self._sparse.update(name for name, values in cells.items() if _has_sparse(values))
        columns = {name: _column(values) for name, values in cells.items()}
        if chunk.outcomes is not None:
            for name in chunk.outcomes.column_names:
                if name == self.target or name not in columns:
                    columns[name] = chunk.outcomes[name].combine_chunks()
        return columns

    def _spelling(self, key: str, rows: list[dict[str, Any]]) -> str:
        """The server takes a field's name in any letter case, so callers may differ in it."""
        if key not in self._spellings:
            alike = next((name for name in self._spellings if fold(name) == fold(key)), key)
            are_two = any(key in row and alike in row for row in rows)
            self._spellings[key] = key if are_two else alike
        return self._spellings[key]


def _whole_lines(file: Input) -> Iterator[tuple[Input, int, int, bytes]]:
    offset, line = 0, 1
    with file.open() as stream:
        while data := stream.read(CHUNK_BYTES) + stream.readline():
            whole = data[: data.rfind(b"\n") + 1]
            yield file, offset, line, whole
            if len(whole) < len(data):
                return
            offset, line = offset + len(data), line + data.count(b"\n")


def _decode(file: Input, first_line: int, data: bytes) -> list[Line]:
    with _naming_damage(file, first_line):
        return _decode_lines(data)


@contextmanager
def _naming_damage(file: Input, first_line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.name} is damaged at or after line {first_line}: {error}") from None


def _outcome(line: Line, outcomes: Outcomes, joined: dict[int, int]) -> int | None:
    """None for a row that has none, or that is a retry of one which is already joined."""
    if (place := outcomes.find(line.id, line.row)) is None:
        return None
    if place not in joined:
        joined[place] = hash(bytes(line.input))
        return place
    if joined[place] != hash(bytes(line.input)):
        raise InputError(
            f"different requests have the id {shown(line.id)}; take it out of {outcomes.name}"
        )
    return None


def _has_sparse(values: list[Any]) -> bool:
    return any(next(iter(each), "").isdecimal() for each in values if type(each) is dict)


def _column(values: list[Any]) -> pa.Array:
    """An object is a picture in base64, or a sparse vector, which stays as JSON."""
    if dict not in set(map(type, values)):
        return typed_column(values)
    return text_column([v.get("b64", v) if type(v) is dict else v for v in values])
