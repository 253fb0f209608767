"""The choice of a text field's character n-grams and symbols."""

import math
import unicodedata
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import structs

from logitserve.ingest.words import PAIR_WEIGHT, learn_words, rows_with_each
from logitserve.model.rows import Distinct, numbered
from logitserve.model.terms.subwords import NGRAM_LENGTHS, Subwords, ngram_counts, ngrams_of
from logitserve.model.terms.tokenising import folded, without_accents, words_of
from logitserve.model.terms.words import Words

MOST_NGRAMS, MOST_SYMBOLS = 60_000, 200
FEWEST_TEXTS = 2
# With fewer words than this in all, even a pair or an n-gram that one text has is worth a column.
FEW_WORDS = 30_000
# Accents in fewer than this share of the texts are not worth a fit to try them.
LEAST_ACCENTED = 0.02
# The power of the inverse document frequency. At 1, rare words drown the common ones.
RARITY = 0.75


def expected_ngrams(words: Words) -> tuple[int, int]:
    """About how many n-grams a vocabulary has, and how many ties to them."""
    ties = len(NGRAM_LENGTHS) * sum(map(len, words.words))
    return min(ties // 10, MOST_NGRAMS), ties


class Characters:
    """What lies within and between the words of a field. `texts` are a sample of its values.

    is_trimmed: whether it left out columns for want of room.
    """

    def __init__(
        self, words: Words, texts: Distinct, *, whole: bool, room: float = math.inf, tie: float = 0
    ) -> None:
        """
        whole: says that the sample has every row.
        room: how many columns it may add, of which each tie counts as `tie`.
        """
        fewest, self.pair_weight, self.is_trimmed = FEWEST_TEXTS, 1.0, False
        if whole and rows_with_each(words)[: len(words.words)].sum() < FEW_WORDS:
            richer = _with_every_pair(words, texts)
            count, ties = expected_ngrams(richer)
            self.is_trimmed = richer.width - words.width + count + tie * ties > room
            if not self.is_trimmed:
                room -= richer.width - words.width
                # Nearly every pair is then rare, and together they would drown the words.
                words, fewest, self.pair_weight = richer, 1, PAIR_WEIGHT
        self.words, size, rows = words, len(words.words), rows_with_each(words)
        self.shares, self.own = rows / words.rows, self._rarity(rows, words.rows)
        self.own[size:] *= self.pair_weight

        held = Counter(chain.from_iterable(set(folded(text or "")) for text in texts.values))
        common = [mark for mark, count in sorted(held.items()) if count >= FEWEST_TEXTS]
        self.marks = {mark: self._rarity(held[mark], len(texts.values)) for mark in common}
        most = int(np.clip(room / 2, 0, MOST_SYMBOLS))
        self.punctuation = [mark for mark in common if _is_punctuation(mark)][:most]
        self.accented = [mark for mark in common if _is_accented(mark)][:most]
        if sum(map(held.__getitem__, self.accented)) < LEAST_ACCENTED * len(texts.values):
            self.accented = []
        room -= len(self.punctuation) + len(self.accented)

        lengths = [len(set(ngrams_of(word))) for word in words.words]
        found = (dict.fromkeys(ngrams_of(word)) for word in words.words)
        ngrams, codes = numbered(chain.from_iterable(found))
        # As if the words that hold an n-gram came together by chance alone.
        absent = np.repeat(np.log1p(-rows[:size] / (1 + words.rows)), lengths)
        in_texts = -np.expm1(np.bincount(codes, absent)) * (1 + words.rows)
        kept = np.argsort(-in_texts, kind="stable")[:MOST_NGRAMS]
        kept = kept[in_texts[kept] > fewest - 0.5]
        affordable = np.cumsum(1 + tie * np.bincount(codes)[kept]) <= room
        kept, self.is_trimmed = kept[affordable], self.is_trimmed or not affordable.all()
        self.ngrams = tuple(ngrams[code] for code in kept)
        del ngrams, codes, absent
        self.rarity = self._rarity(in_texts[kept], words.rows)

        counts = ngram_counts(words.words, self.ngrams)
        owners = np.repeat(np.arange(size), np.diff(counts.starts))
        self.squares = np.bincount(owners, (counts.values * self.rarity[counts.columns]) ** 2, size)
        # At this factor, a typical text's n-grams are as long as its words.
        own = rows[:size] @ self.own[:size] ** 2
        self.unit = float(np.sqrt(own / (rows[:size] @ self.squares or own)))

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


def _with_every_pair(words: Words, texts: Distinct) -> Words:
    values = pa.array([text or "" for text in texts.values], pa.string())
    counts = np.bincount(texts.codes, minlength=len(values))
    learned = learn_words(words.name, values.filter(counts > 0), counts[counts > 0], False, 1)
    return structs.replace(learned, fields=words.fields)


def _is_punctuation(mark: str) -> bool:
    return unicodedata.category(mark)[0] in "PS" and not words_of(mark)


def _is_accented(mark: str) -> bool:
    return mark.isalpha() and without_accents(mark) not in ("", mark)
