"""The share of a field's texts that hold each of training's commonest words."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from logitserve.drift.significance import contrast, critical_z, share_changes
from logitserve.model.fields import Text
from logitserve.model.reference import CommonWords
from logitserve.model.rows import Rows
from logitserve.model.terms.tokenising import TOKENISERS
from logitserve.types import Floats

MOST_WORDS = 300
# Of a batch with more characters than this, only every so many texts are read.
MOST_CHARACTERS = 2**19


def learn_words(field: Text, rows: Rows) -> CommonWords:
    texts, holding = _count(field, rows)
    common = dict(holding.most_common(MOST_WORDS))
    return CommonWords(field.name, texts, tuple(common), np.array(list(common.values()), float))


class WordTest:
    """Its counts are the texts that were read, then those that hold each word."""

    def __init__(self, field: Text, common: CommonWords) -> None:
        self.field, self.common, self.size = field, common, 1 + len(common.words)

    def count(self, rows: Rows) -> Floats:
        texts, holding = _count(self.field, rows)
        return np.array([texts, *(holding.get(word, 0) for word in self.common.words)], float)

    def findings(self, counts: Floats, rows: int) -> Iterator[tuple[str, str]]:
        common, texts, holding = self.common, counts[0], counts[1:]
        # Ten times as strict, since words that were chosen for being common will seem to fall.
        z = critical_z(10 * self.size)
        changes = share_changes(holding, texts, common.holding, common.texts, z)
        if changed := np.count_nonzero(changes):
            worst = int(changes.argmax())
            shares = holding[worst] / texts, common.holding[worst] / common.texts
            more = f" (one of {changed:,} such words)" if changed > 1 else ""
            yield self.field.name, contrast(f"hold {common.words[worst]!r}", *shares) + more


def _count(field: Text, rows: Rows) -> tuple[int, Counter[str]]:
    column, split = rows[field.name], TOKENISERS[field.tokeniser]
    texts = [column.values[code] or "" for code in column.codes[~rows.missing(field.name)].tolist()]
    # An odd step is less likely to fall in with a pattern in the rows.
    texts = texts[:: sum(map(len, texts)) // MOST_CHARACTERS | 1]
    return len(texts), Counter(word for text in texts for word in dict.fromkeys(split(text)))
