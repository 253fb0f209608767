"""Runs the requests that arrived together: all are answered, then all the replies are written.

Beside uvicorn's way, this saves a Task for each request, and the kernel's code does not push
ours out of the processor's caches between one request and the next.
"""

import asyncio
import types
from collections.abc import Coroutine, Generator
from contextvars import copy_context
from typing import Any

from logitserve.serving.http.cycle import Cycle

_DONE = object()


class Dispatcher:
    def __init__(self, tasks: set[asyncio.Task[None]]) -> None:
        self._tasks = tasks
        self._waiting: list[tuple[Cycle, Any]] = []

    def add(self, cycle: Cycle, app: Any) -> None:
        if not self._waiting:
            asyncio.get_running_loop().call_soon(self._run)
        self._waiting.append((cycle, app))

    def _run(self) -> None:
        requests, self._waiting = self._waiting, []
        for cycle, app in requests:
            cycle.may_buffer = True
            self._start_eagerly(cycle.run_asgi(app))
            cycle.may_buffer = False
        for cycle, _ in requests:
            if cycle.buffered and not cycle.disconnected:
                cycle.transport.write(cycle.buffered)

    def _start_eagerly(self, request: Coroutine[Any, Any, None]) -> None:
        """Only a request that has to wait gets a Task, as with Python 3.12's eager tasks."""
        context = copy_context()
        awaited = context.run(next, request.__await__(), _DONE)
        if awaited is not _DONE:
            task = asyncio.create_task(_resume(request, awaited), context=context)
            task.add_done_callback(self._tasks.discard)
            self._tasks.add(task)


async def _resume(request: Coroutine[Any, Any, None], awaited: object) -> None:
    @types.coroutine
    def rest() -> Generator[Any, None, None]:
        yield awaited
        yield from request.__await__()

    await rest()
