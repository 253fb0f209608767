"""Judging a model on files of labelled rows, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from logitserve.errors import InputError
from logitserve.evaluation.drift import Drift, DriftMeter
from logitserve.evaluation.marks import Marks
from logitserve.ingest.scoring import read_batches
from logitserve.io.options import Reading
from logitserve.model import links
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.types import Integers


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
    """Counts the predictions that differ from another model's on the same files.

    The other model reads them for itself, in step, as its fields and batches may differ.
    """

    def __init__(self, model: Model, other: Model, paths: Sequence[Path], reading: Reading) -> None:
        if "-" in map(str, paths):
            raise InputError("--against reads the data twice, so save standard input to a file")
        self.rows = self.changed = self.now_right = self.now_wrong = 0
        indices = {str(label): index for index, label in enumerate(model.classes)}
        renumbered = np.array([indices.get(str(label), -1) for label in other.classes])
        self._batches = self._answers(other, renumbered, paths, reading)
        self._ahead = np.zeros((2, 0), int)

    def add(self, predicted: Integers, labels: Integers) -> None:
        rows = len(labels)
        while self._ahead.shape[1] < rows:
            self._ahead = np.hstack([self._ahead, next(self._batches)])
        (earlier, was_right), self._ahead = self._ahead[:, :rows], self._ahead[:, rows:]
        self.rows += rows
        self.changed += int(np.sum(predicted != earlier))
        self.now_right += int(np.sum((predicted == labels) > was_right))
        self.now_wrong += int(np.sum((predicted == labels) < was_right))

    @staticmethod
    def _answers(
        other: Model, renumbered: Integers, paths: Sequence[Path], reading: Reading
    ) -> Iterator[Integers]:
        for batch in read_batches(other, paths, reading, labelled=True):
            predicted = links.log_probabilities(other.scores(batch.encoded), other.link).argmax(1)
            yield np.stack([renumbered[predicted], predicted == batch.labels])


def evaluate_files(
    model: Model, paths: Sequence[Path], reading: Reading, comparison: Comparison | None = None
) -> Evaluation:
    marks, meter = Marks.none(model), DriftMeter(model)
    for batch in read_batches(model, paths, reading, labelled=True):
        log_probabilities = links.log_probabilities(model.scores(batch.encoded), model.link)
        marks += Marks.of(batch, log_probabilities)
        meter.add(batch.encoded)
        if comparison is not None:
            comparison.add(log_probabilities.argmax(axis=1), batch.labels)
    return Evaluation(*marks.verdict(paths), meter.drifted(), meter.warnings)
