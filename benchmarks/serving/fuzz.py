"""python -m benchmarks.serving.fuzz [SECONDS]: coverage-guided fuzzing of the request decoders.

Needs `pip install atheris`. A finding is saved as crash-* in the current folder.
"""

import asyncio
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
    from logitserve.serving.codecs import csv_rows, json_named, json_numbers, json_rows, kserve
    from logitserve.serving.codecs.sagemaker import SageMakerCodec
    from logitserve.serving.live import LiveModels
    from logitserve.serving.pipeline import Pipeline
    from logitserve.serving.routes import NATIVE, V1, V2
    from logitserve.serving.settings import Settings

from benchmarks.serving.models import NAME, prepare
from benchmarks.serving.requests import JSON_LENGTH, request

SAGEMAKER = SageMakerCodec()
# An input's first byte picks the model and one of these. In V2, a zero byte ends the JSON.
WAYS = [
    (NATIVE, {}),
    (NATIVE, {b"content-type": b"application/x-npy"}),
    (NATIVE, {b"content-encoding": b"gzip"}),
    (V2, {}),
    (V1, {}),
    (SAGEMAKER, {}),
    (SAGEMAKER, {b"content-type": b"text/csv"}),
    (SAGEMAKER, {b"content-type": b"application/jsonlines"}),
]
LOOP = asyncio.new_event_loop()


def respond(pipeline, codec, headers, body):
    async def receive():
        return {"type": "http.request", "body": body}

    scope = {"headers": headers.items(), "query_string": b""}
    memory = Reservation(pipeline.budget)
    answering = pipeline.respond(codec, {"name": NAME}, scope, receive, memory)
    status, (reply, _) = LOOP.run_until_complete(answering)
    memory.release()
    return status, reply


def check(pipelines, data):
    if not data:
        return
    pipeline, (codec, headers), body = pipelines[data[0] // 8 % 2], WAYS[data[0] % 8], data[1:]
    if codec is V2 and b"\0" in body:
        headers = {JSON_LENGTH.lower().encode(): b"%d" % body.index(b"\0")}
        body = body.replace(b"\0", b"", 1)
    with patch.object(json_numbers, "SHORTEST", 10**9):
        status, reply = respond(pipeline, codec, headers, body)
    with (
        patch.object(json_numbers, "SHORTEST", 0),
        patch.object(json_rows, "BATCH_BYTES", 16 if len(body) % 2 else 2**19),
        patch.object(json_named, "SHORTEST_BLANKED", 0),
        patch.object(csv_rows, "BATCH_BYTES", 16),
        patch.object(kserve, "LONGEST_ENVELOPE", len(body)),
    ):
        cut_status, cut_reply = respond(pipeline, codec, headers, body)
    assert status in (200, 400, 413, 422)
    assert (status == 200) == (cut_status == 200)
    if codec is not V2 and status == cut_status == 200:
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
    yield b"\10" + request("named", mixed.rows[:3]).body
    yield b"\5" + json.dumps(rows.to_numpy().tolist()).encode()
    for model, sample in enumerate((rows, mixed.rows[:3])):
        yield from (
            bytes([8 * model + 6]) + sample.to_csv(index=False, header=header).encode()
            for header in (True, False)
        )
        yield bytes([8 * model + 7]) + sample.to_json(orient="records", lines=True).encode()
    columns = mixed.rows[:2].to_dict("list")
    yield b"\14" + json.dumps({"inputs": [columns], "parameters": {"top_k": 1}}).encode()
    inputs = [{"name": k, "datatype": "FP64", "shape": [2], "data": v} for k, v in columns.items()]
    yield b"\13" + json.dumps({"inputs": inputs}).encode()
    inputs[0] |= {"datatype": "BYTES", "parameters": {"binary_data_size": 18}}
    yield b"\13" + json.dumps({"inputs": inputs}).encode() + b"\0" + b"\5\0\0\0Dream" * 2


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
