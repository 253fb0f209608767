"""Takes the rest of a long body straight from the socket, past the parser.

Through the parser, each byte is copied three more times, which takes longer than scoring it.
"""

import asyncio
import io
from typing import Any

from starlette.requests import ClientDisconnect


class LongBody(asyncio.BufferedProtocol):
    """Stands in for a Connection until the body has come, and passes on all other events."""

    def __init__(self, connection: Any, start: bytes, length: int) -> None:
        self._connection, self._cycle = connection, connection.cycle
        self._body = io.BytesIO(bytes(length))  # Unlike a bytearray, it becomes bytes with no copy.
        self._filled = self._body.write(start)
        self._view = self._body.getbuffer()

    async def read(self) -> bytes:
        self._hand_to(self)
        while self._cycle.more_body:
            if self._cycle.disconnected:
                raise ClientDisconnect
            self._cycle.message_event.clear()
            await self._cycle.message_event.wait()
        self._view.release()
        return self._body.getvalue()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._view[self._filled :]

    def buffer_updated(self, nbytes: int) -> None:
        self._filled += nbytes
        self._connection.moved += nbytes
        if self._filled == len(self._view):
            self._hand_to(self._connection)
            self._connection.restart_parser()
            self._connection.on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)

    def pause_writing(self) -> None:
        self._connection.pause_writing()

    def resume_writing(self) -> None:
        self._connection.resume_writing()

    def _hand_to(self, protocol: asyncio.BaseProtocol) -> None:
        """A transport looks at its protocol's kind when it starts to read."""
        self._connection.flow.pause_reading()
        self._connection.transport.set_protocol(protocol)
        self._connection.flow.resume_reading()
