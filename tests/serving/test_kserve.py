import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchmarks.serving.environments import programs
from logitserve.serving.codecs.tensors import NUMERIC

ROW = [5.1, 3.5, 1.4, 0.2]
BIRDS = {"mass": [4000.0, None], "bill": [40.5, 47.0], "island": ["Dream", "Biscoe"]}
BIRD_ROWS = [dict(zip(BIRDS, row, strict=True)) for row in zip(*BIRDS.values(), strict=True)]


def tensor(data=ROW, shape=(1, 4), name="x", datatype="FP64"):
    return {"name": name, "datatype": datatype, "shape": shape, "data": data}


def infer(client, name, *inputs, **more):
    """An input whose data is bytes goes as a binary tensor."""
    blobs = [each["data"] for each in inputs if isinstance(each["data"], bytes)]
    listed = [
        {key: each[key] for key in ("name", "datatype", "shape")}
        | {"parameters": {"binary_data_size": len(each["data"])}}
        if isinstance(each["data"], bytes)
        else each
        for each in inputs
    ]
    text = json.dumps({"inputs": listed, **more}).encode()
    headers = {"inference-header-content-length": str(len(text))} if blobs else {}
    return client.post(f"/v2/models/{name}/infer", content=text + b"".join(blobs), headers=headers)


def probabilities(response):
    assert response.status_code == 200, response.text
    output = response.json()["outputs"][-1]
    return np.reshape(output["data"], output["shape"])


def test_metadata_and_readiness(client):
    assert client.get("/v2").json()["extensions"] == ["binary_tensor_data"]
    assert client.get("/v2/health/ready").json() == {"live": True, "ready": True}
    for path in ("/v1/models/iris", "/v2/models/iris/ready", "/v2/models/iris/versions/1/ready"):
        assert client.get(path).json() == {"name": "iris", "ready": True}
    images = client.get("/v2/models/images/versions/1").json()
    assert images["inputs"] == [{"name": "input", "datatype": "FP64", "shape": [-1, 144]}]
    assert images["outputs"][0] == {"name": "predict", "datatype": "INT64", "shape": [-1]}
    inputs = client.get("/v2/models/birds").json()["inputs"]
    assert [each["datatype"] for each in inputs] == ["FP64", "FP64", "BYTES"]


def test_only_the_live_version_is_there(client):
    for response in (client.get("/v2/models/iris/versions/2"), infer(client, "iris/versions/2")):
        assert (response.status_code, list(response.json())) == (404, ["error"])


def test_a_reply_has_both_outputs_and_the_id(client, models):
    assert infer(client, "iris", tensor(), id="7").json() == {
        "model_name": "iris",
        "model_version": "1",
        "id": "7",
        "outputs": [
            tensor(["setosa"], [1], "predict", "BYTES"),
            tensor(pytest.approx(models["iris"].predict_proba([ROW])[0]), [1, 3], "predict_proba"),
        ],
    }


@pytest.mark.parametrize("rows", [1, 3, 700])
@pytest.mark.parametrize("shape", [(144,), (12, 12)])
@pytest.mark.parametrize("nested", [False, True])
def test_json_data_is_flat_or_nested(client, models, rows, shape, nested):
    images = np.random.default_rng(0).integers(0, 240, (rows, *shape))
    data = (images if nested else images.ravel()).tolist()
    response = infer(client, "images", tensor(data, images.shape, datatype="UINT8"))
    expected = models["images"].predict_proba(images)
    np.testing.assert_allclose(probabilities(response), expected, atol=1e-12)


@pytest.mark.parametrize("datatype", NUMERIC)
def test_binary_data_has_any_numeric_type(client, models, datatype):
    row = np.array([[6, 3, 5, 2]], np.float32)
    array = row.view("<u2")[:, 1::2] if datatype == "BF16" else row.astype(NUMERIC[datatype])
    response = infer(client, "iris", tensor(array.tobytes(), datatype=datatype))
    np.testing.assert_allclose(
        probabilities(response), models["iris"].predict_proba(row), atol=1e-12
    )


def test_each_field_can_be_a_tensor(client, models):
    response = infer(
        client,
        "birds",
        tensor(b"\5\0\0\0Dream\6\0\0\0Biscoe", [2, 1], "island", "BYTES"),
        tensor(np.array(BIRDS["mass"], float).tobytes(), [2], "mass"),
        tensor([[40.5], [47]], [2, 1], "bill"),
    )
    expected = models["birds"].predict_proba(BIRD_ROWS)
    np.testing.assert_allclose(probabilities(response), expected, atol=1e-12)


def test_long_json_tensors_stay_in_step(client, models):
    columns = {name: values * 20_000 for name, values in BIRDS.items()}
    inputs = [tensor(values, [len(values)], name) for name, values in columns.items()]
    expected = np.tile(models["birds"].predict_proba(BIRD_ROWS), (20_000, 1))
    np.testing.assert_allclose(probabilities(infer(client, "birds", *inputs)), expected, atol=1e-12)


def test_an_output_can_be_binary(client):
    outputs = [{"name": "predict"}, {"name": "predict_proba", "parameters": {"binary_data": False}}]
    response = infer(
        client, "iris", tensor(), outputs=outputs, parameters={"binary_data_output": True}
    )
    length = int(response.headers["inference-header-content-length"])
    assert response.content[length:] == b"\6\0\0\0setosa"
    assert len(json.loads(response.content[:length])["outputs"][1]["data"]) == 3


def test_warnings_come_as_a_parameter(client):
    reply = infer(client, "iris", tensor([5.1, 350, 1.4, 0.2])).json()
    assert [each["field"] for each in json.loads(reply["parameters"]["warnings"])] == [
        "sepal_width"
    ]


@pytest.mark.parametrize(
    ("inputs", "more", "words"),
    [
        ([], {}, "inputs"),
        ([tensor(shape=[4])], {}, "[-1, 4]"),
        ([tensor(shape=[2, 4])], {}, "does not match"),
        ([tensor(ROW * 2)], {}, "does not match"),
        ([tensor([ROW[:3], [*ROW, 1]], [2, 4])], {}, "does not match"),
        ([tensor(shape=[10**30, 4])], {}, "does not match"),
        ([tensor(shape=[-1, 4])], {}, "above 0"),
        ([tensor(bytes(31))], {}, "does not match"),
        ([tensor(datatype="FP128")], {}, "FP64"),
        ([tensor([1, True, 1, 1])], {}, "0.sepal_width"),
        ([tensor(np.array([1, np.inf, 1, 1]).tobytes())], {}, "0.sepal_width"),
        ([tensor(None)], {}, "expected a list"),
        ([tensor([1], [1], "sepal_width")], {}, "sepal_length"),
        ([tensor([1], [1], "sepal_width")] * 2, {}, "different names"),
        ([tensor(b"\xff\0\0\0a", [1], "sepal_width", "BYTES")], {}, "past the end"),
        ([tensor()], {"outputs": [{"name": "scores"}]}, "predict_proba"),
        ([tensor()], {"parameters": {"min_confidence": 0.5}}, "/predict"),
    ],
)
def test_a_fault_is_a_400_that_names_it(client, inputs, more, words):
    response = infer(client, "iris", *inputs, **more)
    assert response.status_code == 400
    assert words in response.json()["error"]


def test_v1_is_our_format_with_its_errors(shared_server):
    path = "/v1/models/iris:predict"
    reply = shared_server.client.post(path, json={"instances": [ROW]}).json()
    assert reply == shared_server.predict([ROW])
    response = shared_server.client.post(path, json={"instances": [[1]]})
    assert (response.status_code, list(response.json())) == (400, ["error"])


@pytest.mark.external
@pytest.mark.parametrize("program", ["triton", "kserve"])
def test_real_clients_get_the_models_answers(shared_server, models, program):
    script = Path(__file__).parent / "real_clients.py"
    command = [programs("clients") / "python", script, program, str(shared_server.port)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    replies = json.loads(result.stdout.splitlines()[-1])
    assert len(replies) >= 4
    for name, labels, given in replies:
        rows = BIRD_ROWS if name == "birds" else [ROW]
        assert labels == models[name].predict(rows).tolist()
        np.testing.assert_allclose(given, models[name].predict_proba(rows), atol=1e-12)
