"""Histograms of what lies in each region of a picture.

Pictures are flat float32 rows, whose values span about 1. Every product is made picture by picture,
so a picture's features do not depend on its batch, to the last bit.
"""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from logitserve.types import Floats, Integers

# Keeps a square root from magnifying the rounding error of an empty bin.
FLOOR = np.float32(1e-6)
# Pictures go through in pieces of about this many votes, which stay in the cache.
PIECE_VOTES = 2**18


def windows(pixels: int, regions: int) -> Floats:
    """(regions, pixels): overlapping triangles, so that a small shift makes a small change."""
    centres = (np.arange(regions) + 0.5) * pixels / regions - 0.5
    distances = np.abs(np.arange(pixels) - centres[:, None]) / max(pixels / regions, 1)
    return np.maximum(1 - distances, 0).astype(np.float32)


def patch_places(shape: tuple[int, ...], taps: Integers, stride: int) -> Integers:
    """(channels × taps, rows, columns): where each patch's values lie in a flattened picture.

    `taps` holds steps down and across from a patch's middle. Past an edge, the edge repeats.
    """
    height, width, channels = shape
    down = np.clip(np.arange(0, height, stride) + taps[:, :1], 0, height - 1)
    across = np.clip(np.arange(0, width, stride) + taps[:, 1:], 0, width - 1)
    places = (down[:, :, None] * width + across[:, None]) * channels
    return np.concatenate([places + channel for channel in range(channels)])


class Histograms(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    eq=False,
    dict=True,
    tag_field="kind",
    forbid_unknown_fields=True,
):
    """Each place in a picture votes for some bins, and the votes are pooled over a grid of regions.

    The columns are the square roots of the sums, by region and then by bin, scaled to `length`.
    """

    shape: tuple[int, int, int]
    grid: tuple[int, int]
    length: float = 1.0
    stride: int = 1

    @property
    def bins(self) -> int:
        raise NotImplementedError

    @property
    def width(self) -> int:
        return self.grid[0] * self.grid[1] * self.bins

    def votes(self, pictures: Floats) -> Floats:
        """(pictures, places, bins), from flattened pictures."""
        raise NotImplementedError

    def columns(self, pictures: Floats) -> Floats:
        if len(pictures) <= (step := self._piece):
            sums = self._pooled(pictures)
        else:
            starts = range(0, len(pictures), step)
            sums = np.concatenate(
                [self._pooled(pictures[start : start + step]) for start in starts]
            )
        sums += FLOOR
        sums /= sums[:, None] @ self._total
        return np.sqrt(sums, out=sums)

    def spread_out(self, effects: Floats) -> Floats:
        """From (pictures, columns) to (pictures, height, width), with the same sum."""
        down, across = (windows(self.shape[axis], self.grid[axis]).astype(float) for axis in (0, 1))
        regions = effects.reshape(-1, *self.grid, self.bins).sum(axis=3)
        spread: Floats = (down.T / down.sum(axis=1)) @ regions @ (across.T / across.sum(axis=1)).T
        return spread

    def _pooled(self, pictures: Floats) -> Floats:
        count, (down, across) = len(pictures), self._windows
        lines = down @ self.votes(pictures).reshape(count, down.shape[1], -1)
        return (across @ lines.reshape(count, len(down), across.shape[1], -1)).reshape(count, -1)

    @cached_property
    def _piece(self) -> int:
        return max(PIECE_VOTES * self.stride**2 // (self.bins * self.shape[0] * self.shape[1]), 1)

    @cached_property
    def _windows(self) -> list[Floats]:
        return [windows(-(-self.shape[axis] // self.stride), self.grid[axis]) for axis in (0, 1)]

    @cached_property
    def _total(self) -> Floats:
        return np.full(self.width, self.length**-2, np.float32)


class PatchHistograms(Histograms, frozen=True, kw_only=True, tag="patches"):
    """A patch votes for the patterns that it lies near, after Coates, Lee and Ng (2011).

    With the two gradients as `filters` and directions as `patterns`, these are histograms of
    oriented gradients.

    filters: (responses, channels × taps), which give a patch its vector of responses.
    patterns: (bins, responses), each of unit length.
    least_cosine: a patch votes for a pattern by how far their cosine exceeds this.
    faint: if given, a vote does not grow with contrast once the squared responses are past this.
    """

    taps: np.ndarray
    filters: np.ndarray
    patterns: np.ndarray
    least_cosine: float
    faint: float | None = None

    @property
    def bins(self) -> int:
        return len(self.patterns)

    def votes(self, pictures: Floats) -> Floats:
        places, ones, weights = self._constants
        responses = np.empty((len(pictures), len(weights), places.shape[1]), np.float32)
        vectors, lengths = responses[:, :-1], responses[:, -1]
        np.matmul(self.filters, pictures.take(places, axis=1, mode="wrap"), out=vectors)
        squares = ones @ np.square(vectors)
        np.sqrt(squares, out=lengths)
        if self.faint is not None:
            responses *= (1 / np.sqrt(squares + self.faint))[:, None]
        votes: Floats = responses.mT @ weights
        return np.maximum(votes, self._zeros, out=votes)

    @cached_property
    def _constants(self) -> tuple[Any, Floats, Floats]:
        places = patch_places(self.shape, self.taps, self.stride)
        weights = np.vstack([self.patterns.T, np.full(self.bins, -self.least_cosine)])
        ones = np.ones(len(self.filters), np.float32)
        return places.reshape(len(places), -1), ones, np.ascontiguousarray(weights, np.float32)

    @cached_property
    def _zeros(self) -> Floats:
        """NumPy compares two arrays several times as fast as an array and a number."""
        return np.zeros((self._constants[0].shape[1], self.bins), np.float32)


class LevelHistograms(Histograms, frozen=True, kw_only=True, tag="levels"):
    """Each channel of a pixel votes for the two `levels` that it lies between, evenly spaced."""

    levels: np.ndarray

    @property
    def bins(self) -> int:
        return len(self.levels) * self.shape[2]

    def votes(self, pictures: Floats) -> Floats:
        votes: Floats = np.repeat(pictures, len(self.levels), axis=1)
        votes -= self._levels
        np.abs(votes, out=votes)
        np.subtract(self.levels[1] - self.levels[0], votes, out=votes)
        return np.maximum(votes, np.zeros_like(self._levels), out=votes)

    @cached_property
    def _levels(self) -> Floats:
        return np.tile(self.levels, np.prod(self.shape))
