"""The choice of a text field's character n-grams and symbols."""

import unicodedata
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from logitserve.ingest.words import PAIR_WEIGHT, learn_words
from logitserve.model.rows import Distinct, numbered
from logitserve.model.terms.subwords import Subwords, ngram_counts, ngrams_of
from logitserve.model.terms.tokenising import folded, without_accents, words_of
from logitserve.model.terms.words import Words
from logitserve.types import Floats

MOST_NGRAMS, MOST_SYMBOLS = 60_000, 200
FEWEST_TEXTS = 2
# With fewer words than this in all, even a pair or an n-gram that one text has is worth a column.
FEW_WORDS = 30_000
# Accents in fewer than this share of the texts are not worth a fit to try them.
LEAST_ACCENTED = 0.02
# The power of the inverse document frequency. At 1, rare words drown the common ones.
RARITY = 0.75


class Characters:
    """What lies within and between the words of a field. `texts` are a sample of its values."""

    def __init__(self, words: Words, texts: Distinct, *, whole: bool) -> None:
        """`whole` says that the sample has every row."""
        fewest, self.pair_weight = FEWEST_TEXTS, 1.0
        if whole and _rows_with(words)[: len(words.words)].sum() < FEW_WORDS:
            # Nearly every pair is then rare, and together they would drown the words.
            words, fewest, self.pair_weight = _with_every_pair(words, texts), 1, PAIR_WEIGHT
        self.words, size, rows = words, len(words.words), _rows_with(words)
        self.shares, self.own = rows / words.rows, self._rarity(rows, words.rows)
        self.own[size:] *= self.pair_weight

        found = [dict.fromkeys(ngrams_of(word)) for word in words.words]
        ngrams, codes = numbered(chain.from_iterable(found))
        # As if the words that hold an n-gram came together by chance alone.
        absent = np.repeat(np.log1p(-rows[:size] / (1 + words.rows)), list(map(len, found)))
        in_texts = -np.expm1(np.bincount(codes, absent)) * (1 + words.rows)
        kept = np.argsort(-in_texts, kind="stable")[:MOST_NGRAMS]
        kept = kept[in_texts[kept] > fewest - 0.5]
        self.ngrams = tuple(ngrams[code] for code in kept)
        self.rarity = self._rarity(in_texts[kept], words.rows)

        counts = ngram_counts(words.words, self.ngrams)
        owners = np.repeat(np.arange(size), np.diff(counts.starts))
        self.squares = np.bincount(owners, (counts.values * self.rarity[counts.columns]) ** 2, size)
        # At this factor, a typical text's n-grams are as long as its words.
        own = rows[:size] @ self.own[:size] ** 2
        self.unit = float(np.sqrt(own / (rows[:size] @ self.squares or own)))

        held = Counter(chain.from_iterable(set(folded(text or "")) for text in texts.values))
        common = [mark for mark, count in sorted(held.items()) if count >= FEWEST_TEXTS]
        self.marks = {mark: self._rarity(held[mark], len(texts.values)) for mark in common}
        self.punctuation = [mark for mark in common if _is_punctuation(mark)][:MOST_SYMBOLS]
        self.accented = [mark for mark in common if _is_accented(mark)][:MOST_SYMBOLS]
        if sum(map(held.__getitem__, self.accented)) < LEAST_ACCENTED * len(texts.values):
            self.accented = []

    def term(self, weight: float, *, accents: bool) -> Subwords:
        """`weight` is that of the n-grams, beside the words' 1."""
        words, factor = self.words, weight * self.unit
        symbols = self.punctuation + self.accented * accents
        ngrams = self.ngrams if weight else ()
        marks = np.array([self.marks[symbol] for symbol in symbols])
        shared = structs.asdict(words)
        shared["rarity"] = np.concatenate([self.own, marks, factor * self.rarity[: len(ngrams)]])
        shared["unknown_pair"] = float((self.pair_weight * self._rarity(1, words.rows)) ** 2)
        sizes = np.sqrt(self.own[: len(words.words)] ** 2 + factor**2 * self.squares)
        return Subwords(**shared, symbols="".join(symbols), ngrams=ngrams, sizes=sizes)

    @staticmethod
    def _rarity(rows: Any, among: int) -> Any:
        return (1 + np.log((1 + among) / (1 + rows))) ** RARITY


def _rows_with(words: Words) -> Floats:
    """How many rows have each word and pair, from its rarity."""
    rarity = words.rarity.copy()
    rarity[len(words.words) :] /= PAIR_WEIGHT
    return np.asarray(np.rint(np.exp(1 - rarity) * (1 + words.rows) - 1))


def _with_every_pair(words: Words, texts: Distinct) -> Words:
    values = pa.array([text or "" for text in texts.values], pa.string())
    counts = np.bincount(texts.codes, minlength=len(values))
    learned = learn_words(words.name, values.filter(counts > 0), counts[counts > 0], False, 1)
    return structs.replace(learned, fields=words.fields)


def _is_punctuation(mark: str) -> bool:
    return unicodedata.category(mark)[0] in "PS" and not words_of(mark)


def _is_accented(mark: str) -> bool:
    return mark.isalpha() and without_accents(mark) not in ("", mark)
