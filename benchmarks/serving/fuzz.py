"""python -m benchmarks.serving.fuzz [SECONDS] [PARSER]...: coverage-guided fuzzing of requests.

Each parser gets SECONDS of CPU. Needs `pip install atheris`. The first request to raise each
error is printed, and the exit status is then 1.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from pathlib import Path
from unittest.mock import patch

import atheris
import numpy as np

with atheris.instrument_imports(include=["logitserve"]):
    import logitserve
    from logitserve.model.pictures import decoding, png
    from logitserve.serving.body import Reservation
    from logitserve.serving.codecs import csv_rows, json_named, json_numbers, json_rows, kserve
    from logitserve.serving.live import LiveModels
    from logitserve.serving.pipeline import Pipeline
    from logitserve.serving.settings import Settings

from benchmarks.serving.fuzz_seeds import SIDE, V2, models, parsers
from benchmarks.serving.requests import JSON_LENGTH

LOOP = asyncio.new_event_loop()


def respond(pipeline, way, headers, body):
    async def receive():
        return {"type": "http.request", "body": body}

    scope = {"headers": headers.items(), "query_string": b""}
    memory = Reservation(pipeline.budget)
    answering = pipeline.respond(way.codec, {"name": way.model}, scope, receive, memory)
    status, (reply, _) = LOOP.run_until_complete(answering)
    memory.release()
    while pipeline.log._queue:  # What its thread would do.
        entry = pipeline.log._queue.popleft()
        for chunk in [entry] if isinstance(entry, bytes) else entry[1]:
            assert all(json.loads(line)["input"] for line in chunk.splitlines())
    pipeline.log._taken = pipeline.log._queued
    return status, reply


def check(pipeline, way, body):
    """Nothing is raised, and the fast paths answer as the general ones do."""
    headers = way.headers
    if way.codec is V2 and b"\0" in body:  # A zero byte ends the JSON.
        headers = {JSON_LENGTH.lower().encode(): b"%d" % body.index(b"\0")}
        body = body.replace(b"\0", b"", 1)
    if way.is_scanlines:  # Few mutations of compressed bytes would get past the checksum.
        data = body[1:] if body[:1] == b"x" else zlib.compress(body)
        body = png.header((SIDE, SIDE, 1)) + png.chunk(b"IDAT", data) + png.END
    with (
        patch.object(json_numbers, "simdjson", None),
        patch.object(json_numbers, "SHORTEST", 10**9),
        patch.object(decoding.Decoder, "_plain_png", lambda *_: None),
    ):
        status, reply = respond(pipeline, way, headers, body)
    with (
        patch.object(json_numbers, "SHORTEST", 0),
        patch.object(json_rows, "BATCH_BYTES", 16 if len(body) % 2 else 2**19),
        patch.object(json_named, "SHORTEST_BLANKED", 0),
        patch.object(csv_rows, "BATCH_BYTES", 16),
        patch.object(kserve, "LONGEST_ENVELOPE", len(body)),
    ):
        fast_status, fast_reply = respond(pipeline, way, headers, body)
    assert status in (200, 400, 413, 415, 422)
    assert (status == 200) == (fast_status == 200), (reply, fast_reply)
    if status == 200 and b'"probabilities":' in reply:
        one, other = (np.array(json.loads(r)["probabilities"], float) for r in (reply, fast_reply))
        assert one.shape == other.shape
        assert np.allclose(one, other, 0, 1e-12)
        assert np.allclose(one.sum(axis=1), 1)


def fuzz(name, pipeline, ways, corpus, seconds):
    """An input's first byte picks one of the `ways`. It ends the process, as libFuzzer would."""
    corpus.mkdir()
    for number, way in enumerate(ways):
        for index, seed in enumerate(way.seeds):
            (corpus / f"{number}-{index}").write_bytes(bytes([number]) + seed)
    found, runs = set(), 0

    def run(data):
        nonlocal runs
        runs, way = runs + 1, ways[data[0] % len(ways) if data else 0]
        try:
            check(pipeline, way, data[1:])
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            if (key := (way.model, place.filename, place.lineno)) not in found:
                found.add(key)
                print(f"{name}: {error!r:.600} at {key} on {way.headers} {data[1:]!r}", flush=True)
        if time.process_time() > seconds:
            print(f"{name}: {runs:,} requests, {len(found)} errors", flush=True)
            os._exit(bool(found))

    warnings.simplefilter("error")
    options = [str(corpus), "-max_len=1024", "-timeout=300", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *options], run)
    atheris.Fuzz()


def main(seconds="90", *names):
    failed = False
    with tempfile.TemporaryDirectory() as temporary:
        folder, trained = Path(temporary), models()
        for name, (model, _) in trained.items():
            logitserve.publish(model, name, folder / "store")
        settings = Settings(log_predictions=folder / "log")
        for name, ways in parsers(trained).items():
            if names and name not in names:
                continue
            if not (child := os.fork()):
                pipeline = Pipeline(LiveModels(list(trained), folder / "store"), settings)
                pipeline.log._thread = True  # So that none is started.
                fuzz(name, pipeline, ways, folder / name, float(seconds))
            failed |= bool(os.waitpid(child, 0)[1])
    return failed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
