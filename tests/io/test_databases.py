import json
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from socketserver import ThreadingTCPServer

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from adbc_driver_postgresql import dbapi

from logitserve.errors import InputError, ResourceError
from logitserve.io.options import Reading
from logitserve.io.sources import sqlite
from tests.postgres import PASSWORD, address, postgres
from tests.servers import PATIENCE, wait_until
from tests.tables import INPUTS, assert_same, cells_of, dataset_of, tickets

TICKETS = tickets()
ALL = "SELECT * FROM t"


@pytest.fixture
def file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a?b.db")) as database:
        TICKETS.to_sql("t", database, index=False, dtype={"urgent": "BOOLEAN"})
    return tmp_path / "a?b.db"


def test_sqlite_gives_the_same_rows_as_parquet(file, tmp_path):
    TICKETS.to_parquet(tmp_path / "t.parquet")
    expected = dataset_of(tmp_path / "t.parquet")
    for data in (file, f"sqlite:///{file}"):
        dataset = dataset_of(data, reading=Reading(query=f"{ALL}; -- all"))
        assert_same(dataset, expected)
        assert list(map(type, dataset.schema.fields)) == list(map(type, expected.schema.fields))


def test_a_sqlite_column_may_change_its_type(file, monkeypatch):
    monkeypatch.setattr(sqlite, "FETCHED_CELLS", 1)
    cells = cells_of(file, query="VALUES (NULL, 1), (1, 2.5), ('a', NULL)")
    assert list(cells.values()) == [[None, "1", "a"], [1, 2.5, None]]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (None, "is a SQLite database.*query=.* It has 't'"),
        ("SELECT nope FROM t", "no such column"),
        (f"{ALL} WHERE 0", "has no rows"),
        ("DELETE FROM t RETURNING *", "failed"),
        (f"{ALL}; DROP TABLE t", "one statement"),
    ],
)
def test_a_bad_query_is_refused_and_changes_nothing(query, message, file):
    before = file.read_bytes()
    with pytest.raises(InputError, match=message):
        dataset_of(file, reading=Reading(query=query))
    assert file.read_bytes() == before


def test_a_query_needs_a_database_that_is_read():
    with pytest.raises(InputError, match="is no database"):
        cells_of(INPUTS / "clean.csv", query=ALL)
    for data in ("mysql://ann:secret@127.0.0.1/db", "host=127.0.0.1 password=secret"):
        with pytest.raises(InputError, match="postgresql://") as error:
            cells_of(data, query=ALL)
        assert "secret" not in str(error.value)


@pytest.fixture(scope="module")
def port():
    with tempfile.TemporaryDirectory() as folder, postgres(Path(folder)) as port:
        with dbapi.connect(address(port), autocommit=True) as link, link.cursor() as cursor:
            cursor.adbc_ingest("t", typed_tickets())
            cursor.execute("CREATE SEQUENCE reads")
        yield port


def typed_tickets():
    rows = len(TICKETS)
    moments = pd.to_datetime(TICKETS["opened"]) + pd.to_timedelta(np.arange(rows) * 7, "h")
    table = pa.table(TICKETS.assign(opened=moments.dt.tz_localize("UTC").dt.as_unit("us")))
    prices = [None if n % 9 == 0 else Decimal(f"{n * 37 % 500}.{n:03}") for n in range(rows)]
    table = table.append_column("cost", pa.array(prices, pa.decimal128(9, 3)))
    return table.append_column("shape", pa.array([[n % 5 / 2, n % 3] for n in range(rows)]))


@pytest.mark.external
def test_postgres_gives_the_same_rows_as_parquet(port, tmp_path):
    pq.write_table(typed_tickets(), tmp_path / "t.parquet")
    columns = ", ".join(typed_tickets().column_names)
    for query in (f"{ALL}; -- all\n", f"SELECT {columns}::numeric[] FROM t -- all"):
        dataset = dataset_of(address(port), reading=Reading(query=query, batch_memory=2**12))
        assert_same(dataset, dataset_of(tmp_path / "t.parquet"))


@pytest.mark.external
def test_types_that_only_postgres_has(port):
    key = "304a7245-d807-42e9-8b30-261520305366"
    values = {
        f"'{key}'::uuid": key,
        "12345678901234567890123": "12345678901234567890123",
        "7::numeric": 7,
        "'a'::char(3)": "a",
        "12.5::money": 12.5,
        "'infinity'::date": None,
        "'-infinity'::timestamptz": None,
    }
    query = "SELECT " + ", ".join(f"{each} c{n}" for n, each in enumerate(values))
    assert [cells[0] for cells in cells_of(address(port), query=query).values()] == [
        *values.values()
    ]


@pytest.mark.external
def test_an_interval_is_left_out_as_a_duration_is(port):
    query = "SELECT size, opened - now() AS age, grade FROM t"
    assert list(dataset_of(address(port), reading=Reading(query=query)).schema.places) == ["size"]


@pytest.mark.external
@pytest.mark.parametrize(
    "query", ["DELETE FROM t RETURNING *", "COMMIT; DELETE FROM t", "SELECT nextval('reads')"]
)
def test_a_query_cannot_write(query, port):
    with pytest.raises(InputError, match=r"read-only|multiple commands"):
        cells_of(address(port), query=query)
    assert cells_of(address(port), query="SELECT count(*) FROM t") == {"count": [len(TICKETS)]}


@pytest.mark.external
@pytest.mark.parametrize("passed", [0, 600, 3_000_000])
def test_a_connection_that_is_cut_gives_no_rows(passed, port):
    def relay(source, sink, limit):
        with suppress(OSError):
            while limit and (data := source.recv(min(limit, 2**16))):
                sink.sendall(data)
                limit -= len(data)
            sink.shutdown(socket.SHUT_RDWR)

    def serve(client, *_):
        with socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=relay, args=[client, server, 2**30], daemon=True).start()
            relay(server, client, passed)

    query = "SELECT x, x % 2 grade FROM generate_series(1, 500000) x"
    with ThreadingTCPServer(("127.0.0.1", 0), serve) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(ResourceError, match="failed"):
            cells_of(address(proxy.server_address[1]), query=query, batch_memory=2**20)
        proxy.shutdown()


@pytest.mark.external
def test_a_long_query_can_be_stopped(port):
    def is_running():
        query = "SELECT 1 x FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        return cells_of(address(port), query=f"SELECT count(*) FROM ({query}) s")["count"][0]

    command = ["train", address(port), "--query", "SELECT pg_sleep(999)::text", "--target", "y"]
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen([sys.executable, "-m", "logitserve", *command], cwd=folder)
        wait_until(is_running)
        process.terminate()
        assert process.wait(PATIENCE) == 128 + signal.SIGTERM


@pytest.mark.external
def test_a_password_is_never_shown_or_stored(port, cli, tmp_path):
    right, query = address(port, PASSWORD), ("--query", ALL)
    as_option = f"postgres://ann@127.0.0.1:{port}/postgres?password={PASSWORD}"
    test = ("--test", as_option, "--test-query", f"{ALL} LIMIT 30")
    runs = [
        cli("train", right, *query, "--target", "grade", "--C", 1, *test, "--json"),
        cli("predict", "postgres", right, *query, "--version", 1),
        cli("evaluate", "postgres", right, *query, "--version", 1, "--against", 1),
        cli("drift", "postgres", as_option, *query, "--version", 1),
        cli("train", right, status=2),
        cli("train", right, "--query", "SELECT 1 / (x - 9) FROM generate_series(1, 9) x", status=2),
        cli("train", address(port, f"{PASSWORD}%x"), *query, status=2),
        cli("train", f"{right}?nonesuch=1", *query, status=2),
    ]
    assert json.loads(runs[0].stdout)["name"] == "postgres"
    assert len(runs[1].stdout.splitlines()) == 1 + len(TICKETS)
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for text in [*stored, *((run.stdout + run.stderr).encode() for run in runs)]:
        assert b"s3cr" not in text
        assert b"pw:zq" not in text
