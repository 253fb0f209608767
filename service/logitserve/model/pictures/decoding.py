"""From a picture's file to pixels. The only module that imports Pillow, on the first picture."""

import io
import os
from os import PathLike, fspath
from typing import Any, Protocol, TypeAlias

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TILELENGTH, TILEWIDTH, TiffImageFile

from logitserve.errors import BadValue
from logitserve.model.pictures import png
from logitserve.model.pictures.files import FORMATS, NAMES, is_picture

Picture: TypeAlias = bytes | PathLike[str] | Image.Image

MOST_PIXELS = 25_000_000
LONGEST_SIDE = 2**15
USUAL_TILE_PIXELS = 2**22
# A shape on a clear ground that stands out from the background by less than this would be lost.
LEAST_CONTRAST = 48
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
ORIENTED = frozenset({"exif", "xmp", "XML:com.adobe.xmp", "Raw profile type exif"})
TOO_LARGE = (
    f"the limit is {MOST_PIXELS:,} pixels (half that for WebP), and {LONGEST_SIDE:,} on a side"
)


class Wanted(Protocol):
    """See `PixelFormat`."""

    @property
    def shape(self) -> tuple[int, int, int]: ...
    @property
    def background(self) -> tuple[float, ...] | None: ...
    @property
    def crop(self) -> float | None: ...
    @property
    def resample(self) -> int | None: ...


class Decoder:
    """Gives flat pixels of `to.shape`, from 0 to 255: uint8, or float32 where more was known."""

    def __init__(self, to: Wanted) -> None:
        height, width, channels = to.shape
        self.to, self.size, self.mode = to, (width, height), "L" if channels == 1 else "RGB"
        self.header = png.header(to.shape) if to.crop is None else None

    def __call__(self, picture: Picture) -> np.ndarray:
        try:
            content = picture if type(picture) is bytes else _content(picture)
            if type(content) is bytes and (pixels := self._plain_png(content)) is not None:
                return pixels
            return _pixels(_upright(content, 2 * max(self.to.shape)), self.to)
        except Exception as error:  # Pillow's decoders fail in many ways.
            raise _refusal(picture, error) from None

    def _plain_png(self, content: bytes) -> np.ndarray | None:
        """A PNG of just the right pixels, and nothing else, needs only Pillow's inner decoder."""
        if content[:33] != self.header or content[37:41] != b"IDAT":
            return None
        if int.from_bytes(content[33:37]) != len(content) - 57 or not content.endswith(png.END):
            return None
        try:
            image = Image.frombytes(self.mode, self.size, content[41:-16], "zip", self.mode)
        except ValueError:
            return None
        return np.frombuffer(image.tobytes(), np.uint8)


def thumbnail(picture: Picture, side: int) -> Image.Image:
    """Upright, and in proportion, with no side longer than `side`."""
    try:
        image = _upright(picture, side)
        scale = min(side / max(image.size), 1)
        size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
        small = image.resize(size, Image.Resampling.NEAREST)
    except Exception as error:
        raise _refusal(picture, error) from None
    small.info = {key: value for key, value in small.info.items() if key == "transparency"}
    return small


def as_image(pixels: np.ndarray) -> Image.Image:
    """From (height, width, channels) pixels."""
    levels = np.rint(pixels.clip(0, 255)).astype(np.uint8)
    return Image.fromarray(levels if pixels.shape[2] > 1 else levels[..., 0])


def as_file(image: Image.Image) -> bytes:
    """A file from which a Decoder gives what it would from the image."""
    is_plain = image.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
    upright, file = _upright(image, 0), io.BytesIO()
    upright.save(file, "PNG" if is_plain else "TIFF", compress_level=1, exif=b"")
    return file.getvalue()


def _refusal(picture: Picture, error: Exception) -> Exception:
    if isinstance(error, BadValue | MemoryError):
        return error
    if isinstance(error, OSError) and error.errno and isinstance(picture, PathLike):
        return BadValue(f"cannot read {fspath(picture)}: {error.strerror}")
    if isinstance(error, Image.DecompressionBombError | Image.DecompressionBombWarning):
        return BadValue(f"the picture is too large: {TOO_LARGE}")
    if not isinstance(error, UnidentifiedImageError):
        return BadValue(f"the picture is damaged or cut off: {error}")
    if isinstance(picture, bytes) and is_picture(picture):
        return BadValue("the picture is damaged or cut off: its header cannot be read")
    return BadValue(f"not a picture in {NAMES} format")


def _content(picture: Picture) -> bytes | Image.Image:
    if isinstance(picture, bytes | Image.Image):
        return picture
    with io.FileIO(picture) as file:
        # A table may name a device, which has no end.
        return file.read(os.fstat(file.fileno()).st_size)


def _opened(picture: Picture) -> Image.Image:
    if isinstance(content := _content(picture), Image.Image):
        return content
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    width, height = image.size
    most = MOST_PIXELS // 2 if image.format == "WEBP" else MOST_PIXELS  # It takes twice the memory.
    if width * height > most or max(width, height) > LONGEST_SIDE:
        raise BadValue(f"the picture is too large, at {width:,} × {height:,}: {TOO_LARGE}")
    if isinstance(image, TiffImageFile):  # Each tile is decoded whole, however small the picture.
        tile = image.tag_v2.get(TILEWIDTH, 0) * image.tag_v2.get(TILELENGTH, 0)
        if tile > max((width + 15) * (height + 15), USUAL_TILE_PIXELS):
            raise BadValue("the picture's tiles are far larger than the picture")
    return image


def _upright(picture: Picture, enough: int) -> Image.Image:
    """A JPEG is decoded at a fraction of its size, if that leaves `enough` pixels on each side."""
    image = _opened(picture)
    if image is not picture:
        image.draft(None, (enough, enough))
    image.load()
    turn = TURNS.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _orientation(image: Image.Image) -> Any:
    return (
        1 if ORIENTED.isdisjoint(image.info) else image.getexif().get(ExifTags.Base.Orientation, 1)
    )


def _pixels(image: Image.Image, to: Wanted) -> np.ndarray:
    channels = to.shape[2]
    if image.mode[0] in "IF":
        return _deep_pixels(image, to).repeat(channels)
    mode = "L" if channels == 1 else "RGB"
    if image.mode == "LAB":
        image = image.convert("RGB")
    if image.has_transparency_data:
        mode += "A"
    image = _resized(image if image.mode == mode else image.convert(mode), to)
    pixels = np.frombuffer(image.tobytes(), np.uint8)
    return _on_background(pixels.reshape(-1, channels + 1), to) if mode[-1] == "A" else pixels


def _deep_pixels(image: Image.Image, to: Wanted) -> np.ndarray:
    """Whole numbers run to 65,535. Fractions run to 1, or to 255 if any is well above 1."""
    values = np.array(image, np.float32)
    if not np.isfinite(values).all():
        raise BadValue("the picture has pixels that are not finite numbers")
    clear = values == image.info["transparency"] if "transparency" in image.info else None
    values /= 257 if image.mode != "F" else 1 if values.max() > 2 else 1 / 255
    if clear is not None:
        values[clear] = np.mean(to.background or 255)
    resized = _resized(Image.fromarray(values.clip(0, 255, out=values)), to)
    return np.asarray(resized).ravel()


def _resized(image: Image.Image, to: Wanted) -> Image.Image:
    size = to.shape[1], to.shape[0]
    if to.crop is not None:
        scale = to.crop * min(image.width / size[0], image.height / size[1])
        left, top = (image.width - scale * size[0]) / 2, (image.height - scale * size[1]) / 2
        box = max(left, 0), max(top, 0), image.width - max(left, 0), image.height - max(top, 0)
        return image.resize(size, to.resample, box)
    if image.size == size:
        return image
    shrinks = image.width >= size[0] and image.height >= size[1]
    usual = Image.Resampling.BOX if shrinks else Image.Resampling.BILINEAR
    return image.resize(size, usual if to.resample is None else to.resample)


def _on_background(pixels: np.ndarray, to: Wanted) -> np.ndarray:
    colours, cover = pixels[:, :-1], pixels[:, -1:] / np.float32(255)
    background = np.array(to.background or [255], np.float32)
    ink = (colours - background) * cover
    if cover.min() < 0.5 and np.abs(ink).max() < LEAST_CONTRAST:
        ink = (255 * (background < 128) - background) * cover + np.zeros_like(ink)
    return np.asarray(np.rint(background + ink), np.uint8).ravel()
