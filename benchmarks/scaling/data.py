"""Made-up rows, written once as folders of files."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.datasets import CACHE

COLUMNS, CLASSES = 54, 7
FILE_ROWS = 250_000
WORDS, WORDS_IN_A_TEXT = 20_000, 12


def numbers(rng, rows):
    """Correlated columns with heavy tails, and classes that overlap."""
    fixed = np.random.default_rng(0)
    mixing = np.eye(COLUMNS) + fixed.normal(size=(COLUMNS, COLUMNS)) * 0.15
    X = (rng.standard_t(5, (rows, COLUMNS)) @ mixing).round(4)
    scores = X @ fixed.normal(size=(COLUMNS, CLASSES)) * 0.2 + rng.gumbel(size=(rows, CLASSES))
    return pa.table({**{f"x{j}": X[:, j] for j in range(COLUMNS)}, "label": scores.argmax(axis=1)})


def mixed(rng, rows):
    """Half of those numbers, with an id, a category, a flag, a date and a text."""
    table = numbers(rng, rows).drop_columns([f"x{j}" for j in range(COLUMNS // 2, COLUMNS)])
    labels = table["label"].to_numpy()
    names = pa.array([f"w{number:x}" for number in range(WORDS)])
    ranks = (WORDS ** rng.random((WORDS_IN_A_TEXT, rows))).astype(int)
    ranks[0] = (ranks[0] + labels) % WORDS
    more = {
        "id": ids(rng, rows),
        "shop": names.take((rng.integers(300, size=rows) + 5 * labels) % 300),
        "member": rng.random(rows) < 0.2 + 0.05 * labels,
        "day": np.datetime64("2024-01-01") + rng.integers(700, size=rows),
        "note": pc.binary_join_element_wise(*map(names.take, ranks), " "),
    }
    return pa.table({**more, **dict(zip(table.column_names, table.columns, strict=True))})


def ids(rng, rows):
    numbers = pa.array(rng.integers(2**62, size=rows)).cast(pa.string())
    return pc.binary_join_element_wise("row", numbers, "-")


# What makes the rows, and how many files there are.
FOLDERS = {
    "numbers.parquet": (numbers, 20),
    "numbers.csv": (numbers, 20),
    "mixed.csv": (mixed, 5),
    "million.parquet": (numbers, 4),
}


def folder(name):
    """Its `_test` file, which a reader of the folder skips, holds a few more rows."""
    path, (make, files) = CACHE / "scaling" / name, FOLDERS[name]
    write = pyarrow.csv.write_csv if name.endswith(".csv") else pq.write_table
    if not (path / "_test").exists():
        path.mkdir(parents=True, exist_ok=True)
        for index in range(files):
            rows = make(np.random.default_rng(index + 1), FILE_ROWS)
            write(rows, path / f"{index:02}{path.suffix}")
        write(make(np.random.default_rng(files + 1), 1000), path / "_test")
    return path
