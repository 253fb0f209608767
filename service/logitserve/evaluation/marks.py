"""How a model does on files of labelled rows, in sums that add across batches and machines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from logitserve.errors import InputError
from logitserve.evaluation.tally import Tally
from logitserve.ingest.scoring import NO_LABEL, UNKNOWN_LABEL, Scorable, Scoring
from logitserve.ingest.shares import Share, deal
from logitserve.io.options import Reading
from logitserve.io.sources.opening import find_inputs
from logitserve.model import links
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.types import Floats

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster

MOST_NAMED = 5


@dataclass(frozen=True)
class Marks:
    """`unknown` counts the rows whose label the model lacks, and `names` has a few such labels."""

    tally: Tally
    unlabelled: int = 0
    unknown: int = 0
    names: tuple[str, ...] = ()

    @classmethod
    def none(cls, model: Model) -> "Marks":
        return cls(Tally.of(np.zeros((0, len(model.classes))), np.zeros(0, int)))

    @classmethod
    def of(cls, batch: Scorable, log_probabilities: Floats) -> "Marks":
        labelled = batch.labels != NO_LABEL
        tally = Tally.of(log_probabilities[labelled], batch.labels[labelled])
        unknown = int(np.sum(batch.labels == UNKNOWN_LABEL))
        return cls(tally, len(labelled) - tally.rows, unknown, batch.unknown_labels)

    def __add__(self, other: "Marks") -> "Marks":
        return Marks(
            self.tally + other.tally,
            self.unlabelled + other.unlabelled,
            self.unknown + other.unknown,
            tuple(dict.fromkeys(self.names + other.names))[:MOST_NAMED],
        )

    def verdict(self, paths: Sequence[Path]) -> tuple[Quality, tuple[str, ...]]:
        """The quality, and what the user should hear about rows with no label or an unknown one."""
        source, named = _source(paths), ", ".join(map(repr, self.names))
        if not self.tally.rows:
            raise InputError(f"there are no labelled rows in {source}")
        if self.unknown == self.tally.rows:
            raise InputError(
                f"the labels of {source}, such as {named}, are not the model's classes"
            )
        notes = []
        if self.unlabelled:
            notes.append(
                f"Rows of {source} with no label, which are left out: {self.unlabelled:,}."
            )
        if self.unknown:
            notes.append(
                f"Rows of {source} whose label the model lacks (such as {named}): {self.unknown:,}."
                " They count as wrong, and are left out of the log-loss."
            )
        return self.tally.quality(source=source), tuple(notes)


def mark_files(
    model: Model, paths: Sequence[Path], reading: Reading, cluster: "Cluster | None"
) -> tuple[Quality, tuple[str, ...]]:
    """A cluster's workers score tables. A bare array cannot be shared out, so it is scored here."""
    with find_inputs(paths) as inputs:
        scoring = Scoring(model, inputs, reading, labelled=True)
        if cluster is None or len(scoring.tables) < len(inputs):
            return _mark(scoring).verdict(paths)
        shares = deal(inputs, list(scoring.tables.values()), cluster)
        marks = cluster.run([partial(_mark, scoring, share) for share in shares])
        return sum(marks, Marks.none(model)).verdict(paths)


def _mark(scoring: Scoring, share: Share | None = None) -> Marks:
    model = scoring.model

    def of(batch: Scorable) -> Marks:
        return Marks.of(batch, links.log_probabilities(model.scores(batch.encoded), model.link))

    return sum(scoring.map(of, share.pieces() if share else None), Marks.none(model))


def _source(paths: Sequence[Path]) -> str:
    if len(paths) > 1:
        return f"{len(paths):,} files"
    return "standard input" if str(paths[0]) == "-" else paths[0].absolute().name
