"""The losses. Each sees only scores and labels.

Scores have shape (outputs, rows), contiguous in either order, and are overwritten. A row's
gradient with respect to its scores is its residual p - y, and its Hessian has the diagonal
p (1 - p). For softmax the rest of that Hessian is -p pᵀ; for the others it is zero.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from logitserve.ingest.dataset import Dataset
from logitserve.types import Floats, Integers, Method

FEW_SCORES = 4096


class Loss(Protocol):
    @property
    def outputs(self) -> int: ...

    @property
    def coupled(self) -> bool:
        """Whether adding one number to all of a row's scores leaves its loss the same."""

    def to_residuals(self, scores: Floats, labels: Integers) -> Floats:
        """Turn the scores into residuals, and return each row's loss."""

    def baseline(self, shares: Floats) -> Floats:
        """The best scores for a model that knows only each class's share of the rows."""


@dataclass(frozen=True)
class Softmax:
    outputs: int
    coupled: ClassVar[bool] = True

    def to_residuals(self, scores: Floats, labels: Integers) -> Floats:
        cells, own = own_cells(scores, labels)
        beyond: Any = 0
        if _is_moderate(cells):
            np.exp(scores, out=scores)
        else:
            scores -= scores.max(axis=0)
            beyond = np.minimum(cells[own] + _reach(scores), 0)
            _exp(scores)
        own_odds = cells[own]
        # Summing the other classes apart keeps a tiny loss, and 1 - p, accurate.
        cells[own] = 0
        others = _by_row(scores)
        cells[own] = -others
        scores *= 1 / (own_odds + others)
        losses: Floats = np.log1p(others / own_odds) - beyond
        return losses

    def baseline(self, shares: Floats) -> Floats:
        scores: Floats = np.log(shares)
        scores -= scores.sum() / len(scores)
        return scores


@dataclass(frozen=True)
class OneVsRest:
    """One binary problem for each class. A single output stands for the second of two classes."""

    outputs: int
    coupled: ClassVar[bool] = False

    def to_residuals(self, scores: Floats, labels: Integers) -> Floats:
        cells, own = own_cells(scores, labels)
        # With the right answer's sign flipped, every score measures how wrong it is.
        cells[own] *= -1
        odds = _exp(np.minimum(scores, _reach(scores)))
        losses = np.maximum(np.log1p(odds), scores)
        np.divide(odds, odds + 1, out=scores)
        cells[own] *= -1
        return _by_row(losses)

    def baseline(self, shares: Floats) -> Floats:
        scores: Floats = np.log(shares) - np.log1p(-shares)
        return scores[-self.outputs :]


def loss_for(method: Method, classes: int) -> Loss:
    if classes == 2:
        return OneVsRest(1)
    return Softmax(classes) if method == "softmax" else OneVsRest(classes)


def loss_of(dataset: Dataset, method: Method) -> Loss:
    classes = len(dataset.classes)
    return OneVsRest(classes) if dataset.label_sets else loss_for(method, classes)


def baseline_of(loss: Loss, dataset: Dataset, class_weights: Floats) -> Floats:
    """The intercept of a model that knows only how common each class is."""
    if sets := dataset.label_sets:
        return loss.baseline((np.array(sets.rows) + 0.5) / (dataset.rows + 1))
    shares = np.maximum(class_weights / class_weights.sum(), 1e-12)
    return loss.baseline(shares / shares.sum())


def own_cells(scores: Floats, labels: Integers) -> tuple[Floats, Integers]:
    """The scores as one flat view, and where each row's own class, or labels, lie in it."""
    outputs, rows = scores.shape
    if labels.ndim > 1:
        by_output = scores.flags.c_contiguous
        return (scores if by_output else scores.T).ravel(), np.flatnonzero(
            labels.T if by_output else labels
        )
    if outputs == 1:
        return scores[0], labels.nonzero()[0]
    if scores.flags.c_contiguous:
        return scores.ravel(), np.multiply(labels, rows, dtype=np.intp) + np.arange(rows)
    return scores.T.ravel(), labels + np.arange(0, rows * outputs, outputs)


def _by_row(cells: Floats) -> Floats:
    """Each row's sum. NumPy is slow to sum many short runs, and BLAS is not."""
    long_runs = cells.flags.c_contiguous
    sums: Floats = np.add.reduce(cells) if long_runs else np.ones(len(cells), cells.dtype) @ cells
    return sums


def _reach(scores: Floats) -> float:
    """Past this, exp gives numbers whose products are subnormal, which are slow, or infinite."""
    return 36.0 if scores.itemsize == 4 else 300.0


def _is_moderate(cells: Floats) -> bool:
    """Whether exp is safe as they are. To find each row's maximum instead takes far longer."""
    if cells.size < FEW_SCORES and cells.dot(cells) < _reach(cells) ** 2:
        return True
    return bool(cells.max(initial=0) - cells.min(initial=0) < 2 * _reach(cells))


def _exp(scores: Floats) -> Floats:
    np.maximum(scores, -_reach(scores), out=scores)
    np.exp(scores, out=scores)
    return scores
