"""Finds the pairs worth fitting, from the residuals of the curves.

For each pair, a score test on every coefficient gives the evidence (the log Bayes factor) for a
prior of each strength, smooth or rough. The best prior sets the pair's penalty and resolution.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import chain, combinations
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logitserve.execution.machine import usable_cpus
from logitserve.execution.one_hot import OneHot
from logitserve.execution.threads import on_all_cores, total
from logitserve.training.additive.basis import Smooth, truncated
from logitserve.training.additive.margins import Margin
from logitserve.types import Floats, Integers

MOST_PAIRS = 120
# The leading coefficient's prior variance over its sampling variance.
STRENGTHS = (4.0 ** np.arange(-1, 7)).astype(np.float32)
# A rough prior raises the smooth one's variances to this power, and must win by this much.
ROUGHNESS, ROUGH_MARGIN = 0.4, 3.0
LEAST_EVIDENCE, LEAST_ODDS = 1.0, 0.3
# By chance, about a tenth of all pairs show evidence. Past this share, all are taken to interact.
WIDESPREAD = 0.25
# Each pair's strength moves this far, in logarithms, towards that of the others.
POOLING = 0.2
# Pairs explain some of the same residuals.
OVERLAP = 0.6
# A coefficient is left out if the data could move it only by this share of its evidence.
FAINT = 0.15
LEAST_VARIANCE = 0.1
PADDED_SIZES, BATCH_CELLS = (4, 10, 18, 26, 34, 50, 66), 2**17


class Tested(NamedTuple):
    """The prior variances are `signal`, shared out as the margins' are to this `power`.

    noise: a coefficient's sampling variance.
    """

    margins: tuple[Margin, ...]
    evidence: float
    signal: float
    power: float
    noise: float


class _Padded(NamedTuple):
    """A margin: each row's bin, its basis and its relative variances, filled out with zeros."""

    codes: Integers
    basis: Floats
    profile: Floats


# A lone curve is tested as a pair with this.
_CONSTANT = _Padded(np.zeros(1, np.uint16), np.ones((1, 1), np.float32), np.ones(1, np.float32))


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
        self,
        margins: Sequence[Margin],
        singles: Sequence[Margin],
        most_cells: int,
        coarser: Callable[[Margin], Margin],
    ) -> list[Smooth]:
        """Of all pairs of `margins`, and of the curves `singles`, those that show evidence.

        A pair that is smooth takes the `coarser` form of its margins.
        """
        tested = self._tests(list(combinations(margins, 2)))
        if sum(each.evidence > LEAST_EVIDENCE for each in tested) > WIDESPREAD * len(tested):
            typical = float(np.quantile([each.signal for each in tested], 1 - WIDESPREAD))
            tested = [each._replace(signal=each.signal + typical) for each in tested]
        else:
            least = _least_evidence([each.evidence for each in tested])
            tested = [each for each in tested if each.evidence > least]
        alone = self._tests([(margin,) for margin in singles])
        tested += [each for each in alone if each.evidence > LEAST_EVIDENCE]
        tested = sorted(tested, key=lambda each: -each.evidence)[:MOST_PAIRS]
        if not tested:
            return []
        usual = float(np.exp(np.log([each.signal for each in tested]).mean()))
        smooths = []
        for each in tested:
            margins = each.margins
            if len(margins) > 1 and each.power == 1:
                margins = tuple(map(coarser, margins))
            signal = each.signal * (usual / each.signal) ** POOLING
            smooth = self._smooth(each._replace(margins=margins, signal=signal))
            if smooth.width <= most_cells:
                smooths.append(smooth)
                most_cells -= smooth.width
        return sorted(smooths, key=lambda smooth: len(smooth.margins))

    def _tests(self, terms: Sequence[tuple[Margin, ...]]) -> list[Tested]:
        """Terms of about the same shape are tested together, a cacheful at a time."""
        padded = {margin: self._padded(margin) for margin in set(chain.from_iterable(terms))}
        by_shape = defaultdict(list)
        for term in terms:
            term = tuple(sorted(term, key=lambda margin: -len(padded[margin].basis)))
            by_shape[tuple(padded[margin].basis.shape for margin in term)].append(term)
        batches = []
        for shapes, alike in by_shape.items():
            cells = math.prod(bins for bins, _ in shapes) * max(self.sums.shape[1], len(STRENGTHS))
            step = max(BATCH_CELLS // max(cells, len(self.codes) // 4), 1)
            batches += [alike[start : start + step] for start in range(0, len(alike), step)]
        # Each core gets its share of every shape.
        batches = [
            batch for core in range(usable_cpus()) for batch in batches[core :: usable_cpus()]
        ]
        runs = on_all_cores(lambda run: [self._test(batch, padded) for batch in run], batches)
        tested = chain.from_iterable(total(runs))
        return sorted(tested, key=lambda each: [margin.source for margin in each.margins])

    def _padded(self, margin: Margin) -> _Padded:
        assert margin.basis is not None
        bins, rank = margin.basis.shape
        size = next((size for size in PADDED_SIZES if bins <= size), bins)
        basis = np.zeros((size, size - 1 if size in PADDED_SIZES else rank), np.float32)
        profile = np.zeros(basis.shape[1], np.float32)
        basis[:bins, :rank], profile[:rank] = margin.basis, margin.variances / margin.variances[0]
        return _Padded(margin.codes.take(self.codes[:, margin.source]), basis, profile)

    def _test(self, terms: list[tuple[Margin, ...]], padded: dict[Margin, _Padded]) -> list[Tested]:
        """Each array has an entry for each term, after one for each output where it has those."""
        count, sides = len(terms), [[padded[term[0]] for term in terms]]
        sides.append([padded[term[1]] if len(term) > 1 else _CONSTANT for term in terms])
        first, second = (_Padded(*map(np.array, zip(*side, strict=True))) for side in sides)
        down, across = first.basis.shape[1], second.basis.shape[1]
        cells = first.codes * across + second.codes
        edges = np.arange(count + 1, dtype=np.int32) * (down * across)
        by_cell = OneHot(np.ascontiguousarray(cells.T), edges).tocsr().T @ self.sums
        grids = np.ascontiguousarray(by_cell.T).reshape(-1, count, down, across)

        scores = first.basis.mT @ grids[:-1] @ second.basis
        variances = np.square(first.basis).mT @ grids[-1] @ np.square(second.basis)
        variances = variances.reshape(count, -1) + LEAST_VARIANCE
        squares = np.einsum("ktij,ktij->tij", scores, scores).reshape(count, -1) / variances
        down_used, across_used = (np.sign(side.profile) for side in (first, second))
        used = (down_used[:, :, None] * across_used[:, None]).reshape(count, -1)
        typical = np.vecdot(variances, used) / used.sum(axis=1)
        variances /= typical[:, None]

        def under(power: float) -> tuple[Floats, Floats]:
            profiles = first.profile[:, :, None] ** power * second.profile[:, None] ** power
            profiles = profiles.reshape(count, -1)
            kept = np.multiply.outer(STRENGTHS, profiles * variances)
            kept += 1
            np.reciprocal(kept, out=kept)  # The share of a coefficient's variance that is noise.
            gains = squares.sum(axis=1) - np.vecdot(kept, squares)
            gains += np.vecdot(np.log(kept, out=kept), used)
            signals = STRENGTHS[gains.argmax(axis=0)] * profiles.sum(axis=1)
            return gains.max(axis=0) * (self.freedom / 2), signals * self.freedom / typical

        (evidence, signals), rough = under(1), under(ROUGHNESS)
        discounted = rough[0] / _crowding(grids[-1])
        wins = (discounted > np.maximum(evidence, 0) + ROUGH_MARGIN) & (across > 1)
        figures = np.where(wins, [discounted, rough[1]], [evidence, signals])
        figures = np.vstack([figures, np.where(wins, ROUGHNESS, 1), self.freedom / typical])
        ordered = (tuple(sorted(term, key=attrgetter("source"))) for term in terms)
        return list(map(Tested, ordered, *figures.tolist()))

    def _smooth(self, tested: Tested) -> Smooth:
        profile = reduce(np.multiply.outer, [margin.variances for margin in tested.margins])
        profile = profile.reshape(len(profile), -1) ** tested.power
        variances = tested.signal * profile / profile.sum()
        kept = variances >= min(FAINT * tested.noise * self.share, FAINT * variances[0, 0])
        ranks = int(kept[:, 0].sum()), int(kept[0].sum())
        margins = tuple(map(truncated, tested.margins, ranks))
        return Smooth(margins, OVERLAP * variances[: ranks[0], : ranks[1]].ravel())


def _least_evidence(evidence: list[float]) -> float:
    """The fewer of the pairs seem to interact, the more each must show, or chance would pass."""
    factors, share = np.exp(np.clip(evidence or [0], -30, 30) - LEAST_EVIDENCE), 0.1
    for _ in range(20):  # Expectation-maximisation of that share.
        share = float(np.mean(share * factors / (share * factors + 1 - share)))
    return LEAST_EVIDENCE + math.log(max(LEAST_ODDS * (1 - share) / (share + 1e-30), 1))


def _crowding(grids: Floats) -> Floats:
    """How many times the rows crowd into fewer cells than independent fields would fill.

    The tests of fine detail then repeat each other, and overstate the evidence by as much.
    """
    shares = grids / (grids.sum(axis=(1, 2), keepdims=True) + 1e-30)
    down, across = (np.square(shares.sum(axis=axis)).sum(axis=1) for axis in (2, 1))
    times: Floats = np.maximum(np.square(shares).sum(axis=(1, 2)) / (down * across + 1e-30), 1)
    return times
