"""Finding and loading versions."""

import os
import shlex
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeVar

from logitserve.errors import DamagedModel, UnknownModel
from logitserve.model.model import Model
from logitserve.store import formats
from logitserve.store.backends import backend
from logitserve.store.layout import (
    CURRENT,
    DEFAULT_STORE,
    MANIFEST,
    WEIGHTS,
    StorePath,
    is_name,
    is_number,
    key,
    numbers,
)

T = TypeVar("T")


def load(name: str, store: StorePath = DEFAULT_STORE, version: int | None = None) -> Model:
    """The live version of the model `name`, or the `version` given, after checking its files."""
    return load_through(backend(store).read, name, store, version)


def load_through(
    read: Callable[[str], bytes], name: str, store: StorePath, version: int | None
) -> Model:
    """`load`, which calls `read` with the key of each file that the version needs."""
    decode = partial(formats.decode, read=read)
    return _decoded(read, name, store, version, decode, MANIFEST, WEIGHTS)


def summary(
    name: str, store: StorePath = DEFAULT_STORE, version: int | None = None
) -> formats.Summary:
    return _decoded(backend(store).read, name, store, version, formats.decode_summary, MANIFEST)


def names(store: StorePath = DEFAULT_STORE) -> list[str]:
    """The models that have at least one version, live or not."""
    return sorted(
        name for name in backend(store).folders("") if is_name(name) and versions(name, store)
    )


def versions(name: str, store: StorePath = DEFAULT_STORE) -> list[int]:
    return sorted(map(int, filter(is_number, backend(store).folders(key(name)))))


def current_version(name: str, store: StorePath = DEFAULT_STORE) -> int:
    """The live version's number. It reads one tiny file, so a server can poll it."""
    content = read_if_there(name, store, CURRENT)
    if len(found := numbers(content)) == 1:
        return found[0]
    if content is not None:
        path = f"{store}/{key(name, CURRENT)}"
        raise DamagedModel(f"{path} should hold one version number; promote a version")
    raise UnknownModel(
        f"model {name!r} has no live version; make one live with: "
        + command(store, "promote", name, known_versions(name, store)[-1])
    )


def stamp(name: str, store: StorePath, version: int) -> Hashable:
    """A cheap mark that changes when a version's files are replaced."""
    return tuple(backend(store).stamp(key(name, version, file)) for file in (MANIFEST, WEIGHTS))


def known_versions(name: str, store: StorePath) -> list[int]:
    """Like `versions`, but a model that is not there is an error."""
    if found := versions(name, store):
        return found
    others = ", ".join(names(store)) or "no models"
    raise UnknownModel(f"there is no model {name!r} in {store}, which holds {others}")


def read_if_there(name: str, store: StorePath, file: str) -> bytes | None:
    try:
        return backend(store).read(key(name, file))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DamagedModel(f"cannot read {store}/{key(name, file)}: {error.strerror}") from None


def command(store: StorePath, *arguments: object) -> str:
    """A logitserve command on `store`, ready to paste into a shell."""
    option = [] if os.path.normpath(store) == DEFAULT_STORE else ["--store", store]
    return shlex.join(map(str, ["logitserve", *arguments, *option]))


def _decoded(
    read: Callable[[str], bytes],
    name: str,
    store: StorePath,
    version: int | None,
    decode: Callable[..., T],
    *wanted: str,
) -> T:
    if version is None:
        version = current_version(name, store)
    if not is_number(str(version)):
        raise UnknownModel(f"model {name!r} has no version {version!r}; versions count from 1")
    try:
        return decode(*(read(key(name, version, file)) for file in wanted))
    except (DamagedModel, OSError) as error:
        if version in (stored := known_versions(name, store)):
            message = f"model {name!r} version {version} cannot be used: {error}"
            raise DamagedModel(message) from None
    listed = ", ".join(map(str, stored[-10:]))
    raise UnknownModel(f"model {name!r} has no version {version!r}; its latest are {listed}")
