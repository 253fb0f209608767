"""Finding and loading versions."""

import shlex
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path

from logitserve.errors import DamagedModel, UnknownModel
from logitserve.model.model import Model
from logitserve.store import files
from logitserve.store.layout import (
    CURRENT,
    DEFAULT_STORE,
    MANIFEST,
    WEIGHTS,
    StorePath,
    is_name,
    is_number,
    model_folder,
)


def load(name: str, store: StorePath = DEFAULT_STORE, version: int | None = None) -> Model:
    """The live version of the model `name`, or the `version` given, after checking its files."""
    with _opened(name, store, version) as folder:
        return files.decode((folder / MANIFEST).read_bytes(), (folder / WEIGHTS).read_bytes())


def summary(
    name: str, store: StorePath = DEFAULT_STORE, version: int | None = None
) -> files.Summary:
    with _opened(name, store, version) as folder:
        return files.decode_summary((folder / MANIFEST).read_bytes())


def names(store: StorePath = DEFAULT_STORE) -> list[str]:
    """The models that have at least one version, live or not."""
    return sorted(name for name in _folders(Path(store)) if is_name(name) and versions(name, store))


def versions(name: str, store: StorePath = DEFAULT_STORE) -> list[int]:
    return sorted(int(entry) for entry in _folders(model_folder(name, store)) if is_number(entry))


def current_version(name: str, store: StorePath = DEFAULT_STORE) -> int:
    """The live version's number. It reads one tiny file, so a server can poll it."""
    path = model_folder(name, store) / CURRENT
    match read_numbers(path):
        case [version]:
            return version
        case _ if path.exists():
            raise DamagedModel(f"{path} should hold one version number; promote a version")
    raise UnknownModel(
        f"model {name!r} has no live version; make one live with: "
        + command(store, "promote", name, known_versions(name, store)[-1])
    )


def stamp(name: str, store: StorePath, version: int) -> Hashable:
    """A cheap mark that changes when a version's files are replaced, as by a swapped mount."""
    folder = model_folder(name, store) / str(version)
    try:
        found = [(folder / file).stat() for file in (MANIFEST, WEIGHTS)]
    except OSError:
        return None
    return tuple((status.st_ino, status.st_size, status.st_ctime_ns) for status in found)


def known_versions(name: str, store: StorePath) -> list[int]:
    """Like `versions`, but a model that is not there is an error."""
    if found := versions(name, store):
        return found
    others = ", ".join(names(store)) or "no models"
    raise UnknownModel(f"there is no model {name!r} in {store}, which holds {others}")


def read_numbers(path: Path) -> list[int]:
    try:
        words = path.read_text(encoding="ascii", errors="replace").split()
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise DamagedModel(f"cannot read {path}: {error.strerror}") from None
    return [int(word) for word in words if is_number(word)]


def command(store: StorePath, *arguments: object) -> str:
    """A logitserve command on `store`, ready to paste into a shell."""
    option = [] if Path(store) == Path(DEFAULT_STORE) else ["--store", store]
    return shlex.join(map(str, ["logitserve", *arguments, *option]))


def _folders(parent: Path) -> list[str]:
    return [entry.name for entry in parent.iterdir() if entry.is_dir()] if parent.is_dir() else []


@contextmanager
def _opened(name: str, store: StorePath, version: int | None) -> Iterator[Path]:
    """A version's folder. Faults met while reading it are given its name."""
    if version is None:
        version = current_version(name, store)
    if version not in (stored := known_versions(name, store)):
        listed = ", ".join(map(str, stored[-10:]))
        raise UnknownModel(f"model {name!r} has no version {version!r}; its latest are {listed}")
    try:
        yield model_folder(name, store) / str(version)
    except (DamagedModel, OSError) as error:
        raise DamagedModel(f"model {name!r} version {version} cannot be used: {error}") from None
