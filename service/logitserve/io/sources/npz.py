"""NumPy's archives, which hold `X` and `y`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from logitserve.errors import InputError

# All that zipfile raises for a damaged archive.
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)


def read_npz(path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            X, y = (_member(archive, names, wanted) for wanted in ("X", "y"))
    except DAMAGE as error:
        raise InputError(f"cannot read {path} as a whole .npz archive: {error}") from None
    if X is None:
        raise InputError(
            f"{path} holds {', '.join(names[:10]) or 'nothing'}, but no array named X; "
            "save it with numpy.savez(path, X=X, y=y)"
        )
    return X, y


def _member(archive: zipfile.ZipFile, names: list[str], wanted: str) -> np.ndarray | None:
    name = next((name for name in (wanted, wanted.swapcase()) if name in names), None)
    if name is None:
        return None
    with archive.open(archive.namelist()[names.index(name)]) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise InputError(
                f"cannot read {name} in {archive.filename}: {error}. It must hold plain numbers "
                "or text, such as X.astype(float) and y.astype(str)"
            ) from None
