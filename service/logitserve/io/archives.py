"""A zip or tar archive, unpacked to a temporary folder."""

import shutil
import tarfile
import zipfile
from dataclasses import replace
from pathlib import PurePath

from logitserve.errors import InputError, ResourceError
from logitserve.io.inputs import Input, is_hidden

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# A RuntimeError stands for a member with a password, or a compression that is not known.
ZIP_DAMAGE = (zipfile.BadZipFile, UnicodeError, RuntimeError)


def zip_members(file: Input) -> list[str]:
    with file.seekable().open(*ZIP_DAMAGE) as stream:
        return zipfile.ZipFile(stream).namelist()


def unzip(file: Input) -> Input:
    folder = _new_folder(file)
    with file.seekable().open(*ZIP_DAMAGE) as stream, zipfile.ZipFile(stream) as archive:
        _check_room(folder, sum(member.file_size for member in archive.infolist()))
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{file.name} is a zip archive with a password; unpack it first")
        try:
            archive.extractall(folder.path)
        except NotImplementedError as error:
            raise InputError(f"cannot unpack the zip archive {file.name}: {error}") from None
    return _within(folder)


def untar(file: Input) -> Input:
    """Links and devices are left out. A member whose name leads out of the folder is refused."""
    folder = _new_folder(file)
    with file.open(tarfile.TarError) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            _check_room(folder, member.size)
            archive.extract(member, folder.path, filter="data")
        while stream.read(2**16):  # The checksum of its compression is at the end.
            pass
    return _within(folder)


def _new_folder(file: Input) -> Input:
    folder = file.temporary()
    folder.path.mkdir()
    return folder


def _within(folder: Input) -> Input:
    """The folder that was packed is often the archive's only entry."""
    entries = [path for path in folder.path.iterdir() if not is_hidden(PurePath(path.name))]
    if len(entries) != 1 or not entries[0].is_dir() or "=" in entries[0].name:
        return folder
    if folder.has("_delta_log"):
        return folder
    return _within(replace(folder, name=f"{folder.name}/{entries[0].name}", path=entries[0]))


def _check_room(folder: Input, size: int) -> None:
    if size > shutil.disk_usage(folder.path).free:
        raise ResourceError(
            f"{folder.name} unpacks to {size >> 20:,} MiB, which {folder.scratch.parent} has no "
            "room for; set TMPDIR to a folder that has"
        )
