"""The report's map of the answers of a model with two features."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from logitserve.model.input_checks.limits import ColumnSummary
from logitserve.model.model import Model
from logitserve.model.targets import Multilabel
from logitserve.report import png
from logitserve.report.chart import Axis, Chart, css, palette
from logitserve.report.markup import legend, section, side_by_side
from logitserve.types import Floats, Integers

ACROSS, DOWN = 382, 262
MOST_SCORES = 2_000_000
# A smaller share of the map has no room for a name.
LEAST_NAMED = 0.01
LONGEST_NAME = 20


def region_sections(model: Model) -> Iterator[Markup]:
    if isinstance(model.target, Multilabel) or model.schema.matrix_width != 2:
        return
    vector = model.schema.vector
    names = map(vector.element_name, (0, 1)) if vector else (f.name for f in model.schema.fields)
    chart = Chart(*map(_axis, names, *ColumnSummary.of(model.schema.measurements[0])))
    detail = min(1.0, (MOST_SCORES / (ACROSS * DOWN * len(model.classes))) ** 0.5)
    xs = np.linspace(chart.x.low, chart.x.high, int(ACROSS * detail))
    ys = np.linspace(chart.y.high, chart.y.low, int(DOWN * detail))
    winners, confidence = _answers(model, xs, ys)
    colours = palette(len(model.classes))
    pixels = png.tinted(0.15 + confidence**2 * 0.6, colours[winners])
    pixels[:, 1:][winners[:, 1:] != winners[:, :-1]] = 70
    pixels[1:][winners[1:] != winners[:-1]] = 70
    labels = []
    for index in np.flatnonzero(np.bincount(winners.ravel()) > LEAST_NAMED * winners.size):
        down, across = np.nonzero(winners == index)
        nearest = np.hypot(down - down.mean(), across - across.mean()).argmin()
        if len(name := str(model.classes[index])) <= LONGEST_NAME:
            labels.append(chart.label(xs[across[nearest]], ys[down[nearest]], name))
    caption = "The predicted class at each point. Paler is less confident."
    if model.record is None:
        caption += " The training data's range is unknown, so these axes may miss it."
    drawn = chart.draw(caption, chart.backdrop(png.data_url(pixels)), *labels)
    shades = png.tinted(np.array(0.75), colours)
    key = legend((model.classes[index], css(shades[index])) for index in np.unique(winners))
    yield section("Decision regions", side_by_side(drawn, key))


def _axis(name: str, mean: float, spread: float, low: float, high: float) -> Axis:
    # Outliers would squeeze the part where the rows are, and an imported model has no range.
    reach = np.array([mean - 4 * spread, mean + 4 * spread])
    return Axis.around(name, reach.clip(low, high) if low < high else reach)


def _answers(model: Model, xs: Floats, ys: Floats) -> tuple[Integers, Floats]:
    """The winning class and its probability, for each y and x."""
    points = model.schema.read_matrix(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
    probabilities = model.target.probabilities(model.scores(points))
    winners = model.target.decide(probabilities)
    confidence = probabilities[np.arange(len(winners)), winners]
    return winners.reshape(len(ys), -1), confidence.reshape(len(ys), -1)
