"""How well a model does on rows that it was not fitted to."""

import msgspec
import numpy as np

from logitserve.types import Floats

CONFIDENCE_BINS = 100
# Where bins of a class's probability start: hundredths, and finer steps for very rare classes.
THRESHOLDS = np.r_[0:10, 10:1000:10] / 1000
FEW_CLASSES = 20
# In standard errors. Wide, since a user picks the best-looking of many figures.
MARGIN = 2.5


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where there is nothing to take a share of."""
    result: Floats = part / np.where(whole > 0, whole, np.nan)
    return result


class Quality(msgspec.Struct, frozen=True, kw_only=True, eq=False, forbid_unknown_fields=True):
    """Every figure but `rows` counts a row by its weight.

    source: which rows these were, as a phrase.
    by_class: (3, classes): the rows of each class, those predicted as it, and those that are both.
    by_confidence: (3, CONFIDENCE_BINS): rows, their summed confidence, and those that are right.
    mistakes: (pairs, 3): true class, predicted class and rows, the commonest first.

    Format 1 has none of the rest.

    effective_rows: how many rows of equal weight would tell as much.
    mean_probability: each class's, over all the rows.
    by_probability: (3, classes, THRESHOLDS): rows by the probability that they give the class, its
        sum, and those of them that are of the class. None with more than FEW_CLASSES.
    ranking: (2, classes): the area under the ROC curve, and the average precision.
    expected_cost, baseline_cost: for a row, by the model's costs; and of the best fixed answer.
    multi_label: for such a target, the weight of all rows, and of those with no label. `accuracy`
        is then that of whole sets, `log_loss` a sum over the labels, and `mistakes` empty.
    class_losses: (2, classes): the sums of each class's log-losses, and of their squares.
    """

    source: str
    rows: int
    accuracy: float
    log_loss: float
    by_class: np.ndarray
    by_confidence: np.ndarray
    mistakes: np.ndarray
    effective_rows: float | None = None
    mean_probability: np.ndarray | None = None
    by_probability: np.ndarray | None = None
    ranking: np.ndarray | None = None
    expected_cost: float | None = None
    baseline_cost: float | None = None
    multi_label: tuple[float, float] | None = None
    class_losses: np.ndarray | None = None

    @property
    def weight(self) -> float:
        return self.multi_label[0] if self.multi_label else float(self.by_class[1].sum())

    @property
    def weighted(self) -> bool:
        return bool(self.weight != self.rows or (self.by_class % 1).any())

    @property
    def shares(self) -> Floats:
        return self.support / self.weight

    @property
    def support(self) -> Floats:
        result: Floats = self.by_class[0]
        return result

    @property
    def baseline_accuracy(self) -> float:
        """That of always answering the commonest class, or no label."""
        return self.multi_label[1] / self.weight if self.multi_label else float(self.shares.max())

    @property
    def baseline_log_loss(self) -> float:
        """That of always answering with each class's share of the rows."""
        if self.multi_label:
            shares = np.append(self.shares, 1 - self.shares)
        else:
            shares = self.support / self.support.sum()
        shares = shares[shares > 0]
        return float(shares @ np.log(1 / shares))

    @property
    def micro_f1(self) -> float:
        actual, predicted, right = self.by_class.sum(axis=1)
        return float(2 * right / (actual + predicted or 1))

    @property
    def macro_f1(self) -> float:
        """The mean over the classes that occur or are predicted."""
        f1 = self.class_figures()[:, 2]
        return float(np.nansum(f1) / max(np.sum(~np.isnan(f1)), 1))

    def class_figures(self) -> Floats:
        """(classes, 5): precision, recall, F1, AUC and average precision."""
        actual, predicted, right = self.by_class
        ranking = np.full((2, len(actual)), np.nan) if self.ranking is None else self.ranking
        return np.vstack(
            [ratio(right, np.stack([predicted, actual, (predicted + actual) / 2])), ranking]
        ).T

    def thresholds(self, index: int) -> Floats:
        """(THRESHOLDS, 5): a threshold, the share of rows that reach it, precision, recall, F1."""
        assert self.by_probability is not None
        flagged, _, found = self.by_probability[:, index, ::-1].cumsum(axis=1)[:, ::-1]
        wholes = np.stack(np.broadcast_arrays(flagged, found[0], (flagged + found[0]) / 2))
        return np.column_stack([THRESHOLDS, flagged / flagged[0], *ratio(found, wholes)])

    def class_calibration(self, index: int) -> Floats:
        """As `calibration`, for one class's probability and how often a row is of that class."""
        assert self.by_probability is not None
        tenths = THRESHOLDS.searchsorted(np.arange(10) / 10 - 1e-9)
        return _bands(np.add.reduceat(self.by_probability[:, index], tenths, axis=1))

    def calibration(self) -> Floats:
        """(bands, 3): mean confidence, accuracy and share of the rows, by tenths of confidence."""
        return _bands(self.by_confidence.reshape(3, 10, -1).sum(axis=2))

    @property
    def calibration_error(self) -> float:
        return calibration_error(self.calibration())

    def coverage(self) -> Floats:
        """(CONFIDENCE_BINS, 4): a `min_confidence`, the share of rows answered, their accuracy,
        and Wilson's lower bound on that accuracy."""
        rows, _, right = self.by_confidence[:, ::-1].cumsum(axis=1)[:, ::-1]
        answered, accuracy = rows / rows[0], ratio(right, rows).clip(0, 1)
        spread = ratio(np.array(MARGIN**2), answered * (self.effective_rows or self.rows))
        margin = np.sqrt(spread * (accuracy * (1 - accuracy) + spread / 4))
        least = (accuracy + spread / 2 - margin) / (1 + spread)
        return np.column_stack(
            [np.arange(CONFIDENCE_BINS) / CONFIDENCE_BINS, answered, accuracy, least]
        )


def calibration_error(bands: Floats) -> float:
    given, observed, share = bands.T
    return float(share @ np.abs(given - observed))


def _bands(sums: Floats) -> Floats:
    rows, probability, hits = sums[:, sums[0] > 0]
    return np.column_stack([probability / rows, hits / rows, rows / rows.sum()])
