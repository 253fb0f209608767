"""A way round FastAPI's router, which takes longer than all the rest of a small request."""

from functools import lru_cache

from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from logitserve.serving.body import Reservation
from logitserve.serving.codecs import Codec
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.routes import PREDICT_ROUTES

PATTERNS = [(compile_path(path)[0], codec) for path, codec in PREDICT_ROUTES.items()]
# A reply this long may not fit in the socket's buffer.
LONG_REPLY = 2**16


class FastPath:
    """Middleware that hands predictions straight to the Pipeline."""

    def __init__(self, app: ASGIApp, pipeline: Pipeline) -> None:
        self.app = app
        self.pipeline = pipeline

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope.get("method") == "POST" and _route(scope["path"], scope.get("root_path", ""))
        if not route:
            return await self.app(scope, receive, send)
        codec, path = route
        memory = Reservation(self.pipeline.budget)
        try:
            status, (body, headers) = await self.pipeline.respond(
                codec, path, scope, receive, memory
            )
            headers = [*headers, (b"content-length", b"%d" % len(body))]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            if len(body) > LONG_REPLY:
                # The last send waits for the client to take the body, which is held till then.
                await send({"type": "http.response.body", "body": body, "more_body": True})
                body = b""
            await send({"type": "http.response.body", "body": body})
        finally:
            memory.release()


@lru_cache(256)
def _route(path: str, root_path: str) -> tuple[Codec, dict[str, str]] | None:
    for pattern, codec in PATTERNS:
        if match := pattern.match(path.removeprefix(root_path)):
            return codec, match.groupdict()
    return None
