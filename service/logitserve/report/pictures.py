"""Weights on pixels, drawn as pictures."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from logitserve.model.input_checks.limits import ColumnSummary
from logitserve.model.model import Model
from logitserve.model.pictures.array_pictures import ArrayPictures
from logitserve.model.pictures.pixel_format import PixelFormat
from logitserve.model.terms import Elements, Linear, Pixels
from logitserve.report import png
from logitserve.report.chart import css
from logitserve.report.markup import legend, note, section, tag
from logitserve.types import Floats, Integers

MOST_PICTURES = 200
MOST_PIXELS_ACROSS = 64
# In the mean of real pictures, neighbours are correlated at least this much, down and across.
SMOOTH = 0.25


class PixelColumns(NamedTuple):
    """`columns` is (height, width, channels). `white` is white's value less black's."""

    columns: Integers
    pixels: PixelFormat
    white: float


def picture_sections(model: Model) -> Iterator[Markup]:
    for columns, pixels, white in _pixel_columns(model):
        step = math.ceil(max(columns.shape[:2]) / MOST_PIXELS_ACROSS)
        change, subject = white, "Turning a pixel from black to white"
        if pixels.background and np.mean(pixels.background) > 127:
            change, subject = -white, "Black ink on a white pixel"
        elif pixels.background:
            subject = "White ink on a black pixel"
        relative = model.target.relative_weights(model.weights)
        shown = list(zip(model.classes[:MOST_PICTURES], relative, strict=False))
        effects = np.array([change * w[columns[::step, ::step]].sum(axis=2) for _, w in shown])
        # A few rarely lit pixels get large weights, which would wash the rest out.
        full = float(f"{3 * effects.std() or 1:.2g}")
        pictures = [
            _picture(label, each / full) for (label, _), each in zip(shown, effects, strict=True)
        ]
        text = f"{subject} counts for the class where blue, and against it where red."
        if len(model.classes) > MOST_PICTURES:
            text += f" These are the first {MOST_PICTURES} classes."
        ends = (f"+{full:g} or more on its score", png.BLUE), (f"−{full:g} or less", png.RED)
        key = legend((name, css(colour)) for name, colour in ends)
        yield section(
            "Weights as pictures", note(text), key, tag("div", *pictures, class_="gallery")
        )


def _pixel_columns(model: Model) -> Iterator[PixelColumns]:
    design = model.design
    candidates = []
    for term, span in zip(design.terms, design.spans, strict=True):
        columns = np.arange(span.start, span.stop)
        if isinstance(term, Pixels):
            yield PixelColumns(columns.reshape(term.pixel_format.shape), term.pixel_format, 1.0)
        elif isinstance(term, Elements) and not term.is_sparse:
            candidates.append((term.fields[0].shape, ColumnSummary.of(term.fields), columns))
    if all(type(t) is Linear and t.fields[0].kind == "number" for t in design.terms):
        summary = ColumnSummary.of(model.schema.measurements[0])
        candidates.append(((len(design.terms),), summary, np.array(design.edges[:-1])))
    yield from filter(None, (_as_pixels(*candidate) for candidate in candidates))


def _as_pixels(
    shape: tuple[int, ...], summary: ColumnSummary, columns: Integers
) -> PixelColumns | None:
    mean, spread, low, high = summary
    side, full_range = math.isqrt(len(mean)), high - low > 0.7 * (high.max() - low.min())
    if shape == (side * side,) and full_range.mean() > 0.5:  # A flattened square.
        shape = side, side
    if (found := ArrayPictures.of(shape, mean, spread, low.min(), high.max())) is None:
        return None
    mean, places = found.in_pixel_order(np.stack([mean, columns])).reshape(2, *found.pixels.shape)
    centred = mean - mean.mean(axis=(0, 1))
    alike = min(np.mean(centred[1:] * centred[:-1]), np.mean(centred[:, 1:] * centred[:, :-1]))
    if not alike > SMOOTH * centred.var():
        return None
    return PixelColumns(places.astype(np.intp), found.pixels, 255 * found.step)


def _picture(label: object, effects: Floats) -> Markup:
    image = tag("img", src=png.data_url(png.signed(effects)), alt=f"Weights for {label}")
    return tag("figure", image, tag("figcaption", label))
