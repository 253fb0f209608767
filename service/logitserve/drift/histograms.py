"""Each field's gaps and histograms, against the Reference's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from logitserve.drift.measures import EDGES, FOR_KIND, MEASURES, Measure
from logitserve.drift.significance import contrast, critical_z, mix_changed, share_changes
from logitserve.drift.words import learn_words
from logitserve.model.fields import Text
from logitserve.model.reference import CommonWords, Reference
from logitserve.model.rows import Rows
from logitserve.model.schema import Schema
from logitserve.types import Floats

LEAST_SPAN_CHANGE = 0.06
MOSTLY = 0.9


def learn_reference(schema: Schema, rows: Rows, predicted: Floats | None) -> Reference:
    histograms = {}
    for field in schema.fields:
        for name in FOR_KIND.get(field.kind, ()):
            if len(values := _sorted_values(measure := MEASURES[name](field), rows)):
                edges = np.append(measure.edges(values), [np.inf])
                histograms[field.name, name] = edges, values.searchsorted(edges)
    words = [learn_words(field, rows) for field in schema.fields if isinstance(field, Text)]
    return reference_of(len(rows), _gaps(rows), histograms, predicted, words)


def reference_of(
    rows: int,
    gaps: Floats,
    histograms: Mapping[tuple[str, str], tuple[Any, Any]],
    predicted: Floats | None,
    words: Sequence[CommonWords] = (),
) -> Reference:
    """Each histogram is edges that end at infinity, and the rows below each."""
    edges, below = np.empty((2, len(histograms), EDGES))
    for index, (own_edges, counts) in enumerate(histograms.values()):
        padded = np.minimum(np.arange(EDGES), len(counts) - 1)
        edges[index], below[index] = own_edges[padded], counts[padded]
    measures = tuple(histograms)
    return Reference(
        rows=rows,
        gaps=gaps,
        measures=measures,
        edges=edges,
        below=below,
        predicted=predicted,
        words=tuple(words),
    )


class HistogramTest:
    """Its counts are each field's gaps, then the rows below each edge of each measure."""

    def __init__(self, schema: Schema, reference: Reference) -> None:
        self.fields, self.reference = schema.fields, reference
        self.measures = [
            MEASURES[name](schema.fields[schema.places[field].number])
            for field, name in reference.measures
        ]
        self.size = len(self.fields) + reference.edges.size
        # Tests at neighbouring edges mostly agree, so each bin in use counts as one.
        bins = int(np.count_nonzero(np.diff(reference.below, prepend=0)))
        self.z = critical_z(len(self.fields) + bins)

    def count(self, rows: Rows) -> Floats:
        pairs = zip(self.measures, self.reference.edges, strict=True)
        below = (_sorted_values(measure, rows).searchsorted(edges) for measure, edges in pairs)
        return np.concatenate([_gaps(rows), *below])

    def findings(self, counts: Floats, rows: int) -> Iterator[tuple[str, str]]:
        reference, gaps = self.reference, counts[: len(self.fields)]
        changes = share_changes(gaps, rows, reference.gaps, reference.rows, self.z)
        for index in np.flatnonzero(changes).tolist():
            shares = gaps[index] / rows, reference.gaps[index] / reference.rows
            yield self.fields[index].name, contrast("have no value", *shares)

        bins, before = (
            np.diff(below, prepend=0)
            for below in (counts[len(gaps) :].reshape(-1, EDGES), reference.below)
        )
        for index, message in self._changes(bins, before):
            yield self.measures[index].field.name, message
        # Where nearly every row has one value, a change in the others is lost among them.
        usual = before > MOSTLY * before.sum(axis=1, keepdims=True)
        usual &= np.array([measure.ordered for measure in self.measures], bool)[:, None]
        others = usual.any(axis=1, keepdims=True) & ~usual
        for index, message in self._changes(bins * others, before * others):
            measure, edge = self.measures[index], reference.edges[index, usual[index].argmax()]
            yield measure.field.name, f"leaving out {measure.shown(edge)}, {message}"

    def _changes(self, bins: Floats, bins_before: Floats) -> Iterator[tuple[int, str]]:
        """Each measure that changed. Its spans are its bins, then all that is below each edge."""
        now, before = (np.hstack([each, each.cumsum(axis=1)]) for each in (bins, bins_before))
        changes = share_changes(now, now[:, -1:], before, before[:, -1:], self.z)
        for index in np.flatnonzero(now[:, -1] * before[:, -1]).tolist():
            if (measure := self.measures[index]).ordered:
                changed = changes[index, _telling(now[index], before[index])].any()
            else:
                changed = changes[index, :EDGES].any() or mix_changed(
                    bins[index], bins_before[index], self.z
                )
            if changed:
                shares = now[index] / now[index, -1], before[index] / before[index, -1]
                yield index, _describe(measure, self.reference.edges[index], *shares)


def _describe(measure: Measure, edges: Floats, now: Floats, was: Floats) -> str:
    """By the span that gained the largest share."""
    lows, highs = np.append([-np.inf], edges[:-1]), edges
    gains = (now - was)[: None if measure.ordered else EDGES]
    # A single bin says more than a tail, unless the tail moved much further.
    best = int(np.argmax(np.abs(gains[EDGES:]))) + EDGES if measure.ordered else 0
    if gains[:EDGES].max() >= 0.9 * abs(gains[best]) or not measure.ordered:
        best = int(gains[:EDGES].argmax())
        return contrast(measure.between(lows[best], highs[best]), now[best], was[best])
    if gains[best] > 0:
        return contrast(measure.between(-np.inf, edges[best - EDGES]), now[best], was[best])
    return contrast(measure.between(edges[best - EDGES], np.inf), 1 - now[best], 1 - was[best])


def _telling(now: Floats, before: Floats) -> np.ndarray:
    """A thin span of numbers that empties or fills is common where rows come in clusters. It
    tells only if training had no value there, or if one bin now has every row."""
    rows, rows_before = max(now[-1], 1), before[-1]
    large = np.abs(now / rows - before / rows_before) >= LEAST_SPAN_CHANGE
    new = (before == 0) | (before == rows_before)
    telling: np.ndarray = large | new | (now[:EDGES].max() == rows)
    return telling


def _gaps(rows: Rows) -> Floats:
    return np.zeros(len(rows.places)) if rows.gaps is None else rows.gaps.sum(axis=0, dtype=float)


def _sorted_values(measure: Measure, rows: Rows) -> Floats:
    """Sorting, then finding the edges, is several times as fast as binning each value."""
    values = measure.values(rows)
    if rows.gaps is not None and (missing := rows.missing(measure.field.name)).any():
        values = values[~missing]
    ordered: Floats = np.sort(values)
    return ordered
