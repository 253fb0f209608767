"""What a pretrained image model wants done to a picture, from the file that comes with it."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from logitserve.errors import InputError
from logitserve.io.encoders import EncoderFiles
from logitserve.model.pictures.pixel_format import PixelFormat

FILE = "preprocessor_config.json"
BILINEAR = 2


class Preprocessing(NamedTuple):
    """The model takes `pixel * scale + shift`, by channel."""

    takes: PixelFormat
    scale: tuple[float, ...]
    shift: tuple[float, ...]


def read_preprocessing(files: EncoderFiles) -> Preprocessing | None:
    """None if the encoder is not one for pictures."""
    if not (settings := files.settings(FILE)):
        return None
    try:
        return _preprocessing(settings)
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{FILE} of the encoder {files.address} needs a size, image_mean and image_std, as "
            f"Hugging Face's image processors write them ({error!r})"
        ) from None


def pixels_for(encoder: str | PathLike[str]) -> PixelFormat | None:
    found = read_preprocessing(EncoderFiles(encoder))
    return found.takes if found else None


def _preprocessing(settings: dict[str, Any]) -> Preprocessing:
    size, crop = settings["size"], None
    shortest = size.get("shortest_edge") if isinstance(size, dict) else size
    height, width = _sides(size)
    if settings.get("do_center_crop", "crop_size" in settings) and settings.get("crop_size"):
        resized, (height, width) = min(height, width), _sides(settings["crop_size"])
        crop = min(height, width) / resized
    elif settings.get("crop_pct") and shortest and shortest < 384:  # ConvNeXt's and ResNet's rule.
        crop = float(settings["crop_pct"])
    elif isinstance(size, dict) and shortest and "crop_pct" not in settings:
        crop = 1.0
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1.0
    mean, spread = np.zeros(3), np.ones(3)
    if settings.get("do_normalize", True):
        mean, spread = (
            np.array(settings[key], float).ravel() for key in ("image_mean", "image_std")
        )
    resample = settings.get("resample", BILINEAR)
    if resample not in range(6) or not spread.all() or min(height, width) < 1:
        raise ValueError("a value is out of range")
    shape = height, width, 1 if np.shape(settings.get("image_mean", ())) == (1,) else 3
    takes = PixelFormat(shape=shape, crop=crop and min(crop, 1.0), resample=int(resample))
    return Preprocessing(takes, tuple((scale / spread).tolist()), tuple((-mean / spread).tolist()))


def _sides(size: Any) -> tuple[int, int]:
    if isinstance(size, dict):
        edge = size.get("shortest_edge")
        size = (edge, edge) if edge else (size["height"], size["width"])
    height, width = np.broadcast_to(size, 2).tolist()
    return int(height), int(width)
