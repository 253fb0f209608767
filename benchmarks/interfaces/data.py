"""Six-class data with each kind of field, and the files that hold it."""

import sqlite3
import struct
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from deltalake import write_deltalake
from PIL import Image
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import datasets

CLASSES = np.array(["billing", "delivery", "fault", "other", "refund", "sales"])
MIXED = ("number", "category", "boolean", "date", "text")


@cache
def table(kinds, rows, *, later=False):
    """A few columns of each of `kinds`, which all say something of the label.

    later: other rows of the same problem, to test on.
    """
    rng, problem = np.random.default_rng([9, later]), np.random.default_rng(8)
    y = rng.choice(len(CLASSES), rows, p=[0.35, 0.25, 0.15, 0.12, 0.08, 0.05])

    def hints(width, strength):
        centres = strength * problem.normal(size=(len(CLASSES), width))
        return centres[y] + rng.normal(size=(rows, width))

    columns = {}
    if "number" in kinds:
        mixed = hints(30, 0.3) @ (np.eye(30) + 0.2 * problem.normal(size=(30, 30)))
        columns |= {f"n{i}": np.round(v * 10 ** (i % 3) + i, 3) for i, v in enumerate(mixed.T)}
    if "category" in kinds:
        for levels, hint in zip((4, 9, 30, 80, 400), hints(5, 0.7).T, strict=True):
            codes = np.minimum(np.exp(hint) * levels / 8, levels - 1).astype(int)
            columns[f"c{levels}"] = np.char.add("level", codes.astype(str))
    if "boolean" in kinds:
        columns |= {f"b{i}": hint > 0.5 for i, hint in enumerate(hints(6, 0.6).T)}
    if "date" in kinds:
        days = pd.to_timedelta((200 * hints(1, 0.6)[:, 0]).astype(int), "D")
        columns["date"] = (pd.Timestamp("2021-06-01") + days).strftime("%Y-%m-%d")
    if "text" in kinds:
        ranks = rng.zipf(1.3, (rows, 12)) % 30_000
        words = np.where(rng.random(ranks.shape) < 0.08, ranks * 7 + y[:, None], ranks)
        columns["text"] = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    if "vector" in kinds:
        columns["vector"] = list(hints(96, 0.15).astype(np.float32))
    if "patient" in kinds:
        columns["patient"] = rng.integers(rows // 10, size=rows)
    labels = CLASSES[y]
    if "tags" in kinds:
        urgent = ["w1 w" in text for text in columns["text"]]
        labels = np.where(urgent, np.char.add(labels, ",urgent"), labels)
    return pd.DataFrame(columns).assign(label=labels)


@cache
def arrays(kind, rows):
    """`dense`, `sparse` or `images`, with integer labels."""
    if kind == "images":
        X, y = datasets.images("fashion")
        chosen = np.arange(rows) % len(y)
        return np.rint(255 * X[chosen]).astype(np.uint8), y[chosen]
    frame = table(("text",) if kind == "sparse" else ("vector",), rows)
    y = CLASSES.searchsorted(frame["label"])
    if kind == "sparse":
        return TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform(frame["text"]), y
    return np.stack(frame["vector"]).astype(np.float64), y


def file(kinds, suffix, rows):
    path = datasets.CACHE / "interfaces" / f"{'-'.join(kinds)}-{rows}.{suffix}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{path.name}")
        if suffix in ("npz", "svm", "idx"):
            _write_arrays(*arrays(*kinds, rows), draft, path.with_suffix(".labels"))
        elif suffix == "pictures":
            _write_pictures(*arrays(*kinds, rows), draft)
        else:
            _write_table(table(kinds, rows), draft)
        draft.rename(path)
    return path


def _write_table(frame, path):
    match path.suffix:
        case ".parquet":
            frame.to_parquet(path)
        case ".feather":
            frame.to_feather(path)
        case ".delta":
            write_deltalake(path, frame)
        case ".jsonl" | ".json":
            frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
        case ".xlsx":
            frame.to_excel(path, index=False)
        case ".sqlite":
            with closing(sqlite3.connect(path)) as connection:
                frame.to_sql("rows", connection, index=False)
        case ".zst":
            with pa.output_stream(path) as stream:
                stream.write(frame.to_csv(index=False).encode())
        case ".arff":
            head = [f"@attribute {name} real" for name in frame if name != "label"]
            head = ["@relation rows", *head, f"@attribute label {{{','.join(CLASSES)}}}", "@data\n"]
            path.write_text("\n".join(head) + frame.to_csv(index=False, header=False))
        case ".fasttext":
            path.write_text("".join("__label__" + frame["label"] + " " + frame["text"] + "\n"))
        case ".zip":
            frame.to_csv(path, index=False, compression={"method": "zip", "archive_name": "a.csv"})
        case _:
            frame.to_csv(path, index=False)


def _write_pictures(X, y, folder):
    for index, (pixels, label) in enumerate(zip(X, y, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.reshape(28, 28)).save(folder / str(label) / f"{index:06}.png")


def _write_arrays(X, y, path, labels):
    if path.suffix == ".npz":
        np.savez(path, X=X, y=y)
    elif path.suffix == ".svm":
        dump_svmlight_file(X, y, str(path), zero_based=False)
    else:
        path.write_bytes(struct.pack(">4i", 0x803, len(y), 28, 28) + X.tobytes())
        labels.write_bytes(struct.pack(">2i", 0x801, len(y)) + y.astype(np.uint8).tobytes())
