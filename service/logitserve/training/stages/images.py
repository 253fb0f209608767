"""Image features in place of pixels: cheap ones first, and costlier ones while they pay.

The features and C are chosen on the sample, so that all the pictures are worked through only once.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from logitserve.execution.shards import LocalShards
from logitserve.ingest.blocks import blocks_of
from logitserve.model.design import Design
from logitserve.model.terms import Elements
from logitserve.model.terms.base import Term
from logitserve.model.terms.image_features import pixels_of
from logitserve.training.image_features import FeatureLearner
from logitserve.training.search import Candidate, Search
from logitserve.training.selection import Trial

# Designs are compared at this C.
FIRST_C = 1.0
# What each addition must take off the log-loss, as a share of that of a blind guess.
LEVELS_PRICE, PATTERNS_PRICE = 0.002, 0.005
# No addition is expected to take off more than this share of the loss that is left.
MOST_GAIN = 0.3
LEARNED_FROM_CELLS = 2**19
MOST_PIXELS_TRIED = 5_000


def add_image_features(search: Search, best: Candidate) -> Candidate:
    design, dataset = search.dataset.design, search.dataset
    if not (names := dataset.schema.picture_fields) or search.settings.encoder:
        return best
    rows, learners = dataset.sample.features, {}
    for term in design.terms:
        if term.name in names:
            field: Any = term.fields[0]
            present = np.flatnonzero(~rows.missing(term.name))
            some = present[:: len(present) * term.width // LEARNED_FROM_CELLS + 1]
            learners[term.name] = FeatureLearner(field, pixels_of(field, rows[term.name][some]))

    def changed(old: Design, change: Callable[[FeatureLearner, Any], Term]) -> Design:
        terms = (change(learners[t.name], t) if t.name in learners else t for t in old.terms)
        return Design(list(terms))

    edges = changed(design, lambda learner, _: learner.edges(aligned=False))
    pilot = _on_sample(search)
    if not pilot.folds:
        return search.candidate("image", search.matrix(changed(edges, FeatureLearner.with_levels)))

    chosen = _tried(pilot, edges, FIRST_C)
    if any(learner.background for learner in learners.values()):
        aligned = changed(design, lambda each, _: each.edges(aligned=bool(each.background)))
        # Alignment also forgives a drawing that is off centre, so it wins a tie.
        rival = _tried(pilot, aligned, FIRST_C, chosen)
        chosen = chosen if _trial(chosen).beats(_trial(rival)) else rival
    shares = np.array(dataset.class_rows) / dataset.rows
    blind = -float(shares @ np.log(shares))
    additions = (
        (FeatureLearner.with_levels, LEVELS_PRICE),
        (FeatureLearner.with_patterns, PATTERNS_PRICE),
    )
    for add, price in additions:
        if MOST_GAIN * (before := _trial(chosen)).log_loss > price * blind:
            rival = _tried(pilot, changed(chosen.for_all().design, add), FIRST_C, chosen)
            after = _trial(rival)
            if after.beats(before) and before.log_loss - after.log_loss > price * blind:
                chosen = rival
    validator = pilot.validator(chosen)
    validator.folds[0][0].history = chosen.passes
    chosen.trial, chosen.path = validator.choose(chosen.trial), validator.path

    if (
        _may_be_no_pictures(design, names)
        and chosen.trial.log_loss > PATTERNS_PRICE * blind / MOST_GAIN
    ):
        plain = pilot.validate(pilot.candidate("linear", pilot.plain))
        if plain.beats(chosen.trial):
            return best
    if pilot is not search:
        path, chosen = chosen.path, _tried(search, chosen.for_all().design, chosen.trial.C, chosen)
        chosen.path = path
    search.losses["image"] = _trial(chosen).log_loss
    return chosen


def _may_be_no_pictures(design: Design, names: tuple[str, ...]) -> bool:
    """An array can have a picture's shape by chance, as readings from sensors over time do."""
    arrays = [term for term in design.terms if term.name in names and isinstance(term, Elements)]
    return 0 < sum(term.width for term in arrays) <= MOST_PIXELS_TRIED


def _on_sample(search: Search) -> Search:
    dataset, sample, splitter = search.dataset, search.dataset.sample, copy(search.splitter)
    if len(sample) == dataset.rows:
        return search

    def encode(design: Design, dtype: Any, keys: Any = None) -> LocalShards:
        return LocalShards(blocks_of(sample, design, len(dataset.classes), dtype, keys))

    if splitter.judged == 1 and splitter.parts % 5 == 0:
        splitter.parts = 5  # A tenth of the sample would be too few rows to judge by.
    sampled = replace(dataset, encode=encode)
    return Search(sampled, search.settings, search.target, splitter, search.dtype)


def _tried(search: Search, design: Design, C: float, near: Candidate | None = None) -> Candidate:
    """A candidate with its trial at C."""
    candidate, start = search.candidate("image", search.matrix(design)), None
    if near:
        points = [_extended(p, near.for_all().design, design) for p in _trial(near).points]
        start = replace(_trial(near), points=points)
    validator = search.validator(candidate)
    candidate.trial, candidate.passes = validator.trial(C, start), validator.folds[0][0].history
    return candidate


def _trial(candidate: Candidate) -> Trial:
    assert candidate.trial is not None
    return candidate.trial


def _extended(point: np.ndarray, old: Design, new: Design) -> np.ndarray:
    """Each term of `new` starts with the columns of its forerunner."""
    moved = np.zeros((new.width + 1, point.shape[1]), point.dtype)
    for span, start in zip(old.spans, new.edges, strict=False):
        moved[start : start + span.stop - span.start] = point[span]
    moved[-1] = point[-1]
    return moved
