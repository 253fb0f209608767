"""python -m benchmarks.serving.memory_cap [MIB]: the default limits, pressed under a memory cap.

Each kind of large request is sent by twelve clients at once, or by 300 if it is under 1 MiB.
The cap is RLIMIT_DATA: a worker that reaches it gives a 500 or dies, and either ends the trial.
"""

import gzip
import json
import resource
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.serving.models import prepare
from benchmarks.serving.requests import INFER, Request, request
from benchmarks.serving.servers import running
from benchmarks.table import markdown

CLIENTS, CROWD = 12, 300
NEARLY_LIMIT = 63 * 2**20


def filled(head, unit, tail, path="/predict"):
    return Request(path, head + unit * (NEARLY_LIMIT // len(unit)) + tail)


def image_requests(rows):
    many = np.tile(rows, (10, 1))
    yield "10,000 images as JSON", request("lists", many)
    yield "10,000 images as .npy", request("npy", many)
    yield "10,000 images as V2 JSON", request("v2", many)
    yield (
        "40,000 blank images, then a bad one",
        filled(b'{"instances":[', b"[" + b"0," * 783 + b"0],", b"[]]}"),
    )
    yield "a body of nulls", filled(b'{"instances":[', b"null,", b"null]}")
    yield "one row of empty lists", filled(b'{"instances":[[', b"[],", b"[]]]}")
    yield (
        "4 MiB rows of empty lists",
        filled(b'{"instances":[', b"[" + b"[]," * 1_390_000 + b"0],", b"0]}"),
    )
    yield "a V2 shape with no end", filled(b'{"inputs":[{"shape":[', b"999,", b"1]}]}", INFER)
    yield "twice the limit", Request("/predict", b" " * 2**27)
    yield (
        "1 GiB, gzipped",
        Request("/predict", gzip.compress(b" " * 2**30, 1), {"Content-Encoding": "gzip"}),
    )


def table_requests(rows):
    yield "100,000 named rows", request("named", rows.round(4).loc[np.tile(rows.index, 100)])
    tensor = {"datatype": "FP64", "shape": [700_000], "data": [[]] * 700_000}
    inputs = [tensor | {"name": name} for name in rows]
    yield "V2 fields of empty lists", Request(INFER, json.dumps({"inputs": inputs}).encode())
    yield "30,000 explanations", request("explain", np.tile(rows, (30, 1)))
    yield "100,000 explanations", request("explain", np.tile(rows, (100, 1)))


def text_requests(rows):
    text = json.dumps({"summary": " ".join(rows.summary)[:40_000] * 100}).encode()
    yield "10,000 short texts", request("named", rows.loc[np.tile(rows.index, 10)])
    yield "texts of 4 MB", Request("/predict", b'{"instances":[%s]}' % b",".join([text] * 4))


def press(server, sent):
    clients = CROWD if len(sent.body) < 2**20 else CLIENTS
    with ThreadPoolExecutor(clients) as pool:
        statuses = Counter(pool.map(lambda _: server.post(sent)[0].status, range(clients)))
    assert set(statuses) <= {200, 400, 413, 422, 503}, statuses
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    (peak,) = (int(line.split()[1]) // 1024 for line in lines if line.startswith("VmHWM"))
    replies = ", ".join(f"{count} × {status}" for status, count in sorted(statuses.items()))
    return {"Replies": replies, "Peak so far, MiB": peak}


def main(mebibytes="512"):
    table = []
    for kind, requests in ("784", image_requests), ("20", table_requests), ("text", text_requests):
        with tempfile.TemporaryDirectory() as folder:
            prepared = prepare(kind, Path(folder))
            small = request("lists" if kind == "784" else "named", prepared.rows[:1])
            with running("logitserve", prepared.folder, small) as server:
                server.process.rlimit(resource.RLIMIT_DATA, (int(mebibytes) * 2**20,) * 2)
                for name, sent in requests(prepared.rows):
                    print(name, file=sys.stderr)
                    table.append({"Request": name} | press(server, sent))
                    assert server.post(small)[0].status == 200
    markdown(table)


if __name__ == "__main__":
    main(*sys.argv[1:])
