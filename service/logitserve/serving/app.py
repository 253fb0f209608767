"""The FastAPI application."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from logitserve.serving.fast_path import FastPath
from logitserve.serving.live import LiveModels
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.routes import PREDICT_ROUTES, add_routes
from logitserve.serving.settings import settings_from_environment
from logitserve.store import DEFAULT_STORE, StorePath


def create_app(
    names: Sequence[str] = (), store: StorePath = DEFAULT_STORE, **fastapi_options: Any
) -> FastAPI:
    """An app that serves the live versions of `names`, or of the store's only model.

    The key and the limits come from LOGITSERVE_* variables. Other arguments, such as
    `dependencies` and `middleware`, go to FastAPI and apply to every prediction.
    """
    models = LiveModels([names] if isinstance(names, str) else names, store)
    return build_app(Pipeline(models, settings_from_environment()), **fastapi_options)


def build_app(pipeline: Pipeline, **fastapi_options: Any) -> FastAPI:
    options: dict[str, Any] = {"title": "logitserve", "version": "1", "redoc_url": None}
    app = FastAPI(**options | fastapi_options)
    add_routes(app, pipeline)

    def openapi() -> dict[str, Any]:
        from logitserve.serving.openapi import with_predictions

        return with_predictions(FastAPI.openapi(app), pipeline)

    app.openapi = openapi  # type: ignore[method-assign]

    def fast_path_unless_depended_on(inner: ASGIApp) -> ASGIApp:
        routes = [route for route in app.routes if isinstance(route, APIRoute)]
        depended_on = any(r.dependant.dependencies for r in routes if r.path in PREDICT_ROUTES)
        return inner if depended_on else FastPath(inner, pipeline)

    # Last in the list is innermost, so all other middleware runs first, whenever it is added.
    app.user_middleware.append(Middleware(fast_path_unless_depended_on))
    pipeline.models.watch()
    return app
