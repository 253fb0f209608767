"""Groups that no id names, such as one patient's visits, or texts that differ by a word.

A few rows are compared with all the others first, so data that has no such groups costs little.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.ingest.dataset import Dataset, KeyRule
from logitserve.model.entries import Entries, starts_of
from logitserve.model.fields import Category, Date
from logitserve.model.fingerprints import row_fingerprints
from logitserve.model.rows import Distinct, Rows
from logitserve.model.schema import Schema
from logitserve.model.terms.tokenising import split_at_spaces, words_in
from logitserve.model.terms.words import tally
from logitserve.types import Floats, Integers

FEWEST_ROWS, MOST_COPIES = 100, 100
MOST_COLUMNS, MOST_CHARACTERS, MOST_ENTRIES, CHUNK_CELLS = 64, 2**21, 2**20, 2**19
# Rows are taken in the order of their fingerprints, so the first are as good as random.
FIRST_PROBES, PROBES = 16, 320
# The share of the rows that must have near-copies, and of a fixed column's values that they share.
LEAST_SHARE, FIXED_SHARE = 0.4, 0.8
# How many times the squared distance of a row's furthest near-copy the next row's must be.
DENSE_GAP, SPARSE_GAP = 5, 1.5
TIMES_CHANCE, TIMES_AS_ALIKE, STANDARD_ERRORS = 3, 10, 4

# From the numbers of some rows, the others by distance, and how many of those are near-copies.
Finder = Callable[[Integers], tuple[Integers, Integers]]


def near_copies(dataset: Dataset) -> KeyRule | None:
    """What gives a batch's groups, if there are any whose class a model could learn by heart."""
    schema, sample = dataset.schema, dataset.sample
    prints, firsts = np.unique(row_fingerprints(rows := sample.features), return_index=True)
    if len(prints) < FEWEST_ROWS:
        return None
    labels = sample.labels[firsts].reshape(len(firsts), -1)
    scalars = _some([schema.places[f.name].span.start for f in schema.fields if f.size == 1])
    table = np.ascontiguousarray(rows.numbers[np.ix_(firsts, scalars)].T)
    if len(fixed := _fixed_columns(table)):
        group_of = partial(_by_columns, scalars[fixed])
        if _share_a_class(partial(_in_the_group, table, group_of(sample)[firsts]), labels):
            return group_of
    # Only sampled rows can be given a group by their distances.
    for points in _points(schema, rows, firsts) if len(sample) == dataset.rows else ():
        if _share_a_class((space := Space(points)).before_a_gap, labels):
            return partial(_by_fingerprint, prints, space.groups())
    return None


def _share_a_class(find: Finder, labels: np.ndarray) -> bool:
    """Whether many rows have near-copies, which have their class far more often than the next."""

    def differences(probes: Integers) -> np.ndarray:
        nearest, copies = find(probes)
        (has,) = copies.nonzero()
        pairs = nearest[has, [copies[has] - 1, copies[has]]]
        return np.asarray((labels[pairs] != labels[probes[has]]).any(axis=2))

    own, other = differences(np.arange(FIRST_PROBES))
    if len(own) < LEAST_SHARE * FIRST_PROBES or 3 * own.sum() > other.sum() + 1:
        return False
    own, other = np.hstack([*map(differences, _chunks(PROBES, len(labels)))]).sum(axis=1)
    return bool(other > TIMES_AS_ALIKE * own and other - own > STANDARD_ERRORS * other**0.5)


def _fixed_columns(table: Floats) -> Any:
    """Those that a row shares with the one most like it, if far more rows do than by chance."""
    probes = np.arange(FIRST_PROBES)
    distances = _by_shared_values(table, probes)
    distances[probes, probes] = np.inf
    shared = table[:, probes] == table[:, distances.argmin(axis=1)]
    (fixed,) = (shared.mean(axis=1) >= FIXED_SHARE).nonzero()
    equal, rows = table[fixed][:, probes, None] == table[fixed][:, None], table.shape[1]
    by_chance = rows * ((np.count_nonzero(equal, axis=2) - 1) / rows).prod(axis=0)
    copies = equal.all(axis=0).sum(axis=1) - 1
    return fixed if (copies > TIMES_CHANCE * by_chance).mean() > LEAST_SHARE else fixed[:0]


def _by_shared_values(table: Floats, probes: Integers) -> Floats:
    """The log of the chance that a row shares with a probe all the values that it does."""
    distances = np.zeros((len(probes), table.shape[1]), np.float32)
    for column in table:
        equal = (column[probes, None] == column).astype(np.float32)
        equal *= np.log(equal.mean(axis=1, keepdims=True))
        distances += equal
    return distances


def _in_the_group(table: Floats, groups: Integers, probes: Integers) -> tuple[Integers, Integers]:
    is_copy = groups[probes, None] == groups
    nearest, _ = _nearest(np.where(is_copy, -1e30, _by_shared_values(table, probes)), probes)
    copies = is_copy.sum(axis=1) - 1
    return nearest, copies * (copies < nearest.shape[1])


def _nearest(distances: Floats, probes: Integers) -> tuple[Integers, Floats]:
    """As many other rows as the largest group could have, and their distances."""
    each, most = np.arange(len(probes))[:, None], min(MOST_COPIES, distances.shape[1] // 20)
    distances[each[:, 0], probes] = np.inf
    nearest = distances.argpartition(most, axis=1)[:, : most + 1]
    nearest = nearest[each, distances[each, nearest].argsort(axis=1)]
    return nearest, distances[each, nearest]


class Space:
    """Rows as points, dense or sparse. Distances are squared."""

    def __init__(self, points: Any) -> None:
        self.points, self.squares = points, (points * points).sum(axis=1)
        self.is_dense = isinstance(points, np.ndarray)
        self.across = points.T if self.is_dense else points.T.tocsr()
        self.gaps: list[float] = []  # The middle of each that has been found.

    def distances(self, probes: Integers) -> Any:
        products = self.points[probes] @ self.across
        products = products if self.is_dense else products.toarray()
        return self.squares + self.squares[probes, None] - 2 * products

    def before_a_gap(self, probes: Integers) -> tuple[Integers, Integers]:
        nearest, apart = _nearest(self.distances(probes), probes)
        near, far = apart[:, :-1], apart[:, 1:]
        is_gap = far > (DENSE_GAP if self.is_dense else SPARSE_GAP) * near + 1e-4
        copies = (is_gap * np.arange(1, apart.shape[1])).max(axis=1)
        last = copies.nonzero()[0], copies[copies > 0] - 1
        self.gaps += ((near[last] + far[last]) / 2).tolist()
        return nearest, copies

    def groups(self) -> Integers:
        """Each row's, from 1. A row joins the first that is nearer than the usual gap."""
        from scipy.sparse import csgraph, csr_array

        rows, reach = len(self.squares), np.median(self.gaps)
        firsts = [(self.distances(some) < reach).argmax(axis=1) for some in _chunks(rows, rows)]
        links = csr_array((np.ones(rows), np.hstack(firsts), np.arange(rows + 1)), (rows, rows))
        _, groups = csgraph.connected_components(links, directed=False)
        return np.asarray(groups + 1, np.int64)


def _points(schema: Schema, rows: Rows, chosen: Integers) -> Iterator[Any]:
    """The rows by all their measurements, then by each text, picture and sparse vector."""
    spans = (schema.places[f.name].span for f in schema.fields if type(f) not in (Category, Date))
    measured = _some([place for span in spans for place in range(span.start, span.stop)])
    if len(measured) > 1:
        are_pixels = bool(schema.vector and schema.vector.pixels)
        yield _standardised(rows.numbers[np.ix_(chosen, measured)], together=are_pixels)
    for column in rows.objects.values():
        if isinstance(column, np.ndarray):
            yield _standardised(
                column[np.ix_(chosen, _some(range(column.shape[1])))], together=True
            )
        elif isinstance(column, Distinct):
            yield _tf_idf(_words(column).take(chosen))
        elif len(column.columns) <= MOST_ENTRIES:
            yield _tf_idf(column.take(chosen))


def _standardised(values: np.ndarray, *, together: bool) -> Floats:
    """Pixels share one scale, lest the noise in those that are never lit should count."""
    centred = values - values.mean(axis=0)
    points = centred / (centred.std(axis=None if together else 0) + 1e-300)
    return np.asarray(points.clip(-4, 4), np.float32)


def _words(texts: Distinct) -> Entries:
    length = MOST_CHARACTERS // len(texts.values)
    found = words_in(split_at_spaces([(text or "")[:length] for text in texts.values]))
    holders, words, _ = tally(found.owners, found.codes)
    starts = starts_of(np.bincount(holders, minlength=len(texts.values)))
    return Entries(starts, words, np.ones(len(words))).take(texts.codes)


def _tf_idf(entries: Entries) -> Any:
    """Of which columns each row has. One that only one row has ties it to no other."""
    from scipy import sparse

    sizes, holders = np.diff(entries.starts), np.bincount(entries.columns, minlength=1)
    values = (np.log(len(sizes) / holders.clip(1)) * (holders > 1))[entries.columns]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    values /= np.sqrt(np.bincount(owners, values**2, len(sizes)))[owners] + 1e-300
    parts = values.astype(np.float32), entries.columns, entries.starts
    return sparse.csr_array(parts, (len(sizes), len(holders)))


def _by_fingerprint(prints: Integers, groups: Integers, batch: Block) -> Integers:
    return groups.take(prints.searchsorted(row_fingerprints(batch.features)), mode="clip")


def _by_columns(columns: Integers, batch: Block) -> Integers:
    return row_fingerprints(Rows({}, batch.features.numbers.take(columns, axis=1) + 0.5, {}))


def _chunks(probes: int, rows: int) -> list[Integers]:
    return np.array_split(np.arange(min(probes, rows)), probes * rows // CHUNK_CELLS + 1)


def _some(columns: Any) -> Integers:
    return np.array(columns[:: len(columns) // (MOST_COLUMNS + 1) + 1], np.intp)
