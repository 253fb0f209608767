"""Words and pairs, with the character n-grams within words, and symbols such as `?`.

A known word's weight already holds those of its n-grams (see `ties`), so only an unknown word
touches their columns. A text then costs no more to score, or to train on, than its words do.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, repeat

import numpy as np

from logitserve.model.entries import Entries, SparseRow, starts_of
from logitserve.model.rows import Rows
from logitserve.model.terms.tokenising import folded
from logitserve.model.terms.words import Piece, Words, tally
from logitserve.types import Floats

NGRAM_LENGTHS = 2, 3, 4
# A longer word is more likely a key or a checksum, and only its start is looked at.
LONGEST_WORD = 40


def ngrams_of(word: str) -> list[str]:
    """A space marks each end. A word of one character has no parts."""
    text = f" {word[:LONGEST_WORD]} " if len(word) > 1 else ""
    return [text[i : i + n] for n in NGRAM_LENGTHS for i in range(len(text) - n + 1)]


@lru_cache(4)
def ngram_counts(words: tuple[str, ...], ngrams: tuple[str, ...]) -> Entries:
    """How often each word has each n-gram."""
    places = {ngram: place for place, ngram in enumerate(ngrams)}
    found = [list(map(places.get, ngrams_of(word), repeat(-1))) for word in words]
    columns = np.fromiter(chain.from_iterable(found), np.int32)
    owners = np.repeat(np.arange(len(words), dtype=np.int32), list(map(len, found)))
    holders, held, counts = tally(owners[columns >= 0], columns[columns >= 0])
    return Entries(starts_of(np.bincount(holders, minlength=len(words))), held, counts * 1.0)


class Subwords(Words, frozen=True, kw_only=True, tag="subwords"):
    """After the columns of Words, one for each of `symbols`, then one for each of `ngrams`.

    sizes: the length of each word's own column and its n-grams' together, as a vector.
    """

    symbols: str
    ngrams: tuple[str, ...]
    sizes: np.ndarray

    @cached_property
    def squares(self) -> Floats:
        return np.asarray(np.append(self.sizes, self.rarity[len(self.words) :]) ** 2)

    @property
    def listed(self) -> int:
        return self._first_symbol

    @property
    def ties(self) -> Entries:
        counts = ngram_counts(self.words, self.ngrams)
        columns = counts.columns + (self.width - len(self.ngrams))
        own = np.repeat(self.rarity[: len(self.words)], np.diff(counts.starts))
        return Entries(counts.starts, columns, counts.values * self.rarity[columns] / own)

    def piece(self, piece: str) -> Piece:
        return self._symbols.get(piece) or self._unknown(piece[:LONGEST_WORD])

    def symbols_in(self, text: str) -> list[str]:
        return self._symbol.findall(text if text.isascii() else folded(text))

    def column_name(self, column: int) -> str:
        return super().column_name(column) if column < self._first_symbol else self.name

    def named_parts(self, rows: Rows) -> Iterator[tuple[int, str, SparseRow]]:
        """Each unknown word stands for its n-grams."""
        texts = rows[self.name]
        for row in range(len(rows)):
            text = texts[row] or ""
            if unknown := Counter(word for word in self.split(text) if self.column_of(word) < 0):
                columns, values, _ = self.of_text(text)
                # The unknown words' n-grams follow the known words and pairs, in this order.
                start = sum(column < self._first_symbol for column in columns)
                for word in unknown:
                    span = slice(start, start := start + len(self.piece(word).columns))
                    yield row, f"{self.name}: {word[:LONGEST_WORD]}", (columns[span], values[span])

    @cached_property
    def _first_symbol(self) -> int:
        return len(self.words) + len(self.pairs)

    @cached_property
    def _symbol(self) -> re.Pattern[str]:
        return re.compile(f"[{re.escape(self.symbols)}]" if self.symbols else r"\A(?!)")

    @cached_property
    def _symbols(self) -> dict[str, Piece]:
        rarity = self._lists[0]
        placed = enumerate(self.symbols, self._first_symbol)
        return {symbol: Piece([at], [rarity[at]], rarity[at] ** 2) for at, symbol in placed}

    @cached_property
    def _ngram_columns(self) -> dict[str, int]:
        return dict(zip(self.ngrams, range(self.width - len(self.ngrams), self.width), strict=True))

    @cached_property
    def _unknown(self) -> Callable[[str], Piece]:
        return lru_cache(4096)(self._spelt)

    def _spelt(self, word: str) -> Piece:
        """As the rarest of words would be, but with no column of its own."""
        rarity, columns = self._lists[0], self._ngram_columns
        counts = Counter(filter(None, map(columns.get, ngrams_of(word))))
        values = [count * rarity[column] for column, count in counts.items()]
        square = rarity[len(self.words) - 1] ** 2 + sum(value * value for value in values)
        return Piece(list(counts), values, square)
