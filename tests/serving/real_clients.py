"""Calls a server with Triton's or KServe's client, and prints [model, labels, probabilities]s.

It runs in the clients' own environment.
"""

import asyncio
import json
import sys

import numpy as np

IRIS = {"input": ("FP64", np.array([[5.1, 3.5, 1.4, 0.2]]))}
BIRDS = {
    "mass": ("FP64", np.array([4000.0, np.nan])),
    "bill": ("FP32", np.array([40.5, 47.0], np.float32)),
    "island": ("BYTES", np.array(["Dream", "Biscoe"], object)),
}


def filled(kind, tensors, **options):
    inputs = [
        kind(name, list(array.shape), datatype) for name, (datatype, array) in tensors.items()
    ]
    for each, (_, array) in zip(inputs, tensors.values(), strict=True):
        each.set_data_from_numpy(array, **options)
    return inputs


def outcome(name, labels, probabilities):
    texts = [label.decode() if isinstance(label, bytes) else label for label in labels]
    return name, texts, np.asarray(probabilities).tolist()


def triton(port):
    from tritonclient import http

    client = http.InferenceServerClient(f"127.0.0.1:{port}")
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("iris", "1")
    assert not client.is_model_ready("nothing")
    assert client.get_model_metadata("iris")["inputs"][0]["shape"] == [-1, 4]
    calls = [
        ("iris", IRIS, {}),
        ("birds", BIRDS, {}),
        ("iris", IRIS, {"model_version": "1", "request_compression_algorithm": "gzip"}),
        ("birds", BIRDS, {"request_compression_algorithm": "deflate"}),
    ]
    for name, tensors, options in calls:
        result = client.infer(name, filled(http.InferInput, tensors), **options)
        yield outcome(name, result.as_numpy("predict"), result.as_numpy("predict_proba"))


async def kserve(port):
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    url, outcomes = f"http://127.0.0.1:{port}", []
    v1, v2 = InferenceRESTClient(), InferenceRESTClient(RESTConfig(protocol="v2"))
    assert await v2.is_server_ready(url)
    for client in (v1, v2):
        assert await client.is_server_live(url)
        assert await client.is_model_ready(url, "iris")
    reply = await v1.infer(url, {"instances": IRIS["input"][1].tolist()}, model_name="iris")
    outcomes.append(outcome("iris", reply["predictions"], reply["probabilities"]))
    for name, tensors in (("iris", IRIS), ("birds", BIRDS)):
        for options in ({}, {"binary_data": False}):
            request = InferRequest(name, filled(InferInput, tensors, **options))
            reply = await v2.infer(url, request, model_name=name)
            outcomes.append(outcome(name, *(output.as_numpy() for output in reply.outputs)))
    return outcomes


if __name__ == "__main__":
    program, port = sys.argv[1:]
    print(json.dumps(list(triton(port)) if program == "triton" else asyncio.run(kserve(port))))
