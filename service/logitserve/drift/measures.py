"""A measure makes one number of each value of a field, for a histogram. NaN leaves a row out."""

from typing import Any
from zlib import crc32

import numpy as np

from logitserve.model.fields.date_spelling import EPOCH, SECOND
from logitserve.model.rows import Rows
from logitserve.types import Floats

# Two edges stand round each quantile, so that a value which many rows share has a bin to itself.
QUANTILES = np.r_[0, 0.01, 0.025, 0.05, np.linspace(0.1, 0.9, 9), 0.95, 0.975, 0.99, 1]
EDGES = 2 * (len(QUANTILES) + 2) + 1
GROUPS = EDGES - 2
GROUP_EDGES: Floats = np.arange(GROUPS + 1.0) + 0.5
MOST_NAMED = 3


class Measure:
    """A number's own value. An `ordered` measure is also tested below and above each edge."""

    ordered = True
    below, above = "below", "above"

    def __init__(self, field: Any) -> None:
        self.field = field

    def values(self, rows: Rows) -> Any:
        return rows[self.field.name][:, 0]

    def edges(self, ordered: Floats) -> Floats:
        """Up to EDGES - 1 of them, from training's sorted values."""
        anchors = ordered[np.rint(QUANTILES * (len(ordered) - 1)).astype(int)]
        # Where most rows share the middle value, its neighbours tell more than any quantile.
        middle = ordered[len(ordered) // 2]
        beside = ordered.searchsorted(middle) - 1, ordered.searchsorted(middle, "right")
        anchors = np.unique(np.append(anchors, ordered.take(beside, mode="clip")))
        # Wide enough for a value that has been through float32, unless a neighbour is too near.
        margin = np.minimum(1e-6 * np.abs(anchors), np.diff(anchors).min(initial=np.inf) / 4)
        margin = np.maximum(margin, np.spacing(np.abs(anchors)) + 1e-30)
        return np.sort(np.concatenate([anchors - margin, anchors + margin]))

    def between(self, low: float, high: float) -> str:
        """What the rows in a span are, to follow "20% of rows"."""
        if low == -np.inf:
            return f"are {self.below} {self.shown(high)}"
        if high == np.inf:
            return f"are {self.above} {self.shown(low)}"
        if self.shown(low) == self.shown(high):
            return f"are {self.shown(low)}"
        return f"are between {self.shown(low)} and {self.shown(high)}"

    def shown(self, value: float) -> str:
        return f"{value:.5g}" if abs(value) > 2e-30 else "0"


class Moment(Measure):
    """Time goes on, so a date later than all of training's is no sign of drift."""

    below, above = "before", "after"

    def values(self, rows: Rows) -> Any:
        seconds = super().values(rows)
        return np.where(seconds > self.field.high, np.nan, seconds)

    def shown(self, value: float) -> str:
        seconds = min(max(value, self.field.low), self.field.high)
        return str((EPOCH + round(seconds) * SECOND).date())


class Length(Measure):
    below, above = "shorter than", "longer than"

    def values(self, rows: Rows) -> Any:
        texts = rows[self.field.name]
        return np.array([len(text or "") for text in texts.values], float)[texts.codes]

    def shown(self, value: float) -> str:
        return f"{value:,.0f} characters"


class Brightness(Measure):
    def values(self, rows: Rows) -> Any:
        return rows[self.field.name].mean(axis=1, dtype=np.float64)

    def between(self, low: float, high: float) -> str:
        return f"{super().between(low, high)} in mean brightness"


class Grouped(Measure):
    """Its values are the numbers of groups, from 0 to GROUPS."""

    ordered = False

    def edges(self, ordered: Floats) -> Floats:
        return GROUP_EDGES


class Truth(Grouped):
    def between(self, low: float, high: float) -> str:
        return "are true" if high > 1 else "are false"


class Level(Grouped):
    """Many levels are dealt into the groups in turn. The last is for rare and new ones."""

    def values(self, rows: Rows) -> Any:
        return self.group(super().values(rows).astype(np.intp))

    def group(self, codes: Any) -> Any:
        return np.where((codes >= 0) & (codes < len(self.field.levels)), codes % GROUPS, GROUPS)

    def between(self, low: float, high: float) -> str:
        if high > GROUPS:
            return "have a rare or new level"
        levels = self.field.levels[int(high) :: GROUPS]
        more = f" or {len(levels) - MOST_NAMED:,} others" if len(levels) > MOST_NAMED else ""
        return f"are {' or '.join(map(repr, levels[:MOST_NAMED]))}{more}"


class Word(Grouped):
    """One word from each text, so that the counts are independent, grouped by its hash."""

    def values(self, rows: Rows) -> Any:
        texts = rows[self.field.name]
        return (
            np.array([_hash_of_a_word(text or "") for text in texts.values])[texts.codes] % GROUPS
        )

    def between(self, low: float, high: float) -> str:
        return "gave a sampled word from one group of words"


def grouped(counts: Any) -> tuple[Floats, Floats]:
    """The histogram of a Grouped measure whose first groups have these counts."""
    below = np.pad(counts, (0, EDGES - len(counts))).cumsum()
    return np.append(GROUP_EDGES, np.inf), below


def _hash_of_a_word(text: str) -> int:
    words = text[:300].split() or [""]
    return crc32(words[len(text) % len(words)].lower().encode(errors="replace"))


# By the name that is stored.
MEASURES: dict[str, type[Measure]] = {
    "value": Measure,
    "moment": Moment,
    "length": Length,
    "brightness": Brightness,
    "truth": Truth,
    "level": Level,
    "word": Word,
}
# A vector has none: its elements are judged by their moments.
FOR_KIND = {
    "number": ["value"],
    "date": ["moment"],
    "boolean": ["truth"],
    "category": ["level"],
    "text": ["length", "word"],
    "image": ["brightness"],
}
