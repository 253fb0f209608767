"""Replies to requests that reach no endpoint, or that one refuses."""

from typing import Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from logitserve.serving.codecs import Codec
from logitserve.serving.pipeline import refused
from logitserve.serving.refusal import Refusal


def add_error_handlers(app: FastAPI, native: Codec, kserve: Codec) -> None:
    async def on_error(request: Request, error: Any) -> Response:
        is_kserve = _path(request.scope).split("/")[1:2] in (["v1"], ["v2"])
        if not is_kserve and not isinstance(error, Refusal):
            return await http_exception_handler(request, error)
        status, (body, headers) = refused(kserve if is_kserve else native, error)
        response = Response(body, status, error.headers)
        response.raw_headers += headers
        return response

    async def redirect_or_refuse(scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette's redirect names a scheme and a host, which are wrong behind a proxy."""
        *_, last, end = f"/{_path(scope)}".split("/")
        if end or not last or scope["type"] != "http":
            await app.router.not_found(scope, receive, send)
            return
        query = scope["query_string"].decode("latin-1")
        location = f"../{quote(last, safe=':')}{'?' * bool(query)}{query}"
        await Response(status_code=307, headers={"location": location})(scope, receive, send)

    app.add_exception_handler(Refusal, on_error)
    if app.exception_handlers.get(HTTPException) is http_exception_handler:
        app.add_exception_handler(HTTPException, on_error)
    if app.router.redirect_slashes:
        app.router.redirect_slashes, app.router.default = False, redirect_or_refuse


def _path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", ""))
