"""TF-IDF of a text's words, and of pairs of neighbouring words."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.fields import Text
from logitserve.model.rows import Rows
from logitserve.model.terms.base import SparseTerm
from logitserve.model.terms.tokenising import split_at_spaces, words_in, words_of
from logitserve.types import Integers


class Words(SparseTerm, frozen=True, kw_only=True, tag="words"):
    """A column for each word, commonest first, then one for each pair.

    pairs: `first * len(words) + second`, sorted.
    rarity: each column's inverse document frequency.
    length: what each text's numbers are scaled to, as a vector.
    """

    fields: tuple[Text]
    words: tuple[str, ...]
    pairs: np.ndarray
    rarity: np.ndarray
    length: float

    @property
    def width(self) -> int:
        return len(self.rarity)

    @cached_property
    def word_columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @cached_property
    def _pair_columns(self) -> dict[int, int]:
        return {pair: column for column, pair in enumerate(self.pairs.tolist(), len(self.words))}

    @cached_property
    def _rarity(self) -> list[float]:
        return list(self.rarity.tolist())

    def row(self, rows: Rows, row: int) -> SparseRow:
        words = list(map(self.word_columns.get, words_of(rows[self.name][row] or "")))
        size, pair_column = len(self.words), self._pair_columns.get
        pairs = [
            pair_column(first * size + second)
            for first, second in pairwise(words)
            if first is not None and second is not None
        ]
        counts: dict[int, int] = {}
        for column in words + pairs:
            if column is not None:
                counts[column] = counts.get(column, 0) + 1
        rarity = self._rarity
        values = [rarity[c] if n == 1 else rarity[c] * (1 + math.log(n)) for c, n in counts.items()]
        scale = self.length / (math.hypot(*values) or 1.0)
        return list(counts), [value * scale for value in values]

    def columns(self, rows: Rows) -> Entries:
        texts = rows[self.name]
        words, codes, owners = words_in(texts.tokens or split_at_spaces(texts.values))
        columns = np.array([self.word_columns.get(word, -1) for word in words], np.int64)[codes]
        pairs, pair_owners = pairs_of(columns, owners, len(self.words))
        places, known = find(self.pairs, pairs)
        holders, found, counts = tally(
            np.concatenate([owners[columns >= 0], pair_owners[known]]),
            np.concatenate([columns[columns >= 0], len(self.words) + places[known]]),
        )
        values = self.rarity[found] * (1 + np.log(counts))
        values *= self.length / np.sqrt(np.bincount(holders, values * values))[holders]
        starts = starts_of(np.bincount(holders, minlength=len(texts.values)))
        return Entries(starts, found, values).take(texts.codes)

    def warning_if_blank(self) -> tuple[str, str]:
        return "no_known_word", "the text has no word that was seen in training"

    def column_name(self, column: int) -> str:
        size = len(self.words)
        places = [column] if column < size else divmod(int(self.pairs[column - size]), size)
        return f"{self.name}: {' '.join(self.words[place] for place in places)}"


def pairs_of(columns: Integers, owners: Integers, size: int) -> tuple[Integers, Integers]:
    """The key of each pair of known words that are neighbours in a text, and that text."""
    paired = (owners[:-1] == owners[1:]) & (columns[:-1] >= 0) & (columns[1:] >= 0)
    return columns[:-1][paired] * size + columns[1:][paired], owners[1:][paired]


def tally(owners: Integers, terms: Integers) -> tuple[Integers, Integers, Integers]:
    """Each text and term that occur together, in order, and how often."""
    keys, counts = np.unique(owners.astype(np.int64) << 32 | terms, return_counts=True)
    return keys >> 32, keys & 0xFFFFFFFF, counts


def find(ordered: Integers, keys: Integers) -> tuple[Integers, np.ndarray]:
    """Where each key is or would go, and whether it is there."""
    places = ordered.searchsorted(keys)
    there = places < len(ordered)
    there[there] = ordered[places[there]] == keys[there]
    return places, there
