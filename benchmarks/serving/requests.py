"""The same rows in each wire format, and the probabilities in each format's reply."""

import io
import json
from dataclasses import dataclass, field

import numpy as np

from benchmarks.serving.models import NAME

JSON_LENGTH = "Inference-Header-Content-Length"
INFER = f"/v2/models/{NAME}/infer"


@dataclass
class Request:
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


def request(form, rows):
    if form == "named":
        return Request("/predict", _json({"instances": rows.to_dict("records")}))
    array = np.asarray(rows)
    tensor = {"name": "input", "datatype": "FP64", "shape": array.shape}
    outputs = [{"name": "predict_proba"}]
    match form:
        case "npy":
            np.save(body := io.BytesIO(), np.ascontiguousarray(array))
            return Request("/predict", body.getvalue(), {"Content-Type": "application/x-npy"})
        case "v1":
            return Request(f"/v1/models/{NAME}:predict", _json({"instances": array.tolist()}))
        case "v2":
            tensor["data"] = array.ravel().tolist()
            return Request(INFER, _json({"inputs": [tensor], "outputs": outputs}))
        case "v2-binary":
            tensor["parameters"] = {"binary_data_size": array.nbytes}
            outputs[0]["parameters"] = {"binary_data": True}
            head = _json({"inputs": [tensor], "outputs": outputs})
            return Request(INFER, head + array.tobytes(), {JSON_LENGTH: str(len(head))})
    options = {"lists": {}, "explain": {"explain": True}, "top_k": {"top_k": 3}}[form]
    return Request("/predict", _json({"instances": array.tolist(), **options}))


def probabilities(response, body):
    assert response.status == 200, body
    if length := response.getheader(JSON_LENGTH):
        return np.frombuffer(body[int(length) :])
    reply = json.loads(body)
    return np.ravel(reply["outputs"][0]["data"] if "outputs" in reply else reply["probabilities"])


def _json(value):
    return json.dumps(value).encode()
