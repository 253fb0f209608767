"""The report's sections on what the weights have learned."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from logitserve.model.fields import Number, Vector
from logitserve.model.input_checks.limits import ColumnSummary
from logitserve.model.model import Model
from logitserve.report import png
from logitserve.report.markup import note, section, table, tag
from logitserve.types import Floats, Integers

MOST_FOR, MOST_AGAINST = 8, 4
CANDIDATES = 10
# Chinese and Japanese are split into characters, one of which is seldom a word.
UNSPACED = "[\u3040-\u30ff\u3400-\u9fff]"
LONE_CHARACTER = re.compile(f": {UNSPACED}$")
SPACE_IN_A_WORD = re.compile(f"(?<={UNSPACED}) (?={UNSPACED})")
MOST_PICTURES = 200
MOST_PIXELS_ACROSS = 64


def strongest_section(model: Model) -> Markup:
    schema = model.schema
    obvious = f"{schema.fields[0].name}: " if len(schema.fields) == 1 else ""

    def chips(effects: Floats, most: int, sign: str) -> Markup:
        looked_at = min(CANDIDATES * most, len(effects))
        top, listed = np.argpartition(-effects, looked_at - 1)[:looked_at], list[Markup]()
        for column in sorted(top[effects[top] > 0].tolist(), key=lambda each: -effects[each]):
            name = model.design.column_name(column)
            if len(listed) < most and not LONE_CHARACTER.search(name):
                name = SPACE_IN_A_WORD.sub("", name.removeprefix(obvious))
                listed.append(tag("li", name, " ", tag("small", f"{sign}{effects[column]:.2f}")))
        return tag("ul", *listed, class_="chips")

    rows: list[list[object]] = [["Class", "For", "Against"]]
    for label, weights in zip(model.classes, _relative_weights(model), strict=True):
        effects = weights * model.design.spreads
        rows.append([label, chips(effects, MOST_FOR, "+"), chips(-effects, MOST_AGAINST, "−")])
    step = "one standard deviation, a category is present, or a word's TF-IDF rises by one"
    if model.record is None:
        step = "one of its own units, as the training data's spread is unknown"
    moved = "a class's score moves, beside the average class's,"
    moved = "a class's log-odds move" if len(model.classes) == 2 else moved
    text = f"How {moved} when a number rises by {step}."
    return section("Strongest evidence for each class", note(text), table(rows, "words"))


def picture_sections(model: Model) -> Iterator[Markup]:
    for fields, columns in zip(model.schema.measurements, model.design.measurements, strict=False):
        if (layout := _image_layout(fields, columns)) is not None:
            pairs = zip(model.classes[:MOST_PICTURES], _relative_weights(model), strict=False)
            pictures = [_picture(label, weights[layout].sum(axis=2)) for label, weights in pairs]
            text = "Ink on a blue pixel counts for the class, and on a red one against it."
            if len(model.classes) > MOST_PICTURES:
                text += f" These are the first {MOST_PICTURES} classes."
            yield section(
                "Weights as pictures", note(text), tag("div", *pictures, class_="gallery")
            )


def _relative_weights(model: Model) -> Iterator[Floats]:
    """Only differences between classes matter. One class at a time, as the whole may be large."""
    if len(model.classes) == 2:
        return (log_odds for log_odds in model.weights - model.weights[::-1])
    average = model.weights.mean(axis=0)
    return (weights - average for weights in model.weights)


def _image_layout(fields: Sequence[Number | Vector], columns: Integers) -> Integers | None:
    """The columns as (height, width, channels), if they are an image's pixels."""
    field = fields[0]
    shape = field.shape if isinstance(field, Vector) else (len(columns),)
    shape = tuple(size for size in shape if size > 1)
    if len(shape) == 1 and _looks_like_pixels(ColumnSummary.of(fields)):
        shape = (math.isqrt(len(columns)),) * 2
    if len(shape) not in (2, 3) or not field.size:
        return None
    layout = np.atleast_3d(columns.reshape(shape))
    if layout.shape[0] < layout.shape[2]:  # Channels come first.
        layout = np.moveaxis(layout, 0, 2)
    step = math.ceil(max(layout.shape[:2]) / MOST_PIXELS_ACROSS)
    return layout[::step, ::step]


def _looks_like_pixels(summary: ColumnSummary) -> bool:
    """A flattened square, in which most values run from zero to one shared maximum."""
    _, _, low, high = summary
    square = len(low) >= 64 and math.isqrt(len(low)) ** 2 == len(low)
    return square and bool(np.mean((low == 0) & (high > 0.9 * high.max())) > 0.5)


def _picture(label: object, weights: Floats) -> Markup:
    # A few rarely lit pixels get large weights, which would wash the rest out.
    strength = np.minimum(np.abs(weights) / (3 * weights.std() or 1), 1)
    pixels = png.tinted(strength, np.where(weights[..., None] > 0, png.BLUE, png.RED))
    image = tag("img", src=png.data_url(pixels), alt=f"Weights for {label}")
    return tag("figure", image, tag("figcaption", label))
