"""One request and its reply: uvicorn's ASGI cycle, with a fast path for a small prediction."""

from collections.abc import Sequence
from typing import Any

from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

from logitserve.serving.body import READ_WHOLE
from logitserve.serving.http.long_body import LongBody

MOST_BUFFERED_BYTES = 2**14
REPLY = STATUS_LINE[200] + b"%b\r\ncontent-length: %d\r\n\r\n%b"

_header_line = b": ".join


class Cycle(RequestResponseCycle):
    """While `may_buffer`, a short reply is left in `buffered` for the Dispatcher to send."""

    def __init__(self, connection: Any, scope: Any) -> None:
        self.scope = scope
        self.body: Any = b""
        self.buffered = b""
        self.more_body = self.keep_alive = True
        self.may_buffer = self.disconnected = False
        self.response_started = self.response_complete = False
        self.chunked_encoding = None
        self.expected_content_length = 0
        self.transport = connection.transport
        self.default_headers = connection.server_state.default_headers
        self.flow = connection.flow
        self.logger = connection.logger
        self.access_logger = connection.access_logger
        self.access_log = connection.access_log
        self.message_event = connection.arrival
        self.waiting_for_100_continue = connection.expect_100_continue
        self.on_response = connection.on_response_complete

    def add(self, chunk: bytes) -> None:
        """A chunk that is read before the next one comes is never copied."""
        if not self.body:
            self.body = chunk
        elif isinstance(self.body, bytes):
            self.body = bytearray(self.body + chunk)
        else:
            self.body += chunk
        if len(self.body) > HIGH_WATER_LIMIT:
            self.flow.pause_reading()
        self.message_event.set()

    async def receive(self) -> Any:
        if self.more_body and not self.body:
            self.message_event.clear()
            message: Any = await super().receive()
        else:
            body, self.body = self.body, b""
            message = {"type": "http.request", "body": bytes(body), "more_body": self.more_body}
        if self.more_body and not self.transport.is_closing():
            message[READ_WHOLE] = self._read_whole
        return message

    async def _read_whole(self, start: bytes, length: int) -> bytes:
        return await LongBody(self.transport.get_protocol(), start, length).read()


def buffer_reply(send: Any, headers: Sequence[tuple[bytes, bytes]], body: bytes) -> bool:
    """Completes a 200 reply to a POST without `send`, a Cycle's, unless it needs more care."""
    cycle: Cycle = send.__self__
    if not (cycle.may_buffer and cycle.keep_alive) or len(body) > MOST_BUFFERED_BYTES:
        return False
    if cycle.access_log or cycle.flow.write_paused:
        return False
    head = b"\r\n".join(map(_header_line, (*cycle.default_headers, *headers)))
    cycle.buffered = REPLY % (head, len(body), body)
    cycle.response_started = cycle.response_complete = True
    cycle.on_response()
    return True
