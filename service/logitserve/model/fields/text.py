"""Free text, as TF-IDF of its words and of pairs of neighbouring words."""

import math
import re
import unicodedata
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from logitserve.errors import BadValue
from logitserve.model.fields.base import Cells, SparseField
from logitserve.model.fields.spelling import MISSING, as_text

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each character counts as a word.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
# \w leaves out the vowel signs that Indic scripts, among others, write within a word.
MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
LETTER = rf"[^\W_{UNSPACED}]"
WORD = re.compile(rf"[{UNSPACED}{EMOJI}][{MARKS}]*|{LETTER}+(?:[{MARKS}]+{LETTER}*)*")
ASCII_WORD = re.compile("[a-z0-9]+")
LONGEST_MISSING_MARK = max(map(len, MISSING))


def words_of(text: str) -> list[str]:
    """No word spans a space, so a text can be split at spaces first."""
    if text.isascii():
        return ASCII_WORD.findall(text.lower())
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def is_missing_text(text: str) -> bool:
    return len(bare := text.strip()) <= LONGEST_MISSING_MARK and bare.lower() in MISSING


class Text(SparseField, frozen=True, kw_only=True, tag="text"):
    """A column for each word, commonest first, then one for each pair.

    pairs: `first * len(words) + second`, sorted.
    rarity: each column's inverse document frequency.
    length: what each text's numbers are scaled to, as a vector.
    """

    words: tuple[str, ...]
    pairs: np.ndarray
    rarity: np.ndarray
    length: float

    @property
    def width(self) -> int:
        return len(self.rarity)

    @cached_property
    def word_columns(self) -> dict[str, int]:
        return {word: column for column, word in enumerate(self.words)}

    @cached_property
    def _pair_columns(self) -> dict[int, int]:
        return {pair: column for column, pair in enumerate(self.pairs.tolist(), len(self.words))}

    @cached_property
    def _rarity(self) -> list[float]:
        return list(self.rarity.tolist())

    def entries(self, value: object) -> Cells:
        if value is None:
            self._allow_gap()
            return (), ()
        if isinstance(value, list | dict):
            raise BadValue("expected text")
        text = value if isinstance(value, str) else as_text(value)
        words = [] if is_missing_text(text) else list(map(self.word_columns.get, words_of(text)))
        size, pair_column = len(self.words), self._pair_columns.get
        pairs = [
            pair_column(first * size + second)
            for first, second in pairwise(words)
            if first is not None and second is not None
        ]
        counts: dict[int, int] = {}
        for column in words + pairs:
            if column is not None:
                counts[column] = counts.get(column, 0) + 1
        rarity = self._rarity
        values = [rarity[c] if n == 1 else rarity[c] * (1 + math.log(n)) for c, n in counts.items()]
        scale = self.length / (math.hypot(*values) or 1.0)
        return list(counts), [value * scale for value in values]

    def notice(self, value: object) -> tuple[str, str] | None:
        if self.gaps and (value is None or is_missing_text(str(value))):
            return None
        return "no_known_word", "the text has no word that was seen in training"

    def column_name(self, column: int) -> str:
        size = len(self.words)
        places = [column] if column < size else divmod(int(self.pairs[column - size]), size)
        return f"{self.name}: {' '.join(self.words[place] for place in places)}"

    def example(self) -> object:
        return " ".join(sorted(self.words[:8]))

    def _value_schema(self) -> dict[str, Any]:
        return {"type": "string"}
