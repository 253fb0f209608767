"""A Quality as tables of text, the same in the report and in a terminal."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from logitserve.model.quality import CONFIDENCE_BINS, Quality
from logitserve.types import Floats, Label

# The first row holds the headings.
Table: TypeAlias = list[list[str]]

# With more classes than this, lists put the worst first and the confusion matrix is no table.
FEW_CLASSES = 20
THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def count(rows: float) -> str:
    """Weighted rows need not be whole."""
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"


def headline(quality: Quality) -> Table:
    return [
        ["", "Model", "Majority baseline"],
        ["Accuracy", f"{quality.accuracy:.4f}", f"{quality.baseline_accuracy:.4f}"],
        ["Log-loss", f"{quality.log_loss:.4f}", f"{quality.baseline_log_loss:.4f}"],
    ]


def by_class(quality: Quality, classes: Sequence[Label]) -> Table:
    figures = quality.class_figures()
    many = len(classes) > FEW_CLASSES
    order = np.argsort(figures[:, 2], kind="stable") if many else range(len(classes))
    rows = [[str(classes[k]), *map(share, figures[k]), count(quality.support[k])] for k in order]
    return [
        ["Class (worst first)" if many else "Class", "Precision", "Recall", "F1", "Rows"],
        *rows,
    ]


def confusion_matrix(quality: Quality) -> Floats:
    """True classes down, predicted ones across."""
    matrix = np.diag(quality.by_class[2])
    true, predicted = quality.mistakes[:, :2].astype(int).T
    matrix[true, predicted] = quality.mistakes[:, 2]
    return matrix


def confusion(quality: Quality, classes: Sequence[Label]) -> Table:
    lines = zip(classes, confusion_matrix(quality), strict=True)
    rows = [[str(label), *map(count, line)] for label, line in lines]
    return [["True \\ predicted", *map(str, classes)], *rows]


def commonest_mistakes(quality: Quality, classes: Sequence[Label]) -> Table:
    rows = [
        [str(classes[int(true)]), str(classes[int(predicted)]), count(weight)]
        for true, predicted, weight in quality.mistakes[:FEW_CLASSES]
    ]
    return [["True class", "Mistaken for", "Rows"], *rows]


def calibration(quality: Quality) -> Table:
    rows = [list(map(share, band)) for band in quality.calibration()]
    return [["Confidence", "Accuracy", "Share of rows"], *rows]


def coverage(quality: Quality) -> Table:
    chosen = quality.coverage()[[round(least * CONFIDENCE_BINS) for least in THRESHOLDS]]
    rows = [[f"{least:g}", share(answered), share(right)] for least, answered, right in chosen]
    return [["min_confidence", "Share answered", "Accuracy"], *rows]
