"""KServe V1's other spellings, and the conventions of SageMaker and Vertex AI."""

import csv
import io
import json

import numpy as np
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.serving import platforms
from tests.servers import hosted
from tests.serving.test_kserve import infer, probabilities, tensor
from tests.training.test_curves import mixed

ROWS = [[3800, 38, "Dream"], [None, 46.5, "Biscoe"], [5000, 44, "Atlantis"]]
NAMES = ["mass", "bill", "island"]
NAMED = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
COLUMNS = {name: [row[name] for row in NAMED] for name in NAMES}
VERTEX = "/v1/endpoints/1/deployedModels/2"
CSV = {"content-type": "text/csv; charset=utf-8"}


@pytest.fixture(scope="module")
def birds(models_store):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AIP_HEALTH_ROUTE", VERTEX)
        patch.setenv("AIP_PREDICT_ROUTE", f"{VERTEX}:predict")
        patch.setenv("LOGITSERVE_API_KEY", "sesame")
        patch.setenv("LOGITSERVE_MAX_ROWS", "1000")
        app = logitserve.create_app(["birds"], models_store)
    with hosted(app) as client:
        client.headers["authorization"] = "Bearer sesame"
        yield client


def expected(client, times=1, **options):
    return client.post("/predict", json={"instances": ROWS * times, **options}).json()


@pytest.mark.parametrize("path", ["/v1/models/birds:predict", f"{VERTEX}:predict", "/invocations"])
@pytest.mark.parametrize("times", [1, 30])
def test_every_spelling_of_v1_gives_one_answer(birds, path, times):
    parameters = {"parameters": {"top_k": 2, "tags": ["a"]}}
    long_columns = {name: values * times for name, values in COLUMNS.items()}
    for body in [
        {"inputs": ROWS * times} | parameters,
        parameters | {"instances": NAMED * times, "signature_name": "serving_default"},
        {"instances": [COLUMNS] * times} | parameters,
        {"instances": [NAMED] * times} | parameters,
        {"inputs": long_columns} | parameters,
    ]:
        assert birds.post(path, json=body).json() == expected(birds, times, top_k=2)


@pytest.mark.parametrize(
    "body",
    [
        {"instances": ROWS, "inputs": ROWS},
        {"instances": ROWS, "parameters": {"topK": 2}},
        {"instances": ROWS, "parameters": [1]},
        {"instances": [COLUMNS | {"bill": [1]}]},
        {"instances": [{name: [] for name in NAMES}]},
    ],
)
def test_an_unclear_v1_request_is_refused(birds, body):
    assert birds.post("/v1/models/birds:predict", json=body).status_code == 400


def test_health_is_open_and_predictions_have_the_key_and_limits(birds):
    no_key = {"authorization": ""}
    assert birds.get("/ping", headers=no_key).status_code == 200
    assert birds.get(VERTEX, headers=no_key).status_code == 200
    for path in ("/invocations", f"{VERTEX}:predict"):
        assert birds.post(path, json={"instances": ROWS}, headers=no_key).status_code == 401
        assert birds.post(path, json={"instances": [COLUMNS] * 400}).status_code == 413
    assert birds.post("/invocations", content="1,2,a\n" * 1001, headers=CSV).status_code == 413


@pytest.mark.parametrize(
    ("media_type", "body"),
    [
        ("application/json", json.dumps(ROWS)),
        ("application/jsonlines", "\n".join(map(json.dumps, NAMED)) + "\n"),
        ("text/csv", "3800,38,Dream\n,46.5,Biscoe\n5000,44,Atlantis"),
        ("text/csv", '\ufeff3800, 38,"Dream"\r\nNA,46.5,Biscoe\r\n\r\n5e3,44,Atlantis\r\n'),
        ("text/csv", "island,id,Bill,mass\nDream,a,38,3800\nBiscoe,b,46.5,\nAtlantis,c,44,5000\n"),
    ],
)
def test_sagemaker_takes_its_usual_types(birds, media_type, body):
    response = birds.post("/invocations", content=body, headers={"content-type": media_type})
    assert response.json() == expected(birds)


@pytest.mark.parametrize(
    "body", [b"", b"mass,bill,island\n", b"1,2", b"1,x,a", b'1,2,"a', b"1,2,\xff", b'"1,234",2,a']
)
def test_bad_csv_is_refused(birds, body):
    assert birds.post("/invocations", content=body, headers=CSV).status_code == 400


def test_a_return_alone_ends_a_line_of_numbers(client):
    assert client.post("/invocations", content=b"5,3,\r1,1", headers=CSV).status_code == 400
    response = client.post("/invocations", content=b"5,3,1,1\r5,3,1,1", headers=CSV)
    assert len(response.json()["predictions"]) == 2


def test_a_long_csv_of_numbers_is_read_the_same_by_both_ways(client, iris):
    rows = iris[0].tolist() * 150
    lines = [",".join(map(str, row)) for row in rows]
    lines[-1] = f'"{lines[-1]}"'.replace(",", '","')
    response = client.post("/invocations", content="\r\n".join(lines), headers=CSV)
    whole = client.post("/predict", json={"instances": rows}).json()
    assert response.json()["predictions"] == whole["predictions"]
    assert client.post("/invocations", content="1,2,3\n4,5,6,7,8", headers=CSV).status_code == 400


def test_sagemaker_can_reply_with_a_line_for_each_row(birds):
    whole = expected(birds)
    pairs = list(zip(whole["predictions"], whole["probabilities"], strict=True))
    response = birds.post("/invocations", json=ROWS, headers={"accept": "text/csv"})
    lines = csv.reader(io.StringIO(response.text))
    assert [(label, list(map(float, rest))) for label, *rest in lines] == pairs
    assert response.headers["x-amzn-sagemaker-custom-attributes"] == "version=1,warnings=1"
    response = birds.post("/invocations", json=ROWS, headers={"accept": "application/jsonlines"})
    assert [tuple(json.loads(line).values()) for line in response.iter_lines()] == pairs
    first, path = whole["predictions"][0], "/invocations?probabilities=false"
    for kind, line in ("text/csv", first), ("application/jsonlines", f'{{"prediction":"{first}"}}'):
        assert birds.post(path, json=ROWS[:1], headers={"accept": kind}).text == f"{line}\n"


def test_curves_and_pairs_give_one_answer_on_every_protocol(tmp_path):
    X, y, _ = mixed(3000)
    logitserve.publish(model := logitserve.fit(X, y, terms="pairs"), "m", tmp_path)
    assert {"age", "income × plan", "weekday of joined"} <= set(model.importances())
    whole, table = model.predict_proba(X), X.assign(joined=X.joined.astype(str))
    with hosted(logitserve.create_app(["m"], tmp_path)) as client:
        for count in 1, 7, 300:
            some = table[:count]
            columns = some.astype(object).where(some.notna(), None).to_dict("list")
            rows = list(zip(*columns.values(), strict=True))
            inputs = [tensor(values, [count], name) for name, values in columns.items()]
            lines = {"content-type": "application/jsonlines"}
            replies = [
                client.post("/v1/models/m:predict", json={"instances": rows}),
                client.post("/v1/models/m:predict", json={"inputs": columns}),
                client.post(
                    "/invocations", content="\n".join(map(json.dumps, rows)), headers=lines
                ),
                client.post("/invocations", content=some.to_csv(index=False), headers=CSV),
            ]
            answers = [reply.raise_for_status().json()["probabilities"] for reply in replies]
            for given in *answers, probabilities(infer(client, "m", *inputs)):
                np.testing.assert_allclose(given, whole[:count], rtol=0, atol=1e-12)


def test_the_platform_sets_the_port_and_the_store(monkeypatch, tmp_path):
    for name in (*platforms.PORT_VARIABLES, "AIP_STORAGE_URI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(platforms, "SAGEMAKER_STORE", tmp_path)
    assert (platforms.default_port(), platforms.platform_store()) == (8000, None)
    (tmp_path / "birds").mkdir()
    monkeypatch.setenv("LOGITSERVE_PORT", "tcp://10.0.0.1:80")
    assert (platforms.default_port(), platforms.platform_store()) == (8080, str(tmp_path))
    monkeypatch.setenv("AIP_HTTP_PORT", "7000")
    assert platforms.default_port() == 7000
    monkeypatch.setenv("AIP_STORAGE_URI", "gs://bucket/model")
    with pytest.raises(InputError, match="build the model into the image"):
        platforms.platform_store()
