"""Log-losses with their standard errors."""

import math

import numpy as np

from logitserve.gate.evidence import Evidence
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.model.review import Estimate
from logitserve.types import Floats

# Where it was not recorded, the variance of a row's loss is taken as this many times its mean.
VARIANCE_PER_LOSS = 3.0


def recorded(model: Model, evidence: Evidence | None) -> dict[str, Estimate]:
    """Its estimates on rows that it has not seen. Only those with the same key can be compared."""
    record = model.record
    if evidence is None and model.review is not None:
        return model.review.estimates
    qualities = {"unknown": model.quality}
    if evidence and record:
        qualities = {record.split: evidence.held_out}
        if model.quality and model.quality is not evidence.held_out:
            qualities[f"test: {model.quality.source}"] = model.quality
    found = {
        key: quality and _of_quality(quality, model, evidence) for key, quality in qualities.items()
    }
    return {key: estimate for key, estimate in found.items() if estimate}


def of_rows(losses: Floats, model: Model, evidence: Evidence) -> Estimate:
    """`losses` has one for each judged row. They are weighted as they were to train `model`."""
    rows = evidence.judged
    assert rows.weights is not None
    shares, labels = rows.weights / rows.weights.sum(), rows.labels
    if labels.ndim > 1:  # Each label is a yes or a no of its own.
        frequencies = np.clip(shares @ labels, 1e-9, 1 - 1e-9)
        log_odds = np.tile(np.log(frequencies / (1 - frequencies)), (len(labels), 1))
        baseline, usual = float(shares @ model.target.losses(log_odds, labels)), shares @ losses
    else:
        totals = np.bincount(labels, shares, len(model.classes)).astype(float)
        if (factors := _class_factors(model, evidence, totals)) is not None:
            shares = shares * factors[labels] / (factors @ totals)
        totals = np.bincount(labels, shares).astype(float)
        means = np.bincount(labels, shares * losses) / np.where(totals > 0, totals, 1)
        baseline, usual = entropy(totals), means[labels]
    error = float(np.linalg.norm(shares * (losses - usual)))
    return Estimate(float(shares @ losses), error, baseline, float(1 / (shares @ shares)))


def _class_factors(model: Model, evidence: Evidence | None, totals: Floats) -> Floats | None:
    """How training weighted each class, given their total weights. None if that is not known."""
    weighting = model.record and model.record.class_weight
    if weighting == "balanced":
        return 1 / np.where(totals > 0, totals, np.inf)
    if weighting is None:
        return np.ones(len(totals))
    return evidence.class_factors if evidence else None


def entropy(shares: Floats) -> float:
    return float(-shares @ np.log(np.where(shares > 0, shares, 1)))


def _of_quality(quality: Quality, model: Model, evidence: Evidence | None) -> Estimate | None:
    rows = quality.effective_rows or quality.rows
    if quality.class_losses is None:
        if model.record and model.record.class_weight:
            return None
        error = math.sqrt(VARIANCE_PER_LOSS * quality.log_loss / rows)
        return Estimate(quality.log_loss, error, quality.baseline_log_loss, rows)
    if (factors := _class_factors(model, evidence, quality.support)) is None:
        return None
    sums, squares = quality.class_losses
    weights = factors / (factors @ quality.support)
    loss, row_weight = float(weights @ sums), quality.weight / rows
    # Only the spread within classes counts, since the baseline allows for their frequencies.
    spread = weights**2 @ (squares - sums**2 / np.where(quality.support > 0, quality.support, 1))
    return Estimate(
        loss,
        math.sqrt(max(spread, 0) * row_weight),
        entropy(weights * quality.support),
        float(1 / (weights**2 @ quality.support * row_weight)),
    )
