"""Judging a model on files of labelled rows, a batch at a time."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np

from logitserve.drift.detector import Drift, DriftDetector
from logitserve.errors import InputError
from logitserve.evaluation.accumulator import MetricsAccumulator
from logitserve.evaluation.drift import Observed, observe
from logitserve.evaluation.metrics import metrics_of
from logitserve.ingest.scoring import NO_LABEL, Scorable, Scoring, open_scoring, read_batches
from logitserve.ingest.shares import Share, share_out
from logitserve.io.addresses import short_name
from logitserve.io.inputs import Address
from logitserve.io.options import Reading
from logitserve.io.sources.base import Source
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.types import Floats, Integers

if TYPE_CHECKING:
    from logitserve.execution.cluster import Cluster

# A change in log-loss counts from this many standard errors, and from this much for a row.
CHANCE, ROUNDING = 2.0, 1e-4
UNKNOWN_LOSS = -math.log(1e-15)


@dataclass(frozen=True)
class Evaluation:
    """
    notes: what the user should hear about rows with no label, or one that the model lacks.
    drift: None if the model does not know its training data.
    """

    quality: Quality
    notes: tuple[str, ...]
    drift: list[Drift] | None
    warnings: Counts


class Comparison:
    """Sets a model's predictions and losses against another's on the same files.

    The other model reads them for itself, in step, as its fields and batches may differ.
    """

    def __init__(
        self, model: Model, other: Model, paths: Sequence[Address | Source], reading: Reading
    ) -> None:
        if "-" in map(str, paths):
            raise InputError("--against reads the data twice, so save standard input to a file")
        self.rows = self.changed = self.now_right = self.now_wrong = 0
        batches = read_batches(other, paths, reading, labelled=True)
        self._batches = (_outcomes(other, other.scores(b.rows), b.labels) for b in batches)
        self._ahead = np.zeros((3, 0))
        # Of the rows' differences in log-loss: their count, their sum, and that of their squares.
        self._moments = np.zeros(3)

    @property
    def log_loss_change(self) -> float:
        return float(self._moments[1] / max(self._moments[0], 1))

    @property
    def is_worse(self) -> bool:
        """In log-loss, beyond chance."""
        rows, total, squares = self._moments
        spread = math.sqrt(max(squares - total**2 / max(rows, 1), 0))
        return bool(total > CHANCE * spread + ROUNDING * rows)

    def add(self, outcomes: Floats) -> None:
        (predicted, right, losses), rows = outcomes, outcomes.shape[1]
        while self._ahead.shape[1] < rows:
            self._ahead = np.hstack([self._ahead, next(self._batches)])
        (earlier, was_right, lost), self._ahead = self._ahead[:, :rows], self._ahead[:, rows:]
        self.rows += rows
        changes = (losses - lost)[~np.isnan(losses - lost)]
        self._moments += len(changes), changes.sum(), changes @ changes
        self.changed += int(np.sum(predicted != earlier))
        self.now_right += int(np.sum(right > was_right))
        self.now_wrong += int(np.sum(right < was_right))


def _outcomes(model: Model, scores: Floats, labels: Integers) -> Floats:
    """(3, rows): a checksum of each prediction's names, whether it is right, and the log-loss.

    The loss is NaN for a row with no label. A class that the model lacks gets next to nothing.
    """
    target = model.target
    decisions = target.decide(target.probabilities(scores))
    checksums = np.array([crc32(str(label).encode()) for label in target.classes], np.float64)
    losses = target.losses(scores, np.maximum(labels, 0))
    if labels.ndim > 1:
        return np.stack([decisions @ checksums, (decisions == labels).all(axis=1), losses])
    losses = np.where(labels == NO_LABEL, np.nan, np.where(labels < 0, UNKNOWN_LOSS, losses))
    return np.stack([checksums[decisions], decisions == labels, losses])


def evaluate_files(
    model: Model,
    paths: Sequence[Address | Source],
    reading: Reading,
    comparison: Comparison | None = None,
) -> Evaluation:
    detector = DriftDetector(model)

    def of(batch: Scorable) -> tuple[Integers, Observed, MetricsAccumulator]:
        seen = observe(detector, batch.rows)
        return batch.labels, seen, _metrics(model, batch, seen.scores)

    metrics, counts, warnings = _no_rows(model), np.zeros(detector.size), Counter[Any]()
    with open_scoring(model, paths, reading, labelled=True) as scoring:
        for labels, seen, part in scoring.map(of):
            metrics, counts = metrics + part, counts + seen.counts
            warnings += seen.warnings
            if comparison is not None:
                comparison.add(_outcomes(model, seen.scores, labels))
    quality, notes = _quality(metrics, paths)
    return Evaluation(quality, notes, detector.findings(counts, quality.support), warnings)


def quality_on_files(
    model: Model, paths: Sequence[Address | Source], reading: Reading, cluster: "Cluster | None"
) -> tuple[Quality, tuple[str, ...]]:
    """A cluster's workers score tables. A bare array cannot be shared out, so it is scored here."""
    with open_scoring(model, paths, reading, labelled=True) as scoring:
        if cluster is None or not all(source.columns for source in scoring.sources):
            return _quality(_score(scoring), paths)
        shares = share_out(scoring.sources, cluster)
        parts = cluster.run([partial(_score, scoring, share) for share in shares])
        return _quality(sum(parts, _no_rows(model)), paths)


def _score(scoring: Scoring, share: Share | None = None) -> Any:
    def of(batch: Scorable) -> Any:
        return _metrics(scoring.model, batch, scoring.model.scores(batch.rows))

    return sum(scoring.map(of, share.batches() if share else None), _no_rows(scoring.model))


def _no_rows(model: Model) -> Any:
    return metrics_of(model.target, np.zeros((0, len(model.classes))), np.zeros(0, int))


def _metrics(model: Model, batch: Scorable, scores: Floats) -> Any:
    labelled = batch.labels != NO_LABEL if batch.labels.ndim == 1 else np.ones(len(scores), bool)
    metrics = metrics_of(model.target, scores[labelled], batch.labels[labelled])
    return replace(metrics, unknown_labels=batch.unknown_labels, unlabelled=int(np.sum(~labelled)))


def _quality(
    metrics: MetricsAccumulator, paths: Sequence[Address | Source]
) -> tuple[Quality, tuple[str, ...]]:
    """The quality, and what the user should hear about rows with no label or an unknown one."""
    first = paths[0]
    source = first.name if isinstance(first, Source) else short_name(first)
    source = f"{len(paths):,} files" if len(paths) > 1 else source
    named = ", ".join(map(repr, metrics.unknown_labels))
    if not metrics.rows:
        raise InputError(f"there are no labelled rows in {source}")
    if metrics.unknown == metrics.rows:
        raise InputError(f"the labels of {source}, such as {named}, are not the model's classes")
    notes = []
    if metrics.unlabelled:
        notes.append(f"Rows of {source} with no label, which are left out: {metrics.unlabelled:,}.")
    if metrics.unknown:
        notes.append(
            f"Rows of {source} whose label the model lacks (such as {named}): {metrics.unknown:,}."
            " They count as wrong, and are left out of the log-loss."
        )
    elif metrics.unknown_labels:
        notes.append(f"Labels in {source} that the model lacks, such as {named}, are left out.")
    return metrics.quality(source=source), tuple(notes)
