"""fastText, at the most accurate settings that we found for Banking77.

python fasttext_text.py train|predict FILE.csv
"""

import csv
import os
import random
import re
import sys
from pathlib import Path

import fasttext

SETTINGS = {"epoch": 100, "lr": 1, "wordNgrams": 2, "minn": 2, "maxn": 4, "loss": "ova", "dim": 50}


def spaced(text):
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def main(command, path):
    with Path(path).open(newline="") as file:
        rows = list(csv.DictReader(file))
    if command == "predict":
        labels, _ = fasttext.load_model("model.bin").predict([spaced(row["text"]) for row in rows])
        print(*(first.removeprefix("__label__") for first, *_ in labels), sep="\n")
        return
    random.Random(0).shuffle(rows)
    Path("lines").write_text("".join(f"__label__{r['label']} {spaced(r['text'])}\n" for r in rows))
    threads = len(os.sched_getaffinity(0))
    model = fasttext.train_supervised(
        "lines", bucket=200_000, thread=threads, verbose=0, **SETTINGS
    )
    model.save_model("model.bin")


main(*sys.argv[1:])
