"""Small tables, and the shortest way from a file to a model."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from logitserve.ingest.files import open_dataset
from logitserve.ingest.scoring import read_batches
from logitserve.io.options import Reading, Roles
from logitserve.io.sources.base import batches_of
from logitserve.io.sources.registry import open_sources
from logitserve.model import links
from logitserve.training.settings import Settings
from logitserve.training.train import train as train_model

INPUTS = Path(__file__).parent / "inputs"
WORDS = ["refund", "invoice", "crash", "login", "slow", "Zürich", "请求退款", "हिन्दी", "again!"]


def tickets(rows=120):
    """Every kind of field but a vector, with gaps, an id, and the target `grade`."""
    rng = np.random.default_rng(0)
    size = rng.normal(size=rows).round(2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=rows), "D")
    return pd.DataFrame(
        {
            "ticket": [f"T-{number}" for number in range(rows)],
            "size": np.where(np.arange(rows) % 10 == 3, np.nan, size),
            "price": rng.uniform(1, 5000, rows).round(2),
            "region": rng.choice(["north", "south", "Île, de", None], rows),
            "urgent": rng.random(rows) < 0.4,
            "opened": days.strftime("%Y-%m-%d"),
            "body": [" ".join(rng.choice(WORDS, 5)) for _ in range(rows)],
            "grade": np.array(["low", "mid", "high"])[
                np.digitize(size + rng.normal(size=rows), [-0.5, 0.5])
            ],
        }
    )


def write_columns(path, delimiter=",", **columns):
    """A file of the columns, with a target `grade` that alternates unless it is given."""
    rows = len(next(iter(columns.values())))
    columns.setdefault("grade", ["ab"[row % 2] for row in range(rows)])
    with path.open("w", newline="", encoding="utf-8") as file:
        lines = [list(columns), *zip(*columns.values(), strict=True)]
        csv.writer(file, delimiter=delimiter).writerows(lines)
    return path


def dataset_of(*paths, reading=None, **roles):
    with open_dataset(
        paths, reading or Reading(), Roles(**{"target": "grade", **roles})
    ) as dataset:
        return dataset


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def cells_of(address, **reading):
    """Each column's cells, as the sources give them."""
    with open_sources([address], Reading(**reading), ["x", "grade"]) as sources:
        return pa.concat_tables(load().rows for load in batches_of(sources)).to_pydict()


def assert_same(dataset, expected):
    assert (dataset.classes, dataset.class_rows) == (expected.classes, expected.class_rows)
    np.testing.assert_allclose(training_matrix(dataset), training_matrix(expected), atol=1e-12)


def source_of(path, **reading):
    with open_sources([path], Reading(**reading)) as [source]:
        return source


def array_file_dataset(paths, labels=None):
    return dataset_of(*paths, reading=Reading(labels=labels), target=None)


def train_on(*paths, reading=None, **roles):
    with open_dataset(
        paths, reading or Reading(), Roles(**{"target": "grade", **roles})
    ) as dataset:
        return train_model(dataset, Settings(C=1.0))


def scored(model, path, **reading):
    batches = read_batches(model, [path], Reading(**reading))
    return np.vstack(
        [links.probabilities(model.scores(b.rows), model.target.link) for b in batches]
    )


def as_matrix(design, rows):
    matrix = np.zeros((len(rows), design.width))
    matrix[:, design.dense_columns], sparse = design.columns(rows)
    if sparse is not None:
        owners = np.repeat(np.arange(len(rows)), np.diff(sparse.starts))
        np.add.at(matrix, (owners, sparse.columns), sparse.values)
    return matrix


def scoring_warnings(model, rows):
    warnings = list(rows.warnings)
    model.scores(rows, warnings)
    return warnings


def training_matrix(dataset):
    blocks = dataset.encode(dataset.design, np.float64).blocks
    features = [block.features for block in blocks]
    dense = [part.toarray() if hasattr(part, "toarray") else part for part in features]
    return np.vstack(dense) + dataset.design.offsets
