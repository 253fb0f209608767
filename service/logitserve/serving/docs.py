"""/docs and /openapi.json, in place of FastAPI's, which load from other hosts and see no key."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from logitserve.serving.pipeline import Pipeline


def add_docs(app: FastAPI, pipeline: Pipeline) -> None:
    def document(*, with_models: bool = not pipeline.settings.api_key) -> dict[str, Any]:
        from logitserve.serving.openapi import with_predictions

        return with_predictions(FastAPI.openapi(app), pipeline, with_models)

    async def openapi(request: Request) -> Response:
        has_key = pipeline.settings.api_key and pipeline.admits(dict(request.scope["headers"]))
        result = document(with_models=True) if has_key else app.openapi()
        if (root := _root(request)) and app.root_path_in_servers:
            others = [each for each in result.get("servers", []) if each.get("url") != root]
            result = result | {"servers": [{"url": root}, *others]}
        return JSONResponse(result, headers={"vary": "authorization"})

    async def swagger_ui(request: Request) -> Response:
        root, redirect = _root(request), app.swagger_ui_oauth2_redirect_url
        page = get_swagger_ui_html(
            openapi_url=f"{root}{app.openapi_url}",
            title=f"{app.title} API",
            swagger_js_url=f"{root}/static/swagger-ui-bundle.js",
            swagger_css_url=f"{root}/static/swagger-ui.css",
            swagger_favicon_url="data:,",
            oauth2_redirect_url=redirect and root + redirect,
            init_oauth=app.swagger_ui_init_oauth,
            swagger_ui_parameters={"validatorUrl": None, **(app.swagger_ui_parameters or {})},
        )
        script = f'<script src="{root}/static/docs.js"></script></body>'
        return HTMLResponse(bytes(page.body).replace(b"</body>", script.encode()))

    app.openapi = document  # type: ignore[method-assign]
    endpoints = {app.openapi_url: openapi, app.docs_url: swagger_ui}
    for index, route in enumerate(app.routes):
        if isinstance(route, Route) and route.path in endpoints:
            app.routes[index] = Route(route.path, endpoints[route.path], include_in_schema=False)


def _root(request: Request) -> str:
    return str(request.scope.get("root_path", "")).rstrip("/")
