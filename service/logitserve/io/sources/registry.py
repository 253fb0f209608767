"""From the addresses that a user gave to sources."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from pkgutil import resolve_name
from typing import NamedTuple

from logitserve.errors import InputError
from logitserve.io import archives
from logitserve.io.addresses import Database, locate, scratch_space
from logitserve.io.inputs import Address, Input, plain_name
from logitserve.io.options import Reading
from logitserve.io.sources import folders, pictures, small_files, unsupported
from logitserve.io.sources.base import Source
from logitserve.model.pictures.files import is_picture
from logitserve.options import spell

IDX = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]")
# Blank lines, comments and rows of zeros may come before the first line that has pairs.
LIBSVM = re.compile(
    r"(?:\s*+(?:#.*+|[-+\d.]++[ \t]*+)[\r\n])*+"
    r"\s*+(?:[-+\d.,]++[ \t])?(?:[ \t]*+(?:qid|\d++):[-+\d.eE]*+)++[ \t]*+(?:[#\r\n]|\d*$)"
)
JSON = re.compile(r'\s*(\{\s*"|\[\s*(\{|\[|\]\s*$))')
ARFF = re.compile(r"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@relation\s")
FASTTEXT = re.compile(r"\s*+(__label__|[^\r\n]*\s__label__\S+[ \t]*+([\r\n]|$))")
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
LOG_FILE = re.compile(r"predictions-\d{8}T[\d.]+-[0-9a-f]+\.jsonl")


def is_log_file(file: Input) -> bool:
    return "predictions-" in file.name and bool(LOG_FILE.fullmatch(plain_name(file.name).name))


class Probe(NamedTuple):
    """What shows an input's format. A folder and a database have none of it.

    suffix: in lower case, and without that of its compression.
    head, text: the start of its content.
    members: the names in a zip archive.
    """

    input: Input
    reading: Reading
    suffix: str = ""
    head: bytes = b""
    text: str = ""
    members: Sequence[str] = ()


# The first source that recognises an input opens it, as `opener(input, reading, wanted)`. Its
# module is imported only then, since some formats' libraries are slow to load or optional.
SOURCES: dict[str, Callable[[Probe], object]] = {
    "postgres:Postgres": lambda it: isinstance(it.input, Database),
    "sqlite:Sqlite": lambda it: it.head.startswith(b"SQLite format 3\0"),
    "delta:Delta": lambda it: it.input.is_folder() and it.input.has("_delta_log"),
    "pictures:PictureFiles": lambda it: (
        (is_picture(it.head) and b"\0" in it.head) or pictures.holds_pictures(it.input)
    ),
    "prediction_log:PredictionLog": lambda it: any(
        map(is_log_file, it.input.files() if it.input.is_folder() else [it.input])
    ),
    "npz:Npz": lambda it: it.suffix == ".npz" or any(n.endswith(".npy") for n in it.members[:1]),
    "parquet:Parquet": lambda it: re.match(rb"(?s)PAR1.*[\0\x15]", it.head),
    "arrow:Arrow": lambda it: it.head.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")),
    "arrow:Orc": lambda it: it.head.startswith(b"ORC") and b"\0" in it.head,
    "workbook:Sheet": lambda it: (
        it.head.startswith(b"\xd0\xcf\x11\xe0") or WORKBOOK_MEMBERS.intersection(it.members)
    ),
    "arrays:Idx": lambda it: it.suffix == ".idx" or IDX.match(it.head),
    "libsvm:LibSvm": lambda it: (
        it.suffix in (".libsvm", ".svm", ".svmlight")
        or (it.suffix not in (".csv", ".tsv") and LIBSVM.match(it.text))
    ),
    "json_lines:JsonLines": lambda it: it.suffix in (".jsonl", ".ndjson") and it.text[:1] != "[",
    "json_documents:open_json": lambda it: (
        JSON.match(it.text) or (it.suffix == ".json" and it.text.startswith(("```", "//", "/*")))
    ),
    "arff:Arff": lambda it: ARFF.match(it.text),
    "fasttext:FastText": lambda it: it.reading.header and FASTTEXT.match(it.text),
}
# For text that none of those recognises.
DEFAULT_SOURCE = "delimited:Delimited"


@contextmanager
def open_sources(
    addresses: Sequence[Address | Source], reading: Reading, wanted: Collection[str] = ()
) -> Iterator[list[Source]]:
    """They can be read until the block ends. `wanted` columns help to find a header or a sheet."""
    with scratch_space() as scratch:
        sources: list[Source] = []
        for each in addresses:
            sources += (
                [each]
                if isinstance(each, Source)
                else _open(locate(each, scratch), reading, wanted)
            )
        for source in sources:
            if reading.labels and source.columns:
                raise InputError(f"{source.name} is a table, and takes no {spell('labels')}")
            if reading.query and not source.takes_query:
                raise InputError(f"{source.name} is no database, and takes no {spell('query')}")
        if reading.outcomes and not any(is_log_file(f) for each in sources for f in each.files):
            sources[0].notes += (
                f"{sources[0].name} is no prediction log, so it is not joined to the outcomes.",
            )
        yield sources


def _open(
    input: Input, reading: Reading, wanted: Collection[str], below: PurePath | None = None
) -> list[Source]:
    """`below` leads from the folder that the user named to this input."""
    probe = _probe(input, reading)
    opener = next((name for name, recognises in SOURCES.items() if recognises(probe)), None)
    if opener is None and input.is_folder():
        return _open_folder(input, reading, wanted)
    if opener is None and (unpacked := _unpacked(probe)):
        sources = _open(unpacked, reading, wanted)
    else:
        if opener is None:
            _refuse_all_but_text(probe)
        open_source = resolve_name(f"{__package__}.{opener or DEFAULT_SOURCE}")
        sources = [open_source(input, reading, wanted)]
    if isinstance(sources[0], pictures.PictureFiles):
        return sources
    return [
        folders.with_folder_columns(each, input, below or PurePath(), wanted) for each in sources
    ]


def _open_folder(folder: Input, reading: Reading, wanted: Collection[str]) -> list[Source]:
    files, skipped = folders.data_files(folder)
    sources = [
        source
        for file in files
        for source in _open(file, reading, wanted, file.path.parent.relative_to(folder.path))
    ]
    # Pictures and logs have their own rules for finding a file that a cell names.
    if not any(isinstance(s, pictures.PictureFiles) or is_log_file(s.files[0]) for s in sources):
        sources = small_files.joined_if_small(sources, reading.batch_memory)
    if skipped:
        sources[0].notes += (folders.skipped_note(folder, skipped),)
    return sources


def _probe(input: Input, reading: Reading) -> Probe:
    if isinstance(input, Database) or input.is_folder():
        return Probe(input, reading)
    with input.open() as stream:
        head = stream.read(2**16)
    try:
        text = head.decode(reading.encoding, "replace").removeprefix("\ufeff")
    except LookupError:
        raise InputError(f"{spell('encoding', reading.encoding)} names no text encoding") from None
    members = archives.zip_members(input) if head.startswith(archives.ZIP) else ()
    return Probe(input, reading, plain_name(input.name).suffix.lower(), head, text, members)


def _unpacked(probe: Probe) -> Input | None:
    is_zip = probe.head.startswith(archives.ZIP)
    is_tar = probe.head[257:263] in (b"ustar\0", b"ustar ")
    if not (is_zip or is_tar):
        return None
    for member in unsupported.DOCUMENTS.keys() & probe.members:
        what = unsupported.DOCUMENTS[member]
        raise InputError(f"{probe.input.name} is {what}; {unsupported.SAVE}")
    if len(re.findall(r"(?i)\.(zip|tar|tgz)\b", probe.input.name)) > 8:
        raise InputError(f"{probe.input.name} lies within too many archives; unpack it first")
    return archives.unzip(probe.input) if is_zip else archives.untar(probe.input)


def _refuse_all_but_text(probe: Probe) -> None:
    if what := unsupported.described(probe.head):
        raise InputError(f"{probe.input.name} is {what}")
    if "\0" in probe.text[:1000] and "\ufffd" in probe.text[:1000]:
        raise InputError(
            f"{probe.input.name} is not {probe.reading.encoding} text, nor in a format that is "
            f"read. If it is text, name its encoding, such as {spell('encoding', 'utf-16')}"
        )
