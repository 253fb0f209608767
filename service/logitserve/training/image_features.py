"""Image features that suit some pictures, learned without their labels."""

import math

import numpy as np
from msgspec import structs

from logitserve.model.fields import Image, Vector
from logitserve.model.pictures.histograms import LevelHistograms, PatchHistograms, patch_places
from logitserve.model.pictures.pixel_format import SHORTEST_SIDE
from logitserve.model.terms.image_features import ImageFeatures, pixel_format_of
from logitserve.types import Floats

LONGEST_SIDE = 64
# The length of a block of columns, at which the best C is near 1, as for standardised numbers.
LENGTH = 5.0
DIRECTIONS, LEVELS, REGIONS = 8, 4, 7
EDGE_COLUMNS = DIRECTIONS * REGIONS**2
# The side of a patch, the patterns, the regions on a side, the least cosine, and `faint`.
COARSE, FINE = (5, 48, 5, 0.2, 0.003), (3, 32, 3, 0.5, 0.0005)
PATCHES, ROUNDS = 20_000, 10
# Whitening stops short of directions with less than this share of the mean variance.
NOISE = 0.03
FLAT_VARIANCE = 0.002


class FeatureLearner:
    """`pixels` are flat training pictures, from 0 to 255."""

    def __init__(self, field: Image | Vector, pixels: np.ndarray) -> None:
        pixel_format = pixel_format_of(field)
        assert pixel_format is not None
        self.field, self.pixels, self.background = field, pixels, pixel_format.background
        height, width, channels = pixel_format.shape
        scale = min(LONGEST_SIDE / max(height, width), 1)
        height, width = (max(round(side * scale), SHORTEST_SIDE) for side in (height, width))
        self.shape = height, width, channels

    def edges(self, *, aligned: bool) -> ImageFeatures:
        """Histograms of oriented gradients."""
        low, high, channels = float(self.pixels.min()), float(self.pixels.max()), self.shape[2]
        angles = np.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
        differences = np.tile([[1, -1, 0, 0], [0, 0, 1, -1]], channels) / channels
        histograms = PatchHistograms(
            shape=self.shape,
            grid=self._grid(REGIONS),
            length=LENGTH,
            taps=np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]),
            filters=differences.astype(np.float32),
            patterns=np.stack([np.cos(angles), np.sin(angles)], axis=1),
            least_cosine=math.cos(angles[1]),
        )
        return self._with_means(
            ImageFeatures(
                fields=(self.field,),
                mean=np.empty(0),
                histograms=(histograms,),
                black=self.background if aligned and self.background else (low,),
                reach=high - low or 1.0,
                aligned=aligned,
            )
        )

    def with_levels(self, term: ImageFeatures) -> ImageFeatures:
        pictures = term.prepared(self.pixels)
        low = float(pictures.min())
        levels = np.linspace(low, max(pictures.max(), low + 1e-3), LEVELS, dtype=np.float32)
        grid = self._grid(REGIONS if self.shape[2] == 1 else 4)
        added = LevelHistograms(shape=self.shape, grid=grid, length=0.7 * LENGTH, levels=levels)
        return self._with_means(structs.replace(term, histograms=(*term.histograms, added)))

    def with_patterns(self, term: ImageFeatures) -> ImageFeatures:
        pictures = term.prepared(self.pixels)
        added = (
            self._patterns(pictures, LENGTH, *COARSE),
            self._patterns(pictures, 0.7 * LENGTH, *FINE),
        )
        return self._with_means(structs.replace(term, histograms=(*term.histograms, *added)))

    def _with_means(self, term: ImageFeatures) -> ImageFeatures:
        return structs.replace(term, mean=term.features(self.pixels).mean(axis=0, dtype=float))

    def _grid(self, most: int) -> tuple[int, int]:
        return min(most, self.shape[0] // 2), min(most, self.shape[1] // 2)

    def _patterns(
        self,
        pictures: Floats,
        length: float,
        side: int,
        count: int,
        regions: int,
        least_cosine: float,
        faint: float,
    ) -> PatchHistograms:
        rng = np.random.default_rng(0)
        taps = np.indices((side, side)).reshape(2, -1).T - side // 2
        places = patch_places(self.shape, taps, 1).reshape(len(taps) * self.shape[2], -1).T
        owners, chosen = (rng.integers(len(each), size=PATCHES) for each in (pictures, places))
        patches = pictures[owners[:, None], places[chosen]]
        patches -= patches.mean(axis=1, keepdims=True)
        # A flat patch has no direction. Some noise stands in, should all be flat.
        noise = 1e-4 * rng.standard_normal((count, patches.shape[1]), np.float32)
        patches = np.concatenate([patches[patches.var(axis=1) > 4e-5], noise])
        filters = _whitening(patches)
        return PatchHistograms(
            shape=self.shape,
            grid=self._grid(regions),
            length=length,
            taps=taps,
            filters=filters,
            patterns=_spherical_k_means(patches @ filters.T, count),
            least_cosine=least_cosine,
            faint=faint,
        )


def _whitening(patches: Floats) -> Floats:
    """Filters that ignore a patch's mean, and give responses of mean squared length 1."""
    levelled = patches / np.sqrt(patches.var(axis=1, keepdims=True) + FLAT_VARIANCE)
    variances, axes = np.linalg.eigh(levelled.T.astype(float) @ levelled / len(patches))
    kept = slice(-min(len(variances) - 1, 24), None)
    filters = (axes[:, kept] / np.sqrt(variances[kept] + NOISE * variances.mean())).T
    filters -= filters.mean(axis=1, keepdims=True)
    filters /= np.sqrt(np.square(patches @ filters.T).sum(axis=1).mean())
    return np.ascontiguousarray(filters, np.float32)


def _spherical_k_means(vectors: Floats, count: int) -> Floats:
    vectors = _unit(vectors)
    centres = vectors[:count]
    for _ in range(ROUNDS):
        members = (vectors @ centres.T).argmax(axis=1) == np.arange(count)[:, None]
        centres = _unit(members.astype(np.float32) @ vectors + centres)
    return centres


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30)
    return unit
