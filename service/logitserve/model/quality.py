"""How well a model does on rows that it was not fitted to."""

import msgspec
import numpy as np

from logitserve.types import Floats

CONFIDENCE_BINS = 100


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
    """

    source: str
    rows: int
    accuracy: float
    log_loss: float
    by_class: np.ndarray
    by_confidence: np.ndarray
    mistakes: np.ndarray

    @property
    def support(self) -> Floats:
        result: Floats = self.by_class[0]
        return result

    @property
    def baseline_accuracy(self) -> float:
        """That of always answering the commonest class."""
        return float(self.support.max() / self.by_class[1].sum())

    @property
    def baseline_log_loss(self) -> float:
        """That of always answering with each class's share of the rows."""
        shares = self.support[self.support > 0] / self.support.sum()
        return float(shares @ np.log(1 / shares))

    def class_figures(self) -> Floats:
        """(classes, 3): precision, recall and F1."""
        actual, predicted, right = self.by_class
        return ratio(right, np.stack([predicted, actual, (predicted + actual) / 2])).T

    def calibration(self) -> Floats:
        """(bands, 3): mean confidence, accuracy and share of the rows, by tenths of confidence."""
        bands = self.by_confidence.reshape(3, 10, -1).sum(axis=2)
        rows, confidence, right = bands[:, bands[0] > 0]
        return np.column_stack([confidence / rows, right / rows, rows / rows.sum()])

    @property
    def calibration_error(self) -> float:
        confidence, accuracy, share = self.calibration().T
        return float(share @ np.abs(confidence - accuracy))

    def coverage(self) -> Floats:
        """(CONFIDENCE_BINS, 3): a `min_confidence`, the share of rows answered, their accuracy."""
        rows, _, right = self.by_confidence[:, ::-1].cumsum(axis=1)[:, ::-1]
        thresholds = np.arange(CONFIDENCE_BINS) / CONFIDENCE_BINS
        return np.column_stack([thresholds, rows / rows[0], ratio(right, rows)])
