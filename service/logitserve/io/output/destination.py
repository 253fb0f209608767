"""Where scored rows go."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from logitserve.errors import InputError
from logitserve.io.output.formats import Format

FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".txt": "csv",
    "": "csv",
}


def is_gzipped(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".gz"


def format_of(path: Path | None) -> Format:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix if path else ""
    if suffix not in FORMATS:
        raise InputError(f"cannot write {suffix}; end --output in .csv, .tsv, .jsonl or .parquet")
    return FORMATS[suffix]


@contextmanager
def staged(path: Path | None, inputs: Iterable[Path]) -> Iterator[IO[bytes]]:
    """A file whose content reaches `path`, or standard output, only if the block succeeds."""
    if path is not None and path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"--output {path} is an input, and would be lost; choose another name")
    if path is not None and (path.is_dir() or not path.absolute().parent.is_dir()):
        raise InputError(f"--output {path} must be a file in a folder that exists")
    if path is None or (path.exists() and not path.is_file()):  # A pipe or a device.
        with TemporaryFile() as file:
            yield file
            file.seek(0)
            with path.open("wb") if path else open(sys.stdout.fileno(), "wb", closefd=False) as out:
                shutil.copyfileobj(file, out, 2**20)
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name[:64]}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
