"""Signs that the labels themselves are wrong."""

from contextlib import suppress
from statistics import NormalDist

import numpy as np

from logitserve.model.model import Model
from logitserve.types import Floats

FEWEST_ROWS_OF_A_CLASS = 4
FALSE_ALARMS = 0.002
FEWEST_VALUES_OF_A_QUANTITY = 20


def swapped_classes(scores: Floats, members: np.ndarray) -> tuple[int, int] | None:
    """Two classes whose rows the live version's `scores` rank the wrong way round.

    members: (rows, classes), whether each row has each label.
    """
    counts = members.sum(axis=0)
    if len(classes := np.flatnonzero(counts >= FEWEST_ROWS_OF_A_CLASS)) < 2:
        return None
    lifts = scores[:, classes] - scores[:, classes].mean(axis=0)
    least, worst = -NormalDist().inv_cdf(FALSE_ALARMS / len(classes)), None
    for label in classes.tolist():
        rival = int(classes[lifts[members[:, label]].mean(axis=0).argmax()])
        odds, ours, theirs = scores[:, rival] - scores[:, label], *members[:, [label, rival]].T
        if (z := _rank_sum(odds[ours & ~theirs], odds[theirs & ~ours])) > least:
            least, worst = z, (label, rival)
    return worst


def _rank_sum(higher: Floats, lower: Floats) -> float:
    """Mann and Whitney's statistic, in standard errors."""
    m, n, lower = len(higher), len(lower), np.sort(lower)
    wins = (lower.searchsorted(higher, "left") + lower.searchsorted(higher, "right")).sum() / 2
    return float((wins - m * n / 2) / np.sqrt(max(m * n * (m + n + 1) / 12, 1)))


def is_quantity(model: Model) -> bool:
    """Whether the classes are many numbers, and its answers are mostly near misses."""
    quality, values = model.quality, None
    with suppress(ValueError):
        values = np.array([str(label).replace(",", ".") for label in model.classes], float)
    if values is None or len(values) < FEWEST_VALUES_OF_A_QUANTITY or quality is None:
        return False
    if quality.accuracy > 0.5 or not len(quality.mistakes):
        return False
    if (values % 1).any():
        return True
    # Whole numbers may be codes. Then a wrong answer lands about as far off as a blind guess.
    ranks = values.argsort().argsort()
    actual, predicted = ranks[quality.mistakes[:, :2].T.astype(np.intp)]
    weights = quality.mistakes[:, 2]
    distance = np.average(np.abs(actual - predicted), weights=weights)
    blind = np.random.default_rng(0).permutation(predicted)
    return bool(distance < 0.5 * np.average(np.abs(actual - blind), weights=weights))
