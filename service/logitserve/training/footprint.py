"""The memory that a design takes while it is fitted, and plain terms cut down to suit a bound."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logitserve.execution.machine import usable_cpus
from logitserve.ingest.dataset import Dataset
from logitserve.ingest.subwords import expected_ngrams
from logitserve.ingest.words import commonest
from logitserve.model.design import Design
from logitserve.model.terms import Levels, Words
from logitserve.model.terms.base import Term
from logitserve.options import spell
from logitserve.training.image_features import EDGE_COLUMNS
from logitserve.training.losses import loss_of
from logitserve.training.settings import Settings
from logitserve.training.splits import Splitter

# Copies of the weights, in float32: the solver's, each core's sums, and each fold's trials.
COPIES, COPIES_FOR_A_CORE, COPIES_FOR_A_FOLD = 15, 4, 5
# Measured bytes beside the weights, as so many in all and so many more for each fold.
COLUMN_BYTES, WORD_BYTES, TIE_BYTES, LEVEL_BYTES = (100, 24), (240, 40), (100, 24), (150, 0)
# What each core takes to measure the quality of a class, and of a label, once the solver is done.
CLASS_BYTES, LABEL_BYTES = 6_000, 16_000
FEWEST_WORDS = 1_000


class Footprint:
    """The bytes that a `weight`, a `column`, a `word` (any column of a text) and a `tie` take."""

    def __init__(self, dataset: Dataset, settings: Settings, folds: int) -> None:
        self.outputs, self.folds = loss_of(dataset, settings.method).outputs, max(folds, 1)
        self._budget = dataset.resources.budget
        self.weight = 4 * (
            COPIES + COPIES_FOR_A_CORE * usable_cpus() + COPIES_FOR_A_FOLD * self.folds
        )
        self.column = self.weight * self.outputs + self._with_folds(COLUMN_BYTES)
        self.word = self.column + self._with_folds(WORD_BYTES)
        self.tie = self._with_folds(TIE_BYTES)
        each = LABEL_BYTES if dataset.label_sets else CLASS_BYTES
        self._judging = each * self.outputs * usable_cpus()

    def of(self, terms: Sequence[Term]) -> int:
        return sum(map(self._of, terms))

    def reserve(self, size: int, columns: int) -> None:
        """Sets `size` bytes aside for so many columns, or refuses them."""
        what = f"{columns:,} columns × {self.outputs:,} weights for each"
        self._budget.reserve(max(size, self._judging), what)

    def _of(self, term: Term) -> int:
        if not isinstance(term, Words):
            names = self._with_folds(LEVEL_BYTES) if isinstance(term, Levels) else 0
            return (self.column + names) * _used_columns(term)
        return self.word * term.width + self.tie * (len(ties.columns) if (ties := term.ties) else 0)

    def _with_folds(self, sizes: tuple[int, int]) -> int:
        return sizes[0] + sizes[1] * self.folds


def shortfall(what: str) -> str:
    """The note for something that training did without."""
    return f"Memory is short, so {what}. A larger {spell('memory')} may give a better model."


def within_budget(dataset: Dataset, settings: Settings) -> Dataset:
    """Texts lose their rarest words and pairs as far as they must. If the least design that
    training could end with is still too large, it is refused."""
    footprint = Footprint(dataset, settings, Splitter(dataset.class_rows).judged)
    dataset.resources.budget.warn_of_fields(len(dataset.schema.fields))
    terms = dataset.design.terms
    texts = [term for term in terms if isinstance(term, Words)]
    featured = dataset.schema.picture_fields if settings.encoder or not settings.is_linear else ()
    plain = [term for term in terms if not isinstance(term, Words) and term.name not in featured]
    edges = sum(min(term.width, EDGE_COLUMNS) for term in terms if term.name in featured)
    others, wanted = footprint.of(plain) + footprint.column * edges, footprint.of(texts)
    for ngrams, ties in map(expected_ngrams, () if settings.is_linear else texts):
        wanted += footprint.word * ngrams + footprint.tie * ties
    room = dataset.resources.design_memory
    share = (room - others) / max(wanted, 1)
    kept = {text: commonest(text, max(int(share * text.width), FEWEST_WORDS)) for text in texts}
    size = max(others + footprint.of(list(kept.values())), min(others + wanted, room))
    footprint.reserve(size, edges + sum(map(_used_columns, [*plain, *kept.values()])))
    notes = [
        shortfall(f"{old.name!r} keeps {new.width:,} of its {old.width:,} words and pairs")
        for old, new in kept.items()
        if new is not old
    ]
    if not notes:
        return dataset
    design = Design([kept[term] if isinstance(term, Words) else term for term in terms])
    return replace(dataset, design=design, notes=(*dataset.notes, *notes))


def _used_columns(term: Term) -> int:
    return int(np.count_nonzero(term.spreads))
