"""Rows that are not independent, and would flatter a model that is judged row by row."""

import math
from functools import partial
from typing import Any

import numpy as np

from logitserve.execution.blocks import Block
from logitserve.ingest.dataset import Dataset
from logitserve.model.fields import Category, Number
from logitserve.model.fingerprints import row_fingerprints
from logitserve.model.record import NEAR_COPIES
from logitserve.model.rows import Rows
from logitserve.training.keyed_splits import ByCopies, ByGroup, ByTime
from logitserve.training.near_copies import near_copies
from logitserve.training.splits import Splitter
from logitserve.types import Integers

# Repeats come by chance when the fields have fewer combinations than this for each row.
COMBINATIONS_FOR_EACH_ROW = 10
# Where a sample cannot list the copies, fewer than this for each row are not worth finding.
FEW_COPIES = 0.005
# An id has very many values, with a few rows each.
FEWEST_IDS, FEWEST_ROWS_EACH, MOST_ROWS_EACH, IDS_FOR_EACH_OF_ITS_ROWS = 20, 1.5, 100, 2
STANDARD_ERRORS = 4


def splitter_for(dataset: Dataset) -> Splitter:
    """As the user asked, or else by row with any copies kept together."""
    sample, class_rows = dataset.sample, dataset.class_rows
    if dataset.split == "time":
        return ByTime(class_rows, sample)
    if dataset.split == "group":
        return ByGroup(class_rows, sample, _given_groups)
    prints, counts = np.unique(row_fingerprints(sample.features), return_counts=True)
    whole = len(sample) == dataset.rows
    copies = _rows_each(counts, dataset.rows) - 1
    if copies <= (0 if whole else FEW_COPIES) or _repeat_by_chance(sample.features, dataset.rows):
        return Splitter(class_rows)
    return ByCopies(class_rows, sample, prints[counts > 1] if whole else None)


def repeating_id(dataset: Dataset) -> tuple[str, Splitter] | None:
    """The field that looks most like one, or else NEAR_COPIES, and the split by its values."""
    if dataset.split is not None:
        return None
    found, sample = [], dataset.sample
    for field in dataset.schema.fields:
        if not isinstance(field, Category | Number):
            continue
        values = sample.features[field.name][:, 0]
        if (values % 1).any():
            continue
        group_of = partial(_groups_in, field)
        groups = group_of(sample)
        counts = np.unique(groups[groups != 0], return_counts=True)[1]
        each = _rows_each(counts, dataset.rows * counts.sum() / len(sample))
        ids = max(len(counts), len(field.levels) if isinstance(field, Category) else 0)
        many = ids >= max(FEWEST_IDS, IDS_FOR_EACH_OF_ITS_ROWS * each)
        if not (
            many and FEWEST_ROWS_EACH <= each <= MOST_ROWS_EACH and 2 * counts.sum() > len(sample)
        ):
            continue
        # A measurement repeats too, but its neighbouring values are as alike as its equal ones.
        agreement = _agreement(values[groups != 0], sample.labels[groups != 0])
        if isinstance(field, Category) or agreement > STANDARD_ERRORS:
            found.append((agreement, field.name, group_of))
    if found:
        _, name, group_of = max(found, key=lambda each: each[0])
        return name, ByGroup(dataset.class_rows, sample, group_of)
    if _repeat_by_chance(sample.features, dataset.rows) or not (alike := near_copies(dataset)):
        return None
    few = len(np.unique(alike(sample))) < FEWEST_IDS
    return None if few else (NEAR_COPIES, ByGroup(dataset.class_rows, sample, alike))


def _given_groups(batch: Block) -> Any:
    return batch.keys


def _groups_in(field: Category | Number, batch: Block) -> Integers:
    """A gap or a level that was seen only once is no group."""
    rows: Rows = batch.features
    values, alone = rows[field.name], rows.missing(field.name)
    if isinstance(field, Category):
        alone = alone | (values[:, 0] >= len(field.levels))
    return np.where(alone, 0, row_fingerprints(Rows({}, values + 0.5, {})))


def _rows_each(counts: Integers, all_rows: float) -> float:
    """How many of all the rows share a typical row's value, given a sample's counts."""
    sampled = max(int(counts.sum()), 2)
    return 1 + float(counts @ (counts - 1)) / sampled * (all_rows - 1) / (sampled - 1)


def _repeat_by_chance(rows: Rows, all_rows: int) -> bool:
    """Whether the fields have so few values that repeats are to be expected."""
    combinations = math.inf if rows.objects else 1.0
    for column in rows.numbers.T:
        if combinations > COMBINATIONS_FOR_EACH_ROW * all_rows:
            break
        shares = np.unique(column, return_counts=True)[1] / len(rows)
        combinations /= float(shares @ shares)
    return combinations <= COMBINATIONS_FOR_EACH_ROW * all_rows


def _agreement(values: np.ndarray, labels: Integers) -> float:
    """In standard errors, how much more equal values share a class than adjacent ones do."""
    shuffled = np.random.default_rng(0).permutation(len(values))  # Rows may be sorted by class.
    order = shuffled[values[shuffled].argsort(kind="stable")]
    equal, ordered = np.diff(values[order]) == 0, labels[order].reshape(len(order), -1)
    same = (ordered[1:] == ordered[:-1]).mean(axis=1)
    variance = same.var() * (1 / equal.sum() + 1 / (~equal).sum()) if 0 < equal.mean() < 1 else 0
    return (
        float((same[equal].mean() - same[~equal].mean()) / math.sqrt(variance)) if variance else 0
    )
