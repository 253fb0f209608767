"""What is timed, and how an answer is checked."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from benchmarks.datasets import load


@dataclass(frozen=True)
class Case:
    """`target` is the ratio to reach. With `chosen`, C is picked on held-out rows."""

    data: str
    target: float | None = None
    rows: int | None = None
    C: float = 1.0
    method: str = "softmax"
    l1_ratio: float = 0.0
    chosen: bool = False

    @property
    def peer_gap(self):
        """How close to the optimum a peer must come. We must always come within 1e-6."""
        return 1e-4 if self.l1_ratio else 1e-6

    def arrays(self):
        X, y = load(self.data)
        return (X, y) if self.rows is None else (X[: self.rows], y[: self.rows])


CASES = {
    "mnist": Case("mnist", 40),
    "fashion": Case("fashion", 20),
    "tall": Case("tall", 15),
    "letter": Case("letter", 3),
    "shuttle": Case("shuttle", 3),
    "satellite": Case("satellite", 3),
    "dna": Case("dna", 1.5),
    **{name: Case(name, 1.5) for name in ("iris", "vehicle", "vowel")},
    **{name: Case(name, 1.3) for name in ("wine", "cancer", "sonar")},
    "embeddings": Case("embeddings", 10),
    "text": Case("text", 3),
    "mnist-ovr": Case("mnist", 10, method="ovr"),
    "satellite-l1": Case("satellite", 3, l1_ratio=1),
    "letter-l1": Case("letter", 3, l1_ratio=1),
    "mnist-l1": Case("mnist", 3, rows=10_000, C=0.1, l1_ratio=1),
    "mnist-choose-c": Case("mnist", 10, chosen=True),
    "digits": Case("digits", 2),
    "few-rows": Case("few-rows", 4),
    "wide": Case("wide"),
}


def objective(case, X, y, C, coef, intercept):
    """The minimised sum in float64, and its loss's gradient for the weights."""
    coef, intercept = np.asarray(coef, np.float64), np.asarray(intercept, np.float64)
    targets = y[:, None] == np.unique(y)
    if targets.shape[1] == 2:
        targets, coef, intercept = targets[:, 1:], coef[-1:], intercept[-1:]
    scores = X @ coef.T + intercept
    if case.method == "softmax" and targets.shape[1] > 1:
        logs = special.log_softmax(scores, axis=1)
        loss, residuals = -logs[targets].sum(), np.exp(logs) - targets
    else:
        loss = np.logaddexp(0, np.where(targets, -scores, scores)).sum()
        residuals = special.expit(scores) - targets
    penalty = (1 - case.l1_ratio) / 2 * np.sum(coef**2) + case.l1_ratio * np.abs(coef).sum()
    return loss + penalty / C, (X.T @ residuals).T


def lower_bound(case, X, y, C, coef, intercept):
    """A value that the minimum is not below, by duality, from weights very near it.

    Under L1 the bound is to first order in their distance from the optimum.
    """
    value, gradient = objective(case, X, y, C, coef, intercept)
    coef = coef[-len(gradient) :]
    if not case.l1_ratio:
        return value - C / 2 * np.sum((gradient + coef / C) ** 2)
    excess = max(C * np.abs(gradient).max(), 1)
    return value - np.sum(np.abs(coef) / C + coef * gradient / excess)
