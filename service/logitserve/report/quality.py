"""The report's sections on how well the model does."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from logitserve.evaluation import figures
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.report.chart import Axis, Chart, css, palette
from logitserve.report.decisions import decision_sections
from logitserve.report.markup import framed, legend, note, section, side_by_side, table, tag
from logitserve.types import Floats, Label

MOST_CURVES = 6
# Fewer rows make a curve jump about.
FEWEST_IN_A_BAND = 10


def quality_sections(model: Model) -> Iterator[Markup]:
    quality, classes = model.quality, model.classes
    if quality is None:
        reason = (
            "it was trained elsewhere"
            if model.record is None
            else "no rows were held out, as when fit() is given C or rows are very few"
        )
        advice = "The command “logitserve evaluate” measures it on any file of labelled rows."
        yield section("Quality", tag("p", f"This model's quality is unknown: {reason}. {advice}"))
        yield from decision_sections(model)
        return
    text = f"Measured on {quality.source}: {quality.rows:,} rows"
    text += (
        f", which count by their weights, {figures.count(quality.weight)} in all" * quality.weighted
    )
    guess = "no label" if quality.multi_label else "the commonest class"
    text += f". The baseline ignores the input. It answers {guess}, with each class's"
    text += " share as its probability."
    text += " Its cost is that of the cheapest fixed answer." * (quality.baseline_cost is not None)
    yield section(
        "Quality",
        note(text),
        side_by_side(table(figures.headline(quality))),
        table(figures.by_class(quality, classes)),
    )
    yield from decision_sections(model)
    if quality.multi_label:
        yield section("Calibration", _calibration_by_class(quality, classes))
        return
    yield section("Confusion", *_confusion(quality, classes))
    yield section("Calibration", _calibration(quality), _calibration_by_class(quality, classes))
    yield section("Accuracy against coverage", _coverage(quality))


def _confusion(quality: Quality, classes: Sequence[Label]) -> Iterator[Markup]:
    chosen = figures.confused(quality)
    if len(chosen) < len(classes):
        if not len(chosen):
            yield tag("p", "No row was mistaken for another class.")
            return
        yield table(figures.commonest_mistakes(quality, classes), "words")
        yield note(f"Among the {len(chosen)} classes that head this list:")
    # The root of each cell's share of its true class, so that small mistakes still show.
    support = np.where(quality.support > 0, quality.support, 1)[chosen, None]
    shades = np.pad(np.sqrt(figures.confusion_matrix(quality, chosen) / support), ((0, 1), (0, 0)))
    headings, *rows = figures.confusion(quality, classes)
    body = [
        (name, list(map(_shaded, cells, line)))
        for (name, *cells), line in zip(rows, shades, strict=False)
    ]
    yield framed(headings, body, "figures matrix")
    if quality.weighted:
        yield note("Each cell sums its rows' weights.")


def _shaded(text: str, shade: float) -> Markup:
    return tag("td", text, style=f"background:rgb(31 95 191/{shade / 2:.2f})")


def _calibration(quality: Quality) -> Markup:
    chart = Chart(Axis("Confidence", 0, 1), Axis("Accuracy", 0, 1))
    drawn = chart.draw(
        "On the diagonal, answers given with confidence 0.8 are right 80% of the time. A larger dot"
        f" holds more rows. The mean error is {quality.calibration_error:.3f}.",
        chart.line([0, 1], [0, 1], "guide"),
        _bands(chart, quality.calibration()),
    )
    return side_by_side(drawn, table(figures.calibration(quality)))


def _calibration_by_class(quality: Quality, classes: Sequence[Label]) -> Markup:
    if not (rows := figures.calibration_by_class(quality, classes)):
        return Markup()
    if quality.by_probability is None:
        return table(rows)
    worst = np.argsort([-float(row[-1]) for row in rows[1:]], kind="stable")[:MOST_CURVES]
    drawn, colours = np.sort(worst).tolist(), palette(len(worst))
    chart = Chart(Axis("Probability given to the class", 0, 1), Axis("Share that are of it", 0, 1))
    curves = (
        tag("g", _bands(chart, _well_filled(quality, index)), style=f"--accent:{css(colour)}")
        for index, colour in zip(drawn, colours, strict=True)
    )
    caption = "Each class's own probability. Below the diagonal, the class is given too much."
    caption += f" These are the {len(drawn)} furthest off." * (len(drawn) < len(classes))
    figure = chart.draw(caption, chart.line([0, 1], [0, 1], "guide"), *curves)
    names = legend(zip((classes[index] for index in drawn), map(css, colours), strict=True))
    return side_by_side(tag("div", figure, names), table(rows))


def _well_filled(quality: Quality, index: int) -> Floats:
    bands = quality.class_calibration(index)
    return bands[bands[:, 2] * quality.rows >= FEWEST_IN_A_BAND]


def _bands(chart: Chart, bands: Floats) -> Markup:
    given, observed, share = bands.T
    return chart.line(given, observed) + chart.dots(given, observed, 2 + 7 * np.sqrt(share))


def _coverage(quality: Quality) -> Markup:
    curve = quality.coverage()
    _, answered, accuracy, least = curve[curve[:, 1] > 0].T
    worst = min(accuracy.min(), least[0], 0.99)
    chart = Chart(Axis("Share answered", 0, 1), Axis("Accuracy", worst - (1 - worst) / 10, 1))
    drawn = chart.draw(
        "With min_confidence, a less confident prediction comes back as null. Choose the lowest"
        " value whose “At least” is the accuracy you need. That figure, the dashed line, leaves a"
        " margin for chance. If none is enough, more rows must be measured.",
        chart.line(answered[least >= chart.y.low], least[least >= chart.y.low], "guide"),
        chart.line(answered, accuracy),
        chart.dots(answered, accuracy, 1.5),
    )
    return side_by_side(drawn, table(figures.coverage(quality)))
