"""The report's sections on a table's terms: their importance, the curves, and the pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from logitserve.model.effects import Effect
from logitserve.model.fields import AnyField, Boolean, Category, Date
from logitserve.model.fields.date_spelling import EPOCH, SECOND
from logitserve.model.model import Model
from logitserve.model.terms import Curve, Pair
from logitserve.model.terms.bins import Bins
from logitserve.report import png
from logitserve.report.chart import Axis, Chart, css, palette
from logitserve.report.markup import framed, legend, note, section, side_by_side, tag
from logitserve.types import Floats, Integers

MOST_TERMS, MOST_OPEN = 200, 12
MOST_CLASSES, MOST_LEVELS, MOST_MAPPED_LEVELS = 8, 24, 12
# The share of the rows at each end that a curve's axis may leave out.
TAIL = 0.005
DENSITY_BARS, DENSITY_HEIGHT = 48, 0.25
MOST_TICKS, LONGEST_TICK = 6, 9


@dataclass(frozen=True)
class NamedAxis(Axis):
    names: tuple[tuple[float, str], ...] = ()

    def ticks(self) -> list[float]:
        return [place for place, _ in self.names]

    def shown(self, tick: float) -> str:
        return dict(self.names)[tick]


def effect_sections(model: Model) -> Iterator[Markup]:
    effects = [effect for effect in model.term_effects if effect.importance]
    if model.record is None or not effects:
        return
    classes = effects[0].classes
    score = f"the log-odds of {classes[0]}" if len(classes) == 1 else "a class's score"
    yield _importances(effects[:MOST_TERMS], score)
    if curves := [each for each in effects if isinstance(each.term, Curve)][:MOST_TERMS]:
        text = f"What each value adds to {score}, beside the average training row. Grey bars show"
        text += " where the training rows lie. Past their ends, a curve stays level."
        yield section("Curves", note(text), *_gallery(list(map(_curve, curves))))
    if pairs := [each for each in effects if isinstance(each.term, Pair)][:MOST_TERMS]:
        text = f"What two values together add to {score}, beyond their curves: blue is for and"
        text += " red against. Each step along a number holds about as many rows as the next."
        text += " Faint cells had no training row."
        yield section("Pairs", note(text), *_gallery(list(map(_heat_map, pairs))))


def _importances(effects: Sequence[Effect], score: str) -> Markup:
    sizes = np.array([effect.importance for effect in effects], np.float64)
    body = (
        (effect.title, [tag("td", f"{size:.3f}"), _bar(size / sizes[0])])
        for effect, size in zip(effects, sizes, strict=True)
    )
    text = f"How far each term moves {score}: its root mean square over the training rows."
    return section("Terms by importance", note(text), framed(["Term", "Size", ""], body, "ranked"))


def _bar(length: float, text: str = "") -> Markup:
    return tag("td", tag("i", style=f"width:{100 * length:.1f}%"), text, class_="bar")


def _gallery(figures: list[Markup]) -> Iterator[Markup]:
    yield side_by_side(*figures[:MOST_OPEN])
    if rest := figures[MOST_OPEN:]:
        yield tag("details", tag("summary", f"{len(rest)} more"), side_by_side(*rest))


def _strongest_classes(effect: Effect) -> Integers:
    assert effect.shares is not None
    return np.argsort(-(np.square(effect.weights) @ effect.shares), kind="stable")


def _has_names(bins: Bins, field: AnyField) -> bool:
    return isinstance(field, Boolean | Category) or bool(bins.variable.part)


def _curve(effect: Effect) -> Markup:
    term = effect.term
    assert isinstance(term, Curve)
    (bins,), shown = term.axes, np.sort(_strongest_classes(effect)[:MOST_CLASSES])
    field, edges = term.field_of(bins), bins.edge_array
    if _has_names(bins, field) or len(edges) < 2:
        return _levels(effect, term, shown)
    # The two open bins are drawn as wide as their neighbours.
    ends = np.concatenate([[2 * edges[0] - edges[1]], edges, [2 * edges[-1] - edges[-2]]])
    below = np.append([0], term.shares[:-1].cumsum() / term.shares[:-1].sum())
    first = min(int(below.searchsorted(TAIL)) - 1, len(edges) - 1)
    last = max(int(below.searchsorted(1 - TAIL)), first + 2)
    weights, xs = effect.weights[shown, first:last], ends[first : last + 1]
    y = Axis.around("Effect", np.append(weights, [0]))
    chart = Chart(_number_axis(effect.title, xs[0], xs[-1], field), y)

    grid = np.linspace(xs[0], xs[-1], min(DENSITY_BARS, len(xs) - 1) + 1)
    density = np.diff(np.interp(grid, ends, below))
    heights = y.low + (y.high - y.low) * DENSITY_HEIGHT * density / density.max()
    marks = [chart.line(grid.repeat(2), [y.low, *heights.repeat(2), y.low], "density")]
    marks.append(chart.line(xs[[0, -1]], [0, 0], "guide"))
    colours = list(map(css, palette(len(effect.classes))[shown]))
    for row, colour in zip(weights, colours, strict=True):
        line = chart.line(xs.repeat(2)[1:-1], row.repeat(2))
        marks.append(tag("g", line, style=f"--accent:{colour}"))
    caption = effect.title
    if term.shares[-1] and (if_missing := effect.weights[shown, -1]).any():
        amounts = ", ".join(f"{amount:+.2f}" for amount in if_missing)
        caption += f". Missing in {term.shares[-1]:.1%} of the rows, which adds {amounts}"
    key = legend(zip((effect.classes[index] for index in shown), colours, strict=True))
    return tag("div", chart.draw(caption, *marks), key if len(effect.classes) > 1 else "")


def _number_axis(title: str, low: float, high: float, field: AnyField) -> Axis:
    if not isinstance(field, Date):
        return Axis(title, low, high)
    ticks = np.linspace(low, high, 9)[1::2].tolist()
    return NamedAxis(title, low, high, names=tuple((t, _value(t, field)) for t in ticks))


def _value(value: float, field: AnyField) -> str:
    if isinstance(field, Date):
        return (EPOCH + int(value) * SECOND).date().isoformat()
    return f"{float(f'{value:.5g}'):.8g}"


def _levels(effect: Effect, term: Curve, shown: Integers) -> Markup:
    (bins,), held = term.axes, np.flatnonzero(term.shares)
    listed = np.sort(held[np.argsort(-term.shares[held], kind="stable")[:MOST_LEVELS]])
    weights = effect.weights[np.ix_(shown, listed)].T
    body = []
    shades = png.signed(weights / 2 / (np.abs(weights).max() or 1))
    for index, row, colours in zip(listed.tolist(), weights, shades, strict=True):
        share = float(term.shares[index])
        cells = [
            tag("td", f"{weight:+.2f}", style=f"background:{css(colour)}")
            for weight, colour in zip(row, colours, strict=True)
        ]
        body.append((bins.label(index, term.field_of(bins)), [_bar(share, f"{share:.0%}"), *cells]))
    headings = [effect.title, "Rows", *(effect.classes[index] for index in shown)]
    rest = (
        f": the {len(listed)} commonest of {len(held):,} values" if len(held) > len(listed) else ""
    )
    return tag(
        "figure", framed(headings, body, "figures matrix"), tag("figcaption", effect.title + rest)
    )


def _heat_map(effect: Effect) -> Markup:
    term, strongest = effect.term, _strongest_classes(effect)[0]
    assert isinstance(term, Pair)
    shares = term.shares.reshape(term.shape)
    by_bin = shares.sum(axis=1), shares.sum(axis=0)
    fields = list(map(term.field_of, term.axes))
    # Names are easier to read down the side.
    order = (1, 0) if _has_names(term.axes[0], fields[0]) else (0, 1)
    (x, across), (y, up) = (
        _bin_axis(term.axes[i], fields[i], by_bin[i], i == order[1]) for i in order
    )
    weights, held = (
        grid.reshape(term.shape).transpose(order)[np.ix_(across, up)].T[::-1]
        for grid in (effect.weights[strongest], shares > 0)
    )
    reach = np.abs(weights[held]).max(initial=0)
    pixels = png.signed(np.where(held, weights, weights.clip(-reach, reach) / 3) / (reach or 1))
    caption = f"{effect.title}, for {effect.classes[strongest]}. Full colour is ±{reach:.2f}."
    chart = Chart(x, y)
    return chart.draw(caption, tag("g", chart.backdrop(png.data_url(pixels)), class_="cells"))


def _bin_axis(bins: Bins, field: AnyField, shares: Floats, upright: bool) -> tuple[Axis, Integers]:
    """One step for each bin that is drawn, and those bins."""
    drawn = np.flatnonzero(shares)
    if _has_names(bins, field):
        drawn = drawn[: MOST_MAPPED_LEVELS if isinstance(field, Category) else None]
        step = -(-len(drawn) // (MOST_MAPPED_LEVELS if upright else MOST_TICKS + 1))
        names = [(n + 0.5, bins.label(drawn[n], field)) for n in range(0, len(drawn), step)]
        names = [
            (n, s if len(s) <= LONGEST_TICK else s[: LONGEST_TICK - 1] + "…") for n, s in names
        ]
    else:
        count = int(np.count_nonzero(drawn < bins.size - 1))
        step = count // (4 if isinstance(field, Date) else MOST_TICKS) + 1
        places = range(step // 2 + 1, count - (step // 2 if shares[-1] else 0), step)
        names = [(n, _value(bins.edges[drawn[n] - 1], field)) for n in places]
        names += [(count + 0.5, "missing")] if shares[-1] else []
    return NamedAxis(bins.variable.title, 0, len(drawn), names=tuple(names)), drawn
