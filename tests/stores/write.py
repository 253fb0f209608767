"""Writes model_store/iris, and this format's store of sample models with their probabilities.

Run it with `make stores`. Once a format is released its folder must stay as it is: it shows that
later releases still read the models that users have.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import logitserve
from logitserve.store.formats import FORMAT_VERSION
from tests.checkout import ROOT
from tests.picture_encoder import write_picture_encoder
from tests.pictures import b64, digits, textures, write_classes
from tests.texts import requests, write_encoder

STORE = Path(__file__).parent / f"format-{FORMAT_VERSION}"
# The SHA-256 of each released format's samples, which never change.
RELEASED = {
    1: "ee966f22f8d2a9e25a8c1f091aa9663b253d355cc97ea2b09dd585bbb04f299c",
    2: "eed1aae3c1d7217b2413248573c182cc81cf5512a4a2c5ae1231cfd218f49991",
}
WORDS = ("late parcel", "wrong invoice", "cannot log in", "配送が遅い", "please help", "thank you")


def ticket(random, kind):
    return {
        "amount": None if random.random() < 0.1 else round(random.normal(kind), 2),
        "seen_at": round(1.7e9 + 1000 * random.normal(kind), 1),
        "member": bool(random.random() < 0.2 + 0.3 * kind),
        "region": ("north", "south", "east", "west")[kind + random.integers(2)],
        "opened": f"2024-{1 + 3 * kind + random.integers(5):02}-{random.integers(1, 29):02}",
        "message": " ".join([WORDS[kind], *random.choice(WORDS, 3)]),
        "embedding": random.normal(kind / 2, size=3).round(2).tolist(),
    }


def train(store, *arguments):
    command = [sys.executable, "-m", "logitserve", "train", *arguments, "--store", store]
    subprocess.run(command, check=True)


def train_samples(folder):
    """Trains each sample model, and returns some instances for each."""
    random, kinds = np.random.default_rng(0), np.arange(120) % 3
    tickets = [ticket(random, kind) for kind in kinds]
    lines = [json.dumps({**row, "queue": "abc"[k]}) for row, k in zip(tickets, kinds, strict=True)]
    (folder / "tickets.jsonl").write_text("\n".join(lines))
    for method in ("softmax", "ovr"):
        train(
            STORE,
            folder / "tickets.jsonl",
            "--target=queue",
            f"--method={method}",
            f"--name={method}",
        )
    odd = {**tickets[0], "amount": None, "region": "moon", "message": "unheard words"}

    images = random.poisson(1 + kinds[:, None, None] * np.eye(3)).astype(np.uint8)
    np.savez(folder / "images.npz", X=images, y=kinds)
    train(STORE, folder / "images.npz")

    pairs = [f"{k % 2} {1 + k + random.integers(3)}:1.5 {random.integers(6, 41)}:1" for k in kinds]
    (folder / "sparse.svm").write_text("\n".join([*pairs, "1 40:1"]))
    train(STORE, folder / "sparse.svm", "--l1-ratio=0.5")

    speckles, patterns = textures(160, 0)
    pictures = [b64(picture) for picture in speckles]
    lines = [
        json.dumps({"scan": p, "kind": int(k)}) for p, k in zip(pictures, patterns, strict=True)
    ]
    (folder / "textures.jsonl").write_text("\n".join(lines))
    train(STORE, folder / "textures.jsonl", "--target=kind")
    write_classes(folder / "digits", *digits(50))
    train(STORE, folder / "digits", "--method=ovr")

    train(STORE, folder / "digits", "--name=pixels", "--terms=linear")
    encoder = write_picture_encoder(folder / "pictures-encoder")
    train(STORE, folder / "digits", "--name=photographs", f"--encoder={encoder}")
    train(STORE, folder / "tickets.jsonl", "--target=queue", "--name=linear", "--terms=linear")

    return {
        **fit_samples(folder, tickets, kinds),
        "linear": [*tickets[:3], odd],
        **{name: [b64(digits(1, seed=1)[0][0])] for name in ("pixels", "photographs")},
        "textures": pictures[:3],
        "digits": [b64(picture) for picture in digits(3, seed=1)[0]],
        "softmax": [*tickets[:3], odd],
        "ovr": [*tickets[:3], odd],
        "images": images[:3].tolist(),
        "sparse": np.eye(3, 40).tolist(),
    }


def fit_samples(folder, tickets, kinds):
    """The terms, targets and rules that need an option, or rows of their own."""
    table = pd.DataFrame(tickets).drop(columns=["message", "embedding"])
    rows = [{name: ticket[name] for name in table} for ticket in tickets[:3]]
    crossed = (table["seen_at"] > table["seen_at"].median()) == table["member"]
    costs = {a: {b: float(abs(a - b)) for b in range(3)} for a in range(3)}
    tags = [["late"] * (kind > 0) + ["angry"] * (kind > 1) for kind in kinds.tolist()]
    texts, topics = requests(60)
    marked = table.assign(region=[f"{table['region'][0]}.", *table["region"][1:]])
    marked_rows = [*rows, rows[0] | {"region": marked["region"][0]}]
    phrases = pd.DataFrame({"subject": np.array(["late parcel", "lost parcel", "log in"])[kinds]})
    encoder = write_encoder(folder / "sentence-encoder")
    samples = {
        "pairs": (logitserve.fit(table, crossed, terms="pairs", threshold={1: 0.3}), rows),
        "costs": (logitserve.fit(marked, kinds, terms="curves", costs=costs), marked_rows),
        "labels": (logitserve.fit(table, tags), rows),
        "phrases": (logitserve.fit(phrases, kinds), [["late parcel"], ["late reply"]]),
        "sentences": (logitserve.fit(texts, topics, encoder=encoder), [["my lorry, please"]]),
    }
    for name, (model, _) in samples.items():
        logitserve.publish(model, name, STORE)
    return {name: instances for name, (_, instances) in samples.items()}


def main():
    if FORMAT_VERSION in RELEASED:
        sys.exit(f"Format {FORMAT_VERSION} is released, so its samples are frozen.")
    for folder in (STORE, ROOT / "model_store" / "iris"):
        shutil.rmtree(folder, ignore_errors=True)
    train(ROOT / "model_store", "--example=iris", "--terms=linear")
    with tempfile.TemporaryDirectory() as scratch:
        samples = train_samples(Path(scratch))
    for name, instances in samples.items():
        expected = logitserve.load(name, STORE).predict_proba(instances).tolist()
        content = json.dumps({"instances": instances, "probabilities": expected})
        (STORE / name / "expected.json").write_text(content + "\n")
        (STORE / name / "1" / "report.html").unlink()


if __name__ == "__main__":
    main()
