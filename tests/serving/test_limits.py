import gzip
import json
import socket
from contextlib import ExitStack, suppress
from http.client import HTTPResponse

import pytest

from tests.servers import PATIENCE, limit, serving, wait_until

ROW = [5.1, 3.5, 1.4, 0.2]
BODY = json.dumps({"instances": [ROW]}).encode()
LIMITS = {
    "LOGITSERVE_MAX_BODY_SIZE": "1MB",
    "LOGITSERVE_MAX_REPLY_SIZE": "1MB",
    "LOGITSERVE_MAX_IN_FLIGHT": "1MB",
    "LOGITSERVE_MAX_ROWS": "10000",
    "LOGITSERVE_MAX_CONNECTIONS": "100",
}


@pytest.fixture(scope="module")
def server(models_store):
    with serving(models_store, "iris", env=LIMITS) as server:
        yield server
        assert server.log().count("\n") == 1, server.log()


def head(length, *more):
    lines = [b"POST /predict HTTP/1.1", b"host: x", b"content-length: %d" % length, *more]
    return b"\r\n".join(lines) + b"\r\n\r\n"


def sent(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=PATIENCE)
    with suppress(ConnectionError):  # A refusal may come before all is sent.
        connection.sendall(data)
    return connection


def status(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        response.read()
        return response.status


def test_a_declared_size_is_refused_before_the_body_is_sent(server):
    with sent(server, head(10**12, b"expect: 100-continue")) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_refusal_reaches_a_client_that_asked_to_close(server):
    with sent(server, head(2 * 10**7, b"connection: close") + b" " * 2 * 10**7) as connection:
        assert status(connection) == 413
        assert connection.recv(1) == b""


def test_a_body_that_waits_for_leave_is_given_it(server):
    with sent(server, head(len(BODY), b"expect: 100-continue")) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(BODY)
        assert status(connection) == 200


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [
        ({"content": b" " * 3_000_000}, "BODY_SIZE"),
        ({"content": [b" " * 100_000] * 30}, "BODY_SIZE"),
        (
            {"content": gzip.compress(b" " * 10**7), "headers": {"content-encoding": "gzip"}},
            "BODY_SIZE",
        ),
        ({"json": {"instances": [ROW] * 10_001}}, "ROWS"),
        ({"json": {"instances": [ROW] * 5000, "explain": True}}, "REPLY_SIZE"),
    ],
    ids=["declared", "chunked", "inflated", "rows", "reply"],
)
def test_a_413_names_its_limit(server, arguments, setting):
    response = server.client.post("/predict", **arguments)
    assert response.status_code == 413
    assert f"LOGITSERVE_MAX_{setting}" in response.json()["detail"]


def test_a_batch_at_the_limit_is_served(server):
    assert len(server.predict([ROW] * 10_000)["argmax"]) == 10_000


@pytest.mark.parametrize(
    "row", [b"[[" + b"[]," * 2**21 + b"1]]", b'["' + b"a " * 2**22 + b'"]'], ids=["lists", "text"]
)
def test_a_row_that_would_swell_when_parsed_is_refused(client, row):
    assert client.post("/predict", content=b'{"instances": [%s]}' % row).status_code == 413


@pytest.mark.parametrize(
    "data",
    [
        head(0, b"x: " + b"y" * 40_000),
        head(0, *[b"x: y"] * 200),
        b"GET /health HTTP/1.1\r\nx: " + b"y" * 40_000,
        b"GET /" + b"y" * 40_000,
        b"POST /predict HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n0\r\nx: " + b"y" * 300_000,
    ],
    ids=["long", "many", "endless", "URL", "trailer"],
)
def test_oversized_headers_get_431(server, data):
    with sent(server, data) as connection:
        assert status(connection) == 431


@pytest.mark.parametrize("data", [b"hello\r\n\r\n", b"CONNECT x:1 HTTP/1.1\r\n\r\n"])
def test_what_is_not_a_request_gets_400(server, data):
    with sent(server, data) as connection:
        assert status(connection) == 400


def test_an_offer_of_http2_is_declined_and_the_body_kept(server):
    offer = head(len(BODY), b"connection: Upgrade, HTTP2-Settings", b"upgrade: h2c")
    with sent(server, offer + BODY) as connection:
        assert status(connection) == 200
        connection.sendall(offer + BODY)
        assert status(connection) == 200


def test_pipelined_requests_are_answered_in_order(server):
    good, bad = head(len(BODY)) + BODY, head(2) + b"{}"
    with sent(server, good + bad + head(len(BODY), b"connection: close") + BODY) as connection:
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"422", b"200"]


def test_stalled_clients_are_closed_while_others_are_served(models_store):
    with (
        serving(models_store, "iris", env={"LOGITSERVE_REQUEST_SECONDS": "2"}) as server,
        sent(server, head(len(BODY)) + BODY) as kept_alive,
        sent(server, b"") as silent,
        sent(server, b"POST /predict HTTP/1.1\r\nhos") as half_a_header,
        sent(server, head(100) + b'{"inst') as half_a_body,
    ):
        assert status(kept_alive) == 200
        assert (status(half_a_header), status(half_a_body)) == (408, 408)
        assert (silent.recv(1), half_a_header.recv(1), half_a_body.recv(1)) == (b"", b"", b"")
        kept_alive.sendall(head(len(BODY)) + BODY)
        assert status(kept_alive) == 200


def test_bytes_in_flight_are_bounded_and_come_back(server):
    def large():
        return server.client.post("/predict", content=BODY + b" " * 600_000)

    def refusal_beside_an_upload():
        with sent(server, head(999_999) + b" " * 999_990):
            assert server.predict([ROW] * 2)["argmax"] == [0, 0]
            return (response := large()).status_code == 503 and response

    assert wait_until(refusal_beside_an_upload).headers["retry-after"] == "1"
    wait_until(lambda: large().status_code == 200)


def test_a_reply_that_is_never_read_is_dropped(models_store):
    body = json.dumps({"instances": [ROW] * 100_000, "top_k": 3}).encode()
    limits = {"LOGITSERVE_MAX_IN_FLIGHT": "1MB", "LOGITSERVE_REQUEST_SECONDS": "4"}
    with serving(models_store, "iris", env=limits) as server:

        def large():
            return server.client.post("/predict", json={"instances": [ROW] * 5000}).status_code

        with sent(server, head(len(body)) + body + head(0)) as deaf:
            deaf.recv(1)
            assert large() == 503
            wait_until(lambda: large() == 200)
        assert "traceback" not in server.log()


def test_idle_sockets_never_shut_others_out(server):
    with ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(sent(server, b""))
        with sent(server, b"GET /health HTTP/1.1\r\n\r\n") as connection:
            assert status(connection) == 200


def test_nor_do_they_when_open_files_run_short(models_store):
    few = limit("NOFILE", 128)
    with serving(models_store, "iris", prelude=few) as server, ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(sent(server, b""))
        with sent(server, b"GET /health HTTP/1.1\r\n\r\n") as connection:
            assert status(connection) == 200
