"""Wire formats. A codec turns bytes into rows and an Answer into bytes, and does nothing else."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from logitserve.model.answer import Answer, Options
from logitserve.serving.refusal import Refusal
from logitserve.serving.served import Served

Headers: TypeAlias = dict[bytes, bytes]
Content: TypeAlias = tuple[bytes, Sequence[tuple[bytes, bytes]]]
# Instances as JSON gives them, or a numeric array with one row for each.
Rows: TypeAlias = list[Any] | np.ndarray

JSON = (b"content-type", b"application/json")


class Codec(Protocol):
    name: str

    def decode(
        self, served: Served, body: bytes, headers: Headers, query: bytes
    ) -> tuple[Iterable[Rows], Options, Any]:
        """Runs of rows, which may be parsed only when reached; the options; a note for `encode`."""

    def encode(self, served: Served, answer: Answer, unlisted_warnings: int, note: Any) -> Content:
        """The reply's body and headers."""

    def refuse(self, refusal: Refusal) -> tuple[int, object]:
        """The status and JSON value of an error."""
