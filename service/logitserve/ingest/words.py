"""Splitting many texts into words with Arrow, and the choice of a text field's vocabulary."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from logitserve.errors import InputError
from logitserve.ingest.parsing import override_advice
from logitserve.model.fields import Text
from logitserve.model.fields.markup import without_markup
from logitserve.model.fields.spelling import MISSING
from logitserve.model.rows import Tokens
from logitserve.model.terms.tokenising import words_in
from logitserve.model.terms.words import Words, find, pairs_of, tally
from logitserve.types import Floats, Integers

PIECE_BYTES = 2**20
MOST_WORDS = 200_000
MOST_PAIRS = 200_000
FEWEST_TEXTS_FOR_A_PAIR = 2
# Pairs outnumber words and mostly repeat what the words say, so each counts for less.
PAIR_WEIGHT = 0.6
# A word needs a far larger weight than a standardised number does. At this length, one penalty
# suits both.
LENGTH = 3.0


def is_missing(texts: pa.Array) -> np.ndarray:
    marks = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(texts)), pa.array(MISSING))
    return np.asarray(marks.to_numpy(zero_copy_only=False))


def tokens_of(texts: pa.Array, tokeniser: int = 2) -> Tokens:
    """`split_at_spaces` of what a text field reads, by Arrow."""
    texts = pc.if_else(is_missing(texts), "", texts)
    if tokeniser > 1 and pc.any(marked := pc.match_substring_regex(texts, "[<&]")).as_py():
        shown = map(without_markup, texts.filter(marked).to_pylist())
        texts = pc.replace_with_mask(texts, marked, pa.array(shown, texts.type))
    split = pc.ascii_split_whitespace(texts)
    coded, owners = split.flatten().dictionary_encode(), pc.list_parent_indices(split)
    return Tokens(coded.dictionary.to_pylist(), coded.indices.to_numpy(), owners.to_numpy())


def learn_words(
    name: str, texts: pa.Array, counts: Integers, gaps: bool, fewest: int = FEWEST_TEXTS_FOR_A_PAIR
) -> Words:
    """`counts` says how many rows hold each text. A pair needs the `fewest` rows."""
    numbers: dict[str, int] = {}
    pieces = []
    for span in _spans(texts):
        words, codes, owners = words_in(tokens_of(texts[span]))
        renumbered = np.array([numbers.setdefault(word, len(numbers)) for word in words], np.int32)
        pieces.append((renumbered[codes], owners.astype(np.int32), counts[span]))
    if not (words := list(numbers)):
        raise InputError(f"column {name!r} holds no words; {override_advice(name)}")
    _, in_texts = _rows_with(pieces)
    kept = np.lexsort((pc.rank(pa.array(words, pa.string())).to_numpy(), -in_texts))[:MOST_WORDS]
    columns = np.full(len(words), -1, np.int64)
    columns[kept] = np.arange(len(kept))
    pairs, pair_in_texts = _rows_with(
        (*pairs_of(columns[codes], owners, len(kept)), rows) for codes, owners, rows in pieces
    )
    common = np.flatnonzero(pair_in_texts >= fewest)
    common = np.sort(common[np.argsort(-pair_in_texts[common], kind="stable")[:MOST_PAIRS]])
    rarity = 1 + np.log((1 + counts.sum()) / (1 + np.append(in_texts[kept], pair_in_texts[common])))
    rarity[len(kept) :] *= PAIR_WEIGHT
    vocabulary = tuple(words[code] for code in kept)
    field = Text(name=name, gaps=gaps, common_words=vocabulary[:8], tokeniser=2)
    return Words(
        fields=(field,),
        words=vocabulary,
        pairs=pairs[common],
        rarity=rarity,
        length=LENGTH,
        rows=int(counts.sum()),
    )


def rows_with_each(term: Words) -> Floats:
    """How many rows have each word and pair, from its rarity."""
    rarity = term.rarity.copy()
    rarity[len(term.words) :] /= PAIR_WEIGHT
    return np.asarray(np.rint(np.exp(1 - rarity) * (1 + term.rows) - 1))


def commonest(term: Words, columns: int) -> Words:
    """No pair is commoner than its words, so each pair that is kept keeps them."""
    if columns >= term.width:
        return term
    kept = np.sort(np.argsort(-rows_with_each(term), kind="stable")[:columns])
    size = int(kept.searchsorted(len(term.words)))
    first, second = np.divmod(term.pairs[kept[size:] - len(term.words)], len(term.words))
    pairs = first * size + second
    return structs.replace(term, words=term.words[:size], pairs=pairs, rarity=term.rarity[kept])


def _spans(texts: pa.Array) -> Iterator[slice]:
    """Splitting takes many times the texts' own size, so it is done a piece at a time."""
    step = max(len(texts) * PIECE_BYTES // max(texts.nbytes, 1), 1)
    return (slice(start, start + step) for start in range(0, len(texts), step))


def _rows_with(pieces: Iterable[tuple[Integers, Integers, Integers]]) -> tuple[Integers, Integers]:
    """The distinct terms, sorted, and how many rows have each.

    A piece holds terms, the text that each is in, and how many rows hold each text.
    """
    known, rows = np.empty((2, 0), np.int64)
    for terms, owners, counts in pieces:
        distinct, codes = np.unique(terms, return_inverse=True)
        texts, held, _ = tally(owners, codes)
        found = np.bincount(held, counts[texts]).astype(np.int64)
        places, old = find(known, distinct)
        rows[places[old]] += found[old]
        known = np.insert(known, places[~old], distinct[~old])
        rows = np.insert(rows, places[~old], found[~old])
    return known, rows
