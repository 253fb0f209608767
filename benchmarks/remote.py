"""A million rows from PostgreSQL and from S3, on servers that this starts on loopback.

python -m benchmarks.remote postgres|s3
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import numpy as np
import pyarrow.csv

import logitserve
from benchmarks.table import markdown
from benchmarks.tables import peer
from benchmarks.tables.commands import table_file
from benchmarks.timing import best_time
from logitserve.s3 import connect
from tests import postgres, s3

QUERY = "SELECT * FROM million"


def train(folder, *data, runs=2):
    options = ["--target", "label", "--terms", "linear", "--C", "1", "--name", "m"]
    stores = (Path(folder) / os.urandom(8).hex() for _ in range(runs))

    def run():
        store = next(stores)
        command = [sys.executable, "-m", "logitserve", "train", *data, *options, "--store", store]
        subprocess.run(command, check=True, capture_output=True)
        return store

    seconds, store = best_time(run, runs)
    return seconds, logitserve.load("m", store)


def from_postgres(folder, path):
    from adbc_driver_postgresql import dbapi

    rows = pyarrow.csv.read_csv(
        path, convert_options=pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    )
    with postgres.postgres(folder) as port:
        address = postgres.address(port)
        with dbapi.connect(address, autocommit=True) as link, link.cursor() as cursor:
            cursor.adbc_ingest("million", rows)
            cursor.execute("VACUUM million")
        ours, model = train(folder, address, "--query", QUERY)
        script = [sys.executable, peer.__file__, "train", address, folder / "model.joblib"]
        theirs, _ = best_time(lambda: subprocess.run(script, check=True))
    sample = rows.slice(0, 10_000).to_pandas()
    expected = joblib.load(folder / "model.joblib").predict(peer.features(sample))
    assert np.mean(model.predict(sample) == expected) > 0.97, "the predictions differ"
    return {"our s": ours, "script's s": theirs, "times as fast": theirs / ours}


def from_s3(folder, path):
    with s3.seaweedfs(folder) as port:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(s3.environment(port))
        bucket, _ = connect(f"s3://{s3.BUCKET}")
        bucket.put(path.name, path)
        download, _ = best_time(lambda: bucket.get(path.name).bytes(), 3)
        local, expected = train(folder, path, runs=3)
        remote, model = train(folder, f"s3://{s3.BUCKET}/{path.name}", runs=3)
    assert np.array_equal(model.coef, expected.coef), "the models differ"
    ratio = remote / (local + download)
    return {"local s": local, "download s": download, "from S3 s": remote, "ratio": ratio}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        measure = {"postgres": from_postgres, "s3": from_s3}[sys.argv[1]]
        markdown([measure(Path(scratch), table_file("million"))])
