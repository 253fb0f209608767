"""One copy of a large model's weights, for processes that each load it."""

import atexit
import fcntl
import hashlib
import mmap
import os
import secrets
import stat
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from logitserve.model.model import Model
from logitserve.store.backends import backend
from logitserve.store.formats.archive import LARGE, Content
from logitserve.store.layout import WEIGHTS, StorePath
from logitserve.store.reading import load_through

# A copy keeps its name for so long, for the others to find it. It lasts while any has it mapped.
NAMED_SECONDS = 10.0
WHOLE = stat.S_IXUSR
# Processes that are forked from this one know it, and so agree on names that no other can guess.
_SECRET = secrets.token_bytes(16)


def load_shared(name: str, store: StorePath, version: int) -> Model:
    """The store's own file is never mapped, since an edit to it would reach the running model."""
    return load_through(partial(_read, store), name, store, version)


def _read(store: StorePath, key: str) -> Any:
    place = backend(store)
    if key.endswith(WEIGHTS) and (stamp := place.stamp(key)) is not None:
        with suppress(OSError):  # With no room for the copy, each process has its own.
            return _mapped(_path((store, key, stamp)), partial(place.read, key))
    return place.read(key)


def _path(identity: object) -> Path:
    digest = hashlib.blake2b(repr(identity).encode(), digest_size=16, key=_SECRET)
    return Path(tempfile.gettempdir()) / f"logitserve-{digest.hexdigest()}"


def _mapped(path: Path, read: Callable[[], bytes]) -> Content:
    """The first process to come writes the copy, and the others wait for it."""
    unlink = partial(path.unlink, missing_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
        if os.fstat(file.fileno()).st_uid != os.geteuid():
            raise PermissionError(path)
        fcntl.lockf(file, fcntl.LOCK_EX)
        # It is marked once it is whole, since its writer may have been killed.
        if not os.fstat(file.fileno()).st_mode & WHOLE:
            try:
                if len(content := read()) < LARGE:
                    unlink()
                    return content
                file.write(content)
                file.flush()
                os.fchmod(file.fileno(), 0o600 | WHOLE)
            except BaseException:
                unlink()
                raise
        atexit.register(unlink)
        timer = threading.Timer(NAMED_SECONDS, unlink)
        timer.daemon = True
        timer.start()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
