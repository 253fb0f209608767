"""Image features in place of pixels: cheap ones first, and costlier ones while they pay.

The features and C are chosen on the sample, so that all the pictures are worked through only once.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from logitserve.execution.shards import LocalShards
from logitserve.ingest.blocks import blocks_of
from logitserve.model.design import Design
from logitserve.model.terms import Elements, Pixels
from logitserve.model.terms.base import Term
from logitserve.model.terms.image_features import pixels_of
from logitserve.training.footprint import shortfall
from logitserve.training.image_features import FeatureLearner
from logitserve.training.search import Candidate, Search
from logitserve.training.selection import Trial, Validator
from logitserve.types import Floats

FIRST_C = 2.0
# The best C falls with about this power of the number of rows.
C_POWER = -0.125
# The solver's bound is far too wary on these columns: log-loss has settled long before it is met.
TOLERANCE = 0.05
# What each addition must take off the log-loss, as a share of that of a blind guess.
PRICES = {FeatureLearner.with_levels: 0.002, FeatureLearner.with_patterns: 0.005}
# No addition is expected to take off more than this share of the loss that is left.
MOST_GAIN = 0.25
LEARNED_FROM_CELLS = 2**19
MOST_PIXELS_TRIED = 5_000


def add_image_features(search: Search, best: Candidate) -> Candidate:
    plain = best.for_all().design
    if search.settings.is_linear or not (learners := _learners(search, plain)):
        return best
    edges = _changed(plain, learners, lambda learner, _: learner.edges(aligned=False))
    if not search.folds:
        design = _changed(edges, learners, FeatureLearner.with_levels)
        design = design if _has_room(search, design) else edges
        return search.candidate("image", search.matrix(design))
    pilot = _on_sample(search)
    chosen = _select(pilot, edges, learners)
    if _pixels_do_better(pilot, plain, learners, _trial(chosen)):
        return best
    if pilot is not search:
        C = _trial(chosen).C * (search.dataset.rows / len(search.dataset.sample)) ** C_POWER
        path, chosen = (
            chosen.path,
            _tried(search, chosen.for_all().design, float(f"{C:.2g}"), chosen),
        )
        chosen.path = path
    search.losses["image"] = _trial(chosen).log_loss
    return chosen


def _learners(search: Search, design: Design) -> dict[str, FeatureLearner]:
    learners = {}
    for term in design.terms:
        if (
            isinstance(term, Pixels | Elements)
            and term.name in search.dataset.schema.picture_fields
        ):
            rows, (field,) = search.dataset.sample.features, term.fields
            present = np.flatnonzero(~rows.missing(term.name))
            some = present[:: len(present) * term.width // LEARNED_FROM_CELLS + 1]
            if len(some):
                learners[term.name] = FeatureLearner(field, pixels_of(field, rows[term.name][some]))
    return learners


def _changed(
    old: Design, learners: Mapping[str, FeatureLearner], change: Callable[[Any, Any], Term]
) -> Design:
    return Design([change(learners[t.name], t) if t.name in learners else t for t in old.terms])


def _select(search: Search, edges: Design, learners: Mapping[str, FeatureLearner]) -> Candidate:
    chosen = _tried(search, edges, search.settings.C or FIRST_C)
    if any(learner.background for learner in learners.values()):
        aligned = _changed(edges, learners, lambda own, _: own.edges(aligned=bool(own.background)))
        rival = _tried(search, aligned, _trial(chosen).C, chosen)
        # Alignment also forgives a drawing that is off centre, so it wins a tie.
        chosen = chosen if _trial(chosen).beats(_trial(rival)) else rival
    _choose_C(search, first := chosen)
    for add, share in PRICES.items():
        before, price = _trial(chosen), share * _blind_loss(search)
        if MOST_GAIN * before.log_loss > price:
            design = _changed(chosen.for_all().design, learners, add)
            if not _has_room(search, design):
                continue
            # Where the columns so far tell nothing, their C is too small to let others speak.
            blind = before.log_loss > _blind_loss(search) - price
            after = _trial(rival := _tried(search, design, FIRST_C if blind else before.C, chosen))
            if after.beats(before) and before.log_loss - after.log_loss > price:
                chosen = rival
    if chosen is not first:
        _choose_C(search, chosen)
    return chosen


def _has_room(search: Search, design: Design) -> bool:
    if search.room_beside(design.terms) < 0:
        search.notes.append(shortfall("the costlier image features were not tried"))
        return False
    search.reserve(design)
    return True


def _pixels_do_better(
    search: Search, plain: Design, learners: Mapping[str, Any], rival: Trial
) -> bool:
    """An array can have a picture's shape by chance, as readings from sensors over time do."""
    arrays = [term for term in plain.terms if term.name in learners and type(term) is Elements]
    if not 0 < sum(term.width for term in arrays) <= MOST_PIXELS_TRIED:
        return False
    if MOST_GAIN * rival.log_loss < max(PRICES.values()) * _blind_loss(search):
        return False
    if search.room_beside(plain.terms) < 0:
        search.notes.append(shortfall("the pixels themselves were not tried"))
        return False
    pixels = search.candidate("linear", search.matrix(plain))
    return _validator(search, pixels).choose().beats(rival)


def _blind_loss(search: Search) -> float:
    shares = np.array(search.dataset.class_rows) / search.dataset.rows
    return max(-float(shares @ np.log(shares)), np.log(2) * (len(shares) == 1))


def _on_sample(search: Search) -> Search:
    dataset, sample, splitter = search.dataset, search.dataset.sample, copy(search.splitter)
    if len(sample) == dataset.rows:
        return search

    def encode(design: Design, dtype: Any, keys: Any = None) -> LocalShards:
        return LocalShards(blocks_of(sample, design, len(dataset.classes), dtype, keys))

    if splitter.judged == 1 and splitter.parts % 5 == 0:
        splitter.parts = 5  # A tenth of the sample would be too few rows to judge by.
    sampled = replace(dataset, encode=encode)
    pilot = Search(sampled, search.settings, search.target, splitter, search.dtype)
    pilot.notes = search.notes
    return pilot


def _validator(search: Search, candidate: Candidate) -> Validator:
    validator = search.validator(candidate)
    validator.tolerance = TOLERANCE
    return validator


def _tried(search: Search, design: Design, C: float, near: Candidate | None = None) -> Candidate:
    """A candidate with its trial at C, unless the user gave another."""
    candidate, start = search.candidate("image", search.matrix(design)), None
    if near:
        points = [_extended(p, near.for_all().design, design) for p in _trial(near).points]
        start = replace(_trial(near), points=points)
    validator = _validator(search, candidate)
    candidate.trial = validator.trial(search.settings.C or C, start)
    candidate.passes = validator.folds[0][0].history
    return candidate


def _choose_C(search: Search, candidate: Candidate) -> None:
    if search.settings.C is None:
        validator = _validator(search, candidate)
        candidate.trial, candidate.path = validator.choose(candidate.trial), validator.path


def _trial(candidate: Candidate) -> Trial:
    assert candidate.trial is not None
    return candidate.trial


def _extended(point: Floats, old: Design, new: Design) -> Floats:
    """Each term of `new` starts with the columns of its forerunner."""
    moved = np.zeros((new.width + 1, point.shape[1]), point.dtype)
    for span, start in zip(old.spans, new.edges, strict=False):
        moved[start : start + span.stop - span.start] = point[span]
    moved[-1] = point[-1]
    return moved
