"""python -m benchmarks.drift found|file|live TABLES [NAME]...

TABLES is a folder with NAME/train.csv and NAME/test.csv for each table, whose target is `label`.
"""

import argparse
from pathlib import Path

import pandas as pd

import logitserve
from benchmarks.drift import faults, speed
from benchmarks.table import markdown

PARTS = {"found": faults.rates, "file": speed.on_a_file, "live": speed.live}
# A storm's name only groups its rows, and vowel's classes differ by letter case.
OPTIONS = {
    "storms": {"drop": ["name"]},
    "vowel": {"case": "keep"},
}

parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("part", choices=PARTS)
parser.add_argument("tables", type=Path)
parser.add_argument("names", nargs="*")
arguments = parser.parse_args()

results = []
for name in arguments.names or sorted(p.parent.name for p in arguments.tables.glob("*/train.csv")):
    folder = arguments.tables / name
    model = logitserve.fit(folder / "train.csv", target="label", **OPTIONS.get(name, {}))
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    results.append({"Table": name, **PARTS[arguments.part](model, train, test)})
markdown(faults.with_means(results) if arguments.part == "found" else results)
