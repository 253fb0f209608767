"""Finds the pairs worth fitting, from the residuals of the curves.

For each pair, a score test on every coefficient gives the evidence (the log Bayes factor) for a
prior of each strength, smooth or rough. The best prior sets the pair's penalty and resolution.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from logitserve.execution.one_hot import OneHot
from logitserve.execution.threads import on_all_cores, total
from logitserve.training.additive.basis import Smooth, reduced, truncated
from logitserve.training.additive.margins import Margin
from logitserve.types import Floats, Integers

MOST_PAIRS = 120
# The leading coefficient's prior variance over its sampling variance.
STRENGTHS = (4.0 ** np.arange(-1, 7)).astype(np.float32)
# A rough prior raises the smooth one's variances to this power, and must win by this much.
ROUGHNESS, ROUGH_MARGIN = 0.4, 3.0
LEAST_EVIDENCE = 1.0
# By chance, about a tenth of all pairs show evidence. Past this share, all are taken to interact.
WIDESPREAD = 0.25
# Each pair's strength moves this far, in logarithms, towards that of the others.
POOLING = 0.2
# Pairs explain some of the same residuals.
OVERLAP = 0.6
# A coefficient is left out if the data could move it only by this share of its evidence.
FAINT = 0.02
LEAST_VARIANCE = 0.1


class Tested(NamedTuple):
    """The prior variances are `signal` shared out by `profile`. `noise` is a coefficient's."""

    evidence: float
    margins: tuple[Margin, ...]
    profile: Floats
    signal: float
    noise: float


class Screen:
    """`codes` holds some rows' fine bins, and `residuals` their weighted residuals."""

    def __init__(self, codes: Integers, residuals: Floats, share: float, *, coupled: bool) -> None:
        squares = np.square(residuals)
        self.codes, self.share = codes, share
        self.sums = np.column_stack([residuals, squares.sum(axis=1)])
        by_output = squares.sum(axis=0, dtype=np.float64) + 1e-30
        outputs = by_output.sum() ** 2 / (by_output @ by_output)
        self.freedom = max(float(outputs) * (1 - coupled / len(by_output)), 1.0)

    def best(
        self, margins: Sequence[Margin], singles: Sequence[Margin], most_cells: int
    ) -> list[Smooth]:
        """Of all pairs of `margins`, and of the curves `singles`, those that show evidence."""
        tested = self._pairs(margins) if len(margins) > 1 else []
        if sum(each.evidence > LEAST_EVIDENCE for each in tested) > WIDESPREAD * len(tested):
            typical = float(np.quantile([each.signal for each in tested], 1 - WIDESPREAD))
            tested = [each._replace(signal=each.signal + typical) for each in tested]
        else:
            tested = [each for each in tested if each.evidence > LEAST_EVIDENCE]
        for margin in singles:
            sums = self._histograms(self._codes(margin)[:, None], [margin.bins.size])[0]
            if (single := self._test((margin,), sums)).evidence > LEAST_EVIDENCE:
                tested.append(single)
        tested = sorted(tested, key=lambda each: -each.evidence)[:MOST_PAIRS]
        if not tested:
            return []
        usual = float(np.exp(np.log([each.signal for each in tested]).mean()))
        smooths = []
        for each in tested:
            smooth = self._smooth(each, each.signal * (usual / each.signal) ** POOLING)
            if smooth.width <= most_cells:
                smooths.append(smooth)
                most_cells -= smooth.width
        return sorted(smooths, key=lambda smooth: len(smooth.margins))

    def _codes(self, margin: Margin) -> Integers:
        return margin.codes.take(self.codes[:, margin.source])

    def _pairs(self, margins: Sequence[Margin]) -> list[Tested]:
        codes = np.column_stack(list(map(self._codes, margins)))
        sizes = np.array([margin.bins.size for margin in margins], np.uint16)

        def with_later(first: int) -> list[Tested]:
            later = slice(first + 1, None)
            cells = codes[:, first, None] * sizes[later] + codes[:, later]
            sums = self._histograms(cells, (sizes[first] * sizes[later]).tolist())
            return list(map(self._test, ((margins[first], m) for m in margins[later]), sums))

        # The first have the most partners, so long and short runs take turns.
        order = sorted(range(len(margins) - 1), key=lambda first: first % 2)
        runs = on_all_cores(lambda run: list(map(with_later, run)), order)
        return list(chain.from_iterable(total(runs)))

    def _histograms(self, cells: Integers, sizes: list[int]) -> list[Floats]:
        edges = np.cumsum([0, *sizes], dtype=np.int32)
        return np.split(OneHot(cells, edges).tocsr().T @ self.sums, edges[1:-1])

    def _test(self, margins: tuple[Margin, ...], sums: Floats) -> Tested:
        bases = [margin.basis for margin in margins if margin.basis is not None]
        scores, spread = reduced(bases, sums)[:, :-1], np.ascontiguousarray(sums[:, -1:])
        variances = reduced([basis * basis for basis in bases], spread)[:, 0] + LEAST_VARIANCE
        squares = np.einsum("jk,jk->j", scores, scores) / variances
        typical = float(variances.mean())
        variances /= typical

        def under(profile: Floats) -> Tested:
            ratios = STRENGTHS[:, None] * (profile * variances)
            raised = ratios + 1
            gains = (ratios / raised) @ squares - np.log(raised).sum(axis=1)
            best, noise = gains.argmax(), self.freedom / typical
            signal = float(STRENGTHS[best] * profile.sum()) * noise
            evidence = float(gains[best]) * self.freedom / 2
            return Tested(evidence, margins, profile / profile.sum(), signal, noise)

        profile = margins[0].variances / margins[0].variances[0]
        if len(margins) == 1:
            return under(profile)
        profile = np.outer(profile, margins[1].variances / margins[1].variances[0]).ravel()
        smooth, rough = under(profile), under(profile**ROUGHNESS)
        evidence = rough.evidence / _crowding(spread.reshape(len(bases[0]), -1))
        wins = evidence > max(smooth.evidence, 0) + ROUGH_MARGIN
        return rough._replace(evidence=evidence) if wins else smooth

    def _smooth(self, tested: Tested, signal: float) -> Smooth:
        shape = [len(margin.variances) for margin in tested.margins]
        variances = (signal * tested.profile).reshape(shape[0], -1)
        kept = variances >= min(FAINT * tested.noise * self.share, FAINT * variances[0, 0])
        ranks = int(kept[:, 0].sum()), int(kept[0].sum())
        margins = tuple(map(truncated, tested.margins, ranks))
        return Smooth(margins, OVERLAP * variances[: ranks[0], : ranks[1]].ravel())


def _crowding(grid: Floats) -> float:
    """How many times the rows crowd into fewer cells than independent fields would fill.

    The tests of fine detail then repeat each other, and overstate the evidence by as much.
    """
    shares = grid / (float(grid.sum()) + 1e-30)
    down, across = shares.sum(axis=1), shares.sum(axis=0)
    return max(
        float(np.vdot(shares, shares)) / (float((down @ down) * (across @ across)) + 1e-30), 1
    )
