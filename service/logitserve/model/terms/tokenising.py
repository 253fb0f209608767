"""Splitting texts into words."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain

import numpy as np

from logitserve.model.entries import runs, starts_of
from logitserve.model.rows import Tokens, numbered

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each character counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
# \w leaves out the vowel signs that Indic scripts, among others, write within a word.
MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
LETTER = rf"[^\W_{UNSPACED}]"
WORD = re.compile(rf"[{UNSPACED}{EMOJI}][{MARKS}]*|{LETTER}+(?:[{MARKS}]+{LETTER}*)*")
ASCII_WORD = re.compile("[a-z0-9]+")


def words_of(text: str) -> list[str]:
    """No word spans a space, so a text can be split at spaces first."""
    if text.isascii():
        return ASCII_WORD.findall(text.lower())
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def split_at_spaces(texts: Sequence[str | None]) -> Tokens:
    pieces = [(text or "").split() for text in texts]
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, pieces), np.intp))
    return Tokens(*numbered(chain.from_iterable(pieces)), owners)


def words_in(tokens: Tokens) -> Tokens:
    """Each distinct token is split into its words only once."""
    found = list(map(words_of, tokens.distinct))
    words, codes = numbered(chain.from_iterable(found))
    sizes = np.fromiter(map(len, found), np.intp, len(found))
    places = runs(starts_of(sizes)[tokens.codes], sizes[tokens.codes])
    return Tokens(words, codes[places], np.repeat(tokens.owners, sizes[tokens.codes]))
