"""A Quality as JSON values, the same from `train` and from `evaluate`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from logitserve.evaluation.figures import threshold_classes
from logitserve.model.quality import Quality, calibration_error
from logitserve.types import Floats, Label


def _records(keys: str, rows: Floats) -> list[dict[str, Any]]:
    """A share of no rows is null."""
    values: Iterable[Any] = ([None if math.isnan(v) else v for v in row] for row in rows.tolist())
    return [dict(zip(keys.split(), row, strict=True)) for row in values]


def by_class(quality: Quality, classes: Sequence[Label]) -> list[dict[str, Any]]:
    figures = _records("precision recall f1 auc average_precision", quality.class_figures())
    entries = []
    for index, label in enumerate(classes):
        rows = float(quality.support[index])
        entry = {"class": label, **figures[index], "rows": rows if quality.weighted else int(rows)}
        if quality.mean_probability is not None:
            entry["share"] = float(quality.shares[index])
            entry["mean_probability"] = float(quality.mean_probability[index])
        if quality.by_probability is not None:
            bands = quality.class_calibration(index)
            entry["calibration_error"] = calibration_error(bands)
            entry["calibration"] = _records("probability frequency share", bands)
        entries.append(entry)
    return entries


def thresholds(quality: Quality, classes: Sequence[Label]) -> list[dict[str, Any]]:
    return [
        {"class": classes[index], **record}
        for index in threshold_classes(quality)
        for record in _records("threshold flagged precision recall f1", quality.thresholds(index))
    ]


def for_decisions(quality: Quality, classes: Sequence[Label]) -> dict[str, Any]:
    return {
        "micro_f1": quality.micro_f1,
        "macro_f1": quality.macro_f1,
        "expected_cost": quality.expected_cost,
        "by_class": by_class(quality, classes),
        "thresholds": thresholds(quality, classes),
    }


def everything(quality: Quality, classes: Sequence[Label]) -> dict[str, Any]:
    baseline = {"accuracy": quality.baseline_accuracy, "log_loss": quality.baseline_log_loss}
    if quality.baseline_cost is not None:
        baseline["expected_cost"] = quality.baseline_cost
    return {
        "rows": quality.rows,
        "accuracy": quality.accuracy,
        "log_loss": quality.log_loss,
        "baseline": baseline,
        **for_decisions(quality, classes),
        "mistakes": [
            {"class": classes[true], "predicted": classes[predicted], "rows": rows}
            for true, predicted, rows in quality.mistakes.astype(int).tolist()
        ],
        "calibration_error": quality.calibration_error,
        "calibration": _records("confidence accuracy share", quality.calibration()),
        "coverage": _records(
            "min_confidence answered accuracy accuracy_at_least", quality.coverage()
        ),
    }
