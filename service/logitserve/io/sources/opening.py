"""From the paths that a user gave to tables."""

import logging
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from logitserve.errors import InputError
from logitserve.io.options import Reading
from logitserve.io.sources.base import Table
from logitserve.io.sources.delimited import Delimited
from logitserve.io.sources.text_file import GZIP, TextFile

SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
PARQUET = b"PAR1"
WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Input(NamedTuple):
    """`name` is for messages. `path` is absolute, and can be read any number of times."""

    name: str
    path: Path


@contextmanager
def find_inputs(paths: Sequence[Path]) -> Iterator[list[Input]]:
    """A folder stands for the tables in it. Standard input ("-") and pipes are copied to disk."""
    with ExitStack() as stack:
        inputs = []
        for path in map(Path, paths):
            if str(path) != "-" and path.is_dir():
                inputs += [Input(str(file), file.absolute()) for file in _folder(path)]
            elif str(path) != "-" and path.is_file():
                inputs.append(Input(str(path), path.absolute()))
            else:
                inputs.append(_spool(path, stack))
        yield inputs


def open_table(source: Input, wanted: Collection[str], reading: Reading) -> Table:
    """The format comes from the file's first bytes. `wanted` names help to find the header."""
    name, path = source
    with path.open("rb") as stream:
        magic = stream.read(4)
    # Each format's library is loaded only for a file that needs it.
    if magic == PARQUET:
        from logitserve.io.sources.parquet import Parquet

        return Parquet(name, path, reading.batch_memory)
    if magic in WORKBOOKS:
        from logitserve.io.sources.workbook import read_sheet

        return read_sheet(name, path, wanted, reading)
    file = TextFile(name, path, reading.encoding, gzipped=magic.startswith(GZIP))
    opening = b"".join(b"".join(file.head(2)[1][:3]).split())
    if opening.startswith((b'{"', b"[{")) or name.lower().endswith((".jsonl", ".ndjson")):
        from logitserve.io.sources.json_lines import JsonLines

        return JsonLines(file, reading.batch_memory)
    return Delimited(file, wanted, reading)


def _folder(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and file.is_file()
        # Hidden files, Spark's bookkeeping and Excel's lock files.
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} has no file that ends in {', '.join(SUFFIXES)}")
    if any("=" in str(file.parent.relative_to(folder)) for file in files):
        logging.getLogger("logitserve").warning(
            "Folder names like year=2024 are not read as columns."
        )
    return files


def _spool(path: Path, stack: ExitStack) -> Input:
    piped = str(path) == "-"
    stream = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="logitserve-"))) / "input"
    with copy.open("wb") as file:
        shutil.copyfileobj(stream, file)
    return Input("standard input" if piped else str(path), copy)
