"""Where a store can be kept."""

import os
from collections.abc import Callable

from logitserve.store.backends.base import Backend
from logitserve.store.backends.folder import Folder
from logitserve.store.layout import StorePath

BY_SCHEME: dict[str, Callable[[str], Backend]] = {}


def backend(store: StorePath) -> Backend:
    address = os.fspath(store)
    return BY_SCHEME.get(address[: address.find("://") + 3], Folder)(address)
