"""Two-sample tests on counts."""

from statistics import NormalDist
from typing import Any

import numpy as np

from logitserve.types import Floats

# The chance that rows drawn as training's were pass some test of significance.
FALSE_ALARM = 0.01
# As Cohen's h, whose "small" this is. A normal number's shift of 0.25 deviations makes as much.
LEAST_EFFECT = 0.2
LEAST_SHARE = 0.02
# The same for a whole mix, as the G statistic for each row.
LEAST_DIVERGENCE = 0.1
TINY = 1e-300


def critical_z(tests: float) -> float:
    """How many standard errors one of so many two-sided tests may move by chance."""
    return -NormalDist().inv_cdf(FALSE_ALARM / 2 / max(tests, 1))


def share_changes(count: Any, rows: Any, was: Any, rows_before: Any, z: float) -> Floats:
    """Each share's change as a multiple of the least that counts, or 0 if it does not count.

    Real batches vary a little more than independent rows would, so chance and the least effect
    add up as two variances do.
    """
    now, before = count / np.maximum(rows, TINY), was / np.maximum(rows_before, TINY)
    effect = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))
    least = np.sqrt(LEAST_EFFECT**2 + z**2 / _effective(rows, rows_before))
    # With a few rows in a cell, the arcsine overstates the evidence and the G-test does not.
    g = _g(count, rows, was, rows_before) + _g(rows - count, rows, rows_before - was, rows_before)
    counts = (np.abs(effect) > least) & (g > z**2) & (np.abs(now - before) >= LEAST_SHARE)
    return np.where(counts, np.abs(effect) / least, 0.0)


def mix_changed(counts: Floats, was: Floats, z: float) -> bool:
    """Whether many shares have moved, though perhaps none by much."""
    rows, rows_before = counts.sum(), was.sum()
    freedom = max(int(np.count_nonzero(counts + was)) - 1, 1)
    # Wilson and Hilferty's quantile of chi-squared, and a fifth more for cells with few rows.
    chance = 1.2 * freedom * (1 - 2 / (9 * freedom) + z * (2 / (9 * freedom)) ** 0.5) ** 3
    least = chance + LEAST_DIVERGENCE * _effective(rows, rows_before)
    return bool(_g(counts, rows, was, rows_before).sum() > least)


def contrast(subject: str, share: float, was: float, unit: str = "rows") -> str:
    now, before = (f"{s:.0%}" if s == 0 or s >= 0.095 else f"{s:.1%}" for s in (share, was))
    return f"{now} of {unit} {subject}, against {before} in training"


def _effective(rows: Any, rows_before: Any) -> Any:
    return np.maximum(rows * rows_before / np.maximum(rows + rows_before, TINY), 1e-9)


def _g(count: Any, rows: Any, was: Any, rows_before: Any) -> Any:
    """One cell's part in the G statistic."""
    pooled = (count + was) / np.maximum(rows + rows_before, TINY)
    pairs = (count, rows * pooled), (was, rows_before * pooled)
    return 2 * sum(seen * np.log((seen + TINY) / (expected + TINY)) for seen, expected in pairs)
