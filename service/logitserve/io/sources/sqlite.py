"""The result of a query on a SQLite file."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from typing import Any

import pyarrow as pa

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.options import Reading
from logitserve.io.sources.arrow import Snapshot
from logitserve.io.sources.memory import typed_column
from logitserve.model.names import listed
from logitserve.options import spell

FETCHED_CELLS = 2**16


class Sqlite(Snapshot):
    """Python's own driver reads it, since ADBC's stops at a column whose values differ in type."""

    takes_query = True

    def __init__(self, file: Input, reading: Reading, wanted: Collection[str]) -> None:
        uri = f"{file.on_disk().path.as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as database:
                if not reading.query:
                    tables = database.execute(
                        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
                    )
                    raise InputError(
                        f"{file.name} is a SQLite database; choose its rows with "
                        f"{spell('query', 'SELECT ...')}. It has {listed([t for (t,) in tables])}"
                    )
                super().__init__(file, _parts(database, reading.query), reading.batch_memory)
        except sqlite3.Error as error:
            raise InputError(f"the query on {file.name} failed: {error}") from None


def _parts(database: sqlite3.Connection, query: str) -> Iterator[pa.Table]:
    # A view can only be a SELECT, and it knows the types that its columns were declared with.
    database.execute(f"CREATE TEMP VIEW logitserve_query AS {query}")
    declared = database.execute("PRAGMA temp.table_info(logitserve_query)").fetchall()
    names, kinds = [column[1] for column in declared], [column[2] for column in declared]
    yield pa.table([pa.nulls(0)] * len(names), names=names)
    cursor = database.execute("SELECT * FROM logitserve_query")
    while rows := cursor.fetchmany(FETCHED_CELLS // len(names) + 1):
        yield pa.table(list(map(_column, zip(*rows, strict=True), kinds)), names=names)


def _column(cells: Sequence[Any], declared: str) -> pa.Array:
    is_boolean = declared.upper().startswith("BOOL") and {0, 1, None}.issuperset(cells)
    column = typed_column(cells)
    return column.cast(pa.bool_()) if is_boolean else column
