"""NumPy's archives, which hold `X` and `y`."""

import zipfile

import numpy as np

from logitserve.errors import InputError
from logitserve.io.archives import ZIP_DAMAGE
from logitserve.io.sources.arrays import Arrays, ArraySource


class Npz(ArraySource):
    where_labels_go = "save them in it as y"

    def read(self) -> Arrays:
        with self.file.seekable().open(*ZIP_DAMAGE) as stream, zipfile.ZipFile(stream) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            found = (members.get(name) or members.get(name.swapcase()) for name in "Xy")
            X, y = (self._array(archive, member) if member else None for member in found)
        if X is None:
            raise InputError(
                f"{self.name} holds {', '.join(list(members)[:10]) or 'nothing'}, but no array "
                "named X; save it with numpy.savez(path, X=X, y=y)"
            )
        return X, y

    def _array(self, archive: zipfile.ZipFile, member: str) -> np.ndarray:
        try:
            with archive.open(member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, OSError) as error:
            raise InputError(
                f"cannot read {member} in {self.name}: {error}. It must hold plain numbers or "
                "text, such as X.astype(float) and y.astype(str)"
            ) from None
