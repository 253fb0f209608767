"""A sample of a column's pictures, from which its field is learned."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import structs

from logitserve.errors import BadValue
from logitserve.ingest.pictures import Pictures, checked_file
from logitserve.model.fields import Image
from logitserve.model.pictures.pixel_format import SHORTEST_SIDE, PixelFormat
from logitserve.model.pictures.png import base64_png
from logitserve.model.terms.image_features import Pixels

FROM_A_BATCH, MOST = 96, 256
LONGEST_SIDE = 64
# In levels of 255. Compression tints a grey picture by less than this.
TINT = 12


@dataclass(frozen=True)
class PictureSample:
    """`count` is of all the pictures. Those with the lowest random keys are kept, as thumbnails."""

    count: int
    thumbnails: list[tuple[float, Any]]

    @classmethod
    def of(cls, pictures: Pictures) -> "PictureSample":
        from logitserve.model.pictures.decoding import thumbnail

        if (present := pictures.present()).size == 0:
            return cls(0, [])
        seed = zlib.crc32(str(pictures[present[:1]].cells[0]).encode())
        keys = np.random.default_rng(seed).random(len(present))
        chosen = np.sort(keys.argsort()[:FROM_A_BATCH])
        pictures, thumbnails = pictures[present[chosen]], []
        for row, (key, value) in enumerate(zip(keys[chosen], pictures.values(), strict=True)):
            try:
                thumbnails.append((float(key), thumbnail(checked_file(value), LONGEST_SIDE)))
            except BadValue as error:
                raise pictures.refusal(row, error) from None
        return cls(len(present), thumbnails)

    def __add__(self, other: "PictureSample") -> "PictureSample":
        both = sorted(self.thumbnails + other.thumbnails, key=lambda pair: pair[0])
        return PictureSample(self.count + other.count, both[:MOST])

    def term(self, name: str, gaps: bool, wanted: PixelFormat | None) -> Pixels:
        """Pictures keep their usual size, up to LONGEST_SIDE, unless an encoder `wanted` others."""
        sizes = np.array([image.size for _, image in self.thumbnails])
        width, height = np.sort(sizes, axis=0)[len(sizes) // 2].clip(SHORTEST_SIDE).tolist()
        coloured = self._decoded(PixelFormat(shape=(height, width, 3))).reshape(-1, 3)
        is_grey = (coloured.max(axis=1) - coloured.min(axis=1)).max() <= TINT
        own = PixelFormat(shape=(height, width, 1 if is_grey else 3))
        pixels = self._decoded(own)
        mean = pixels.mean(axis=0)
        own = own.like(mean, pixels.std(axis=0))
        blank = sum(own.is_blank(each) for each in pixels) > 0.01 * len(pixels)
        own = structs.replace(wanted or own, may_be_blank=blank)
        average = base64_png(mean.reshape(height, width, -1))
        field = Image(name=name, gaps=gaps, pixels=own, average=average)
        return Pixels(fields=(field,), mean=np.divide(own.decode(average), 255))  # type: ignore[arg-type]

    def _decoded(self, pixels: PixelFormat) -> np.ndarray:
        return np.array([pixels.decode(image) for _, image in self.thumbnails])
