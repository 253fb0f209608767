"""Summaries of rows, in bounded memory, that add with `+` in the rows' order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logitserve.ingest.cells import CellType, Values, cell_type_of
from logitserve.ingest.parsing import Parsed
from logitserve.ingest.pictures import Pictures
from logitserve.ingest.profile.counts import Counts
from logitserve.ingest.profile.leakage import Leakage, Sample
from logitserve.ingest.profile.moments import Moments
from logitserve.ingest.profile.pictures import PictureSample


@dataclass(frozen=True)
class ColumnProfile:
    """`summaries` has Counts of the batches that were read as values, and Moments of the others.

    A batch of nothing but gaps fits every type, so it adds none.
    """

    summaries: dict[CellType, Any]
    choices: frozenset[Any]
    leakage: Leakage
    zoned: frozenset[bool] = frozenset()
    unreadable: bool = False

    @classmethod
    def of(cls, name: str, batch: Parsed, sample: Sample, room: int) -> "ColumnProfile":
        if (cells := batch.columns[name]) is None:
            return cls({}, frozenset(), Leakage(), unreadable=True)
        if isinstance(cells, Pictures):
            pictures = PictureSample.of(cells)
            return cls({"picture": pictures} if pictures.count else {}, frozenset(), Leakage())
        summary = Counts.of(cells, room) if isinstance(cells, Values) else Moments.of(name, cells)
        choices = frozenset(filter(None, [batch.choices.get(name)]))
        blank = isinstance(summary, Moments) and not summary.count
        summaries = {} if blank else {cell_type_of(cells): summary}
        return cls(summaries, choices, sample.leakage(cells), batch.zoned.get(name, frozenset()))

    def __add__(self, other: "ColumnProfile") -> "ColumnProfile":
        shared = self.summaries.keys() & other.summaries.keys()
        sums = {
            cell_type: self.summaries[cell_type] + other.summaries[cell_type]
            for cell_type in shared
        }
        return ColumnProfile(
            self.summaries | other.summaries | sums,
            self.choices | other.choices,
            self.leakage + other.leakage,
            self.zoned | other.zoned,
            self.unreadable or other.unreadable,
        )


@dataclass(frozen=True)
class Profile:
    """
    batch_rows: the rows to train on in each batch, which gives every Block its start.
    room: the bytes of distinct values that all the columns keep. One column may take half.
    """

    columns: dict[str, ColumnProfile]
    labels: Counts
    batch_rows: tuple[int, ...]
    unlabelled: int
    weightless: int
    room: int

    @classmethod
    def of(cls, batch: Parsed, room: int) -> "Profile":
        sample = Sample(batch.labels.codes)
        columns = {name: ColumnProfile.of(name, batch, sample, room // 2) for name in batch.columns}
        labels = Counts.of(batch.labels)
        return cls(columns, labels, (len(batch),), batch.unlabelled, batch.weightless, room)

    def __add__(self, other: "Profile") -> "Profile":
        both = Profile(
            {name: column + other.columns[name] for name, column in self.columns.items()},
            self.labels + other.labels,
            self.batch_rows + other.batch_rows,
            self.unlabelled + other.unlabelled,
            self.weightless + other.weightless,
            max(self.room, other.room),
        )
        return both._trimmed() if both._values_bytes() > 2 * both.room else both

    def _counts(self) -> dict[str, Counts]:
        summaries = ((name, column.summaries) for name, column in self.columns.items())
        return {name: each["values"] for name, each in summaries if "values" in each}

    def _values_bytes(self) -> int:
        return sum(counts.nbytes for counts in self._counts().values())

    def _trimmed(self) -> "Profile":
        """Each column gets an even share of the room, and what one leaves goes to the larger."""
        merged = {name: each.within(self.room) for name, each in self._counts().items()}
        columns, left = dict(self.columns), self.room
        for place, name in enumerate(sorted(merged, key=lambda name: merged[name].nbytes)):
            counts, share = merged[name], left // (len(merged) - place)
            counts = counts.within(share) if counts.nbytes > share else counts
            summaries: dict[CellType, Any] = {**columns[name].summaries, "values": counts}
            columns[name], left = replace(columns[name], summaries=summaries), left - counts.nbytes
        trimmed = replace(self, columns=columns)
        # Each column keeps some values whatever the room, and to trim again would gain nothing.
        return replace(trimmed, room=max(self.room, trimmed._values_bytes()))

    @property
    def rows(self) -> int:
        return int(np.sum(self.batch_rows))
