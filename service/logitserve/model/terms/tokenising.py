"""Splitting texts into words."""

import re
import unicodedata
from collections.abc import Callable, Sequence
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
# C, C# and C++ are three words.
SIGNED_WORD, SIGNED_ASCII_WORD = (
    re.compile(rf"[a-z]#|(?:{word.pattern})(?:\+\+)?") for word in (WORD, ASCII_WORD)
)
# Soft hyphens, joiners and marks of direction, which a reader never sees.
INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
# Accents of Latin and Greek letters, the dots of ё, and the vowel points of Hebrew and Arabic.
ACCENTS = re.compile(
    "(?<=[a-z\xe6\xf8\u03b1-\u03c9])[\u0300-\u036f]+|(?<=\u0435)\u0308"
    "|[\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]"
)
STROKES = str.maketrans("øłđħ\u0131", "oldhi")


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def without_accents(text: str) -> str:
    bare = ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare).translate(STROKES)


def words_of(text: str) -> list[str]:
    """No word spans a space, so a text can be split at spaces first."""
    if text.isascii():
        return [text.lower()] if text.isalnum() else SIGNED_ASCII_WORD.findall(text.lower())
    return SIGNED_WORD.findall(without_accents(folded(INVISIBLE.sub("", text))))


def format_1_words_of(text: str) -> list[str]:
    return (ASCII_WORD if text.isascii() else WORD).findall(folded(text))


TOKENISERS = {1: format_1_words_of, 2: words_of}


def split_at_spaces(texts: Sequence[str | None]) -> Tokens:
    pieces = [(text or "").split() for text in texts]
    owners = np.repeat(np.arange(len(texts)), np.fromiter(map(len, pieces), np.intp))
    return Tokens(*numbered(chain.from_iterable(pieces)), owners)


def words_in(tokens: Tokens, split: Callable[[str], list[str]] = words_of) -> Tokens:
    """Each distinct token is split into its words only once."""
    found = list(map(split, tokens.distinct))
    words, codes = numbered(chain.from_iterable(found))
    sizes = np.fromiter(map(len, found), np.intp, len(found))
    places = runs(starts_of(sizes)[tokens.codes], sizes[tokens.codes])
    return Tokens(words, codes[places], np.repeat(tokens.owners, sizes[tokens.codes]))
