"""One request and its reply: uvicorn's ASGI cycle, with a fast path for a small prediction."""

from typing import Any

from uvicorn.protocols.http.flow_control import HIGH_WATER_LIMIT
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, RequestResponseCycle

MOST_BUFFERED_BYTES = 2**14


class Cycle(RequestResponseCycle):
    """While `may_buffer`, a short reply is left in `buffered` for the Dispatcher to send."""

    may_buffer = False
    buffered = b""
    body: Any = b""
    more_body = keep_alive = True
    disconnected = response_started = response_complete = False
    chunked_encoding = None
    expected_content_length = 0
    _start: Any = None

    def __init__(self, connection: Any, scope: Any) -> None:
        self.scope = scope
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
            return await super().receive()
        body, self.body = self.body, b""
        return {"type": "http.request", "body": bytes(body), "more_body": self.more_body}

    async def send(self, message: Any) -> None:
        if message["type"] == "http.response.start":
            self._start = message
            return
        start, self._start = self._start, None
        if start is None:
            await super().send(message)
        elif self.may_buffer and start["status"] == 200 and self._is_plain(message):
            headers = [b"%s: %s\r\n" % header for header in self.default_headers + start["headers"]]
            self.buffered = b"".join([STATUS_LINE[200], *headers, b"\r\n", message["body"]])
            self.response_started = self.response_complete = True
            self.on_response()
        else:
            await super().send(start)
            await super().send(message)

    def _is_plain(self, message: Any) -> bool:
        return (
            self.keep_alive
            and self.scope["method"] == "POST"
            and len(message["body"]) <= MOST_BUFFERED_BYTES
            and not (self.access_log or self.flow.write_paused or message.get("more_body"))
        )
