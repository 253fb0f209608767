"""Bodies that are long enough to be read straight from the socket."""

import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest

from logitserve.serving.body import LONG_BODY
from tests.servers import serving
from tests.serving.test_limits import BODY, head, sent, status

ROWS = np.random.default_rng(0).uniform([4, 2, 1, 0], [8, 4, 7, 2], (20_000, 4)).tolist()
LONG = json.dumps({"instances": ROWS}).encode()


@pytest.fixture(scope="module")
def server(models_store):
    assert len(LONG) > LONG_BODY
    with serving(models_store, "iris") as server:
        yield server
        assert server.log().count("\n") == 1, server.log()


def test_the_answer_is_that_of_a_body_sent_in_chunks(server):
    chunked = server.client.post("/predict", content=iter([LONG[:1000], LONG[1000:]]))
    assert len(chunked.json()["argmax"]) == len(ROWS)
    for _ in range(2):
        assert server.client.post("/predict", content=LONG).content == chunked.content


def test_requests_that_follow_on_the_connection_are_not_taken_for_body(server):
    long, last = head(len(LONG)) + LONG, head(len(BODY), b"connection: close") + BODY
    padded = head(len(LONG)) + BODY.ljust(len(LONG))
    with sent(server, padded + head(2) + b"{}" + long + last) as connection:
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"422", b"200", b"200"]


def test_a_client_may_wait_for_leave_and_ask_to_close(server):
    asks = head(len(LONG), b"expect: 100-continue", b"connection: close")
    with sent(server, asks) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        connection.sendall(LONG)
        assert status(connection) == 200
        assert connection.recv(1) == b""


def test_a_body_that_is_cut_short_is_never_scored(server):
    with sent(server, head(len(LONG) + 1) + LONG) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""


def test_a_body_that_stalls_gets_408(models_store):
    with (
        serving(models_store, "iris", env={"LOGITSERVE_REQUEST_SECONDS": "1"}) as server,
        sent(server, head(len(LONG)) + LONG[:-1]) as connection,
    ):
        assert status(connection) == 408


def test_bytes_that_are_only_promised_shut_nobody_out(server):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(sent(server, head(2**23) + b"{"))
        assert server.client.post("/predict", content=LONG).status_code == 200
