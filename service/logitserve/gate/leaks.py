"""Finding a field that gives the target away."""

import math
from collections.abc import Iterator

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.fields import Vector
from logitserve.model.model import Model
from logitserve.model.rows import Rows
from logitserve.types import Floats, Integers

MOST_MARKERS = 200


def leaking_field(model: Model, rows: Rows, labels: Integers, live_share: float) -> str | None:
    """One that alone leaves far less doubt than `live_share` of the class frequencies' doubt.

    Doubt is how often neighbours in the order of its values differ in class.
    """
    if labels.ndim > 1:
        labels = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
    shares = np.bincount(labels) / len(labels)
    expected = min(live_share, 1) * (len(labels) - 1) * (1 - shares @ shares)
    fewest, found = (expected - 2 * math.sqrt(expected)) / 2, None
    # A file may be sorted by class, and equal values keep their order.
    shuffled = np.random.default_rng(0).permutation(len(labels))
    for name, values in _candidates(model, rows, labels):
        order = shuffled[values[shuffled].argsort(kind="stable")]
        differ, tied = np.diff(labels[order]) != 0, np.diff(values[order]) == 0
        # Classes that lie apart still meet at their borders.
        borders = min(np.sum(differ & ~tied), np.count_nonzero(shares) - 1)
        if (count := differ.sum() - borders) < fewest:
            fewest, found = count, name
    return found


def _candidates(model: Model, rows: Rows, labels: Integers) -> Iterator[tuple[str, Floats]]:
    for field in model.schema.fields:
        if isinstance(values := rows[field.name], np.ndarray):
            for index, column in enumerate(values.T):
                name = field.element_name(index) if isinstance(field, Vector) else field.name
                yield name, column.astype(np.float64)
    for term in model.design.terms:
        if not term.fields[0].size and term.is_sparse:
            entries = term.columns(rows)
            assert isinstance(entries, Entries)
            yield from ((term.name, values) for values in _markers(entries, labels))


def _markers(entries: Entries, labels: Integers) -> Iterator[Floats]:
    """The column, such as a word, that best marks each class; and which of those a row has."""
    if not len(entries.columns):
        return
    owners = np.repeat(np.arange(len(labels)), np.diff(entries.starts))
    columns = np.unique(entries.columns, return_inverse=True)[1]
    sizes, counts, which = np.bincount(columns), np.bincount(labels), np.zeros(len(labels))
    for label in np.argsort(-counts)[:MOST_MARKERS].tolist():
        hits = np.bincount(columns[labels[owners] == label], minlength=len(sizes))
        marked = columns == (hits / (sizes + counts[label])).argmax()
        which[owners[marked]] = label + 1
        yield np.bincount(owners[marked], entries.values[marked], len(labels)).astype(float)
    yield which
