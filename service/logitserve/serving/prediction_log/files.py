"""The log's folder: files that rotate by size, within a total that all workers share."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from secrets import token_hex

from logitserve.errors import InputError

PATTERN = "predictions-*.jsonl"


class RotatingFiles:
    """No two processes write to one file, so they need no lock."""

    def __init__(self, folder: Path, file_size: int, total_size: int) -> None:
        self.folder, self.total_size = folder.absolute(), total_size
        self.file_size = min(file_size, total_size // 4)
        self._file: FileIO | None = None
        self._pid = 0
        try:
            self._create().close()
            self._path.unlink()
        except OSError as error:
            raise InputError(f"cannot log predictions in {folder}: {error.strerror}") from None

    def append(self, lines: bytes) -> None:
        """All of them are written, or none. Raises OSError."""
        file = self._current(len(lines))
        self._make_room(len(lines))
        size, rest = file.tell(), memoryview(lines)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(file.seek(size))
            raise

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _current(self, more: int) -> FileIO:
        # The file may have been pruned by another worker, or moved away by its reader.
        is_open = self._file and self._pid == os.getpid() and self._path.exists()
        if self._file and is_open and self._file.tell() + more <= self.file_size:
            return self._file
        self.close()
        self._file, self._pid = self._create(), os.getpid()
        return self._file

    def _create(self) -> FileIO:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{token_hex(4)}"
        self._path = self.folder / PATTERN.replace("*", name)
        return FileIO(self._path, "x", opener=lambda path, flags: os.open(path, flags, 0o600))

    def _make_room(self, more: int) -> None:
        """Deletes the files that were written longest ago."""
        files = []
        for path in self.folder.glob(PATTERN):
            with suppress(FileNotFoundError):
                status = path.stat()
                files.append((status.st_mtime_ns, path, status.st_size))
        excess = sum(size for *_, size in files) + more - self.total_size
        for _, path, size in sorted(files):
            if excess > 0 and path != self._path:
                path.unlink(missing_ok=True)
                excess -= size
