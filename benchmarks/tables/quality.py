"""Held-out log-loss with our defaults, against the pipeline with its C tuned."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, train_test_split

import logitserve
from benchmarks.tables import data, peer

TABLES = {
    "penguins": data.penguins,
    "soybean": data.soybean,
    "mixed": partial(data.mixed, 20_000),
    "packages": data.packages,
    "summaries": data.summaries,
    "packages-and-summaries": partial(data.packages, text=True),
}
GRID = np.geomspace(0.03, 3000, 11)


def compare(name):
    train, test = split(TABLES[name]())
    model = logitserve.fit(train.drop(columns="label"), train["label"])
    ours = log_loss(test["label"], model.predict_proba(test), labels=model.classes)
    theirs = tuned_pipeline(train, test)
    return {
        "table": name,
        "rows": len(train),
        "our log-loss": f"{ours:.4f}",
        "pipeline's": f"{theirs:.4f}",
        "ours / theirs": f"{ours / theirs:.3f}",
    }


def split(frame):
    return train_test_split(frame, test_size=0.3, random_state=0, stratify=frame["label"])


def tuned_pipeline(train, test):
    """C, and whether text has word pairs, are chosen on folds of the training rows."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(train, train["label"])
    folds = list(folds)[: 5 if len(train) < 5000 else 1]
    losses = {
        phrase: np.mean([_losses(train.iloc[a], train.iloc[b], phrase, GRID) for a, b in folds], 0)
        for phrase in ((1, 2) if "text" in train else (1,))
    }
    phrase = min(losses, key=lambda phrase: losses[phrase].min())
    return _losses(train, test, phrase, [GRID[losses[phrase].argmin()]])[0]


def _losses(train, test, phrase, grid):
    encoder = peer.encoder(peer.features(train), phrase)
    X, held_out = (
        encoder.fit_transform(peer.features(train)),
        encoder.transform(peer.features(test)),
    )
    model = LogisticRegression(solver="newton-cg", tol=1e-6, max_iter=1000, warm_start=True)
    losses = []
    for C in grid:
        # Once the loss has clearly turned, the slow fits at large C are of no use.
        if losses and losses[-1] > 1.03 * min(losses):
            losses.append(losses[-1])
            continue
        model.set_params(C=C).fit(X, train["label"])
        losses.append(log_loss(test["label"], model.predict_proba(held_out), labels=model.classes_))
    return losses
