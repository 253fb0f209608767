"""63 well-mixed bits for a value or a row, the same in every process."""

from hashlib import blake2b
from typing import Any

import numpy as np

from logitserve.model.entries import Entries
from logitserve.model.rows import Rows
from logitserve.types import Integers

CHUNK_CELLS = 2**16


def fingerprint(value: Any) -> int:
    """Texts that differ only in letter case or spacing have the same one."""
    if value is None or isinstance(value, str):
        value = " ".join((value or "").casefold().split()).encode(errors="replace")
    return int.from_bytes(blake2b(value, digest_size=8).digest()) >> 1


def row_fingerprints(rows: Rows) -> Integers:
    sums = np.zeros(len(rows), np.uint64)
    if width := rows.numbers.shape[1]:
        factors, step = _mixed(np.arange(1, width + 1)) | np.uint64(1), CHUNK_CELLS // width + 1
        for start in range(0, len(rows), step):
            bits = (rows.numbers[start : start + step] + 0.0).view(np.uint64)  # -0.0 is 0.0.
            sums[start : start + step] = np.einsum("ij,j->i", bits ^ bits >> np.uint64(32), factors)
    for column in rows.objects.values():
        if isinstance(column, Entries):
            cells = _mixed(_mixed(column.columns) + column.values.view(np.uint64))
            own = np.diff(np.append(np.uint64(0), cells.cumsum())[column.starts])
        elif isinstance(column, np.ndarray):
            own = np.array(list(map(fingerprint, column.astype(np.uint8))), np.uint64)
        else:
            own = np.array(list(map(fingerprint, column.values)), np.uint64)[column.codes]
        sums = _mixed(sums) + own
    return np.asarray(_mixed(sums) >> np.uint64(1), np.int64)


def _mixed(numbers: Integers) -> Any:
    bits = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> np.uint64(32)
