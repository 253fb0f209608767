"""Nothing holds a number for each pair of classes, or for each row and class."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import logitserve
from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.model import links
from logitserve.model.answer import Options
from logitserve.model.matrix_scores import MOST_SCORES
from logitserve.workflows.predict import predict_files

CLASSES = 5000
# On one core, since what threads hold at once is a matter of chance.
PRINT_PEAK = """import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import atexit, tracemalloc, logitserve.workflows.train
tracemalloc.start()
atexit.register(lambda: print(tracemalloc.get_traced_memory()[1]))"""


def table(rows=2 * CLASSES, columns=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.assign(label=[f"c{row % CLASSES}" for row in range(rows)])


def test_training_testing_and_storing_hold_few_scores(cli, tmp_path):
    table().to_csv(data := tmp_path / "rows.csv", index=False)
    table(2000).to_csv(test := tmp_path / "test.csv", index=False)
    options = "--target", "label", "--C", "1e-4", "--test", test, "--store", tmp_path / "store"
    peak = int(cli("train", data, *options, prelude=PRINT_PEAK).stdout.split()[-1])
    assert (tmp_path / "store" / "rows" / "1" / "report.html").exists()
    assert peak < 4 * CLASSES**2


def test_weights_that_cannot_fit_are_refused_with_the_memory_that_they_need():
    frame = table(columns=400)
    with pytest.raises(InputError, match="400 columns × 5,000") as refusal:
        logitserve.fit(frame, target="label", memory="256MiB")
    needed = re.search(r"needs ([\d,]+) MiB, and there are 256", str(refusal.value))[1]
    assert int(needed.replace(",", "")) > 256


@pytest.mark.parametrize("form", [np.float32, np.float64, pd.DataFrame, np.ndarray.tolist])
def test_predict_works_through_a_few_rows_scores_at_a_time(form, monkeypatch):
    X = np.random.default_rng(0).normal(size=(4000, 20)).astype(np.float32)
    model = logitserve.fit(X[:2000], np.arange(2000) % 1000, C=0.01)
    expected, sizes = (X @ model.coef.T + model.intercept).argmax(axis=1), []
    probabilities = links.probabilities

    def counted(scores, link):
        sizes.append(scores.size)
        return probabilities(scores, link)

    monkeypatch.setattr(links, "probabilities", counted)
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_array_equal(model.predict(form(X)), expected)
    assert max(sizes) <= MOST_SCORES < sum(sizes)


def test_parquet_output_has_few_row_groups(tmp_path):
    rows = table(4000).assign(label=np.arange(4000) % 200)
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    output = tmp_path / "scored.parquet"
    model = logitserve.fit(rows, target="label", C=0.01)
    predict_files(model, [data], Reading(), Options(), output)
    metadata = pq.read_metadata(output)
    assert (metadata.num_rows, metadata.num_row_groups) == (4000, 1)
