"""A way round FastAPI's router, which takes longer than all the rest of a small request."""

from collections.abc import Callable
from functools import lru_cache

from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from logitserve.serving.body import Reservation, send_reply
from logitserve.serving.codecs import Codec
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.routes import predict_routes


class FastPath:
    """Middleware that hands predictions straight to the Pipeline.

    `buffer` is the server's own way to take a whole reply, and says whether it did.
    """

    def __init__(
        self, app: ASGIApp, pipeline: Pipeline, buffer: Callable[..., bool] | None = None
    ) -> None:
        self.app = app
        self.pipeline = pipeline
        self._buffer = buffer
        routes = predict_routes(pipeline.settings).items()
        self._patterns = [(compile_path(path)[0], codec) for path, codec in routes]
        self._route = lru_cache(256)(self._match)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_post = scope.get("method") == "POST"
        if not (route := is_post and self._route(scope["path"], scope.get("root_path", ""))):
            return await self.app(scope, receive, send)
        codec, path = route
        memory = Reservation(self.pipeline.budget)
        try:
            reply = await self.pipeline.respond(codec, path, scope, receive, memory)
            status, (body, headers) = reply
            if status != 200 or not (self._buffer and self._buffer(send, headers, body)):
                length = b"content-length", b"%d" % len(body)
                await send_reply(send, status, [*headers, length], body)
        finally:
            if memory.size:
                memory.release()

    def _match(self, path: str, root_path: str) -> tuple[Codec, dict[str, str]] | None:
        for pattern, codec in self._patterns:
            if match := pattern.match(path.removeprefix(root_path)):
                return codec, match.groupdict()
        return None
