"""Learns what drift is measured against."""

import numpy as np

from logitserve.drift.histograms import learn_reference, reference_of
from logitserve.execution.threads import total
from logitserve.ingest.dataset import Dataset
from logitserve.model.model import Model
from logitserve.model.reference import Reference

MOST_SCORES = 2**20


def reference_for(model: Model, dataset: Dataset) -> Reference:
    """Held-out rows give the truer mix of predictions, as the model has not seen them."""
    quality, vector = model.quality, model.schema.vector
    predicted = None if quality is None or quality.weighted else quality.by_class[1]
    if vector is not None and not vector.gaps:
        # Its own summary serves, which spares the fit of a bare matrix any more work.
        return reference_of(dataset.rows, np.zeros(1), {}, predicted)
    rows = dataset.sample.features
    if predicted is None:
        target, step = model.target, max(MOST_SCORES // len(model.classes), 1)
        parts = (rows.take(np.arange(len(rows))[i : i + step]) for i in range(0, len(rows), step))
        probabilities = (target.probabilities(model.scores(part)) for part in parts)
        predicted = total(target.counts(target.decide(each)) for each in probabilities)
    return learn_reference(model.schema, rows, predicted)
