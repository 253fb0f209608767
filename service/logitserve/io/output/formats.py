"""A table as CSV, JSON Lines or Parquet."""

import gzip
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import IO, Any, Literal, TypeAlias

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import InputError
from logitserve.io.sources.memory import cell_text, text_column
from logitserve.io.strings import python_values, text_bytes

Format: TypeAlias = Literal["csv", "tsv", "jsonl", "parquet"]

SEPARATORS = {"csv": ",", "tsv": "\t"}
# Short columns are written together, since each call has a fixed cost.
CELLS_AT_ONCE = 2**13
GROUP_ROWS, GROUP_CELLS = 2**13, 2**23
FORMULA_STARTS = b"=+-@\t\r"
FORMULA = r"^\s*[=+\-@]|^[\t\r]"
# A signed number or a bare dash is no formula, and must stay what it is.
HARMLESS = r"^\s*([-+]?\p{Sc}?[\d.,\pZ']+([eE][-+]?\d+)?\pZ?[%\p{Sc}]?|-+)\s*$"


def render(rows: pa.Table, format: Format) -> Any:
    """As much of the work as any thread can do. `write` takes the results."""
    if format == "parquet":
        return rows
    if format == "jsonl":
        option = orjson.OPT_APPEND_NEWLINE
        names, values = rows.column_names, zip(*map(python_values, rows.columns), strict=True)
        records = (dict(zip(names, row, strict=True)) for row in values)
        return b"".join([orjson.dumps(record, _text, option) for record in records])
    return _lines([column.combine_chunks() for column in rows.columns], SEPARATORS[format])


def _text(value: object) -> str:
    return cell_text(value) if isinstance(value, bytes) else str(value)


def write(
    file: IO[bytes], schema: pa.Schema, parts: Iterable[Any], format: Format, *, gzipped: bool
) -> None:
    if gzipped:
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            return write(packed, schema, parts, format, gzipped=False)  # type: ignore[arg-type]
    if format == "parquet":
        import pyarrow.parquet as pq

        try:
            writer = pq.ParquetWriter(file, schema)
        except pa.ArrowNotImplementedError as error:
            raise InputError(
                f"Parquet cannot hold a column; write .jsonl or .csv: {error}"
            ) from None
        with writer:
            for group in _row_groups(parts):
                writer.write_table(group)
        return None
    if format in SEPARATORS:
        file.write(_lines([pa.array([name]) for name in schema.names], SEPARATORS[format]))
    return file.writelines(parts)


def _row_groups(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The writer holds a record for each column of each group, so short parts are put together."""
    run, rows, cells = [], 0, 0
    for part in parts:
        run.append(part)
        rows, cells = rows + len(part), cells + len(part) * part.num_columns
        if rows >= GROUP_ROWS or cells >= GROUP_CELLS:
            yield pa.concat_tables(run)
            run, rows, cells = [], 0, 0
    if run:
        yield pa.concat_tables(run)


def _lines(columns: list[pa.Array], separator: str) -> memoryview:
    """Arrow's own writer would quote every text, and so change every cell that was read as one."""
    cells, rows = [], len(columns[0])
    for _, alike in groupby(columns, attrgetter("type")):
        run, step = list(alike), CELLS_AT_ONCE // (rows or 1) or 1
        for start in range(0, len(run), step):
            group = run[start : start + step]
            text = _cells(pa.concat_arrays(group) if len(group) > 1 else group[0], separator)
            cells += [text.slice(place * rows, rows) for place in range(len(group))]
    cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n", null_handling="replace")
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    return text_bytes(lines).data


def _cells(column: pa.Array, separator: str) -> pa.Array:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string())
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        text = text_column(python_values(column))
    data = text_bytes(text).tobytes()
    if any(mark in data for mark in FORMULA_STARTS) and not _plainly_harmless(text, data):
        formulas = pc.and_not(
            pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, HARMLESS)
        )
        text = pc.if_else(formulas, pc.binary_join_element_wise("'", text, ""), text)
    # A spreadsheet may split at semicolons whatever the file's separator, so they are quoted too.
    specials = f'{separator};"\r\n'
    if any(mark in data for mark in specials.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, f"[{specials}]"), quoted, text)
    return text


def _plainly_harmless(text: pa.Array, data: bytes) -> bool:
    """Whether the only risky character is a dash, and each leading one is a number's sign."""
    if any(mark in data for mark in b"=+@\t\r"):
        return False
    dashed = text.filter(pc.starts_with(pc.ascii_ltrim_whitespace(text), "-"))
    characters = text_bytes(dashed).tobytes()
    return characters.translate(None, b"0123456789.") == b"-" * len(dashed)
