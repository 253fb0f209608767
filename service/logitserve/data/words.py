"""The text field's rule for many texts at once, and the choice of its vocabulary."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logitserve.errors import InputError
from logitserve.model.encoded import Entries, runs, starts_of
from logitserve.model.fields import Text
from logitserve.model.fields.spelling import MISSING
from logitserve.model.fields.text import words_of
from logitserve.model.types import Floats, Integers

MOST_WORDS = 200_000
MOST_PAIRS = 200_000
FEWEST_TEXTS_FOR_A_PAIR = 2
# Pairs outnumber words and mostly repeat what the words say, so each counts for less.
PAIR_WEIGHT = 0.6
# A word needs a far larger weight than a standardised number does. At this length, one penalty
# suits both.
LENGTH = 3.0


class Tokens(NamedTuple):
    """Token i is `words[codes[i]]`, in the text `owners[i]`."""

    words: list[str]
    codes: Integers
    owners: Integers


def is_missing(texts: pa.Array) -> np.ndarray:
    marks = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(texts)), pa.array(MISSING))
    return np.asarray(marks.to_numpy(zero_copy_only=False))


def tokens_of(texts: pa.Array) -> Tokens:
    """Arrow splits at spaces, and `words_of` splits each distinct stretch between them."""
    split = pc.ascii_split_whitespace(pc.if_else(is_missing(texts), "", texts))
    stretches = split.flatten().dictionary_encode()
    found = list(map(words_of, stretches.dictionary.to_pylist()))
    words = pa.array(chain.from_iterable(found), pa.string()).dictionary_encode()
    sizes = np.fromiter(map(len, found), np.intp, len(found))
    which = stretches.indices.to_numpy()
    places = runs(starts_of(sizes)[which], sizes[which])
    owners = np.repeat(pc.list_parent_indices(split).to_numpy(), sizes[which])
    return Tokens(words.dictionary.to_pylist(), words.indices.to_numpy()[places], owners)


def text_entries(field: Text, texts: pa.Array) -> Entries:
    """What `field.entries` gives for each text."""
    words, codes, owners = tokens_of(texts)
    columns = np.array([field.word_columns.get(word, -1) for word in words], np.int64)[codes]
    pairs, pair_owners = _pairs(columns, owners, len(field.words))
    places = pc.index_in(pairs, pa.array(field.pairs, pa.int64())).fill_null(-1).to_numpy()
    rows, terms, counts = _tally(
        np.concatenate([owners[columns >= 0], pair_owners[places >= 0]]),
        np.concatenate([columns[columns >= 0], len(field.words) + places[places >= 0]]),
    )
    values = field.rarity[terms] * (1 + np.log(counts))
    values *= field.length / np.sqrt(np.bincount(rows, values * values))[rows]
    return Entries(starts_of(np.bincount(rows, minlength=len(texts))), terms, values)


def learn_text(name: str, texts: pa.Array, counts: Integers, gaps: bool) -> Text:
    """`counts` says how many rows hold each text."""
    words, codes, owners = tokens_of(texts)
    if not words:
        raise InputError(f"column {name!r} holds no words; pass --kind {name!r}=category")
    in_texts = _texts_with(owners, codes, counts)
    kept = np.lexsort((pc.rank(pa.array(words, pa.string())).to_numpy(), -in_texts))[:MOST_WORDS]
    columns = np.full(len(words), -1, np.int64)
    columns[kept] = np.arange(len(kept))
    keys, pair_owners = _pairs(columns[codes], owners, len(kept))
    pairs, pair_codes = np.unique(keys, return_inverse=True)
    pair_in_texts = _texts_with(pair_owners, pair_codes, counts)
    common = np.flatnonzero(pair_in_texts >= FEWEST_TEXTS_FOR_A_PAIR)
    common = np.sort(common[np.argsort(-pair_in_texts[common], kind="stable")[:MOST_PAIRS]])
    rarity = 1 + np.log((1 + counts.sum()) / (1 + np.append(in_texts[kept], pair_in_texts[common])))
    rarity[len(kept) :] *= PAIR_WEIGHT
    return Text(
        name=name,
        words=tuple(words[code] for code in kept),
        pairs=pairs[common],
        rarity=rarity,
        length=LENGTH,
        gaps=gaps,
    )


def _pairs(columns: Integers, owners: Integers, size: int) -> tuple[Integers, Integers]:
    """The key of each pair of known words that are neighbours in a text, and that text."""
    paired = (owners[:-1] == owners[1:]) & (columns[:-1] >= 0) & (columns[1:] >= 0)
    return columns[:-1][paired] * size + columns[1:][paired], owners[1:][paired]


def _tally(owners: Integers, terms: Integers) -> tuple[Integers, Integers, Integers]:
    """Each text and term that occur together, in order, and how often."""
    keys, counts = np.unique(owners.astype(np.int64) << 32 | terms, return_counts=True)
    return keys >> 32, keys & 0xFFFFFFFF, counts


def _texts_with(owners: Integers, terms: Integers, counts: Integers) -> Floats:
    owners, terms, _ = _tally(owners, terms)
    return np.bincount(terms, counts[owners]).astype(np.float64)
