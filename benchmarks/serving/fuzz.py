"""python -m benchmarks.serving.fuzz [SECONDS]: coverage-guided fuzzing of the request decoders.

Needs `pip install atheris`. A finding is saved as crash-* in the current folder.
"""

import gzip
import json
import sys
import tempfile
import warnings
from pathlib import Path
from unittest.mock import patch

import atheris
import numpy as np

with atheris.instrument_imports(include=["logitserve.serving"]):
    from logitserve.serving.body import Reservation
    from logitserve.serving.codecs import json_numbers, json_rows
    from logitserve.serving.live import LiveModels
    from logitserve.serving.pipeline import Pipeline
    from logitserve.serving.routes import NATIVE, V2
    from logitserve.serving.settings import Settings

from benchmarks.serving.models import NAME, prepare
from benchmarks.serving.requests import JSON_LENGTH, request

# An input's first byte picks the model and one of these. In V2, a zero byte ends the JSON.
WAYS = [
    (NATIVE, {}),
    (NATIVE, {b"content-type": b"application/x-npy"}),
    (NATIVE, {b"content-encoding": b"gzip"}),
    (V2, {}),
]


def respond(pipeline, codec, headers, body):
    async def receive():
        return {"type": "http.request", "body": body}

    scope = {"headers": headers.items(), "query_string": b""}
    memory = Reservation(pipeline.budget)
    running = pipeline.respond(codec, {"name": NAME}, scope, receive, memory)
    try:
        while True:
            running.send(None)
    except StopIteration as stop:
        status, (reply, _) = stop.value
        memory.release()
        return status, reply


def check(pipelines, data):
    if not data:
        return
    pipeline, (codec, headers), body = pipelines[data[0] // 4 % 2], WAYS[data[0] % 4], data[1:]
    if codec is V2 and b"\0" in body:
        headers = {JSON_LENGTH.lower().encode(): b"%d" % body.index(b"\0")}
        body = body.replace(b"\0", b"", 1)
    with patch.object(json_numbers, "SHORTEST", 10**9):
        status, reply = respond(pipeline, codec, headers, body)
    with patch.object(json_numbers, "SHORTEST", 0), patch.object(json_rows, "BATCH_BYTES", 16):
        cut_status, cut_reply = respond(pipeline, codec, headers, body)
    assert status in (200, 400, 413, 422)
    assert cut_status != 200 or status == 200
    # Of two keys "instances", the general decoder takes the last and the fast one refuses.
    assert status != 200 or cut_status == 200 or body.count(b'":') > 1
    if codec is NATIVE and status == cut_status == 200:
        whole, cut = (np.array(json.loads(r)["probabilities"], float) for r in (reply, cut_reply))
        assert np.allclose(whole, cut, 0, 1e-12)
        assert np.allclose(whole.sum(axis=1), 1)


def seeds(numeric, mixed):
    rows = numeric.rows[:3]
    yield from (b"\0" + request(form, rows).body for form in ("lists", "named", "top_k", "explain"))
    yield b"\1" + request("npy", rows).body
    yield b"\2" + gzip.compress(request("lists", rows).body)
    yield b"\3" + request("v2", rows).body
    binary = request("v2-binary", rows)
    length = int(binary.headers[JSON_LENGTH])
    yield b"\3" + binary.body[:length] + b"\0" + binary.body[length:]
    yield b"\4" + request("named", mixed.rows[:3]).body
    columns = mixed.rows[:2].to_dict("list")
    inputs = [{"name": k, "datatype": "FP64", "shape": [2], "data": v} for k, v in columns.items()]
    yield b"\7" + json.dumps({"inputs": inputs}).encode()
    inputs[0] |= {"datatype": "BYTES", "parameters": {"binary_data_size": 18}}
    yield b"\7" + json.dumps({"inputs": inputs}).encode() + b"\0" + b"\5\0\0\0Dream" * 2


def main(seconds="120"):
    with tempfile.TemporaryDirectory() as folder:
        models = [prepare(kind, Path(folder)) for kind in ("4", "mixed")]
        pipelines = [Pipeline(LiveModels([], m.folder / "model_store"), Settings()) for m in models]
        (corpus := Path(folder, "corpus")).mkdir()
        for number, seed in enumerate(seeds(*models)):
            (corpus / str(number)).write_bytes(seed)
        warnings.simplefilter("error")
        options = [str(corpus), f"-max_total_time={seconds}", "-max_len=1024", "-timeout=20"]
        atheris.Setup([sys.argv[0], *options], lambda data: check(pipelines, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
