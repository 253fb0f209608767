"""Accuracy, and the time of whole commands, for each tool on each set of texts.

A set is built in, or else the folder holds SET-train.csv and SET-test.csv, perhaps gzipped. Their
columns are `text`, and `label` or comma-separated `labels`. SET-out-of-scope.csv, if it is there,
has texts of no class.
"""

import argparse
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from benchmarks.datasets import CACHE
from benchmarks.environments import SKLEARN, environment
from benchmarks.serving.load import measure
from benchmarks.serving.requests import Request
from benchmarks.serving.servers import UVICORN, running
from benchmarks.table import markdown
from benchmarks.text.sets import SETS, built_in
from logitserve.model.label_sets import labels_in

PEERS = Path(__file__).with_name("peers")
OURS = {"logitserve": [], "encoder": ["--encoder", "Xenova/all-MiniLM-L6-v2"]}
TOOLS = [*OURS, "words", "characters", "sag", "fasttext", "transformers"]
TRANSFORMERS = ["torch==2.13.0", "sentence-transformers", SKLEARN, "pandas", "fastapi"]
QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def peer(tool):
    """The start of its command line."""
    if tool == "fasttext":
        return [environment(tool, ["fasttext==0.9.3"]) / "python", PEERS / "fasttext_text.py"]
    if tool == "transformers":
        programs = environment("sentence-transformers", [*TRANSFORMERS, "uvicorn[standard]"])
        return [programs / "python", PEERS / "transformers_text.py"]
    return [sys.executable, PEERS / "sklearn_text.py", tool]


def run(folder, *command):
    options = {"cwd": folder, "env": os.environ | QUIET, "capture_output": True, "text": True}
    result = subprocess.run(list(map(str, command)), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def train(tool, folder, rows):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rows.to_csv(folder / "texts.csv", index=False)
    command = [sys.executable, "-m", "logitserve"] if tool in OURS else peer(tool)
    target = ["labels", "--multi-label", ","] if "labels" in rows else ["label"]
    options = ["--target", *target, *OURS[tool]] if tool in OURS else []
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    run(folder, *command, "train", "texts.csv", *options)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return {"train s": seconds, "CPU s": sum(after[:2]) - sum(before[:2])}


def predict(tool, folder, texts):
    """Each text's class, and for logitserve whether it was called unfamiliar."""
    pd.DataFrame({"text": texts}).to_csv(folder / "new.csv", index=False)
    if tool not in OURS:
        return pd.Series(run(folder, *peer(tool), "predict", "new.csv").splitlines()), None
    run(folder, sys.executable, "-m", "logitserve", "predict", "texts", "new.csv", "-o", "out.csv")
    scored = pd.read_csv(folder / "out.csv", dtype=str, keep_default_na=False)
    return scored["prediction"], scored["warnings"].str.contains("unlike those seen")


def mistyped(texts):
    """Two neighbouring letters change places in 40% of the words of four letters or more."""
    chance = random.Random(0)

    def swapped(word):
        if len(word) < 4 or chance.random() >= 0.4:
            return word
        at = chance.randrange(len(word) - 1)
        return word[:at] + word[at + 1] + word[at] + word[at + 2 :]

    return [" ".join(map(swapped, text.split())) for text in texts]


def micro_f1(found, right):
    found, right = (
        {(row, label) for row, cell in enumerate(cells) for label in labels_in(cell, ",")}
        for cells in (found, right)
    )
    return 2 * len(found & right) / (len(found) + len(right))


def quality(tool, folder, test, out_of_scope):
    count, others = len(test), [] if out_of_scope is None else list(out_of_scope["text"])
    found, warned = predict(tool, folder, [*test["text"], *mistyped(test["text"]), *others])
    clean, swapped = found[:count].to_numpy(), found[count : 2 * count].to_numpy()
    if "labels" in test:
        right = test["labels"]
        figures = {"micro-F1": micro_f1(clean, right), "mistyped": micro_f1(swapped, right)}
    else:
        right = test["label"]
        figures = {"accuracy": (clean == right).mean(), "mistyped": (swapped == right).mean()}
    if warned is not None:
        figures["warned"] = warned[:count].mean()
        figures |= {"out of scope warned": warned[2 * count :].mean()} if others else {}
    return {name: f"{100 * share:.1f}" for name, share in figures.items()}


def serve(tool, folder, text):
    """One text a request, with the server on one core."""
    server, key = "logitserve", "text"
    if tool not in OURS:
        app = "transformers_text:app" if tool == "transformers" else "pipeline_fastapi:app"
        command, key = (
            [peer(tool)[0], "-m", "uvicorn", "--app-dir", PEERS, app, *UVICORN],
            "summary",
        )
        server = command.__add__
    request = Request("/predict", json.dumps({"instances": [{key: text}]}).encode())
    with running(server, folder, request) as started:
        result = measure(started, request, connections=8, seconds=3)
    return {"requests a second": result.rate, "CPU µs a request": result.cpu_us}


def read(folder, name):
    path = next(folder.glob(f"{name}.csv*"), None)
    return path and pd.read_csv(path, dtype=str, keep_default_na=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help=f"built in: {', '.join(SETS)}")
    parser.add_argument("--folder", type=Path, default=Path())
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--rows-per-class", type=int, help="train on a random few")
    parser.add_argument("--seed", type=int, default=0, help="of those few")
    parser.add_argument("--serve", action="store_true", help="serve the models of an earlier run")
    given, results = parser.parse_args(), []
    for name in given.sets:
        parts = (read(given.folder, f"{name}-{part}") for part in ("train", "test"))
        rows, test = built_in(name) if name in SETS else parts
        out_of_scope = read(given.folder, f"{name}-out-of-scope")
        if few := given.rows_per_class:
            rows = rows.sample(frac=1, random_state=given.seed).groupby("label").head(few)
            name = f"{name}, {few} a class"
        for tool in given.tools:
            folder = CACHE / "text" / name / tool
            if "labels" in rows and tool in ("sag", "fasttext", "transformers"):
                continue
            if not given.serve:
                figures = train(tool, folder, rows) | quality(tool, folder, test, out_of_scope)
            elif tool != "fasttext":
                figures = serve(tool, folder, sorted(test["text"], key=len)[len(test) // 2])
            else:
                continue
            results.append({"set": name, "tool": tool, **figures})
    markdown(results)


if __name__ == "__main__":
    main()
