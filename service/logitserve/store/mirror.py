"""A local copy of a remote store's live versions.

One thread of one process asks the store, so its workers never wait for it or ask for themselves.
"""

import os
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Hashable, Sequence
from contextlib import suppress
from pathlib import Path

from logitserve.errors import DamagedModel, ResourceError, UnknownModel
from logitserve.store.backends import backend
from logitserve.store.layout import CURRENT, StorePath, key
from logitserve.store.reading import current_version, load_through

CHECK_SECONDS, RETRY_SECONDS, STALE_SECONDS = 1.0, 3.0, 5.0
# Its time is that of the last check, and it holds that check's fault, if any.
CHECKED = ".checked"
FAULTS = {kind.__name__: kind for kind in (DamagedModel, UnknownModel)}


class Mirror:
    """`folder` is a store. A `pinned` version is copied once, and nothing is followed."""

    def __init__(self, store: StorePath, names: Sequence[str], pinned: int | None = None) -> None:
        self.store = store
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="logitserve-"))
        except OSError:
            raise ResourceError(f"serving {store} needs a writable folder; set TMPDIR") from None
        stop = threading.Event()
        weakref.finalize(self, _close, stop, self.folder, os.getpid())
        copies = [_Copy(name, store, self.folder) for name in names]
        for copy in copies:
            copy.update(pinned)
            copy.note("")
        for copy in () if pinned else copies:
            threading.Thread(target=copy.follow, args=[stop], daemon=True).start()

    def check(self, name: str) -> None:
        """Raises if the copy may be behind the store."""
        path = self.folder / name / CHECKED
        kind, _, fault = path.read_text().partition(" ")
        if fault:
            raise FAULTS.get(kind, ResourceError)(fault)
        if time.time() - path.stat().st_mtime > STALE_SECONDS:
            raise ResourceError(f"{self.store} has not answered for {STALE_SECONDS:g} s")


class _Copy:
    def __init__(self, name: str, store: StorePath, folder: Path) -> None:
        self.name, self.store, self.folder = name, store, folder
        self._stamp: Hashable = None
        self._versions: list[int] = []

    def follow(self, stop: threading.Event) -> None:
        fault = ""
        while not stop.wait(RETRY_SECONDS if fault else CHECK_SECONDS):
            try:
                self.update()
                fault = ""
            except Exception as error:  # Whatever is wrong, the copy stands.
                # A client's messages hold timings, and one fault should be logged once.
                kind = type(error).__name__
                fault = fault if fault.startswith(f"{kind} ") else f"{kind} {error}"
            with suppress(OSError):
                self.note(fault)

    def update(self, pinned: int | None = None) -> None:
        """While nothing changes, this is one request."""
        stamp = backend(self.store).stamp(key(self.name, CURRENT))
        if stamp is not None and stamp == self._stamp:
            return
        version, files = pinned or current_version(self.name, self.store), {}

        def read(path: str) -> bytes:
            files[path] = backend(self.store).read(path)
            return files[path]

        load_through(read, self.name, self.store, version)
        for path, content in (files | {key(self.name, CURRENT): b"%d\n" % version}).items():
            self._write(path, content)
        # A worker may still be reading the version before.
        self._versions = [*(each for each in self._versions if each != version), version]
        while len(self._versions) > 2:
            shutil.rmtree(self.folder / key(self.name, self._versions.pop(0)))
        self._stamp = stamp

    def note(self, fault: str) -> None:
        self._write(key(self.name, CHECKED), fault.encode())

    def _write(self, path: str, content: bytes) -> None:
        partial, whole = self.folder / self.name / ".partial", self.folder / path
        for folder in (Path(self.name), *reversed(Path(path).parents[:-1])):
            (self.folder / folder).mkdir(exist_ok=True)  # But never a store that has been removed.
        partial.write_bytes(content)
        partial.replace(whole)


def _close(stop: threading.Event, folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker that ends leaves it to the others.
        stop.set()
        with suppress(OSError):  # Moved first, so that a write under way cannot add to it.
            shutil.rmtree(folder.rename(f"{folder}-closed"))
