"""What a picture shows in each of its regions: edges, levels of light, and small patterns."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from logitserve.execution.threads import on_all_cores
from logitserve.model.fields import Image, Vector
from logitserve.model.pictures.alignment import Aligner
from logitserve.model.pictures.histograms import LevelHistograms, PatchHistograms, windows
from logitserve.model.pictures.pixel_format import PixelFormat
from logitserve.model.rows import Rows
from logitserve.model.terms.base import Term
from logitserve.types import Floats

# Pictures go through in pieces of about this many values, which stay in the cache.
PIECE_CELLS = 2**16
FEW_PIECES = 32


def pixel_format_of(field: Any) -> PixelFormat | None:
    """None unless the field takes pictures."""
    return field.pixels if isinstance(field, Image | Vector) else None


def pixels_of(field: Image | Vector, values: np.ndarray) -> np.ndarray:
    """A field's typed values as flat pictures, from 0 to 255."""
    if isinstance(field, Vector) and field.as_pictures:
        return field.as_pictures.to_pixels(values)
    return values


class PictureTerm(Term, frozen=True, kw_only=True):
    """Columns made from a picture alone. A missing picture is taken as an average one."""

    fields: tuple[Image | Vector]
    mean: np.ndarray

    @property
    def width(self) -> int:
        return len(self.mean)

    @property
    def means(self) -> Floats:
        return self.mean

    @cached_property
    def pixel_format(self) -> PixelFormat:
        found = pixel_format_of(self.fields[0])
        assert found is not None
        return found

    def columns(self, rows: Rows) -> Floats:
        columns = self.features(pixels_of(self.fields[0], rows[self.name]))
        if rows.gaps is not None:
            columns[rows.missing(self.name)] = self.mean
        return columns

    def features(self, pixels: np.ndarray) -> Floats:
        """A new array."""
        raise NotImplementedError

    def seen(self, pixels: np.ndarray) -> Floats:
        """The pictures as the term sees them: (pictures, height, width, channels), 0 to 255."""
        return pixels.reshape(-1, *self.pixel_format.shape)

    def spread_out(self, effects: Floats) -> Floats | None:
        """The columns' effects by pixel of `seen`, if it is known where they come from."""
        return None


class Pixels(PictureTerm, frozen=True, kw_only=True, tag="pixels"):
    """The pixels themselves, from 0 to 1."""

    def features(self, pixels: np.ndarray) -> Floats:
        return pixels.astype(np.float64) / 255

    def spread_out(self, effects: Floats) -> Floats:
        summed: Floats = effects.reshape(-1, *self.pixel_format.shape).sum(axis=3)
        return summed

    def column_name(self, column: int) -> str:
        place = np.unravel_index(column, self.fields[0].shape)
        return f"{self.name}[{', '.join(map(str, place))}]"


class ImageFeatures(PictureTerm, frozen=True, kw_only=True, tag="image"):
    """Histograms of `(pixel - black) / reach`, after shrinking to their shape.

    aligned: whether the ink is first centred, stood upright and sized. `black` is then the
        background.
    """

    histograms: tuple[PatchHistograms | LevelHistograms, ...]
    black: tuple[float, ...]
    reach: float
    aligned: bool = False

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.histograms[0].shape

    @cached_property
    def spreads(self) -> Floats:
        return np.concatenate([np.full(h.width, h.length / h.width**0.5) for h in self.histograms])

    def features(self, pixels: np.ndarray) -> Floats:
        if len(pixels) == 1 == len(self.histograms):
            return self.histograms[0].columns(self.prepared(pixels))
        columns = np.empty((len(pixels), self._edges[-1]), np.float32)

        def fill(starts: Sequence[int]) -> None:
            for start in starts:
                pictures = self.prepared(pixels[(piece := slice(start, start + self._piece))])
                for each, first in zip(self.histograms, self._edges, strict=False):
                    columns[piece, first : first + each.width] = each.columns(pictures)

        starts = range(0, len(pixels), self._piece)
        on_all_cores(fill, starts) if len(starts) > FEW_PIECES else fill(starts)
        return columns

    def prepared(self, pixels: np.ndarray) -> Floats:
        """The flat float32 pictures that the histograms are made of."""
        pictures = pixels.astype(np.float32)
        for step in self._steps:
            pictures = step(pictures)
        return pictures

    def seen(self, pixels: np.ndarray) -> Floats:
        pictures = self.prepared(pixels).reshape(-1, *self.shape)
        return np.asarray(pictures * self.reach + np.array(self.black))

    def spread_out(self, effects: Floats) -> Floats:
        parts = np.split(effects, self._edges[1:-1], axis=1)
        maps = [each.spread_out(part) for each, part in zip(self.histograms, parts, strict=True)]
        summed: Floats = np.sum(maps, axis=0)
        return summed

    @cached_property
    def _edges(self) -> list[int]:
        return list(np.cumsum([0, *(each.width for each in self.histograms)]).tolist())

    @cached_property
    def _piece(self) -> int:
        return max(PIECE_CELLS // math.prod(self.pixel_format.shape), 1)

    @cached_property
    def _steps(self) -> list[Callable[[Floats], Any]]:
        given, scale = self.pixel_format.shape, np.float32(1 / self.reach)
        black = np.resize(np.array(self.black, np.float32), np.prod(given))
        steps: list[Callable[[Floats], Any]] = [lambda pictures: pictures - black] * any(self.black)
        steps.append(lambda pictures: np.multiply(pictures, scale, out=pictures))
        if given != self.shape:
            steps.append(_shrinker(given, self.shape))
        return [*steps, Aligner(self.shape)] if self.aligned else steps


def _shrinker(given: tuple[int, ...], wanted: tuple[int, ...]) -> Callable[[Floats], Any]:
    down, across = (windows(given[axis], wanted[axis]) for axis in (0, 1))
    down, across = (each / each.sum(axis=1, keepdims=True) for each in (down, across))

    def shrink(pictures: Floats) -> Any:
        lines = down @ pictures.reshape(len(pictures), given[0], -1)
        return (across @ lines.reshape(-1, wanted[0], *given[1:])).reshape(len(pictures), -1)

    return shrink
