"""Objects and prefixes on S3, as inputs."""

import io
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from logitserve import s3
from logitserve.errors import InputError, ResourceError
from logitserve.io.inputs import Input

LEAST_READ_AHEAD, MOST_READ_AHEAD = 2**17, 2**22


@dataclass(frozen=True)
class S3Input(Input):
    """`path` is /bucket/key. `e_tag` pins an object's content, and a prefix has none."""

    length: int = 0
    e_tag: str | None = None

    @classmethod
    def at(cls, address: str, scratch: Path) -> "S3Input":
        store, key = s3.connect(address)
        folder = cls(address.rstrip("/"), Path("/", address[len(s3.SCHEME) :]), scratch)
        if key and not address.endswith("/"):
            try:
                with s3.translating_errors(address):
                    found = store.head(key)
                if found["size"] or not folder.has(""):  # Some servers show a folder as empty.
                    return replace(folder, length=found["size"], e_tag=found["e_tag"] or "*")
            except FileNotFoundError:
                pass
        if not folder.has(""):
            raise InputError(f"there is no object or folder {address}")
        return folder

    @property
    def address(self) -> str:
        return f"s3:/{self.path}"

    def is_folder(self) -> bool:
        return self.e_tag is None

    def has(self, name: str) -> bool:
        store, key = s3.connect(f"{self.address}/{name}")
        with s3.translating_errors(self.name):
            return any(store.list(key, chunk_size=1))

    def all_files(self) -> list[Input]:
        store, key = s3.connect(self.address)
        with s3.translating_errors(self.name):
            found = store.list(key).collect()
        bucket = Path(*self.path.parts[:2])
        files = {bucket / each["path"]: each for each in found}
        folders = {self.path}.union(path.parent for path in files)
        return [
            S3Input(f"s3:/{path}", path, self.scratch, each["size"], each["e_tag"] or "*")
            for path, each in sorted(files.items())
            if each["size"] or path not in folders
        ]

    def names_below(self) -> list[str]:
        return [str(file.path.relative_to(self.path)) for file in self.all_files()]

    def size(self) -> int:
        """As it was listed. Each read checks that the object is still the same."""
        return self.length

    def raw(self) -> io.BufferedReader:
        return io.BufferedReader(_Ranges(self))

    def on_disk(self) -> Input:
        return self.copy()

    def fetch(self, start: int, stop: int) -> memoryview:
        store, key = s3.connect(self.address)
        from obstore.exceptions import PreconditionError

        with s3.translating_errors(self.name):
            try:
                options: Any = {"range": (start, stop), "if_match": self.e_tag}
                data = memoryview(store.get(key, options=options).bytes())
            except PreconditionError:
                raise InputError(f"{self.name} changed while it was being read") from None
        if len(data) != stop - start:
            raise ResourceError(f"the download of {self.name} was cut short")
        return data


# Working out a file's format and layout reads its start several times.
_fetch_start = lru_cache(4)(S3Input.fetch)


class _Ranges(io.RawIOBase):
    """An object as a file. The longer it is read in order, the more each request asks for."""

    def __init__(self, file: S3Input) -> None:
        self.file, self.position = file, 0
        self.block, self.block_start = memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self.position, self.file.length)[whence]
        if position < 0:
            raise OSError("a place before the start")
        self.position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.file.length:
            return 0
        offset = self.position - self.block_start
        if not 0 <= offset < len(self.block):
            ahead = min(4 * offset, MOST_READ_AHEAD) if offset == len(self.block) else 0
            stop = min(self.position + max(len(buffer), ahead, LEAST_READ_AHEAD), self.file.length)
            fetch = _fetch_start if stop <= LEAST_READ_AHEAD else S3Input.fetch
            self.block = fetch(self.file, self.position, stop)
            self.block_start, offset = self.position, 0
        data = self.block[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
