"""Runs the requests that arrived together as one round: all are answered, then all are sent.

Beside uvicorn's way, this saves a Task and a system call for each request, and the kernel's
code does not push ours out of the processor's caches between one request and the next.
"""

import asyncio
from collections.abc import Coroutine, Generator
from contextvars import copy_context
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

MOST_HELD_BYTES = 2**14
_DONE = object()


class Rounds:
    def __init__(self, loop: asyncio.AbstractEventLoop, tasks: set[asyncio.Task[None]]) -> None:
        self._loop = loop
        self._tasks = tasks
        self._waiting: list[tuple[RequestResponseCycle, Any]] = []

    def add(self, cycle: RequestResponseCycle, app: Any) -> None:
        if not self._waiting:
            self._loop.call_soon(self._run)
        self._waiting.append((cycle, app))

    def _run(self) -> None:
        requests, self._waiting = self._waiting, []
        corks = []
        for cycle, app in requests:
            corks.append(cork := _Cork(cycle.transport))
            cycle.transport = cast(asyncio.Transport, cork)
            self._start(cycle.run_asgi(app))
            cycle.transport = cork.transport
        for cork in corks:
            cork.flush()

    def _start(self, request: Coroutine[Any, Any, None]) -> None:
        """Only a request that has to wait gets a Task. Python 3.12 calls this an eager start."""
        context = copy_context()
        awaited = context.run(next, request.__await__(), _DONE)
        if awaited is not _DONE:
            task = self._loop.create_task(_finish(_Started(request, awaited)), context=context)
            task.add_done_callback(self._tasks.discard)
            self._tasks.add(task)


class _Cork:
    """Stands in for a transport, and holds short writes back."""

    __slots__ = ("held", "transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self.held = b""

    def write(self, data: bytes) -> None:
        if len(data) > MOST_HELD_BYTES:
            self.flush()
            self.transport.write(data)
        else:
            self.held += data

    def flush(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.held)
        self.held = b""

    def close(self) -> None:
        self.flush()
        self.transport.close()

    def is_closing(self) -> bool:
        return self.transport.is_closing()


class _Started:
    """A coroutine that has already run as far as its first wait."""

    def __init__(self, coroutine: Coroutine[Any, Any, None], awaited: object) -> None:
        self.coroutine, self.awaited = coroutine, awaited

    def __await__(self) -> Generator[Any, None, None]:
        yield self.awaited
        yield from self.coroutine.__await__()


async def _finish(started: _Started) -> None:
    await started
