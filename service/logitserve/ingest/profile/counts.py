"""How many rows hold each distinct text."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from logitserve.ingest.cells import Values
from logitserve.io.strings import text_bytes, text_edges
from logitserve.types import Integers

MOST_TEXTS = 2**18
FEWEST_BYTES, MOST_BYTES = 2**20, 2**25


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
        room = min(max(room, FEWEST_BYTES), MOST_BYTES)
        return cls(((values.texts, counts),), len(values.codes), room)

    def __add__(self, other: "Counts") -> "Counts":
        both = Counts(self.parts + other.parts, self.rows + other.rows, self.most_bytes)
        texts = [texts for texts, _ in both.parts]
        crowded = sum(map(len, texts)) > 2 * MOST_TEXTS or len(texts) > 64
        if crowded or sum(each.nbytes for each in texts) > 2 * self.most_bytes:
            return Counts((both.merged,), both.rows, self.most_bytes)
        return both

    @cached_property
    def merged(self) -> tuple[pa.Array, Integers]:
        """The texts, commonest first, and their counts."""
        texts, counts = zip(*self.parts, strict=True)
        coded = pa.chunked_array(texts).dictionary_encode().combine_chunks()
        distinct = coded.dictionary
        totals = np.bincount(coded.indices.to_numpy(), np.concatenate(counts)).astype(np.int64)
        edges = text_edges(distinct)
        order = np.argsort(_fingerprints(distinct, edges) - (np.minimum(totals, 2**30) << 32))
        fitting = np.searchsorted(np.cumsum(np.diff(edges)[order]), self.most_bytes, side="right")
        kept = order[: min(max(fitting, 1), MOST_TEXTS)]
        return distinct.take(kept), totals[kept]

    @property
    def forgotten(self) -> int:
        """How many rows hold a text that was not kept."""
        return self.rows - int(self.merged[1].sum())

    def items(self) -> list[tuple[str, int]]:
        texts, counts = self.merged
        return list(zip(texts.to_pylist(), counts.tolist(), strict=True))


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
