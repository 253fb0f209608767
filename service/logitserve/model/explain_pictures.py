"""What a model saw of a picture, and how much each region of it added."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from logitserve.model.pictures.png import base64_png
from logitserve.model.terms.base import Term
from logitserve.model.terms.elements import Elements
from logitserve.model.terms.image_features import (
    ImageFeatures,
    PictureTerm,
    pixel_format_of,
    pixels_of,
)
from logitserve.types import Floats

MOST_REGIONS = 14
LONGEST_SHOWN_SIDE = 112
PLACES = (
    *("top left", "top", "top right"),
    *("left", "middle", "right"),
    *("bottom left", "bottom", "bottom right"),
)


class Picture(msgspec.Struct, frozen=True, gc=False):
    """
    seen: a PNG in base64.
    regions: a grid over it, whose cells add up to the contribution. None under an encoder.
    """

    seen: str
    regions: list[list[float]] | None


def shows_pictures(term: Term) -> bool:
    return isinstance(term, PictureTerm | Elements) and bool(pixel_format_of(term.fields[0]))


def explanation_bytes(term: Term) -> int:
    """The most that its Picture adds to a reply."""
    if not (shows_pictures(term) and (pixels := pixel_format_of(term.fields[0]))):
        return 0
    return 2 * min(math.prod(pixels.shape), 3 * LONGEST_SHOWN_SIDE**2) + 22 * MOST_REGIONS**2


def explain_pictures(
    term: Any, values: np.ndarray, effects: Floats
) -> Iterator[tuple[Picture, list[tuple[str, float]]]]:
    """Each row's Picture and, where columns have no names, what each named place in it adds.

    `values` are the term's field's, and `effects` what each of its columns adds to each row.
    """
    (field,) = term.fields
    pixels = pixels_of(field, values)
    if isinstance(term, PictureTerm):
        seen, by_pixel = term.seen(pixels), term.spread_out(effects)
    else:
        seen = pixels.reshape(-1, *field.pixels.shape)
        by_pixel = field.as_pictures.in_pixel_order(effects).reshape(seen.shape).sum(axis=3)
    step = math.ceil(max(seen.shape[1:3]) / LONGEST_SHOWN_SIDE)
    grids = [None] * len(seen) if by_pixel is None else regions_of(by_pixel, MOST_REGIONS).tolist()
    places: list[Any] = [[]] * len(seen)
    if by_pixel is not None and isinstance(term, ImageFeatures):
        names = [f"{term.name}: {place}" for place in PLACES]
        sums = regions_of(by_pixel, 3).reshape(len(seen), -1).tolist()
        places = [sorted(zip(names, row, strict=True), key=lambda p: -abs(p[1])) for row in sums]
    return zip(map(Picture, map(base64_png, seen[:, ::step, ::step]), grids), places, strict=True)


def regions_of(by_pixel: Floats, most: int) -> Floats:
    """Sums over a grid of at most `most` cells a side."""
    for axis in (1, 2):
        side = by_pixel.shape[axis]
        starts = np.arange(cells := min(most, side)) * side // cells
        by_pixel = np.add.reduceat(by_pixel, starts, axis=axis)
    return by_pixel
