"""Scoring a text by all its terms together, and the warnings that come of that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from logitserve.model.rows import Place, Rows, RowWarning
from logitserve.model.terms.base import Scorer, summed
from logitserve.types import Floats

NO_KNOWN_WORD = "no_known_word", "the text has no word that was seen in training"
UNFAMILIAR = "unfamiliar", "the text is unlike those seen in training, so it may fit no class"


def known_share(known: Any, distinct: Any) -> Any:
    """Of a text's distinct words, and one more, as one unknown word says little of a short text.

    Negative if none is known.
    """
    return (known + 1) / (distinct + 1) * (2 * (known > 0) - 1)


def familiarity(lead: Any, known: Any, classes: int) -> Any:
    """Low for a text that has many unknown words, and speaks for no class in particular.

    lead: by how much the best of its scores, less the usual ones, exceeds their average. Between
        two classes, an even score only shows doubt, so it counts for more as the classes grow.
    known: its `known_share`.
    """
    return lead ** (1 - 2 / max(classes, 2)) * abs(known)


def score_texts(
    cls: Any, weighted: Sequence[tuple[Any, Floats]], places: Mapping[str, Place]
) -> Scorer:
    """A field's terms are its Words, and after them perhaps its Embedding."""
    fields = defaultdict(list)
    for term, weights in weighted:
        fields[term.name].append((term, np.ascontiguousarray(weights)))
    return summed(*map(_of_field, fields.values()))


def _of_field(weighted: list[tuple[Any, Floats]]) -> Scorer:
    (words, weights), *embeddings = weighted
    name, least, classes = words.name, words.familiar, weights.shape[1]
    usual = np.array(words.usual or 0.0)

    def score(rows: Rows, warnings: list[RowWarning]) -> Any:
        scores, shares = words.evidence(rows, weights)
        for embedding, its_weights in embeddings:
            scores += embedding.columns(rows) @ its_weights
        odd = [(row, NO_KNOWN_WORD) for row, share in enumerate(shares) if share < 0]
        if least and len(shares) == 1:
            (row,) = (scores - usual).tolist()
            if familiarity(abs(max(row) - sum(row) / classes), shares[0], classes) < least:
                odd.append((0, UNFAMILIAR))
        elif least:
            found = familiarity(leads_of(scores - usual), np.array(shares), classes)
            odd += [(row, UNFAMILIAR) for row in np.flatnonzero(found < least).tolist()]
        if odd:
            gaps = rows.missing(name)
            warnings += [RowWarning(row, name, *what) for row, what in odd if not gaps[row]]
        return scores

    return score


def leads_of(scores: Floats) -> Floats:
    leads: Floats = np.abs(scores.max(axis=1) - scores.mean(axis=1))
    return leads
