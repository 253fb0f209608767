"""The result of a query on PostgreSQL."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime
from itertools import chain
from threading import Thread
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import InputError, ResourceError
from logitserve.io.addresses import Database
from logitserve.io.options import Reading
from logitserve.io.sources.arrow import Snapshot
from logitserve.io.sources.memory import text_column
from logitserve.options import spell

LARGEST_FETCH = 2**22


class Postgres(Snapshot):
    takes_query = True

    def __init__(self, database: Database, reading: Reading, wanted: Collection[str]) -> None:
        if not (query := reading.query):
            raise InputError(
                f"choose the rows of {database.name} with {spell('query', 'SELECT ...')}"
            )
        try:
            from adbc_driver_postgresql import dbapi
        except ModuleNotFoundError:
            raise InputError("postgresql:// needs: pip install 'logitserve[sql]'") from None

        def fetch() -> None:
            with dbapi.connect(_with_limits(database.url)) as link, link.cursor() as cursor:
                parts = _parts(cursor, query, min(LARGEST_FETCH, reading.batch_memory // 4))
                Snapshot.__init__(self, database, parts, reading.batch_memory)

        try:
            _interruptibly(fetch)
        except (dbapi.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            said = " ".join(database.without_secrets(str(error)).partition("Query was:")[0].split())
            # A state says that the server judged the query. A wrong login has none.
            mendable = getattr(error, "sqlstate", None) or re.search(
                "ERROR:|authentication|exist|password|invalid", said
            )
            failure = InputError if mendable else ResourceError
            raise failure(f"the query on {database.name} failed: {said}") from None


def _with_limits(url: str) -> str:
    """By default libpq waits for ever on a silent server. The address's own options come last."""
    place, _, options = url.partition("?")
    limits = f"connect_timeout={os.environ.get('PGCONNECT_TIMEOUT') or 10}&keepalives_idle=60"
    return f"{place}?{limits}&{options}".rstrip("&")


def _interruptibly(work: Callable[[], None]) -> None:
    """A signal is not handled while the main thread is within the driver, so another goes in."""
    outcome: Future[None] = Future()

    def run() -> None:
        try:
            work()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    outcome.result()


def _parts(cursor: Any, query: str, size: int) -> Iterator[pa.Table]:
    cursor.execute("SET TRANSACTION READ ONLY")
    cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(size)})
    # The driver puts the query within the brackets of a COPY.
    cursor.execute(re.sub(r";(\s|;|--[^\n']*$)*$", "", query) + "\n")
    reader = cursor.fetch_record_batch()
    empty = pa.record_batch(
        [pa.nulls(0, kind) for kind in reader.schema.types], schema=reader.schema
    )
    for rows in chain([empty], reader):
        yield pa.table(list(map(_column, rows.columns, rows.schema)), names=rows.schema.names)


def _column(column: pa.Array, field: pa.Field) -> pa.Array:
    """In the type that a Parquet file would hold it in."""
    kind, name = field.type, (field.metadata or {}).get(b"POSTGRESQL:type")
    if getattr(kind, "type_name", None) == "numeric":
        digits = column.storage
        if pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(digits, "-"))).as_py() is False:
            return digits.cast(pa.float64())
        with suppress(pa.ArrowInvalid):
            return digits.cast(pa.int64())
        return digits  # Ids too long for an integer stay exact.
    if pa.types.is_list(kind) and getattr(kind.value_type, "type_name", None) == "numeric":
        values = column.values.storage.cast(pa.float64())
        return pa.ListArray.from_arrays(column.offsets, values, mask=column.is_null())
    if kind == pa.uuid():
        return text_column(column.to_pylist())
    if name == b"money":
        return pc.divide(column.cast(pa.float64(), safe=False), 100.0)
    if name == b"bpchar":
        return pc.ascii_rtrim(column, " ")
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        # The date `infinity` means that there is none.
        first, last = pa.array([datetime.min, datetime.max], pa.timestamp("us")).cast(kind)
        within = pc.and_(pc.greater_equal(column, first), pc.less_equal(column, last))
        return pc.if_else(within, column, None)
    return column
