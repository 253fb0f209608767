import subprocess

import pytest

from benchmarks.serving.environments import programs
from tests.servers import serving

KEY = {"authorization": "Bearer sesame"}


def test_health_names_the_first_model(client):
    assert client.get("/health").json() == {"status": "ok", "model": "iris", "version": 1}


def test_every_example_works(client, models):
    described = client.get("/models").json()["models"]
    paths = client.get("/openapi.json").json()["paths"]
    assert [each["name"] for each in described] == list(models)
    for each in described:
        path = f"/models/{each['name']}/predict"
        documented = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert documented == each["example"]
        reply = client.post(path, json=documented).json()
        assert (reply["classes"], reply["warnings"]) == (each["classes"], [])


def test_a_model_lists_its_fields(client):
    birds = client.get("/models/birds").json()
    kinds = {field["name"]: field["kind"] for field in birds["fields"]}
    assert kinds == {"mass": "number", "bill": "number", "island": "category"}
    assert birds["ignored"] == ["id"]


def test_an_unknown_model_is_404(client):
    assert client.get("/models/nothing").status_code == 404
    assert client.post("/models/nothing/predict", json={}).status_code == 404


def test_the_root_suits_browsers_and_kserve(client):
    assert client.get("/").json() == {"status": "alive"}
    assert "<html" in client.get("/", headers={"accept": "text/html,*/*"}).text
    assert "swagger" in client.get("/docs").text


def test_the_key_guards_all_that_predicts_or_describes(models_store):
    with serving(models_store, "iris", env={"LOGITSERVE_API_KEY": "sesame\n"}) as server:
        client = server.client
        model, version = "/v2/models/iris", "/v2/models/iris/versions/1"
        gets = ["/models", "/models/iris", "/metrics", "/v1/models", "/v1/models/iris", model]
        gets += [version, f"{model}/ready", "/models/nothing"]
        posts = ["/predict", "/models/iris/predict", "/v1/models/iris:predict"]
        posts += [f"{model}/infer", f"{version}/infer", "/models/nothing/predict"]
        for method, path in [("GET", path) for path in gets] + [("POST", path) for path in posts]:
            for wrong in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Basic sesame"}):
                response = client.request(method, path, headers=wrong)
                assert (response.status_code, response.headers["www-authenticate"]) == (
                    401,
                    "Bearer",
                )
            assert client.request(method, path, headers=KEY).status_code != 401
        for path in ("/", "/health", "/docs", "/openapi.json", "/v2/health/ready"):
            assert "petal" not in client.get(path).raise_for_status().text
        assert client.post("/predict", json={"instances": [[5, 3, 1, 1]]}, headers=KEY).is_success


@pytest.mark.external
def test_schemathesis_finds_no_fault(shared_server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [programs("fuzz") / "schemathesis", "run", f"{shared_server.url}/openapi.json"]
    command += ["--checks", checks, "--phases", "examples,fuzzing", "--seed", "1"]
    command += ["--max-examples", "60", "--suppress-health-check", "all"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout
