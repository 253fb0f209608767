"""From the counts of a multi-label target's cells to its labels."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from logitserve.errors import InputError
from logitserve.ingest.dataset import LabelSets
from logitserve.ingest.learning.spellings import merge_spellings
from logitserve.ingest.learning.target import Classes
from logitserve.model.label_sets import labels_in
from logitserve.model.labels import check_classes, index_labels


def learn_label_sets(
    target: str, cells: Iterable[tuple[str, int]], separator: str, case: str | None
) -> tuple[Classes, list[str]]:
    """`cells` are the distinct ones, each with its number of rows."""
    counts, spellings = dict(cells), Counter[str]()
    parts = {cell: labels_in(cell, separator) for cell in counts}
    for cell, rows in counts.items():
        spellings.update(dict.fromkeys(parts[cell], rows))
    names = merge_spellings(target, spellings.items(), case)
    if len(names.rows) < 2:
        raise InputError("a target of several labels needs at least two different ones")
    labels, indices = index_labels(list(names.rows), from_file=True)
    check_classes(labels, [sum(counts.values())])
    index = dict(zip(names.rows, indices.tolist(), strict=True))
    by_cell = {cell: sorted({index[names.of[part]] for part in parts[cell]}) for cell in counts}
    label_rows = np.zeros(len(labels), int)
    for cell, rows in counts.items():
        label_rows[by_cell[cell]] += rows
    sets = LabelSets(separator, tuple(label_rows.tolist()))
    return Classes(labels, (sum(counts.values()),), by_cell, sets), names.notes
