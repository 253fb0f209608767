"""From the addresses that a user gave to sources."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import NamedTuple

from logitserve.errors import InputError
from logitserve.io.inputs import Address, Input, locate, plain_name
from logitserve.io.options import Reading
from logitserve.io.sources.base import Source
from logitserve.options import spell

IN_FOLDERS = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
IDX = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]")
# Blank lines, comments and rows of zeros may come before the first line that has pairs.
LIBSVM = re.compile(
    r"(?:\s*+(?:#.*+|[-+\d.]++[ \t]*+)[\r\n])*+"
    r"\s*+(?:[-+\d.,]++[ \t])?(?:[ \t]*+(?:qid|\d++):[-+\d.eE]*+)++[ \t]*+(?:[#\r\n]|\d*$)"
)
JSON = re.compile(r'\s*(\{\s*"|\[\s*\{)')


class Probe(NamedTuple):
    """An input's suffix in lower case, and its start as bytes and as text. A folder has none."""

    input: Input
    suffix: str = ""
    head: bytes = b""
    text: str = ""


# The first source that recognises an input opens it, as `opener(input, reading, wanted)`. Its
# module is imported only then, since some formats' libraries are slow to load or optional.
SOURCES: dict[str, Callable[[Probe], object]] = {
    "npz:Npz": lambda it: it.suffix == ".npz",
    "parquet:Parquet": lambda it: it.head.startswith(b"PAR1"),
    "workbook:Sheet": lambda it: it.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")),
    "arrays:Idx": lambda it: it.suffix == ".idx" or IDX.match(it.head),
    "libsvm:LibSvm": lambda it: (
        it.suffix in (".libsvm", ".svm", ".svmlight")
        or (it.suffix not in (".csv", ".tsv") and LIBSVM.match(it.text))
    ),
    "json_lines:JsonLines": lambda it: it.suffix in (".jsonl", ".ndjson") or JSON.match(it.text),
    "delimited:Delimited": lambda it: not it.input.is_folder(),
}


@contextmanager
def open_sources(
    addresses: Sequence[Address | Source], reading: Reading, wanted: Collection[str] = ()
) -> Iterator[list[Source]]:
    """They can be read until the block ends. `wanted` columns help to find a header or a sheet."""
    with ExitStack() as stack:
        sources: list[Source] = []
        for each in addresses:
            sources += (
                [each] if isinstance(each, Source) else _open(locate(each, stack), reading, wanted)
            )
        if reading.labels and (table := next((each for each in sources if each.columns), None)):
            raise InputError(f"{spell('labels')} is for IDX images, and {table.name} is a table")
        yield sources


def _open(input: Input, reading: Reading, wanted: Collection[str]) -> list[Source]:
    """A folder that no source recognises as a whole stands for the tables in it."""
    probe = Probe(input) if input.is_folder() else _probe(input, reading.encoding)
    for opener, recognises in SOURCES.items():
        if recognises(probe):
            return [resolve_name(f"{__package__}.{opener}")(input, reading, wanted)]
    files = [file for file in input.files() if plain_name(file.name).suffix.lower() in IN_FOLDERS]
    if not files:
        raise InputError(f"{input.name} has no file that ends in {', '.join(IN_FOLDERS)}")
    if any("=" in str(file.path.parent.relative_to(input.path)) for file in files):
        log = logging.getLogger("logitserve")
        log.warning("Folder names like year=2024 are not read as columns.")
    return [source for file in files for source in _open(file, reading, wanted)]


def _probe(file: Input, encoding: str) -> Probe:
    with file.open() as stream:
        head = stream.read(2**16)
    try:
        text = head.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"{spell('encoding', encoding)} names no text encoding") from None
    return Probe(file, plain_name(file.name).suffix.lower(), head, text)
