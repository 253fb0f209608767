"""Finding a field that gives the target away."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.fields import Vector
from logitserve.model.model import Model
from logitserve.model.rows import Rows
from logitserve.types import Floats, Integers

MOST_MARKERS, MOST_ELEMENTS = 200, 16


class Telling(NamedTuple):
    """The field that tells most about the class by itself. Of neighbours in the order of its
    values, `differ` pairs differ in class, where `by_chance` would if it told nothing."""

    name: str
    differ: int
    by_chance: float

    @property
    def doubt(self) -> float:
        return self.differ / self.by_chance

    def leaves_less_than(self, doubt: float) -> bool:
        """Less than half as much, beyond chance."""
        expected = min(doubt, 1) * self.by_chance
        return 2 * self.differ < expected - 2 * math.sqrt(expected)


def most_telling(model: Model, rows: Rows, labels: Integers) -> Telling | None:
    # Several labels in a row count as one class for each set of them.
    labels = np.unique(labels, axis=0, return_inverse=True)[1].ravel()
    shares, best = np.bincount(labels) / len(labels), None
    by_chance = float((len(labels) - 1) * (1 - shares @ shares))
    # A file may be sorted by class, and equal values keep their order.
    shuffled = np.random.default_rng(0).permutation(len(labels))
    for name, values in _candidates(model, rows, labels) if by_chance else ():
        order = shuffled[values[shuffled].argsort(kind="stable")]
        differ, tied = np.diff(labels[order]) != 0, np.diff(values[order]) == 0
        # Classes that lie apart still meet at their borders.
        count = int(differ.sum() - min(np.sum(differ & ~tied), len(shares) - 1))
        if best is None or count < best.differ:
            best = Telling(name, count, by_chance)
    return best


def _candidates(model: Model, rows: Rows, labels: Integers) -> Iterator[tuple[str, Floats]]:
    for field in model.schema.fields:
        if isinstance(values := rows[field.name], np.ndarray):
            for index in _promising(values, labels):
                name = field.element_name(index) if isinstance(field, Vector) else field.name
                yield name, values[:, index].astype(np.float64)
    for term in model.design.terms:
        if not term.fields[0].size and term.is_sparse:
            entries = term.columns(rows)
            assert isinstance(entries, Entries)
            yield from ((term.name, values) for values in _markers(entries, labels))


def _promising(values: Floats, labels: Integers) -> list[int]:
    """The columns whose variance lies most between the classes."""
    if values.shape[1] <= MOST_ELEMENTS:
        return list(range(values.shape[1]))
    centred, counts = values[labels.argsort()] - values.mean(axis=0), np.bincount(labels)
    between = (1 / counts) @ np.add.reduceat(centred, counts.cumsum() - counts) ** 2
    whole = np.einsum("ij,ij->j", centred, centred)
    return list(np.argsort(-between / np.where(whole > 0, whole, np.inf))[:MOST_ELEMENTS])


def _markers(entries: Entries, labels: Integers) -> Iterator[Floats]:
    """The column, such as a word, that best marks each class; and which of those a row has."""
    if not len(entries.columns):
        return
    owners = np.repeat(np.arange(len(labels)), np.diff(entries.starts))
    columns = np.unique(entries.columns, return_inverse=True)[1]
    sizes, counts, which = np.bincount(columns), np.bincount(labels), np.zeros(len(labels))
    classes = labels[owners]
    for label in np.argsort(-counts)[:MOST_MARKERS].tolist():
        found, hits = np.unique(columns[classes == label], return_counts=True)
        if len(found):
            marked = np.flatnonzero(
                columns == found[(hits / (sizes[found] + counts[label])).argmax()]
            )
            which[owners[marked]] = label + 1
            yield np.bincount(owners[marked], entries.values[marked], len(labels)).astype(float)
    yield which
