"""All the tests for one model."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from logitserve.drift.histograms import HistogramTest
from logitserve.drift.moments import MomentTest
from logitserve.drift.significance import contrast, critical_z, mix_changed, share_changes
from logitserve.drift.words import WordTest
from logitserve.model.fields import Text
from logitserve.model.input_checks import Counts
from logitserve.model.model import Model
from logitserve.model.rows import Rows
from logitserve.types import Floats

LEAST_WARNED = 0.1  # As a share of the rows.
# Clean rows can often get these, so they are left to tests that know what to expect.
TESTED_OTHERWISE = ("unseen_category", "unexpected_gap", "no_known_word")


class Drift(NamedTuple):
    """`field` is None for the mix of classes."""

    field: str | None
    message: str


class DriftDetector:
    """`count` makes `size` numbers of some rows. They add up, and `findings` judges their sum."""

    def __init__(self, model: Model) -> None:
        self.model, schema, reference = model, model.schema, model.reference
        self.tests: list[HistogramTest | MomentTest | WordTest] = []
        if reference is not None:
            binned = {name for name, _ in reference.measures}
            others = [f for group in schema.measurements for f in group if f.name not in binned]
            columns = sum(np.size(field.mean) for field in others)
            texts = {field.name: field for field in schema.fields if isinstance(field, Text)}
            self.tests += [WordTest(texts[common.field], common) for common in reference.words]
            self.tests.append(HistogramTest(schema, reference))
            self.tests += [MomentTest(field, model.input_checks.rows, columns) for field in others]
        # The rows, each class's predictions, each field's warnings, and then each test's counts.
        sizes = [1, len(model.classes), len(schema.fields), *(test.size for test in self.tests)]
        *self._cuts, self.size = accumulate(sizes)

    def count(self, rows: Rows, predicted: Floats, warnings: Counts) -> Floats:
        """`predicted` has the number of rows that were given each class."""
        schema = self.model.schema
        warned = np.zeros(len(schema.fields))
        for (name, kind), count in warnings.items():
            if kind not in TESTED_OTHERWISE and (name or len(schema.fields) == 1):
                warned[schema.places[name].number if name else 0] += count
        return np.concatenate(
            [[len(rows)], predicted, warned, *(t.count(rows) for t in self.tests)]
        )

    def findings(self, counts: Floats, labelled: Floats | None = None) -> list[Drift] | None:
        """One for each field that drifted, in order. None for a model that was trained elsewhere.

        `labelled` has the number of rows that truly are of each class, if that is known.
        """
        if (reference := self.model.reference) is None:
            return None
        (total,), predicted, warned, *parts = np.split(counts, self._cuts)
        if not (rows := int(total)):
            return []
        model, found = self.model, dict[str, str]()
        for test, part in zip(self.tests, parts, strict=True):
            for name, message in test.findings(part, rows):
                found.setdefault(name, message)
        for field, count in zip(model.schema.fields, warned, strict=True):
            if count > 2 + LEAST_WARNED * rows + 3 * (LEAST_WARNED * rows) ** 0.5:
                found.setdefault(field.name, f"{min(count / rows, 1):.0%} of rows have a warning")
        drifts = [Drift(f.name, found[f.name]) for f in model.schema.fields if f.name in found]
        mixes = [_mix(model, predicted, reference.predicted, predicted=True)]
        if labelled is not None and model.record is not None:
            mixes.append(_mix(model, labelled, np.array(model.record.class_rows), predicted=False))
        return drifts + [Drift(None, "; ".join(filter(None, mixes)))] * any(mixes)


def _mix(model: Model, counts: Floats, was: Floats | None, *, predicted: bool) -> str | None:
    if was is None or not counts.any():
        return None
    z, rows = critical_z(4 * len(model.classes)), counts.sum()
    if not (share_changes(counts, rows, was, was.sum(), z).any() or mix_changed(counts, was, z)):
        return None
    now, before = counts / rows, was / was.sum()
    gainer = int(np.argmax(now - before))
    unit = model.target.counted(predicted=predicted)
    return contrast(repr(model.classes[gainer]), now[gainer], before[gainer], unit)
