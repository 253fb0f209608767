"""The choice of a text field's character n-grams and symbols."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec import structs

from logitserve.model.rows import numbered
from logitserve.model.terms.subwords import Subwords, ngram_counts, ngrams_of
from logitserve.model.terms.tokenising import folded, without_accents, words_of
from logitserve.model.terms.words import Words

MOST_NGRAMS, MOST_SYMBOLS = 60_000, 200
FEWEST_TEXTS = 2


class Characters:
    """What lies within and between the words of a field. `texts` are a sample of its values."""

    def __init__(self, words: Words, texts: Sequence[str | None]) -> None:
        self.words, size = words, len(words.words)
        rows = np.exp(1 - words.rarity[:size]) * (1 + words.rows) - 1
        found = [dict.fromkeys(ngrams_of(word)) for word in words.words]
        ngrams, codes = numbered(chain.from_iterable(found))
        # As if the words that hold an n-gram came together by chance alone.
        absent = np.repeat(np.log1p(-rows / (1 + words.rows)), list(map(len, found)))
        in_texts = -np.expm1(np.bincount(codes, absent)) * (1 + words.rows)
        kept = np.argsort(-in_texts, kind="stable")[:MOST_NGRAMS]
        kept = kept[in_texts[kept] > FEWEST_TEXTS - 0.5]
        self.ngrams = tuple(ngrams[code] for code in kept)
        self.rarity = 1 + np.log((1 + words.rows) / (1 + in_texts[kept]))

        counts = ngram_counts(words.words, self.ngrams)
        owners = np.repeat(np.arange(size), np.diff(counts.starts))
        self.squares = np.bincount(owners, (counts.values * self.rarity[counts.columns]) ** 2, size)
        # At this factor, a typical text's n-grams are as long as its words.
        own = rows @ words.rarity[:size] ** 2
        self.unit = float(np.sqrt(own / (rows @ self.squares or own)))

        held = Counter(chain.from_iterable(set(folded(text or "")) for text in texts))
        common = sorted(mark for mark, count in held.items() if count >= FEWEST_TEXTS)
        self.marks = {mark: 1 + np.log((1 + len(texts)) / (1 + held[mark])) for mark in common}
        self.punctuation = [mark for mark in common if _is_punctuation(mark)][:MOST_SYMBOLS]
        self.accented = [mark for mark in common if _is_accented(mark)][:MOST_SYMBOLS]

    def term(self, weight: float, *, accents: bool) -> Subwords:
        """`weight` is that of the n-grams, beside the words' 1."""
        words, factor = self.words, weight * self.unit
        symbols = self.punctuation + self.accented * accents
        marks = np.array([self.marks[symbol] for symbol in symbols])
        shared = structs.asdict(words)
        shared["rarity"] = np.concatenate([words.rarity, marks, factor * self.rarity])
        return Subwords(
            **shared,
            symbols="".join(symbols),
            ngrams=self.ngrams,
            sizes=np.sqrt(words.rarity[: len(words.words)] ** 2 + factor**2 * self.squares),
        )


def _is_punctuation(mark: str) -> bool:
    return unicodedata.category(mark)[0] in "PS" and not words_of(mark)


def _is_accented(mark: str) -> bool:
    return mark.isalpha() and without_accents(mark) not in ("", mark)
