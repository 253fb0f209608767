"""A picture's embedding, from a pretrained ONNX model."""

from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import on_all_cores, total
from logitserve.model.onnx import OnnxModel
from logitserve.model.pictures.pixel_format import PixelFormat
from logitserve.model.terms.image_features import PictureTerm
from logitserve.types import Floats

# The outputs of Hugging Face's exports that describe a whole picture, the best first.
OUTPUTS = ("image_embeds", "pooler_output", "last_hidden_state")


class ImageEmbedding(PictureTerm, frozen=True, kw_only=True, tag="image_embedding"):
    """The model takes `pixel * scale + shift` of pictures in the format `takes`.

    length: what each embedding is scaled to.
    """

    model: OnnxModel
    takes: PixelFormat
    scale: tuple[float, ...]
    shift: tuple[float, ...]
    length: float

    @property
    def is_slow(self) -> bool:
        return True

    @property
    def spreads(self) -> Floats:
        return np.full(self.width, self.length / self.width**0.5)

    def features(self, pixels: np.ndarray) -> Floats:
        """One picture at a time, since a quantised model's output depends on its batch."""
        pictures: Any = self.seen(pixels)
        embeddings = total(on_all_cores(lambda run: list(map(self._remembered, run)), pictures))
        return np.array(embeddings) if embeddings else np.empty((0, self.width))

    def remember(self, most: int) -> None:
        """Training may ask for a picture's embedding several times, so keep up to `most`."""
        self.__dict__.update(known={}, most=most)

    def _remembered(self, picture: np.ndarray) -> Floats:
        if not self.__dict__.get("most"):
            return self._embedding(picture)
        known, key = self.__dict__["known"], sha256(picture.tobytes()).digest()
        embedding: Floats = known[key] if key in known else self._embedding(picture)
        if len(known) < self.__dict__["most"]:
            known[key] = embedding
        return embedding

    def _embedding(self, picture: np.ndarray) -> Floats:
        if picture.shape != self.takes.shape:  # An array of pixels, of its own size.
            from logitserve.model.pictures.decoding import as_image

            picture = self.takes.decode_file(as_image(picture)).reshape(self.takes.shape)
        name, channels_first, output = self._signature
        values = (picture * np.array(self.scale) + np.array(self.shift)).astype(np.float32)
        values = np.ascontiguousarray(values.transpose(2, 0, 1) if channels_first else values)
        (result,) = self.model.run({name: values[None]}, output).astype(np.float64)
        # A transformer's first token stands for the picture, and a CNN's map is averaged.
        vector: Floats = result[0] if result.ndim == 2 else result
        if result.ndim > 2:
            vector = result.mean(axis=(1, 2) if channels_first else (0, 1))
        if not np.isfinite(size := np.linalg.norm(vector)):
            raise InputError(f"the encoder {self.model.name} gave numbers that are not finite")
        return vector * (self.length / (size or 1.0))

    @cached_property
    def _signature(self) -> tuple[str, bool, Any]:
        session = self.model.session
        given, outputs = session.get_inputs()[0], [each.name for each in session.get_outputs()]
        output = next((name for name in OUTPUTS if name in outputs), None)
        return given.name, given.shape[-1] != self.takes.shape[2], output
