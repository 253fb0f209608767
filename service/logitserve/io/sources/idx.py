"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import math
from pathlib import Path

import numpy as np

from logitserve.errors import InputError
from logitserve.io.sources.compression import opened

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MOST_DIMENSIONS = 8


def is_idx(start: bytes) -> bool:
    return (
        len(start) >= 4
        and start[:2] == b"\0\0"
        and start[2] in TYPES
        and 0 < start[3] <= MOST_DIMENSIONS
    )


def read_idx(path: Path) -> np.ndarray:
    with opened(path) as file:
        magic = file.read(4)
        if not is_idx(magic) or len(sizes := file.read(4 * magic[3])) < 4 * magic[3]:
            raise InputError(f"{path} is not an IDX file: it does not start with an IDX header")
        content = file.read()
    dtype, shape = np.dtype(TYPES[magic[2]]), np.frombuffer(sizes, ">u4").tolist()
    if len(content) != (expected := math.prod(shape) * dtype.itemsize):
        raise InputError(
            f"{path} is {'cut off' if len(content) < expected else 'too long'}: its header "
            f"promises {' × '.join(map(str, shape))} values in {expected:,} bytes, "
            f"and it holds {len(content):,}"
        )
    values = np.frombuffer(content, dtype).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)
