"""Where a store can be kept."""

import os
import re
from collections.abc import Callable

from logitserve.errors import InputError
from logitserve.store.backends.base import Backend
from logitserve.store.backends.bucket import Bucket
from logitserve.store.backends.folder import Folder
from logitserve.store.layout import StorePath

BY_SCHEME: dict[str, Callable[[str], Backend]] = {"s3": Bucket}


def backend(store: StorePath) -> Backend:
    address = os.fspath(store)
    # One slash is what is left of an address that went through pathlib.
    if not (found := re.match(r"([A-Za-z][A-Za-z0-9+]+):(//?)", address)):
        return Folder(address)
    if (scheme := found[1].lower()) not in BY_SCHEME or found[2] != "//":
        known = " or ".join(f"{each}://" for each in BY_SCHEME)
        raise InputError(f"a store is a folder, or text that starts with {known}, not {found[0]}")
    return BY_SCHEME[scheme](address)
