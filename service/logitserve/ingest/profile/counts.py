"""How many rows hold each distinct text."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from logitserve.ingest.cells import Values
from logitserve.io.strings import text_bytes, text_edges
from logitserve.types import Integers

MOST_TEXTS = 2**18
FEWEST_BYTES, MOST_BYTES = 2**18, 2**25
# A text's offset and its count.
BYTES_BESIDE_A_TEXT = 12


@dataclass(frozen=True)
class Counts:
    """Exact up to the limits above. Past them, it keeps the commonest texts and a fair sample of
    the rest: one chosen by content, so that it does not depend on the order of the rows.

    `parts` are merged only now and then, since that takes time in proportion to their size.
    """

    parts: tuple[tuple[pa.Array, Integers], ...]
    rows: int
    most_bytes: int = MOST_BYTES

    @classmethod
    def of(cls, values: Values, room: int = MOST_BYTES) -> "Counts":
        counts = np.bincount(values.codes, minlength=len(values.texts))
        return cls(((values.texts, counts),), len(values.codes), _clipped(room))

    def __add__(self, other: "Counts") -> "Counts":
        most_bytes = min(self.most_bytes, other.most_bytes)
        both = Counts(self.parts + other.parts, self.rows + other.rows, most_bytes)
        crowded = sum(len(texts) for texts, _ in both.parts) > 2 * MOST_TEXTS
        if crowded or len(both.parts) > 64 or both.nbytes > 2 * most_bytes:
            return both.within(most_bytes)
        return both

    def within(self, room: int) -> "Counts":
        """Merged, and cut down to `room` bytes."""
        cut = replace(self, most_bytes=min(self.most_bytes, _clipped(room)))
        return replace(cut, parts=(cut.merged,))

    @cached_property
    def nbytes(self) -> int:
        return sum(texts.nbytes + counts.nbytes for texts, counts in self.parts)

    @cached_property
    def merged(self) -> tuple[pa.Array, Integers]:
        """The texts, commonest first, and their counts."""
        texts, counts = zip(*self.parts, strict=True)
        coded = pa.chunked_array(texts).dictionary_encode().combine_chunks()
        distinct = coded.dictionary
        totals = np.bincount(coded.indices.to_numpy(), np.concatenate(counts)).astype(np.int64)
        edges = text_edges(distinct)
        order = np.argsort(_fingerprints(distinct, edges) - (np.minimum(totals, 2**30) << 32))
        sizes = np.diff(edges)[order] + BYTES_BESIDE_A_TEXT
        fitting = np.searchsorted(np.cumsum(sizes), self.most_bytes, side="right")
        kept = order[: min(max(fitting, 1), MOST_TEXTS)]
        return distinct.take(kept), totals[kept]

    @property
    def forgotten(self) -> int:
        """How many rows hold a text that was not kept."""
        return self.rows - int(self.merged[1].sum())

    @property
    def mean_bytes(self) -> float:
        """Of a row's text."""
        texts, counts = self.merged
        return float(np.average(np.diff(text_edges(texts)), weights=counts))

    def items(self) -> list[tuple[str, int]]:
        texts, counts = self.merged
        return list(zip(texts.to_pylist(), counts.tolist(), strict=True))


def _clipped(room: int) -> int:
    return min(max(room, FEWEST_BYTES), MOST_BYTES)


def _fingerprints(texts: pa.Array, edges: Integers) -> Integers:
    """31 well-mixed bits from each text's length and its first, middle and last eight bytes."""
    data = np.append(text_bytes(texts), np.zeros(8, np.uint8))
    eights = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    sizes = np.diff(edges)
    spare_bits = 8 * np.maximum(8 - sizes, 0).astype(np.uint64)
    slack = np.maximum(sizes - 8, 0)
    mixed = sizes.astype(np.uint64)
    for step in (0, slack // 2, slack):
        mixed = (mixed ^ eights[edges[:-1] + step] << spare_bits) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(33)).astype(np.int64)
