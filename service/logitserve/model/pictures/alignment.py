"""Moment normalisation: a shape on a plain ground is centred, stood upright and given one size."""

from typing import Any

import numpy as np

from logitserve.types import Floats

# The ink's standard deviation from top to bottom, as a share of the picture's height.
SPREAD = 0.22
# The width, as a share of the height, at which a shape is neither widened nor narrowed.
ASPECT = 0.77


class Aligner:
    """For flattened float32 pictures whose background is 0."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.height, self.width, self.channels = shape
        down, across = np.indices(shape[:2]).reshape(2, -1) - (np.array(shape[:2])[:, None] - 1) / 2
        one = np.ones_like(down)
        powers = np.stack([one, down, across, down * down, down * across, across * across], axis=1)
        self.powers = np.repeat(powers, self.channels, axis=0).astype(np.float32)
        self.grid = np.stack([one, down, across]).astype(np.float32)
        # Pictures are read with a border of background, which stands for all that lies outside.
        self.padded = self.height + 3, self.width + 3, self.channels
        self.first = np.zeros((1, 2, len(one)), np.float32)
        self.last = self.first + np.array([[self.height + 1], [self.width + 1]], np.float32)
        self.steps = np.array([self.padded[1], 1], np.float32)
        corners = np.array([0, 1, self.padded[1], self.padded[1] + 1])
        self.corners = corners[:, None, None].repeat(len(one), axis=2)

    def __call__(self, pictures: Floats) -> Floats:
        count = len(pictures)
        moments = np.square(pictures)[:, None] @ self.powers
        if count == 1:  # Python is quicker with single numbers, and rounds them alike.
            maps = np.array(self._map(*moments.tolist()[0][0]), np.float32)
        else:
            maps = np.stack(self._map(*moments[:, 0].T.astype(float)), axis=1, dtype=np.float32)
        places = maps.reshape(count, 2, 3) @ self.grid
        np.minimum(np.maximum(places, self.first, out=places), self.last, out=places)
        whole = np.floor(places)
        places -= whole
        starts = (self.steps @ whole).astype(np.intp)
        padded = np.zeros((count, *self.padded), np.float32)
        padded[:, 1:-2, 1:-2] = pictures.reshape(count, self.height, self.width, -1)
        if count > 1:
            starts += np.arange(count)[:, None] * (self.padded[0] * self.padded[1])
        if self.channels == 1:
            near = padded.take(starts + self.corners, mode="wrap")
        else:
            near = padded.reshape(-1, self.channels).take(starts + self.corners, axis=0)
            near, places = near.reshape(4, count, -1), places.repeat(self.channels, axis=2)
        upper, lower = near[:2], near[2:]
        lower -= upper
        lower *= places[:, 0]
        lower += upper
        left, right = lower
        right -= left
        right *= places[:, 1]
        right += left
        return right  # type: ignore[no-any-return]

    def _map(self, ink: Any, y: Any, x: Any, yy: Any, xy: Any, xx: Any) -> tuple[Any, ...]:
        """From an aligned picture's places to the original's, as 2 × 3. Of numbers or arrays."""
        ink = ink + 1e-12
        y, x = y / ink, x / ink
        # Even a dot or a line is about a pixel thick.
        tall, lean = abs(yy / ink - y * y) + 0.25, xy / ink - x * y
        slant = lean / tall
        wide = abs(xx / ink - x * x - slant * lean) + 0.25
        zoom = tall**0.5 / (SPREAD * self.height)
        # Half of a difference in aspect is kept, so that a 1 stays narrower than a 0.
        stretch = ((wide / tall) ** 0.5 * self.height / self.width / ASPECT) ** 0.5
        middle = (self.height + 1) / 2, (self.width + 1) / 2
        return middle[0] + y, zoom, 0 * zoom, middle[1] + x, slant * zoom, zoom * stretch
