"""The FastAPI application."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from fastapi.routing import APIRoute
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from logitserve.serving.docs import add_docs
from logitserve.serving.fast_path import FastPath
from logitserve.serving.live import LiveModels
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.routes import add_routes, predict_routes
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
    add_docs(app, pipeline)
    first = len(app.routes)
    add_routes(app, pipeline)
    # A route that the caller gave to FastAPI comes first, and may take a prediction's path.
    ours, has_no_rival = list(app.routes), not fastapi_options.get("routes")
    paths = predict_routes(pipeline.settings)
    predicting = [r for r in ours[first:] if isinstance(r, APIRoute) and r.path in paths]

    def fast_path_if_nothing_is_skipped(inner: ASGIApp) -> ASGIApp:
        """In any doubt, the router has the request."""
        is_as_built = has_no_rival and list(map(id, app.routes[: len(ours)])) == list(map(id, ours))
        depended_on = any(r.dependencies or r.dependant.dependencies for r in predicting)
        is_plain = len(predicting) == len(paths) and not (depended_on or app.router.dependencies)
        return FastPath(inner, pipeline) if is_as_built and is_plain else inner

    # Last in the list is innermost, so all other middleware runs first, whenever it is added.
    app.user_middleware.append(Middleware(fast_path_if_nothing_is_skipped))
    pipeline.models.watch()
    return app
