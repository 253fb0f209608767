"""The report's sections on how well the model does."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from logitserve.evaluation import figures
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.report import png
from logitserve.report.chart import Axis, Chart
from logitserve.report.markup import framed, note, section, side_by_side, table, tag
from logitserve.types import Floats, Label

MOST_DRAWN_CLASSES = 500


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
        return
    yield section(
        "Quality",
        note(
            f"Measured on {quality.source}: {quality.rows:,} rows. The baseline ignores the input."
            " It answers the commonest class, with each class's share as its probability."
        ),
        side_by_side(table(figures.headline(quality)), table(figures.by_class(quality, classes))),
    )
    yield section("Confusion", _confusion(quality, classes))
    yield section("Calibration", _calibration(quality))
    yield section("Accuracy against coverage", _coverage(quality))


def _confusion(quality: Quality, classes: Sequence[Label]) -> Markup:
    if len(classes) <= figures.FEW_CLASSES:
        headings, *rows = figures.confusion(quality, classes)
        body = [
            (name, [_shaded(text, shade) for text, shade in zip(cells, shades, strict=True)])
            for (name, *cells), shades in zip(rows, _shades(quality), strict=True)
        ]
        return framed(headings, body, "figures matrix")
    mistakes = table(figures.commonest_mistakes(quality, classes), "words")
    if len(classes) > MOST_DRAWN_CLASSES:
        return mistakes
    caption = "True classes down, predicted ones across, both in order. Darker is commoner."
    url = png.data_url(png.tinted(_shades(quality), png.BLUE))
    picture = tag("figure", tag("img", src=url, alt="Confusion matrix"), tag("figcaption", caption))
    return side_by_side(picture, mistakes)


def _shades(quality: Quality) -> Floats:
    """The root of each cell's share of its true class, so that small mistakes still show."""
    support = np.where(quality.support > 0, quality.support, 1)
    shades: Floats = np.sqrt(figures.confusion_matrix(quality) / support[:, None])
    return shades


def _shaded(text: str, shade: float) -> Markup:
    return tag("td", text, style=f"background:rgb(31 95 191/{shade / 2:.2f})")


def _calibration(quality: Quality) -> Markup:
    confidence, accuracy, share = quality.calibration().T
    chart = Chart(Axis("Confidence", 0, 1), Axis("Accuracy", 0, 1))
    drawn = chart.draw(
        "On the diagonal, answers given with confidence 0.8 are right 80% of the time. A larger dot"
        f" holds more rows. The mean gap is {quality.calibration_error:.3f}.",
        chart.line([0, 1], [0, 1], "guide"),
        chart.line(confidence, accuracy),
        chart.dots(confidence, accuracy, 2 + 7 * np.sqrt(share)),
    )
    return side_by_side(drawn, table(figures.calibration(quality)))


def _coverage(quality: Quality) -> Markup:
    curve = quality.coverage()
    _, answered, accuracy = curve[curve[:, 1] > 0].T
    worst = min(accuracy.min(), 0.99)
    chart = Chart(Axis("Share answered", 0, 1), Axis("Accuracy", worst - (1 - worst) / 10, 1))
    drawn = chart.draw(
        "With min_confidence, a less confident prediction comes back as null. Choose the lowest"
        " value that gives the accuracy you need.",
        chart.line(answered, accuracy),
        chart.dots(answered, accuracy, 1.5),
    )
    return side_by_side(drawn, table(figures.coverage(quality)))
