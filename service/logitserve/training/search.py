"""Forward selection among designs, on held-out log-loss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from logitserve.execution.memory import release_unused
from logitserve.execution.shards import Shards
from logitserve.ingest.dataset import Dataset
from logitserve.model.design import Design
from logitserve.model.input_checks import InputChecks
from logitserve.model.targets import AnyTarget
from logitserve.model.terms.base import Term
from logitserve.optim.problem import Solution
from logitserve.training.fitter import TOLERANCE, Fitter
from logitserve.training.footprint import Footprint
from logitserve.training.input_checks import learn_input_checks
from logitserve.training.selection import BUCKETS, Trial, Validator
from logitserve.training.settings import Settings
from logitserve.training.splits import Splitter
from logitserve.types import Floats

# With fewer, giving memory back to the system is not worth its time.
MANY_ROWS = 100_000


@dataclass(eq=False)
class DesignMatrix:
    """All the rows in a design's columns, made when first needed."""

    design: Design
    encode: Callable[[], Shards]

    @cached_property
    def shards(self) -> Shards:
        return self.encode()


class Fitted(NamedTuple):
    """A fit to all the rows. `means` are the centred columns', or None for the terms' own."""

    design: Design
    means: Floats | None
    C: float
    solution: Solution


@dataclass(eq=False)
class Candidate:
    """
    terms: what it is called, such as "curves".
    by_fold: one matrix for each fold. They differ where a design is learned from labels.
    for_all: makes the matrix for the final fit.
    trial: its best held-out result, once `Search.validate` has found it.
    fit_all: makes the final fit in place of `for_all`, for a design that has its own solver.
    tolerance: of the final fit.
    """

    terms: str
    by_fold: Sequence[DesignMatrix]
    for_all: Callable[[], DesignMatrix]
    trial: Trial | None = None
    path: dict[float, float] = field(default_factory=dict)
    passes: list[int] = field(default_factory=list)
    fit_all: Callable[[], Fitted] | None = None
    tolerance: float = TOLERANCE


class Search:
    """What every stage works with.

    losses: the held-out log-loss of each candidate kept.
    notes: what the user should hear of terms that memory did not allow.
    richest: the terms at which to stop, if any. cut_short: whether a stage did stop there.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        target: AnyTarget,
        splitter: Splitter,
        dtype: Any,
    ) -> None:
        self.dataset, self.settings, self.target, self.dtype = dataset, settings, target, dtype
        self.splitter, self.folds = splitter, splitter.folds()
        self.losses: dict[str, float] = {}
        self.notes: list[str] = []
        self.richest: str | None = None
        self.cut_short = False
        self.plain = self.matrix(dataset.design)
        self._input_checks: InputChecks | None = None

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint(self.dataset, self.settings, len(self.folds))

    def input_checks(self, best: Candidate) -> InputChecks:
        if self._input_checks is None:
            schema = self.dataset.schema
            measured = self.plain if schema.measurements else best.for_all()  # Spares a reading.
            self._input_checks = learn_input_checks(schema, measured.design, measured.shards)
        return self._input_checks

    def release(self, best: Candidate) -> None:
        """Frees the plain columns, once a candidate with its own solver has beaten them."""
        self.input_checks(best)
        for matrix in (self.plain, best.for_all()):
            vars(matrix).pop("shards", None)
        if self.dataset.rows > MANY_ROWS:
            release_unused()

    def matrix(self, design: Design) -> DesignMatrix:
        """Each one reads the rows afresh, so `shards.map` of another may be quicker."""
        return DesignMatrix(
            design, partial(self.dataset.encode, design, self.dtype, self.splitter.keys)
        )

    def room_beside(self, terms: Sequence[Term]) -> int:
        """The bytes left for more terms. Below 0, these are too many already."""
        return self.dataset.resources.design_memory - self.footprint.of(terms)

    def reserve(self, design: Design) -> None:
        """Refuses a design whose weights cannot fit."""
        self.footprint.reserve(self.footprint.of(design.terms), design.width)

    def ends_at(self, terms: str) -> bool:
        """Whether nothing richer than these terms is to be tried."""
        self.cut_short = self.richest == terms
        return self.cut_short

    def candidate(self, terms: str, matrix: DesignMatrix) -> Candidate:
        """For a design that was learned without labels, and so serves every fold."""
        return Candidate(terms, [matrix] * len(self.folds), lambda: matrix)

    def fitter(self, design: Design, shards: Shards) -> Fitter:
        dataset = self.dataset
        dataset = dataset if design is dataset.design else replace(dataset, design=design)
        return Fitter(dataset, shards, self.settings, self.dtype)

    def validator(self, candidate: Candidate) -> Validator:
        pairs = zip(self.folds, candidate.by_fold, strict=True)
        folds = [(self.fitter(m.design, f.fitted(m.shards)), f.judged(m.shards)) for f, m in pairs]
        return Validator(folds, self.target)

    def validate(self, candidate: Candidate, near: Candidate | None = None) -> Trial:
        """Chooses its C, unless that is given. The fits start from those of `near`."""
        if candidate.trial is None:
            validator, before = self.validator(candidate), near.trial if near else None
            if near and before:
                designs = ([m.design for m in each.by_fold] for each in (near, candidate))
                before = replace(before, points=list(map(carried_over, before.points, *designs)))
            if self.settings.C is None:
                candidate.trial, candidate.path = validator.choose(before), validator.path
            else:
                candidate.trial = validator.trial(self.settings.C, before)
            candidate.passes = validator.folds[0][0].history
        return candidate.trial

    def better(self, simpler: Candidate, richer: Candidate, runs: int = BUCKETS) -> Candidate:
        """The simpler one wins a tie within noise."""
        before, after = self.validate(simpler), self.validate(richer, near=simpler)
        self.losses[simpler.terms] = before.log_loss
        if not after.beats(before, runs):
            return simpler
        self.losses[richer.terms] = after.log_loss
        return richer


def carried_over(point: Floats, old: Design, new: Design) -> Floats:
    """A point for `new`, with the intercept and the weights of each term that `old` has too."""
    if old is new:
        return point
    moved = np.zeros((new.width + 1, point.shape[1]), point.dtype)
    spans = dict(zip(old.terms, old.spans, strict=True))
    for term, span in zip(new.terms, new.spans, strict=True):
        if term in spans:
            moved[span] = point[spans[term]]
    moved[-1] = point[-1]
    return moved
