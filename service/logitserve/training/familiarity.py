"""Learns how unfamiliar a text must be to get a warning, from the held-out texts alone."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from logitserve.execution.shards import Shard
from logitserve.execution.threads import total
from logitserve.model.design import Design
from logitserve.model.fields import Text
from logitserve.model.terms import Words
from logitserve.model.terms.text_scores import familiarity, known_share, leads_of
from logitserve.training.search import Candidate, DesignMatrix, Search
from logitserve.types import Floats

# The share of held-out texts that get the warning, before a margin for chance.
WARNED = 0.035
FEWEST_TEXTS = 20
# Where held-out texts are few, or all alike, a new one must fall clearly short of them.
MARGIN = 0.85


def with_familiarity(search: Search, best: Candidate) -> Candidate:
    """`best` has one matrix for all its folds."""
    matrix, points = best.for_all(), search.validate(best).points
    terms = [
        _with_threshold(search, matrix, points, term)
        if isinstance(term, Words) and isinstance(term.fields[0], Text)
        else term
        for term in matrix.design.terms
    ]
    warning = DesignMatrix(Design(terms), matrix.encode)
    warning.shards = matrix.shards
    return replace(best, by_fold=[warning] * len(points), for_all=lambda: warning)


def _with_threshold(
    search: Search, matrix: DesignMatrix, points: Sequence[Floats], term: Words
) -> Words:
    design, classes = matrix.design, len(search.dataset.classes)
    start = design.edges[design.terms.index(term)]
    words = slice(start, start + len(term.words))
    own = np.repeat([each.name == term.name for each in design.terms], np.diff(design.edges))
    parts, usual = [], []
    for fold, point in zip(search.folds, points, strict=True):
        sums, rows = fold.fitted(matrix.shards).sum(_column_sums)
        weights = point[:-1] * own[:, None]
        usual.append(sums @ weights / rows)
        measure = partial(_familiarities, words, sums[words] > 0, weights, usual[-1], classes)
        parts += fold.judged(matrix.shards).sum(measure)
    found = np.sort(np.concatenate(parts))
    if len(found) < FEWEST_TEXTS:
        return term
    warned = WARNED * len(found)
    rank = math.floor(warned - math.sqrt(warned))
    least = found[rank - 1] if rank > 0 else MARGIN * found[0]
    familiar = float(min(least, MARGIN * np.median(found)))
    return structs.replace(term, familiar=familiar, usual=tuple(np.mean(usual, axis=0).tolist()))


def _column_sums(shard: Shard) -> tuple[Floats, float]:
    """Weighted, and the weight of all the rows."""
    weighted = ((np.ones(len(b)) if b.weights is None else b.weights, b.features) for b in shard)
    return total((weights @ features, float(weights.sum())) for weights, features in weighted)


def _familiarities(
    words: slice, seen: np.ndarray, weights: Floats, usual: Floats, classes: int, shard: Shard
) -> list[Floats]:
    """Of the held-out rows that have a text. Only the words of the fold's own rows are known."""
    found = []
    for block in shard:
        features = block.features[np.flatnonzero(block.weights)]  # type: ignore[arg-type]
        has = (features[:, words] != 0).astype(np.float32)
        distinct = has @ np.ones(len(seen))
        known = known_share(has @ seen.astype(float), distinct)
        leads = leads_of(features @ weights - usual)
        found.append(familiarity(leads, known, classes)[distinct > 0])
    return found
