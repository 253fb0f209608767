"""Every route. All that predict or describe a model ask for the key."""

import weakref
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import Message, Receive, Scope, Send

from logitserve.serving.body import Reservation, send_reply
from logitserve.serving.codecs import Codec
from logitserve.serving.codecs.instances import InstancesCodec
from logitserve.serving.codecs.kserve import V2Codec
from logitserve.serving.codecs.sagemaker import SageMakerCodec
from logitserve.serving.codecs.v1 import V1Codec, VertexCodec
from logitserve.serving.describe import (
    DriftReport,
    Health,
    ModelDescription,
    ModelList,
    describe,
    v2_metadata,
)
from logitserve.serving.page import render_page, static_file
from logitserve.serving.pipeline import Pipeline, Reply
from logitserve.serving.settings import Settings
from logitserve.serving.unrouted import add_error_handlers

NATIVE, V1, V2 = InstancesCodec(), V1Codec(), V2Codec()


def predict_routes(settings: Settings) -> dict[str, Codec]:
    """The first that matches takes the request."""
    vertex = {path: VertexCodec() for path in [settings.vertex_predict_route] if path}
    ours: dict[str, Codec] = {
        "/predict": NATIVE,
        "/models/{name}/predict": NATIVE,
        "/v1/models/{name}:predict": V1,
        "/v2/models/{name}/infer": V2,
        "/v2/models/{name}/versions/{version}/infer": V2,
        "/invocations": SageMakerCodec(),
    }
    return {**vertex, **ours, **vertex}


def add_routes(app: FastAPI, pipeline: Pipeline) -> None:
    async def ping() -> Response:
        return Response(status_code=503 if pipeline.draining else 200)

    async def check_key(request: Request) -> None:
        pipeline.check_key(dict(request.scope["headers"]))

    add_error_handlers(app, NATIVE, V2)
    app.add_route("/static/{name}", static_file, include_in_schema=False)
    for path in {"/ping", pipeline.settings.vertex_health_route or "/ping"} - {"/health"}:
        app.get(path, include_in_schema=False)(ping)
    for path, codec in predict_routes(pipeline.settings).items():
        app.post(path, include_in_schema=False)(_predict(pipeline, codec))
    _add_native_routes(app, pipeline, Depends(check_key))
    _add_kserve_routes(app, pipeline, Depends(check_key))


def _predict(pipeline: Pipeline, codec: Codec) -> Callable[..., Awaitable[Response]]:
    async def predict(request: Request, set_by_dependencies: Response) -> Response:
        chunks = request.stream()  # Starts over if a dependency has read the body.

        async def receive() -> Message:
            chunk = await anext(chunks, None)
            return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

        memory = Reservation(pipeline.budget)
        try:
            reply = await pipeline.respond(
                codec, request.path_params, request.scope, receive, memory
            )
        except BaseException:
            memory.release()
            raise
        finally:
            await chunks.aclose()
        response = _Reserved(reply, memory)
        response.raw_headers += set_by_dependencies.raw_headers
        return response

    return predict


def _add_native_routes(app: FastAPI, pipeline: Pipeline, key: Any) -> None:
    models, keyed = pipeline.models, partial(app.get, dependencies=[key])

    @app.get("/", include_in_schema=False)
    async def home(request: Request) -> Response:
        is_browser = "text/html" in request.headers.get("accept", "")
        response = render_page() if is_browser else JSONResponse({"status": "alive"})
        response.headers["vary"] = "accept"
        return response

    @app.get("/health", responses={503: {"model": Health, "description": "Shutting down"}})
    async def health(response: Response) -> Health:
        response.status_code = 503 if pipeline.draining else 200
        status, first = "draining" if pipeline.draining else "ok", models.first
        return Health(status=status, model=first.name, version=first.version)

    @keyed("/models")
    async def list_models() -> ModelList:
        return ModelList(models=[describe(served) for served in models.served.values()])

    @keyed("/models/{name}", responses={404: {"description": "No such model"}})
    async def describe_model(name: str) -> ModelDescription:
        return describe(models.get(name))

    @keyed("/models/{name}/drift", responses={404: {"description": "No such model"}})
    async def recent_drift(name: str) -> DriftReport:
        served = models.get(name)
        rows, found = served.recent.drift(models.all_counters)
        entries = None if found is None else [each._asdict() for each in found]
        return DriftReport(name=name, version=served.version, rows=rows, drift=entries)

    @keyed("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        from logitserve.serving.metrics.exposition import exposition

        text = exposition(models.all_counters, models.gauges())
        return Response(text, media_type="text/plain; version=0.0.4")


def _add_kserve_routes(app: FastAPI, pipeline: Pipeline, key: Any) -> None:
    get = partial(app.get, include_in_schema=False, response_model=None)
    models, keyed = pipeline.models, partial(get, dependencies=[key])

    @keyed("/v1/models")
    @keyed("/v2/models")
    async def model_names() -> object:
        return {"models": models.names}

    @keyed("/v1/models/{name}")
    @keyed("/v2/models/{name}/ready")
    @keyed("/v2/models/{name}/versions/{version}/ready")
    async def model_ready(request: Request) -> object:
        return {"name": models.get(**request.path_params).name, "ready": True}

    @keyed("/v2/models/{name}")
    @keyed("/v2/models/{name}/versions/{version}")
    async def model_metadata(request: Request) -> object:
        return v2_metadata(models.get(**request.path_params))

    @get("/v2")
    async def server_metadata() -> object:
        from importlib.metadata import version

        extensions = ["binary_tensor_data"]
        return {"name": "logitserve", "version": version("logitserve"), "extensions": extensions}

    @get("/v2/health/live")
    async def live() -> object:
        return {"live": True}

    @get("/v2/health/ready")
    async def ready(response: Response) -> object:
        response.status_code = 503 if pipeline.draining else 200
        return {"live": True, "ready": not pipeline.draining}


class _Reserved(Response):
    """Keeps its memory reserved until it has been sent, or is dropped unsent."""

    def __init__(self, reply: Reply, memory: Reservation) -> None:
        status, (body, headers) = reply
        super().__init__(body, status)
        self.raw_headers += headers
        self._release = weakref.finalize(self, memory.release)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await send_reply(send, self.status_code, self.raw_headers, bytes(self.body))
        finally:
            self._release()
        if self.background:
            await self.background()
