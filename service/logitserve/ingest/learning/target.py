"""From the counts of a target's spellings to classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.ingest.dataset import LabelSets
from logitserve.ingest.learning.spellings import FINAL_MARKS, merge_spellings
from logitserve.ingest.profile.counts import Counts
from logitserve.model.fields.spelling import (
    MISSING,
    MISSING_QUANTITY,
    as_text,
    fold,
    is_number,
    shown,
)
from logitserve.model.labels import check_classes, index_labels
from logitserve.model.names import listed
from logitserve.options import spell
from logitserve.types import Label

DRESSED_INTEGER = re.compile(r"\+[0-9]{1,15}|-?[0-9]\.[0-9]+e\+0[0-9]")


@dataclass(frozen=True)
class Classes:
    """`indices` gives the class of each spelling in the files or, with `sets`, its labels."""

    labels: tuple[Label, ...]
    rows: tuple[int, ...]
    indices: dict[str, Any]
    sets: LabelSets | None = None

    def of(self, spellings: Sequence[str]) -> np.ndarray:
        """Each one's class or, with `sets`, a row of booleans."""
        if not self.sets:
            return np.array([self.indices[spelling] for spelling in spellings])
        members = np.zeros((len(spellings), len(self.labels)), bool)
        for row, spelling in zip(members, spellings, strict=True):
            row[self.indices[spelling]] = True
        return members


def label_text(spelling: str) -> str:
    """1, +1, 1.0 and NumPy's 1.000e+00 are one label."""
    text = as_text(spelling)
    return (
        as_text(float(text)) if DRESSED_INTEGER.fullmatch(text) and float(text) % 1 == 0 else text
    )


def missing_labels(target: str, counts: Counts, na_label: str | None) -> tuple[str, ...]:
    """The spellings that mean a row has no label."""
    _refuse_ids(counts)
    if na_label == "class":
        return ()
    spellings = [spelling for spelling, _ in counts.items()]
    marks = [spelling for spelling in spellings if fold(spelling) in MISSING_QUANTITY]
    others = set(spellings).difference(marks)
    if na_label == "missing" or (len(others) > 1 and all(map(is_number, others))):
        numeric = all(map(is_number, others))
        return tuple(mark for mark in marks if numeric or fold(mark) in MISSING)
    if doubtful := [mark for mark in marks if fold(mark) in MISSING]:
        raise InputError(
            f"the target {shown(target)} holds {listed(doubtful)}: is that a class, or a missing "
            f"label? Say which with {spell('na_label', 'class')} or {spell('na_label', 'missing')}"
        )
    return ()


def learn_classes(target: str, counts: Counts, case: str | None) -> tuple[Classes, list[str]]:
    # A truth value is True in one format, TRUE in another and true in a third.
    truths = case != "keep" and {fold(text) for text, _ in counts.items()} <= {"true", "false"}
    names = merge_spellings(target, counts.items(), "merge" if truths else case)
    plain = list(map(fold if truths else label_text, names.rows))
    labels, indices = index_labels(plain, from_file=True)
    if not (truths or all(isinstance(label, int) for label in labels)):
        labels, indices = index_labels(list(names.rows), from_file=True)
    rows = np.bincount(indices, list(names.rows.values()), len(labels)).astype(int).tolist()
    check_classes(labels, rows)
    index = dict(zip(names.rows, indices.tolist(), strict=True))
    classes = Classes(labels, tuple(rows), {s: index[name] for s, name in names.of.items()})
    folded = set(map(fold, names.rows))
    slips = [name for name in names.rows if name[-1] in FINAL_MARKS and fold(name[:-1]) in folded]
    doubt = f"Classes that differ from another only by a final mark: {listed(slips)}. A slip?"
    return classes, names.notes + [doubt] * bool(slips)


def _refuse_ids(counts: Counts) -> None:
    """Before any work on each spelling, so that the refusal is quick."""
    spellings = len(counts.merged[0])
    if counts.forgotten:
        raise InputError(
            f"the target has over {spellings:,} different values, so it looks like an id or a "
            "quantity, not a class; choose another target, or group its values"
        )
    if spellings > 1000:
        check_classes(range(spellings), [counts.rows])
