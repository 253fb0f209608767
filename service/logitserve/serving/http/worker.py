"""One process that answers requests: uvicorn's server, with a watch kept on its connections."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import cast

import uvicorn

from logitserve.serving.app import build_app
from logitserve.serving.fast_path import FastPath
from logitserve.serving.http.connection import Connection
from logitserve.serving.http.cycle import buffer_reply
from logitserve.serving.http.dispatcher import Dispatcher
from logitserve.serving.pipeline import Pipeline

# Time is counted in uvicorn's ticks, so that clients are not blamed while the worker is held up.
TICKS_BETWEEN_SWEEPS, SWEEP_SECONDS = 5, 0.5
# How long a connection that is accepted at the last moment has to begin its request.
GRACE_SECONDS = 0.1


class Worker(uvicorn.Server):
    """`heartbeat` is called ten times a second, and returns whether to carry on."""

    def __init__(
        self, pipeline: Pipeline, most_connections: int, heartbeat: Callable[[], bool]
    ) -> None:
        self.pipeline = pipeline
        self.heartbeat = heartbeat
        self.most_connections = most_connections
        self.drain_seconds = pipeline.settings.drain_seconds
        config = uvicorn.Config(
            # Nobody else can add to this app, so predictions may skip its outer layers too.
            FastPath(build_app(pipeline), pipeline, buffer_reply),
            http=cast(type[Connection], self._new_connection),
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=pipeline.settings.shutdown_seconds + 1,
        )
        super().__init__(config)
        self.dispatcher = Dispatcher(self.server_state.tasks)
        gc.freeze()  # Collections then skip all that was made at start-up.

    @property
    def connections(self) -> list[Connection]:
        return cast(list[Connection], list(self.server_state.connections))

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().on_tick(0)  # Sets the Date header.
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_BETWEEN_SWEEPS == 0:
            for connection in self.connections:
                connection.tick(SWEEP_SECONDS, self.pipeline.settings.request_seconds)
        if not self.heartbeat():
            self.drain_seconds = 0
            return True
        return await super().on_tick(counter)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, this leads to exit status 0."""
        if sig == signal.SIGINT:
            self.force_exit = self.should_exit
            self.drain_seconds = 0
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Send clients elsewhere, stop listening, then let uvicorn finish what is in flight."""
        self.pipeline.draining = self.server_state.lame_duck = True
        for connection in self.connections:
            connection.retire(within=0)
        await asyncio.sleep(self.drain_seconds)
        # Closing a listener resets the connections in its queue, so take them first.
        queued: list[socket.socket] = []
        for listener in sockets or ():
            with suppress(OSError):
                while len(queued) < self.most_connections:
                    queued.append(listener.accept()[0])
        for server in self.servers:
            server.close()
        loop = asyncio.get_running_loop()
        for client in queued:
            await loop.connect_accepted_socket(self._new_connection, client)
        await asyncio.sleep(GRACE_SECONDS)
        deadline = self.pipeline.settings.shutdown_seconds
        loop.call_later(deadline, lambda: self._drop(self.connections))
        await super().shutdown(sockets)

    def _drop(self, connections: list[Connection]) -> None:
        for connection in connections:
            self.server_state.connections.discard(connection)
            connection.transport.abort()

    def _new_connection(self, **uvicorns_arguments: object) -> Connection:
        """At the limit, drops the tenth that has kept us waiting longest, so that others get in."""
        if len(self.server_state.connections) >= self.most_connections:
            ranked = sorted(self.connections, key=lambda each: (-each.waited, each.is_answering))
            self._drop(ranked[: len(ranked) // 10 + 1])
        return Connection(self.config, self.server_state, self.dispatcher)
