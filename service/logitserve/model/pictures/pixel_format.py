"""The pixels that a model takes, and the one rule that brings any picture to them."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np

from logitserve.model.pictures.files import file_of, is_in_memory
from logitserve.types import Floats

SHORTEST_SIDE = 8
# In levels of 255: corners that vary less than this show a plain background.
PLAIN = 20
# A picture whose pixels all lie this close together is blank.
BLANK = 8


def picture_shape(shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    """The height, width and channels of an array of this shape, if it can be a picture."""
    if len(shape) == 3 and shape[2] not in (1, 3):
        shape = (*shape[1:], shape[0])
    height, width, channels = (*shape, 1)[:3] if len(shape) in (2, 3) else (0, 0, 0)
    fits = min(height, width) >= SHORTEST_SIDE and channels in (1, 3)
    return (height, width, channels) if fits else None


class Decoded:
    """A picture that was brought to a field's pixels ahead of time."""

    __slots__ = ("pixels",)

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels


class PixelFormat(
    msgspec.Struct, frozen=True, kw_only=True, eq=False, dict=True, forbid_unknown_fields=True
):
    """
    shape: height, width, and 1 or 3 channels.
    background: each channel's level, from 0 to 255, if the training pictures had a plain one.
    extent: the share of a side that their ink spans.
    crop: if given, the middle of a picture is kept, this share of its shorter side. If not, the
        whole picture is stretched to `shape`.
    resample: Pillow's number for a filter, where an encoder asks for one.
    """

    shape: tuple[int, int, int]
    background: tuple[float, ...] | None = None
    extent: float = 1.0
    may_be_blank: bool = False
    crop: float | None = None
    resample: int | None = None

    def like(self, mean: Floats, spread: Floats) -> Self:
        """With the background of pictures that have this mean and standard deviation."""
        corners, spreads = (
            each.reshape(-1, self.shape[2])[self._corners] for each in (mean, spread)
        )
        background = corners.mean(axis=0)
        if max(spreads.max(), np.abs(corners - background).max()) > PLAIN:
            return self
        ink = np.abs(mean.reshape(self.shape) - background).max(axis=2)
        extent = max((ink.max(axis=axis) > 0.1 * ink.max()).mean() for axis in (0, 1))
        return msgspec.structs.replace(
            self, background=tuple(np.rint(background).tolist()), extent=float(extent) or 1.0
        )

    def decode(self, value: object) -> np.ndarray | None:
        """Flat pixels from 0 to 255; None if the value is neither a file nor a Pillow image."""
        if type(value) is bytes:
            return self.decode_file(value)
        if type(value) is Decoded:
            return value.pixels
        picture = value if is_in_memory(value) else file_of(value)
        return None if picture is None else self.decode_file(picture)

    @cached_property
    def decode_file(self) -> Callable[[Any], np.ndarray]:
        from logitserve.model.pictures.decoding import Decoder

        return Decoder(self)

    def warning(self, pixels: np.ndarray) -> tuple[str, str] | None:
        if self.is_blank(pixels):
            return None if self.may_be_blank else ("blank", "the picture is blank")
        if self._lightness is not None:
            corners = sum(pixels.take(self._corner_cells).tolist()) / len(self._corner_cells)
            if abs(corners - self._lightness) > 128:
                ink, ground = ("dark", "light") if corners > self._lightness else ("light", "dark")
                return (
                    "inverted",
                    f"the picture is {ink} on {ground}, and training's were {ground} on {ink}",
                )
        return None

    def is_blank(self, pixels: np.ndarray) -> bool:
        middle = pixels[self._middle_line].tolist()
        if max(middle) - min(middle) > BLANK:  # One line tells most pictures.
            return False
        levels = pixels.reshape(-1, self.shape[2])
        return bool((levels.max(axis=0) - levels.min(axis=0)).max() <= BLANK)

    @cached_property
    def _middle_line(self) -> slice:
        height, width, channels = self.shape
        start = height // 2 * width * channels
        return slice(start, start + width * channels, 2 * channels)

    @cached_property
    def _corners(self) -> list[int]:
        height, width, _ = self.shape
        return [0, width - 1, (height - 1) * width, height * width - 1]

    @cached_property
    def _corner_cells(self) -> Any:
        return (np.array(self._corners)[:, None] * self.shape[2] + np.arange(self.shape[2])).ravel()

    @cached_property
    def _lightness(self) -> float | None:
        return None if self.background is None else float(np.mean(self.background))
