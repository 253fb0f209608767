"""IDX, the format of MNIST: two zero bytes, a type, a rank, the sizes, then big-endian values."""

import math

import numpy as np

from logitserve.errors import InputError
from logitserve.io.inputs import Input
from logitserve.io.sources.registry import IDX

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(file: Input) -> np.ndarray:
    with file.open() as stream:
        magic = stream.read(4)
        if not IDX.match(magic) or len(sizes := stream.read(4 * magic[3])) < 4 * magic[3]:
            raise InputError(f"{file.name} is not an IDX file: it has no IDX header")
        content = stream.read()
    dtype, shape = np.dtype(TYPES[magic[2]]), np.frombuffer(sizes, ">u4").tolist()
    if len(content) != (expected := math.prod(shape) * dtype.itemsize):
        raise InputError(
            f"{file.name} is {'cut off' if len(content) < expected else 'too long'}: its header "
            f"promises {' × '.join(map(str, shape))} values in {expected:,} bytes, "
            f"and it holds {len(content):,}"
        )
    if 0 in shape:
        raise InputError(f"{file.name} holds no values: its header gives the shape {shape}")
    values = np.frombuffer(content, dtype).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)
