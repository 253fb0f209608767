"""Test log-loss and the time of `fit` at its defaults, on public tables."""

import json
import subprocess
import warnings
from functools import partial
from statistics import geometric_mean

import pandas as pd

import logitserve
from benchmarks.boosting.data import PEERS, bent, log_loss, programs, public_tables
from benchmarks.table import markdown
from benchmarks.timing import best_time

# A storm's rows stay together, and the vowels `had` and `hAd` differ.
OPTIONS = {"storms": {"group": "name"}, "vowel": {"case": "keep"}}
RATIOS = ("Loss / LightGBM", "Loss / linear", "Time / LightGBM", "Loss / EBM", "Time / EBM")


def main(folder, names, *, with_ebm):
    warnings.simplefilter("ignore", logitserve.InputWarning)
    folder = folder or public_tables()
    names = names or sorted(path.parent.name for path in folder.glob("*/train.csv"))
    logitserve.fit(bent(500), target="label")  # Imports are not timed, on either side.
    rows = [compare(folder / name, with_ebm) for name in names]
    means = {key: geometric_mean(row[key] for row in rows) for key in RATIOS if key in rows[0]}
    markdown([*rows, {"Table": "Geometric mean", **means}])


def compare(folder, with_ebm):
    train, test = (pd.read_csv(folder / f"{part}.csv") for part in ("train", "test"))
    options = OPTIONS.get(folder.name, {})
    fit = partial(logitserve.fit, train.drop(columns="label"), train.label, **options)
    linear = fit(terms="linear")
    seconds, model = best_time(fit)
    loss, linear_loss = (
        log_loss(each.predict_proba(test), each.classes, test.label) for each in (model, linear)
    )
    row = {"Table": folder.name, "Terms": model.record.terms, "Log-loss": loss, "Seconds": seconds}
    row |= {"Linear": linear_loss, "Loss / linear": loss / linear_loss}
    for peer in ["LightGBM", *["EBM"] * with_ebm]:
        command = [programs(with_ebm=peer == "EBM") / "python", PEERS / "boost.py", peer.lower()]
        command += [folder / "train.csv", "--test", folder / "test.csv"]
        command += ["--group", options["group"]] if "group" in options else []
        theirs = json.loads(subprocess.check_output(command))
        row |= {peer: theirs["log_loss"], f"Seconds, {peer}": theirs["seconds"]}
        row[f"Loss / {peer}"] = loss / theirs["log_loss"]
        row[f"Time / {peer}"] = seconds / theirs["seconds"]
    return row
