"""Shares what a model has learned of a category's phrases among their words."""

from collections import Counter
from itertools import chain

import numpy as np
from msgspec import structs
from scipy import linalg, sparse

from logitserve.model.design import Design
from logitserve.model.entries import Entries
from logitserve.model.fields.category import UNSEEN, Category
from logitserve.model.model import Model
from logitserve.model.rows import Rows
from logitserve.model.terms import Phrases
from logitserve.model.terms.tokenising import words_of
from logitserve.types import Floats

MOST_LEVELS, MOST_SCORES = 1_000, 2**22
# A category is one of phrases if its levels have this many words each, and some share a word.
FEWEST_WORDS = 1.5
# A word is trusted less than the phrases that hold it.
RIDGE = 1.0


def with_phrases(model: Model) -> Model:
    """The scores of every level that training saw stay as they are."""
    for field in () if model.is_linear else model.schema.fields:
        if isinstance(field, Category) and (learned := _learn(model, field)):
            term, weights = learned
            means = None if model.means is None else np.append(model.means, np.zeros(term.width))
            design = Design([*model.design.terms, term])
            weights = np.hstack([model.weights, weights.T])
            model = structs.replace(model, design=design, weights=weights, means=means)
    return model


def _learn(model: Model, field: Category) -> tuple[Phrases, Floats] | None:
    """The term, and the weights whose sums over each level's words come nearest to its scores."""
    levels = field.levels[: min(MOST_LEVELS, MOST_SCORES // len(model.classes))]
    found = [{word for word in words_of(level) if not word.isdigit()} for level in levels]
    counts = Counter(chain.from_iterable(found))
    spaced = sum(len(level.replace("_", " ").split()) for level in levels)
    if spaced < FEWEST_WORDS * len(levels) or max(counts.values(), default=0) < 2:
        return None
    if (effects := _effects(model, field, len(levels))) is None:
        return None
    term = Phrases(fields=(field,), words=tuple(sorted(counts)))
    has = Entries.of_rows([(cells, [1.0] * len(cells)) for cells in map(term.touched, levels)])
    matrix = sparse.csr_array((has.values, has.columns, has.starts), (len(levels), term.width))
    shared = (matrix @ matrix.T).toarray() + RIDGE * np.eye(len(levels))
    return term, matrix.T @ linalg.solve(shared, effects, assume_a="pos")


def _effects(model: Model, field: Category, levels: int) -> Floats | None:
    """What each of the first levels adds to the scores, by the terms of this field alone."""
    placed = zip(model.design.terms, model.design.spans, strict=True)
    own = {term: model.weights[:, span] for term, span in placed if term.fields == (field,)}
    if not own:
        return None
    places = model.schema.places
    numbers = np.zeros((levels + 1, max(place.span.stop for place in places.values())))
    numbers[:, places[field.name].span.start] = [*range(levels), UNSEEN]
    scorers = Design(list(own)).scorers(np.hstack(list(own.values())), places)
    scores = np.sum([scorer(Rows(places, numbers, {}), []) for scorer in scorers], axis=0)
    return np.asarray(scores[:-1] - scores[-1])
