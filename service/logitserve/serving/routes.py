"""Every route. All that predict or describe a model ask for the key."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.types import Message

from logitserve.serving.body import Claim
from logitserve.serving.codecs import Codec
from logitserve.serving.codecs.instances import InstancesCodec
from logitserve.serving.codecs.kserve import V1Codec, V2Codec
from logitserve.serving.describe import (
    Health,
    ModelDescription,
    ModelList,
    description,
    v2_metadata,
)
from logitserve.serving.pipeline import Pipeline, Reply, refused
from logitserve.serving.refusal import Refusal
from logitserve.serving.served import Served

OURS, V1, V2 = InstancesCodec(), V1Codec(), V2Codec()
PREDICTING: dict[str, Codec] = {
    "/predict": OURS,
    "/models/{name}/predict": OURS,
    "/v1/models/{name}:predict": V1,
    "/v2/models/{name}/infer": V2,
    "/v2/models/{name}/versions/{version}/infer": V2,
}
PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def add_routes(app: FastAPI, pipeline: Pipeline) -> None:
    async def on_refusal(request: Request, refusal: Any) -> Response:
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        return _response(refused(V2 if path.startswith(("/v1", "/v2")) else OURS, refusal))

    app.add_exception_handler(Refusal, on_refusal)
    for path, codec in PREDICTING.items():
        app.post(path, include_in_schema=False)(_predict(pipeline, codec))
    _add_own_routes(app, pipeline)
    _add_kserve_routes(app, pipeline)


def _predict(pipeline: Pipeline, codec: Codec) -> Callable[..., Awaitable[Response]]:
    async def predict(request: Request, set_by_dependencies: Response) -> Response:
        chunks = request.stream()  # Starts over if a dependency has read the body.

        async def receive() -> Message:
            chunk = await anext(chunks, None)
            return {"type": "http.request", "body": chunk or b"", "more_body": chunk is not None}

        name = request.path_params.get("name")
        version = request.path_params.get("version")
        claim = Claim(pipeline.budget)
        try:
            reply = await pipeline.respond(codec, name, version, request.scope, receive, claim)
        finally:
            claim.release()
            await chunks.aclose()
        response = _response(reply)
        response.raw_headers += set_by_dependencies.raw_headers
        return response

    return predict


def _add_own_routes(app: FastAPI, pipeline: Pipeline) -> None:
    models = pipeline.models

    @app.get("/", include_in_schema=False)
    async def home(request: Request) -> Response:
        response: Response = JSONResponse({"status": "alive"})
        if "text/html" in request.headers.get("accept", ""):
            from logitserve.serving.page import render_page

            response = render_page()
        response.headers["vary"] = "accept"
        return response

    @app.get("/health", responses={503: {"model": Health, "description": "Shutting down"}})
    async def health(response: Response) -> Health:
        response.status_code = 503 if pipeline.draining else 200
        status, first = "draining" if pipeline.draining else "ok", models.first
        return Health(status=status, model=first.name, version=first.version)

    @app.get("/models")
    async def list_models(request: Request) -> ModelList:
        _check_key(pipeline, request)
        return ModelList(models=[description(served) for served in models.served.values()])

    @app.get("/models/{name}", responses={404: {"description": "No such model"}})
    async def describe_model(request: Request, name: str) -> ModelDescription:
        _check_key(pipeline, request)
        return description(models.get(name))

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics(request: Request) -> Response:
        _check_key(pipeline, request)
        text = models.metrics.render(models.served.values(), models.stale)
        return Response(text, media_type=PROMETHEUS_TEXT)


def _add_kserve_routes(app: FastAPI, pipeline: Pipeline) -> None:
    def route(*paths: str) -> Callable[[Callable[..., Any]], None]:
        def add(endpoint: Callable[..., Any]) -> None:
            for path in paths:
                app.get(path, include_in_schema=False, response_model=None)(endpoint)

        return add

    def chosen(request: Request) -> Served:
        _check_key(pipeline, request)
        return pipeline.models.get(**request.path_params)

    @route("/v1/models", "/v2/models")
    async def model_names(request: Request) -> object:
        _check_key(pipeline, request)
        return {"models": pipeline.models.names}

    @route(
        "/v1/models/{name}", "/v2/models/{name}/ready", "/v2/models/{name}/versions/{version}/ready"
    )
    async def model_ready(request: Request) -> object:
        return {"name": chosen(request).name, "ready": True}

    @route("/v2/models/{name}", "/v2/models/{name}/versions/{version}")
    async def model_metadata(request: Request) -> object:
        return v2_metadata(chosen(request))

    @route("/v2")
    async def server_metadata() -> object:
        from importlib.metadata import version

        extensions = ["binary_tensor_data"]
        return {"name": "logitserve", "version": version("logitserve"), "extensions": extensions}

    @route("/v2/health/live")
    async def live() -> object:
        return {"live": True}

    @route("/v2/health/ready")
    async def ready(response: Response) -> object:
        response.status_code = 503 if pipeline.draining else 200
        return {"live": True, "ready": not pipeline.draining}


def _check_key(pipeline: Pipeline, request: Request) -> None:
    pipeline.check_key(dict(request.scope["headers"]))


def _response(reply: Reply) -> Response:
    status, (body, headers) = reply
    response = Response(body, status)
    response.raw_headers += headers
    return response
