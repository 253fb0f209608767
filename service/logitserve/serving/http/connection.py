"""uvicorn's HTTP connection, with bounds on what it leaves unbounded: headers and time."""

import asyncio
import json
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import httptools
from uvicorn import Config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.server import ServerState

from logitserve.serving.http.cycle import Cycle
from logitserve.serving.http.dispatcher import Dispatcher

MOST_HEADER_BYTES = 2**15
MOST_HEADERS = 100
MOST_PIPELINED = 128
# Longer than load balancers keep an idle connection, so that they never reuse one as it closes.
IDLE_SECONDS = 75
# Time in which a client sends or reads at least this many bytes a second is not held against it.
STEADY_RATE = 2**15


class Connection(HttpToolsProtocol):
    """Deadlines are checked by `tick`, as a timer for each request would cost a tenth of it.

    It does less for each request than uvicorn's own, since it runs only our app: no TLS, root
    path, WebSocket or streamed reply.
    """

    cycle: Cycle

    def __init__(self, config: Config, server_state: ServerState, dispatcher: Dispatcher) -> None:
        super().__init__(config, server_state, {})
        self.dispatcher = dispatcher
        self.arrival = asyncio.Event()
        self.receiving = False  # Part of a request has come, and the rest has not.
        self.waited = 0.0  # On the client, in the current request or since the last.
        self.moved = 0  # Bytes read since the last tick.
        self._header_bytes = 0  # Read since the request began or its body last grew.
        self._unsent = 0  # Bytes of reply that were waiting at the last tick.
        self._is_last = False
        self._started: Cycle | None = None

    @property
    def is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def tick(self, seconds: float, timeout: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        steady = self.moved + self._unsent - unsent >= STEADY_RATE * seconds
        self.moved, self._unsent = 0, unsent
        if steady or (self.is_answering and not self.cycle.more_body and not unsent):
            return
        self.waited += seconds
        is_idle = self.cycle is not None and not self.receiving and not unsent
        if self.waited <= (IDLE_SECONDS if is_idle else timeout):
            return
        if self.receiving and not unsent:
            self._refuse(408, f"the request did not arrive within {timeout:g} seconds")
        else:
            self.transport.abort()

    def data_received(self, data: bytes) -> None:
        self.moved += len(data)
        self._header_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refuse(400, "not a valid HTTP request")
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        if self.receiving and self._header_bytes > MOST_HEADER_BYTES:
            self._refuse_headers()
        elif len(self.pipeline) > MOST_PIPELINED:
            self.transport.abort()

    def on_message_begin(self) -> None:
        self.receiving, self.waited = True, 0.0
        self.url, self.headers, self.expect_100_continue = b"", [], False

    def on_headers_complete(self) -> None:
        parser, headers = self.parser, self.headers
        if len(headers) > MOST_HEADERS or (
            self._header_bytes > MOST_HEADER_BYTES
            and len(self.url) + sum(len(n) + len(v) for n, v in headers) > MOST_HEADER_BYTES
        ):
            self._refuse_headers()
            raise ValueError  # Stops the parser.
        self._header_bytes = 0
        if parser.should_upgrade():
            return
        version = parser.get_http_version()
        scope = _scope(parser.get_method(), self.url, version).copy()
        scope["headers"], scope["server"], scope["client"] = headers, self.server, self.client
        # Closing waits for the whole request, as a reset would lose the client an early refusal.
        self._is_last = (
            version == "1.0" or not parser.should_keep_alive() or self.server_state.lame_duck
        )
        previous, self.cycle = self.cycle, Cycle(self, scope)
        if previous is None or previous.response_complete:
            self._start_asgi_task(self.cycle, self.app)
        else:
            self.flow.pause_reading()
            self.pipeline.appendleft((self.cycle, self.app))

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if not self.cycle.response_complete:
            self.cycle.add(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self.receiving = self.cycle.more_body = False
        self._header_bytes = 0
        self.arrival.set()
        if self._is_last:
            self.shutdown()

    def on_response_complete(self) -> None:
        self.waited = 0.0
        if self.pipeline:
            super().on_response_complete()
        else:
            self.flow.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._started:  # Of pipelined requests, uvicorn would tell only the last.
            self._started.disconnected = True
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """uvicorn would drop a connection whose request has only begun to arrive."""
        if self.is_answering or not self.receiving:
            super().shutdown()

    def restart_parser(self) -> None:
        self.parser = httptools.HttpRequestParser(self)

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 by default. The parser then skips the body, so start anew."""
        kept = [b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        if len(kept) == len(self.headers) or len(self.pipeline) > MOST_PIPELINED:
            self._refuse(400, "not a valid HTTP request")
            return
        line = b"%s %s HTTP/1.1\r\n" % (self.parser.get_method(), self.url)
        self.restart_parser()
        self.data_received(b"".join([line, *kept, b"\r\n", rest]))

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        self._started = cycle
        self.dispatcher.add(cycle, app)

    def _refuse_headers(self) -> None:
        self._refuse(431, f"over {MOST_HEADERS} headers, or {MOST_HEADER_BYTES:,} bytes of them")

    def _refuse(self, status: int, message: str) -> None:
        replied = self.cycle is not None and self.cycle.response_started
        if not (replied and self.cycle.more_body) and not self.transport.is_closing():
            body = json.dumps({"detail": message}).encode()
            head = b"content-type: application/json\r\nconnection: close\r\ncontent-length: %d"
            date = b"".join(b"%s: %s\r\n" % each for each in self.server_state.default_headers)
            self.transport.write(STATUS_LINE[status] + date + head % len(body) + b"\r\n\r\n" + body)
        if self.is_answering:
            self.cycle.disconnected = True
        self.transport.close()


@lru_cache(64)
def _scope(method: bytes, url: bytes, version: str) -> dict[str, Any]:
    parts = httptools.parse_url(url)
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": version,
        "method": method.decode(),
        "scheme": "http",
        "root_path": "",
        "path": unquote(parts.path.decode("ascii")),
        "raw_path": parts.path,
        "query_string": parts.query or b"",
    }
