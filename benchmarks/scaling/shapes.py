"""Small inputs that each strain the memory in another way, trained at default terms."""

import string
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from PIL import Image

from benchmarks.datasets import CACHE
from benchmarks.scaling import data


def ids(rng, rows=200_000, columns=12):
    labels = rng.integers(2, size=rows)
    keys = {f"key{j}": data.ids(rng, rows) for j in range(columns)}
    return pa.table({**keys, "x": labels + rng.normal(size=rows), "label": labels})


def texts(rng, rows, words, classes, columns=1, vocabulary=30_000):
    """Words by Zipf's law, of which a fifth depend on the class."""
    letters = rng.choice(list(string.ascii_lowercase), (vocabulary, 9))
    names = pa.array("".join(word[: 4 + rank % 6]) for rank, word in enumerate(letters))
    labels, table = rng.integers(classes, size=rows), {}
    for column in range(columns):
        ranks = (vocabulary ** rng.random((rows, words))).astype(int)
        ranks += labels[:, None] * (rng.random(ranks.shape) < 0.2)
        listed = pa.FixedSizeListArray.from_arrays(names.take(ranks.ravel() % vocabulary), words)
        table[f"text{column}"] = pc.binary_join(listed.cast(pa.list_(pa.string())), " ")
    return pa.table({**table, "label": labels})


def clusters(rng, rows, columns, classes):
    labels = np.arange(rows) % classes
    X = rng.normal(size=(classes, columns))[labels] + 2 * rng.normal(size=(rows, columns))
    return pa.table({**{f"x{j}": x for j, x in enumerate(X.T.round(3))}, "label": labels})


def label_sets(rng, rows=20_000, labels=2_000):
    table = clusters(rng, rows, 10, labels)
    parts = table["label"].to_numpy(), *rng.integers(labels, size=(2, rows))
    cells = pa.array(
        f"a{first}|a{second}|a{third}" for first, second, third in zip(*parts, strict=True)
    )
    return table.set_column(10, "label", cells)


def categories(rng, rows=100_000, columns=30, levels=5_000):
    codes = rng.integers(levels, size=(columns, rows))
    labels = (codes[:3] % 2).sum(axis=0) + rng.normal(size=rows) > 1.5
    names = pa.array(f"level{level}" for level in range(levels))
    return pa.table(
        {**{f"c{j}": names.take(each) for j, each in enumerate(codes)}, "label": labels}
    )


def pictures(rng, folder, count, side, classes):
    """Each class has its own blurred pattern, under noise."""
    patterns = rng.integers(256, size=(classes, 6, 6, 3), dtype=np.uint8)
    for label, pattern in enumerate(patterns):
        (folder / f"c{label}").mkdir(parents=True, exist_ok=True)
        clean = np.asarray(Image.fromarray(pattern).resize((side, side)))
        for index in range(count // classes):
            shifted = np.roll(clean, rng.integers(side // 3, size=2), (0, 1))
            pixels = (shifted + rng.normal(0, 60, clean.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"c{label}" / f"{index}.jpg")


TABLES = {
    "curves": partial(data.numbers, rows=200_000),
    "mixed": partial(data.mixed, rows=100_000),
    "ids": ids,
    "categories": categories,
    "wide": partial(clusters, rows=1_000, columns=10_000, classes=3),
    "classes": partial(clusters, rows=10_000, columns=10, classes=5_000),
    "labels": label_sets,
    "intents": partial(texts, rows=5_000, words=10, classes=100, vocabulary=3_000),
    "texts": partial(texts, rows=50_000, words=12, classes=2, columns=4),
    "documents": partial(texts, rows=700, words=2_000, classes=5),
}
FOLDERS = {
    "pictures": partial(pictures, count=10_000, side=64, classes=10),
    "picture-classes": partial(pictures, count=3_000, side=32, classes=300),
}


def written(name):
    path = CACHE / "scaling" / "shapes" / (f"{name}.csv" if name in TABLES else name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        rng, unfinished = np.random.default_rng(0), path.with_suffix(".part")
        if name in TABLES:
            pyarrow.csv.write_csv(TABLES[name](rng), unfinished)
        else:
            FOLDERS[name](rng, unfinished)
        unfinished.rename(path)
    return path
