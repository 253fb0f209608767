"""An .npz file whose large arrays can be used where they lie, with no copy."""

import io
import math
import mmap
import struct
import zipfile
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

Content: TypeAlias = bytes | mmap.mmap

LARGE = 2**22
ALIGNMENT = 64
# A zip's header for one file, and the field in it that Android's zipalign pads with.
HEADER, ZIP64_FIELD, PADDING_FIELD = 30, 20, 0xD935


def write_arrays(arrays: Mapping[str, np.ndarray]) -> bytes:
    """As `np.savez`, but each array starts on an aligned byte."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            padding = -(file.tell() + HEADER + len(member.filename) + ZIP64_FIELD + 4) % ALIGNMENT
            member.extra = struct.pack("<HH", PADDING_FIELD, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(stream, array, allow_pickle=False)
    return file.getvalue()


def read_arrays(content: Content) -> dict[str, np.ndarray]:
    """Large arrays are read-only views of `content`."""
    file: Any = io.BytesIO(content) if isinstance(content, bytes) else content
    arrays = {}
    for member in zipfile.ZipFile(file).infolist():
        lengths = struct.unpack_from("<HH", content, member.header_offset + HEADER - 4)
        file.seek(member.header_offset + HEADER + sum(lengths))
        npy.read_magic(file)
        shape, by_column, dtype = npy.read_array_header_1_0(file)
        if dtype.hasobject:
            raise ValueError(f"{member.filename} holds a pickle")
        array = np.frombuffer(content, dtype, math.prod(shape), file.tell())
        array = array if array.nbytes >= LARGE and array.flags.aligned else array.copy()
        name = member.filename.removesuffix(".npy")
        arrays[name] = array.reshape(shape, order="F" if by_column else "C")
    return arrays
