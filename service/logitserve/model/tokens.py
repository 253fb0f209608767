"""The text field's rule for many texts at once, from their words onwards."""

from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np

from logitserve.model.encoded import Entries, starts_of
from logitserve.model.fields import Text
from logitserve.model.fields.text import is_missing_text, words_of
from logitserve.types import Integers


def entries_of_texts(field: Text, texts: Sequence[str]) -> Entries:
    """What `field.entries` gives for each text."""
    words = [[] if is_missing_text(text) else words_of(text) for text in texts]
    columns = np.fromiter(
        map(field.word_columns.get, chain.from_iterable(words), repeat(-1)), np.int64
    )
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, words), np.intp))
    return entries_of_tokens(field, columns, owners, len(texts))


def entries_of_tokens(field: Text, columns: Integers, owners: Integers, texts: int) -> Entries:
    """Token i lies in the text `owners[i]`, and is the word `columns[i]`, or -1 if unknown."""
    pairs, pair_owners = pairs_of(columns, owners, len(field.words))
    places, known = find(field.pairs, pairs)
    rows, terms, counts = tally(
        np.concatenate([owners[columns >= 0], pair_owners[known]]),
        np.concatenate([columns[columns >= 0], len(field.words) + places[known]]),
    )
    values = field.rarity[terms] * (1 + np.log(counts))
    values *= field.length / np.sqrt(np.bincount(rows, values * values))[rows]
    return Entries(starts_of(np.bincount(rows, minlength=texts)), terms, values)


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
