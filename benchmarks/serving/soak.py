"""python -m benchmarks.serving.soak [SECONDS]: steady mixed traffic, watching memory and errors.

Every protocol, batches, bad requests, dropped connections and a swap of versions each second,
at about 200 requests a second. Every answer is checked.
"""

import socket
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np

import logitserve
from benchmarks.serving.models import NAME, prepare
from benchmarks.serving.requests import Request, probabilities, request
from benchmarks.serving.servers import HOST, running
from benchmarks.table import markdown
from logitserve.store.writing import promote

FORMS = ("lists", "named", "npy", "v1", "v2", "v2-binary", "top_k", "explain")
SINGLES_IN_A_SECOND = 24
SAMPLES = 10
MOST_GROWTH_MIB = 5


def main(seconds="600"):
    with tempfile.TemporaryDirectory() as folder:
        prepared = prepare("20", Path(folder))
        store, rows = prepared.folder / "model_store", prepared.rows
        logitserve.publish(prepared.model, NAME, store)
        batches = [rows[:1]] * SINGLES_IN_A_SECOND + [rows[:50] * 1000, rows]
        good = [(request(f, X), prepared.model.predict_proba(X)) for X in batches for f in FORMS]
        bad = [Request("/predict", b'{"instances": [[1]]}'), Request("/models/none/predict", b"")]
        samples, sent = [], 0
        with running("logitserve", prepared.folder, good[0][0]) as server:
            started = time.monotonic()
            for tick in count():
                for each, expected in good:
                    assert np.allclose(
                        probabilities(*server.post(each)), expected.ravel(), 0, 1e-12
                    )
                assert [server.post(each)[0].status for each in bad] == [422, 404]
                with socket.create_connection((HOST, server.port)) as dropped:
                    dropped.sendall(b"POST /predict HTTP/1.1\r\ncontent-length: 99\r\n\r\n{")
                promote(NAME, tick % 2 + 1, store)
                sent += len(good) + len(bad) + 1
                elapsed = time.monotonic() - started
                if elapsed >= (len(samples) + 1) * int(seconds) / SAMPLES:
                    facts = {"Seconds": round(elapsed), "Requests": sent, "MiB": server.mebibytes()}
                    samples.append(facts | {"Open files": server.process.num_fds()})
                if len(samples) == SAMPLES:
                    break
                time.sleep(max(0, tick + 1 - elapsed))
        log = (prepared.folder / "log").read_text()
    markdown(samples)
    print(f"\n{log.count('Loaded')} swaps, and no request failed.")
    assert log.count('"level": "info"') == log.count("\n"), log
    assert samples[-1]["MiB"] - samples[0]["MiB"] < MOST_GROWTH_MIB


if __name__ == "__main__":
    main(*sys.argv[1:])
