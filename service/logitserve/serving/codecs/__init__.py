"""Wire formats. A codec turns bytes into rows and an Answer into bytes, and does nothing else."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import msgspec
import numpy as np
from starlette.exceptions import HTTPException

from logitserve.model.answer import Answer, Options
from logitserve.serving.served import ServedModel

Headers: TypeAlias = dict[bytes, bytes]
Content: TypeAlias = tuple[bytes, Sequence[tuple[bytes, bytes]]]
# Instances as JSON gives them, or a numeric array with one row for each.
Rows: TypeAlias = list[Any] | np.ndarray
Decoded: TypeAlias = tuple[Iterable[Rows], Options, Any]

JSON = (b"content-type", b"application/json")


class Request(msgspec.Struct, gc=False):
    body: bytes
    headers: Headers
    query: bytes


class Codec(Protocol):
    name: str

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        """Batches of rows, parsed only when reached; the options; a context for `encode`."""

    def encode(self, served: ServedModel, answer: Answer, unlisted: int, context: Any) -> Content:
        """The reply's body and headers. `unlisted` counts the warnings that were left out."""

    def refuse(self, error: HTTPException) -> tuple[int, object]:
        """The status and JSON value of an error."""
