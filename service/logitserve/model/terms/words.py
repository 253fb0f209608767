"""TF-IDF of a text's words, and of pairs of neighbouring words."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logitserve.model.entries import Entries, starts_of
from logitserve.model.fields import Text
from logitserve.model.rows import Rows, Tokens
from logitserve.model.terms.base import FEW_ROWS, Term
from logitserve.model.terms.text_scores import known_share, score_texts
from logitserve.model.terms.tokenising import TOKENISERS, split_at_spaces, words_in
from logitserve.types import Floats, Integers

# Shorter words become other words when two letters change places.
SWAPPED_LENGTHS = range(4, 31)


class Piece(NamedTuple):
    """What something other than a known word adds to a text's columns and its squared length."""

    columns: Sequence[int] = ()
    values: Sequence[float] = ()
    square: float = 0.0


class Words(Term, frozen=True, kw_only=True, tag="words"):
    """A column for each word, commonest first, then one for each pair.

    pairs: `first * len(words) + second`, sorted.
    rarity: each column's inverse document frequency, among `rows` texts.
    length: what each text's numbers are scaled to, as a vector.
    unknown_pair: what a pair that has no column adds to that length, squared.
    familiar: a text whose `familiarity` is lower gets a warning.
    usual: the average training text's scores, which that is measured from.
    """

    fields: tuple[Text]
    words: tuple[str, ...]
    pairs: np.ndarray
    rarity: np.ndarray
    length: float
    rows: int = 0
    unknown_pair: float = 0.0
    familiar: float = 0.0
    usual: tuple[float, ...] = ()

    scorer = classmethod(score_texts)

    @property
    def width(self) -> int:
        return len(self.rarity)

    @property
    def is_sparse(self) -> bool:
        return True

    @cached_property
    def word_columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @cached_property
    def split(self) -> Callable[[str], list[str]]:
        return TOKENISERS[self.fields[0].tokeniser]

    @cached_property
    def squares(self) -> Floats:
        """What each word and pair adds to the squared length of a text that has it once."""
        return np.asarray(self.rarity**2)

    @cached_property
    def _pair_columns(self) -> dict[int, int]:
        return {pair: column for column, pair in enumerate(self.pairs.tolist(), len(self.words))}

    @cached_property
    def _lists(self) -> tuple[list[float], list[float]]:
        return self.rarity.tolist(), self.squares.tolist()

    def column_of(self, word: str) -> int:
        """Of the word, or else of the commonest that has two of its letters swapped, or -1."""
        column = self.word_columns.get
        if (own := column(word, -1)) >= 0 or self.fields[0].tokeniser == 1:
            return own
        if len(word) not in SWAPPED_LENGTHS or not word.isalpha():
            return -1
        swaps = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1))
        return min((found for found in map(column, swaps) if found is not None), default=-1)

    def piece(self, piece: str) -> Piece:
        """Of an unknown word, or of one of `symbols_in`."""
        return Piece()

    def symbols_in(self, text: str) -> list[str]:
        return []

    def columns(self, rows: Rows) -> Entries:
        return self._of_texts(rows)[0]

    def evidence(self, rows: Rows, weights: Floats) -> tuple[Floats, Sequence[float]]:
        """The scores, and each text's `known_share`."""
        if not 0 < len(rows) <= FEW_ROWS:
            entries, known = self._of_texts(rows)
            return entries.dot(weights), known.tolist()
        texts, scores, shares = rows[self.name], [], []
        for row in range(len(rows)):
            columns, values, share = self.of_text(texts[row] or "")
            scores.append(np.dot([values], weights.take(columns, axis=0)))
            shares.append(share)
        return scores[0] if len(scores) == 1 else np.concatenate(scores), shares

    def of_text(self, text: str) -> tuple[list[int], list[float], float]:
        """Columns, which may repeat, their values, and its `known_share`."""
        words = self.split(text)
        found = [self.word_columns.get(word) or self.column_of(word) for word in words]
        counts: dict[int, int] = {}
        pieces: dict[str, int] = {}
        for word, column in zip(words, found, strict=True):
            if column < 0:
                pieces[word] = pieces.get(word, 0) + 1
            else:
                counts[column] = counts.get(column, 0) + 1
        known = known_share(len(counts), len(counts) + len(pieces))
        size, pair_column = len(self.words), self._pair_columns.get
        square = 0.0
        for first, second in pairwise(found):
            if first >= 0 and second >= 0 and (pair := pair_column(first * size + second)):
                counts[pair] = counts.get(pair, 0) + 1
            else:
                square += self.unknown_pair
        for symbol in self.symbols_in(text):
            pieces[symbol] = pieces.get(symbol, 0) + 1

        rarity, squares = self._lists
        columns, values = list(counts), []
        for column, count in counts.items():
            frequency = 1.0 if count == 1 else 1 + math.log(count)
            values.append(frequency * rarity[column])
            square += frequency * frequency * squares[column]
        for name, count in pieces.items():
            piece, frequency = self.piece(name), 1 + math.log(count)
            columns += piece.columns
            values += [frequency * value for value in piece.values]
            square += frequency * frequency * piece.square
        scale = self.length / (math.sqrt(square) or 1.0)
        return columns, [value * scale for value in values], known

    def _of_texts(self, rows: Rows) -> tuple[Entries, Floats]:
        """`of_text` for each row, with no column repeated."""
        texts = rows[self.name]
        tokens, count = texts.tokens or split_at_spaces(texts.values), len(texts.values)
        words, codes, owners = words_in(tokens, self.split)
        found = np.fromiter(map(self.column_of, words), np.int64, len(words))
        columns = found[codes]
        pairs, pair_owners = pairs_of(columns, owners, len(self.words))
        places, there = find(self.pairs, pairs)
        holders, held, counts = tally(
            np.concatenate([owners[columns >= 0], pair_owners[there]]),
            np.concatenate([columns[columns >= 0], len(self.words) + places[there]]),
        )
        frequencies = 1 + np.log(counts)
        squares = np.bincount(holders, frequencies**2 * self.squares[held], count).astype(float)
        if self.unknown_pair:
            neighbours = np.maximum(np.bincount(owners, minlength=count) - 1, 0)
            neighbours -= np.bincount(pair_owners[there], minlength=count)
            squares += self.unknown_pair * neighbours
        starts = starts_of(np.bincount(holders, minlength=count))
        entries = Entries(starts, held, frequencies * self.rarity[held])

        names = [word for word, column in zip(words, found.tolist(), strict=True) if column < 0]
        unknown = Tokens(names, (np.cumsum(found < 0) - 1)[codes[columns < 0]], owners[columns < 0])
        known = np.bincount(holders[held < len(self.words)], minlength=count)
        distinct = known + np.bincount(tally(unknown.owners, unknown.codes)[0], minlength=count)
        if self.unknown_pair:  # Plain words have no pieces.
            parts = [entries]
            for pieces in unknown, words_in(tokens, self.symbols_in):
                part, added = self._of_pieces(pieces, count)
                parts.append(part)
                squares += added
            entries = Entries.side_by_side(parts, [0] * len(parts))
        scales = self.length / np.sqrt(np.where(squares > 0, squares, 1))
        entries.values *= np.repeat(scales, np.diff(entries.starts))
        return entries.take(texts.codes), known_share(known, distinct)[texts.codes]

    def _of_pieces(self, tokens: Tokens, texts: int) -> tuple[Entries, Floats]:
        """Each text's sum of its pieces' columns, and of their squares."""
        pieces = list(map(self.piece, tokens.distinct))
        holders, held, counts = tally(tokens.owners, tokens.codes)
        frequencies = 1 + np.log(counts)
        each = Entries.of_rows([piece[:2] for piece in pieces]).take(held)
        sizes = np.diff(each.starts)
        keys, places = np.unique(
            np.repeat(holders, sizes) << 32 | each.columns, return_inverse=True
        )
        values = np.bincount(places, each.values * np.repeat(frequencies, sizes), len(keys))
        squares = frequencies**2 * np.array([piece.square for piece in pieces])[held]
        starts = starts_of(np.bincount(keys >> 32, minlength=texts))
        entries = Entries(starts, keys & 0xFFFFFFFF, values.astype(float))
        return entries, np.bincount(holders, squares, texts).astype(float)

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
