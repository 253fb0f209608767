"""Drift in files, with or without labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from logitserve.drift.detector import Drift, DriftDetector
from logitserve.errors import InputError
from logitserve.ingest.scoring import open_scoring
from logitserve.io.inputs import Address
from logitserve.io.options import Reading
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.rows import Rows
from logitserve.types import Floats


class Observed(NamedTuple):
    """A batch's scores and decisions, its counts for drift, and its warnings."""

    scores: Floats
    decisions: Any
    counts: Floats
    warnings: Counts


def observe(detector: DriftDetector, rows: Rows) -> Observed:
    model, listed = detector.model, list(rows.warnings)
    scores, target, warnings = model.scores(rows, listed), model.target, Counter[Any]()
    model.input_checks.check(model.schema, rows, listed, 0, warnings)
    decisions = target.decide(target.probabilities(scores))
    counts = detector.count(rows, target.counts(decisions), warnings)
    return Observed(scores, decisions, counts, warnings)


def drift_in_files(
    model: Model, data: Sequence[Address], reading: Reading
) -> tuple[int, list[Drift] | None]:
    """The number of rows, and what has drifted."""
    detector = DriftDetector(model)
    with open_scoring(model, data, reading) as scoring:
        parts = scoring.map(lambda batch: observe(detector, batch.rows).counts)
        counts = sum(parts, np.zeros(detector.size))
    if not (rows := int(counts[0])):
        raise InputError("there are no rows to compare with training")
    return rows, detector.findings(counts)
