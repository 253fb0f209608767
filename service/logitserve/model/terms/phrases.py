"""The words of a category's phrases, by which a phrase that training never saw is scored."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from logitserve.model.entries import Entries
from logitserve.model.fields import Category
from logitserve.model.rows import Place, Rows, RowWarning
from logitserve.model.terms.base import Scorer, Term
from logitserve.model.terms.tokenising import words_of
from logitserve.types import Floats


class Phrases(Term, frozen=True, kw_only=True, tag="phrases"):
    """A column for each word. A level that training saw touches none."""

    fields: tuple[Category]
    words: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def is_sparse(self) -> bool:
        return True

    @property
    def spreads(self) -> Floats:
        return np.zeros(self.width)

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    def touched(self, phrase: object) -> list[int]:
        words = dict.fromkeys(words_of(str(phrase)))
        return [self._columns[word] for word in words if word in self._columns]

    def columns(self, rows: Rows) -> Entries:
        unseen = rows.unseen or {}
        found = [self.touched(unseen.get((row, self.name), "")) for row in range(len(rows))]
        return Entries.of_rows([(columns, [1.0] * len(columns)) for columns in found])

    def column_name(self, column: int) -> str:
        return f"{self.name}: {self.words[column]}"

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        named = {term.name: (term, weights) for term, weights in weighted}
        classes = weighted[0][1].shape[1]

        def score(rows: Rows, warnings: list[RowWarning]) -> Floats:
            scores, scored = np.zeros((len(rows), classes)), set()
            for (row, name), phrase in (rows.unseen or {}).items():
                if name in named and (columns := named[name][0].touched(phrase)):
                    scores[row] += named[name][1][columns].sum(axis=0)
                    scored.add((row, name))
            for index, warning in enumerate(warnings if scored else ()):
                if (warning.row, warning.field) in scored:
                    message = warning.message.replace(
                        "counts as no evidence", "counts by its words"
                    )
                    warnings[index] = replace(warning, message=message)
            return scores

        return score
