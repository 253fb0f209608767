import asyncio
import json
from contextlib import asynccontextmanager

import pandas as pd
import pytest
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response

from logitserve import create_app, fit, publish
from logitserve.serving.app import build_app
from logitserve.serving.live import LiveModels
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.settings import Settings
from tests.servers import hosted

REQUEST = {"instances": [[5.1, 3.5, 1.4, 0.2]]}
TENSOR = {"name": "x", "datatype": "FP64", "shape": [1, 4], "data": [5.1, 3.5, 1.4, 0.2]}
POSTS = {
    "/predict": REQUEST,
    "/models/iris/predict": REQUEST,
    "/v1/models/iris:predict": REQUEST,
    "/invocations": REQUEST,
    "/v2/models/iris/infer": {"inputs": [TENSOR]},
    "/v2/models/iris/versions/1/infer": {"inputs": [TENSOR]},
}


async def doorman(request: Request, response: Response):
    await request.body()
    response.headers["x-seen"] = "yes"
    if "x-pass" not in request.headers:
        raise HTTPException(403)


def with_dependency(store):
    return create_app(["iris"], store, dependencies=[Depends(doorman)])


def with_middleware(store):
    app = create_app(["iris"], store)

    @app.middleware("http")
    async def check(request, call_next):
        response = await call_next(request) if "x-pass" in request.headers else Response(None, 403)
        response.headers["x-seen"] = "yes"
        return response

    return app


def included(store):
    app = FastAPI()
    app.include_router(create_app(["iris"], store).router, dependencies=[Depends(doorman)])
    return app


def regrouped(store):
    """The routes are then in a nested router, where their dependencies are hard to see."""
    app, router = create_app(["iris"], store), APIRouter()
    router.routes, app.router.routes = app.router.routes, []
    app.include_router(router, dependencies=[Depends(doorman)])
    return app


@pytest.mark.parametrize("make", [with_dependency, with_middleware, included, regrouped])
def test_what_a_user_adds_is_never_skipped(models_store, client, make):
    with hosted(make(models_store)) as theirs:
        for path, body in POSTS.items():
            assert theirs.post(path, json=body).status_code == 403
            response = theirs.post(path, json=body, headers={"x-pass": "1"})
            assert response.json() == client.post(path, json=body).json()
            assert response.headers["x-seen"] == "yes"


def test_the_key_and_limits_hold_on_the_routed_path(models_store, monkeypatch):
    monkeypatch.setenv("LOGITSERVE_API_KEY", "sesame")
    monkeypatch.setenv("LOGITSERVE_MAX_BODY_SIZE", "1000")
    with hosted(with_dependency(models_store)) as client:
        client.headers["x-pass"] = "1"
        assert client.post("/predict", json=REQUEST).status_code == 401
        client.headers["authorization"] = "Bearer sesame"
        assert client.post("/predict", content=[b" " * 600] * 2).status_code == 413


def test_fastapis_own_options_apply(models_store):
    events = []

    @asynccontextmanager
    async def lifespan(app):
        events.append("started")
        yield

    with hosted(create_app(["iris"], models_store, lifespan=lifespan, max_body_size=9)) as app:
        assert app.post("/predict", json=REQUEST).status_code == 413
        assert app.post("/predict", content=[b" " * 8] * 2).status_code == 413
    assert events == ["started"]


def test_the_app_can_be_mounted(models_store):
    parent = FastAPI()
    parent.mount("/ml", create_app(["iris"], models_store))
    with hosted(parent) as client:
        assert all(client.post(f"/ml{path}", json=body).is_success for path, body in POSTS.items())
        assert client.get("/ml/health").is_success
        assert "error" in client.get("/ml/v2/models/nothing").json()
        assert client.get("/ml/openapi.json").json()["servers"] == [{"url": "/ml"}]
        assert client.post("/predict", json=REQUEST).status_code == 404


@pytest.mark.parametrize("dependencies", [[], [Depends(lambda: None)]])
def test_memory_stays_reserved_until_the_reply_is_sent(models_store, dependencies):
    pipeline = Pipeline(LiveModels(["iris"], models_store), Settings())
    app, reserved = build_app(pipeline, dependencies=dependencies), []
    body = json.dumps({"instances": REQUEST["instances"] * 2000}).encode()
    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        reserved.append(pipeline.budget.size - pipeline.budget.free)

    asyncio.run(app(scope | {"headers": []}, receive, send))
    assert len(reserved) == 3
    assert min(reserved) > 100_000
    assert pipeline.budget.free == pipeline.budget.size


def test_a_model_of_one_text_takes_bare_strings(tmp_path):
    texts = [f"my {thing} number {n} is late" for thing in ("card", "parcel") for n in range(60)]
    labels = [text.split()[1] for text in texts]
    model = fit(pd.DataFrame({"note": texts}), labels, C=1.0, kinds={"note": "text"})
    publish(model, "notes", tmp_path)
    assert list(model.predict(texts)) == labels
    with hosted(create_app(store=tmp_path)) as client:
        for some in (texts[:1], texts):
            named = client.post("/predict", json={"instances": [{"note": text} for text in some]})
            for path in ("/predict", "/v1/models/notes:predict"):
                assert client.post(path, json={"instances": some}).json() == named.json()
        assert "a string" in client.post("/predict", json={"instances": [7]}).text
