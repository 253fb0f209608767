"""Learns what drift is measured against."""

import numpy as np

from logitserve.drift.histograms import learn_reference, reference_of
from logitserve.ingest.dataset import Dataset
from logitserve.model.model import Model
from logitserve.model.reference import Reference


def reference_for(model: Model, dataset: Dataset) -> Reference:
    """Held-out rows give the truer mix of predictions, as the model has not seen them."""
    quality, vector = model.quality, model.schema.vector
    predicted = None if quality is None or quality.weighted else quality.by_class[1]
    if vector is not None and not vector.gaps:
        # Its own summary serves, which spares the fit of a bare matrix any more work.
        return reference_of(dataset.rows, np.zeros(1), {}, predicted)
    rows = dataset.sample.features
    if predicted is None:
        target = model.target
        predicted = target.counts(target.decide(target.probabilities(model.scores(rows))))
    return learn_reference(model.schema, rows, predicted)
