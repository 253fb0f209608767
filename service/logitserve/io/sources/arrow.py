"""Arrow's own files (also called Feather), ORC, and rows that can be fetched only once."""

from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.base import LazyBatch, Source, affordable_rows, batch_rows
from logitserve.io.sources.memory import as_type, common_type

DAMAGE = (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeError)


class Arrow(Source):
    """Both the file and the stream format."""

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        with (file := file.seekable()).open(*DAMAGE) as stream:
            super().__init__(file.name, plain_schema(self._read(stream)[0]), [file])
        self.memory = reading.batch_memory

    def batches(self, partition: None = None) -> Iterator[LazyBatch]:
        with self.files[0].open(*DAMAGE) as stream:
            rows = as_schema(map(_validated, self._read(stream)[1]), self.schema)
            yield from self.numbered(resized(rows, self.memory))

    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        is_file = stream.read(6) == b"ARROW1"
        stream.seek(0)
        if is_file:
            reader = pa.ipc.open_file(stream)
            return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        reader = pa.ipc.open_stream(stream)
        return reader.schema, reader


class Orc(Arrow):
    def _read(self, stream: IO[bytes]) -> tuple[pa.Schema, Iterable[pa.RecordBatch]]:
        from pyarrow.orc import ORCFile

        reader = ORCFile(stream)
        return reader.schema, map(reader.read_stripe, range(reader.nstripes))


class Snapshot(Source):
    """Rows that may differ if they are fetched again, and so are copied to a temporary file.

    Each part is a partition. A column's type may differ from part to part.
    """

    def __init__(self, input: Input, parts: Iterable[pa.Table], memory: int) -> None:
        copy, schemas, rows = input.temporary(), [], 0
        self.starts: list[tuple[int, int]] = []
        with copy.path.open("wb") as file:
            for part in parts:
                if part.schema not in schemas:
                    schemas.append(part.schema)
                self.starts.append((file.tell(), 1 + rows))
                with pa.ipc.new_stream(file, part.schema) as writer:
                    writer.write(part)
                rows += len(part)
        types = schemas[0].types
        for schema in schemas[1:]:
            types = list(map(common_type, types, schema.types))
        super().__init__(input.name, pa.schema(zip(schemas[0].names, types, strict=True)), [copy])
        self.memory = memory

    def partitions(self) -> Iterable[tuple[int, int]]:
        return self.starts

    def batches(self, partition: tuple[int, int] | None = None) -> Iterator[LazyBatch]:
        starts = [partition] if partition else self.starts
        rows = resized((self._part(offset) for offset, _ in starts), self.memory)
        return self.numbered(rows, starts[0][1])

    def _part(self, offset: int) -> pa.Table:
        with pa.OSFile(str(self.files[0].path)) as file:
            file.seek(offset)
            part = pa.ipc.open_stream(file).read_all()
        return pa.table(list(map(as_type, part.columns, self.schema.types)), schema=self.schema)


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """Without the layouts that most of Arrow's kernels lack."""
    return pa.schema((column.name, _plain_type(column.type)) for column in schema)


def as_schema(parts: Iterable[Any], schema: pa.Schema) -> Iterator[pa.Table]:
    for part in parts:
        same = part.schema.types == schema.types
        columns = part.columns if same else list(map(_cast, part.columns, schema.types))
        yield pa.table(columns, schema=schema)


def resized(parts: Iterable[pa.Table], memory: int) -> Iterator[pa.Table]:
    """Long parts are cut and short ones joined, since each batch has a fixed cost."""
    held: list[pa.Table] = []
    rows = 0
    for part in filter(len, parts):
        size = part.nbytes / len(part)
        cells = max(part.num_columns, size / 16)
        step = min(batch_rows(cells), affordable_rows(memory, cells, size))
        for start in range(0, len(part), step):
            held.append(part.slice(start, step))
            if 2 * (rows := rows + len(held[-1])) >= step:
                yield pa.concat_tables(held)
                held, rows = [], 0
    if held:
        yield pa.concat_tables(held)


def _validated(rows: pa.RecordBatch) -> pa.RecordBatch:
    """The reader trusts a file's offsets, and a wrong one would crash a kernel."""
    rows.validate(full=True)
    return rows


def _cast(column: Any, kind: pa.DataType) -> Any:
    if pa.types.is_list_view(column.type) or pa.types.is_large_list_view(column.type):
        return pa.array(column.to_pylist(), kind)  # Arrow's cast of these is unsound.
    return column.cast(kind, safe=False)


def _inner_type(kind: pa.DataType) -> pa.DataType:
    """Within a list or an object, nanoseconds could not be written out without pandas."""
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.timestamp("us", kind.tz)
    return _plain_type(kind)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_inner_type(field.type)) for field in kind)
    if pa.types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _inner_type(kind.item_type))
    if pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return pa.list_(_inner_type(kind.value_type))
    if pa.types.is_nested(kind) and hasattr(kind, "value_type"):
        values = _inner_type(kind.value_type)
        return kind if values == kind.value_type else pa.large_list(values)
    plain = {
        pa.string_view(): pa.string(),
        pa.binary_view(): pa.binary(),
        pa.float16(): pa.float32(),
    }
    return plain.get(kind, kind)
