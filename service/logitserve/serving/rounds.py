"""Runs the requests that arrived together as one round: all are answered, then all are sent.

Beside uvicorn's way, this saves a Task for each request, and the kernel's code does not push
ours out of the processor's caches between one request and the next.
"""

import asyncio
from collections.abc import Coroutine, Generator
from contextvars import copy_context
from typing import Any

from logitserve.serving.exchange import Exchange

_DONE = object()


class Rounds:
    def __init__(self, loop: asyncio.AbstractEventLoop, tasks: set[asyncio.Task[None]]) -> None:
        self._loop = loop
        self._tasks = tasks
        self._waiting: list[tuple[Exchange, Any]] = []

    def add(self, exchange: Exchange, app: Any) -> None:
        if not self._waiting:
            self._loop.call_soon(self._run)
        self._waiting.append((exchange, app))

    def _run(self) -> None:
        requests, self._waiting = self._waiting, []
        for exchange, app in requests:
            exchange.may_hold = True
            self._start(exchange.run_asgi(app))
            exchange.may_hold = False
        for exchange, _ in requests:
            if exchange.held and not exchange.disconnected:
                exchange.transport.write(exchange.held)

    def _start(self, request: Coroutine[Any, Any, None]) -> None:
        """Only a request that has to wait gets a Task. Python 3.12 calls this an eager start."""
        context = copy_context()
        awaited = context.run(next, request.__await__(), _DONE)
        if awaited is not _DONE:
            task = self._loop.create_task(_finish(_Started(request, awaited)), context=context)
            task.add_done_callback(self._tasks.discard)
            self._tasks.add(task)


class _Started:
    """A coroutine that has already run as far as its first wait."""

    def __init__(self, coroutine: Coroutine[Any, Any, None], awaited: object) -> None:
        self.coroutine, self.awaited = coroutine, awaited

    def __await__(self) -> Generator[Any, None, None]:
        yield self.awaited
        yield from self.coroutine.__await__()


async def _finish(started: _Started) -> None:
    await started
