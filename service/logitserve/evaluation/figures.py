"""A Quality as tables of text, the same in the report and in a terminal."""

import math
import shlex
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from logitserve.model.model import Model
from logitserve.model.quality import (
    CONFIDENCE_BINS,
    FEW_CLASSES,
    THRESHOLDS,
    Quality,
    calibration_error,
)
from logitserve.types import Floats, Integers, Label

# The first row holds the headings.
Table: TypeAlias = list[list[str]]

CONFIDENCES = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
ROUND_THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
# A class is rare with less than this much of an even share of the rows.
RARE = 0.5
MOST_RARE = 3
MOST_CONFUSED = 12
# Past this many characters in all, the confusion matrix numbers its columns.
WIDEST_HEADINGS = 70
UNKNOWN = "(not a class of the model)"


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def count(rows: float) -> str:
    """Weighted rows need not be whole."""
    return f"{rows:,.0f}" if rows >= 100 else f"{rows:.3g}"


def unit(quality: Quality) -> str:
    return "Weight" if quality.weighted else "Rows"


def headline(quality: Quality) -> Table:
    rows = [
        ["", "Model", "Majority baseline"],
        ["Accuracy", f"{quality.accuracy:.4f}", f"{quality.baseline_accuracy:.4f}"],
        ["Log-loss", f"{quality.log_loss:.4f}", f"{quality.baseline_log_loss:.4f}"],
    ]
    if quality.multi_label:
        rows[0][2], rows[1][0] = "Baseline", "All labels right"
        rows[1:1] = [
            ["Micro-F1", f"{quality.micro_f1:.4f}", "-"],
            ["Macro-F1", f"{quality.macro_f1:.4f}", "-"],
        ]
    if quality.expected_cost is not None:
        rows[0][2] = "Baseline"
        rows.append(
            ["Expected cost", f"{quality.expected_cost:.5g}", f"{quality.baseline_cost:.5g}"]
        )
    return rows


def by_class(quality: Quality, classes: Sequence[Label]) -> Table:
    figures, many = quality.class_figures(), len(classes) > FEW_CLASSES
    shown = 3 if quality.ranking is None else 5
    # A class with no row to be judged on is not among the worst.
    f1 = np.where(quality.support > 0, figures[:, 2], np.inf)
    rows = [
        [str(classes[k]), *map(share, figures[k, :shown]), count(quality.support[k])]
        if quality.support[k]
        else [f"{classes[k]} (no row to judge by)", *["-"] * shown, "0"]
        for k in (np.argsort(f1, kind="stable") if many else range(len(classes)))
    ]
    unknown = 0 if quality.multi_label else quality.weight - quality.support.sum()
    if unknown > 1e-9 * quality.weight:
        rows.insert(0 if many else len(rows), [UNKNOWN, *["-"] * shown, count(unknown)])
    names = ["Precision", "Recall", "F1", "AUC", "Average precision"][:shown]
    return [["Class (worst first)" if many else "Class", *names, unit(quality)], *rows]


def confusion_matrix(quality: Quality, chosen: Integers) -> Floats:
    """Among the `chosen` classes, which are sorted: true ones down, predicted ones across."""
    matrix, cells = np.diag(quality.by_class[2, chosen]), quality.mistakes[:, :2].astype(int)
    among = np.isin(cells, chosen).all(axis=1)
    matrix[*chosen.searchsorted(cells[among]).T] = quality.mistakes[among, 2]
    return matrix


def confused(quality: Quality) -> Integers:
    """Every class if there are few, or else those in the commonest mistakes."""
    if (classes := len(quality.support)) <= FEW_CLASSES:
        return np.arange(classes)
    named = dict.fromkeys(quality.mistakes[:, :2].astype(int).ravel().tolist())
    return np.sort(np.array(list(named)[:MOST_CONFUSED], int))


def confusion(quality: Quality, classes: Sequence[Label]) -> Table:
    chosen = confused(quality)
    matrix, headings = confusion_matrix(quality, chosen), [str(classes[k]) for k in chosen]
    names = list(headings)
    if sum(map(len, names)) > WIDEST_HEADINGS:
        headings = [f"[{number}]" for number in range(1, len(names) + 1)]
        names = list(map("{} {}".format, headings, names))
    rows = [[name, *map(count, line)] for name, line in zip(names, matrix, strict=True)]
    if len(chosen) == len(classes):
        unknown = quality.by_class[1] - matrix.sum(axis=0)
        unknown[unknown < 1e-9 * quality.weight] = 0
        rows += [[UNKNOWN, *map(count, unknown)]] * bool(unknown.any())
    return [["True \\ predicted", *headings], *rows]


def commonest_mistakes(quality: Quality, classes: Sequence[Label]) -> Table:
    rows = [
        [str(classes[int(true)]), str(classes[int(predicted)]), count(weight)]
        for true, predicted, weight in quality.mistakes[:FEW_CLASSES]
    ]
    return [["True class", "Mistaken for", unit(quality)], *rows]


def rare_classes(quality: Quality) -> list[int]:
    """The few rarest, if their thresholds are known."""
    shares = quality.shares
    rare = [k for k in np.argsort(shares).tolist() if 0 < shares[k] < RARE / len(shares)]
    return [] if quality.by_probability is None or quality.multi_label else rare[:MOST_RARE]


def threshold_classes(quality: Quality) -> list[int]:
    """Two classes can always be given a threshold, so the smaller counts too."""
    two = len(quality.support) == 2 and not quality.multi_label
    if two and quality.by_probability is not None and quality.support.all():
        return [1 - int(quality.support.argmax())]
    return rare_classes(quality)


def thresholds(quality: Quality, index: int) -> Table:
    """Round thresholds from well under the class's share, and the one with the highest F1."""
    curve = quality.thresholds(index)
    chosen = np.isin(THRESHOLDS, ROUND_THRESHOLDS) & (quality.shares[index] / 5 <= THRESHOLDS)
    chosen[best := 1 + int(curve[1:, 4].argmax())] = True
    rows = [
        [f"{curve[step, 0]:g}" + " (best F1)" * (step == best), *map(share, curve[step, 1:])]
        for step in np.flatnonzero(chosen & (curve[:, 1] > 0)).tolist()
    ]
    return [["Threshold", "Share flagged", "Precision", "Recall", "F1"], *rows]


def calibration(quality: Quality) -> Table:
    rows = [list(map(share, band)) for band in quality.calibration()]
    return [["Confidence", "Accuracy", f"Share of {unit(quality).lower()}"], *rows]


def calibration_by_class(quality: Quality, classes: Sequence[Label]) -> Table:
    """Empty if it is unknown. With many classes, those furthest off come first."""
    if (given := quality.mean_probability) is None:
        return []
    heading = ["Class", "True share", "Mean probability"]
    rows = [
        [str(c), f"{s:.4f}", f"{p:.4f}"]
        for c, s, p in zip(classes, quality.shares, given, strict=True)
    ]
    if quality.by_probability is None:
        order = np.argsort(-np.abs(given - quality.shares), kind="stable")
        return [["Class (furthest off first)", *heading[1:]], *(rows[k] for k in order)]
    errors = (f"{calibration_error(quality.class_calibration(k)):.4f}" for k in range(len(rows)))
    return [[*heading, "Mean error"], *([*row, e] for row, e in zip(rows, errors, strict=True))]


def coverage(quality: Quality) -> Table:
    chosen = quality.coverage()[[round(least * CONFIDENCE_BINS) for least in CONFIDENCES]]
    rows = [[f"{least:g}", *map(share, rest)] for least, *rest in chosen]
    return [["min_confidence", "Share answered", "Accuracy", "At least"], *rows]


def class_weight_warning(model: Model) -> str | None:
    """Class weights bend the probabilities, which the calibration of the winner alone can hide."""
    record, quality = model.record, model.quality
    if record is None or record.class_weight is None:
        return None
    text, index = "Class weights make the probabilities untrue", int(np.argmin(record.class_rows))
    actual = record.class_rows[index] / record.rows
    if quality is not None and (given := quality.mean_probability) is not None:
        index = int((given - quality.shares).argmax())
        actual = quality.shares[index]
        text += f": {model.classes[index]!r} is {actual:.1%} of the rows, and is given"
        text += f" {given[index]:.1%} on average"
    rule = "costs (--costs)"
    if len(model.classes) == 2:
        rule = f"a threshold (--threshold {shlex.quote(f'{model.classes[index]}={actual:.2g}')})"
    return (
        f"{text}. For much the same decisions with true probabilities, use {rule} in their place."
    )
