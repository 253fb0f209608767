"""Telling which kind of array file a file is, if any."""

import re
from pathlib import Path
from typing import Literal

from logitserve.io.sources.compression import opened, unpacked
from logitserve.io.sources.idx import is_idx

Kind = Literal["npz", "idx", "libsvm"]
SUFFIXES: dict[str, Kind | None] = {
    ".npz": "npz",
    ".idx": "idx",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
    ".csv": None,
    ".tsv": None,
}
# Blank lines, comments and rows of zeros may come before the first line that has pairs.
LIBSVM_START = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s*+(?:#.*+|[-+\d.]++[ \t]*+)[\r\n])*+"
    rb"\s*+(?:[-+\d.,]++[ \t])?(?:[ \t]*+(?:qid|\d++):[-+\d.eE]*+)++[ \t]*+(?:[#\r\n]|\d*$)"
)


def kind_of(path: Path) -> Kind | None:
    """By suffix, or else by content: IDX and LibSVM files are published with no fixed suffix."""
    suffix = unpacked(path).suffix.lower()
    if suffix in SUFFIXES or not path.is_file():
        return SUFFIXES.get(suffix)
    with opened(path) as file:
        start = file.read(2**16)
    return "idx" if is_idx(start) else "libsvm" if LIBSVM_START.match(start) else None
