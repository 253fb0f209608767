"""Where scored rows go."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from logitserve import s3
from logitserve.errors import InputError
from logitserve.execution.scratch import folder_on_disk
from logitserve.io.inputs import Address
from logitserve.io.output.formats import Format

# An object can have 10,000 parts.
UPLOAD_PART_BYTES = 2**24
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


def is_gzipped(output: Address | None) -> bool:
    return str(output).lower().endswith(".gz")


def format_of(output: Address | None) -> Format:
    suffix = Path(str(output or "").lower().removesuffix(".gz")).suffix
    if suffix not in FORMATS:
        raise InputError(f"cannot write {suffix}; end --output in .csv, .tsv, .jsonl or .parquet")
    return FORMATS[suffix]


def staged(output: Address | None, inputs: Iterable[Address]) -> AbstractContextManager[IO[bytes]]:
    """A file whose content reaches `output`, or standard output, only if the block succeeds."""
    if output is not None and any(_is_same(output, each) for each in inputs):
        raise InputError(f"--output {output} is an input, and would be lost; choose another name")
    if s3.is_s3(output):
        return _uploaded(str(output))
    if "://" in str(output):
        raise InputError("--output must be a file, or a place on s3://")
    return _renamed(None if output is None else Path(output))


def _is_same(one: Address, other: Address) -> bool:
    with suppress(OSError):
        return one == other or Path(one).samefile(other)
    return False


@contextmanager
def _uploaded(address: str) -> Iterator[IO[bytes]]:
    store, key = s3.connect(address)
    if not key or address.endswith("/"):
        raise InputError(f"--output {address} must name an object, such as s3://BUCKET/scored.csv")
    with TemporaryFile(dir=folder_on_disk()) as file:
        yield file
        file.seek(0)
        with s3.translating_errors(address):
            store.put(key, file, chunk_size=UPLOAD_PART_BYTES, max_concurrency=2)


@contextmanager
def _renamed(path: Path | None) -> Iterator[IO[bytes]]:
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
