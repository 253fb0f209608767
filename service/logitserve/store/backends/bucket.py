"""A store on S3. It has no lock and no rename, so conditional writes keep writers apart."""

import posixpath
from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from logitserve import s3
from logitserve.errors import InputError, ResourceError
from logitserve.store.layout import MANIFEST, WEIGHTS

PROBE = ".conditional-writes"


class Bucket:
    def __init__(self, address: str) -> None:
        self.address = address
        self._client, self._prefix = s3.connect(address)

    def read(self, key: str) -> bytes:
        return self._get(key)[0]

    def folders(self, key: str) -> list[str]:
        path = self._path(key)
        with s3.translating_errors(self.address):
            if not key:
                listing = self._client.list_with_delimiter(path or None)
                return list(map(posixpath.basename, listing["common_prefixes"]))
            paths = [each["path"] for each in self._client.list(path).collect()]
        found = (each[len(path) + 1 :].partition("/") for each in paths)
        return [folder for folder, _, file in found if file == MANIFEST]

    def stamp(self, key: str) -> Hashable:
        with suppress(FileNotFoundError), s3.translating_errors(self.address):
            found = self._client.head(self._path(key))
            return found["e_tag"], found["last_modified"]
        return None

    def check_writable(self) -> None:
        """Neither a second creation of the probe nor a write over a wrong tag may pass."""
        created_twice = self._put(PROBE, b"probe", "create") and self._put(
            PROBE, b"probe", "create"
        )
        if created_twice or self._put(PROBE, b"probe", {"e_tag": f'"{"0" * 32}"'}):
            raise InputError(
                f"cannot keep models in {self.address}: the server ignores the conditions "
                "If-None-Match and If-Match on writes, so writers could overwrite each other"
            )

    def writing(self) -> AbstractContextManager[None]:
        self.check_writable()
        return nullcontext()

    def create(self, key: str, files: Mapping[str, bytes]) -> bool:
        """The weights take the number, and the manifest, which comes last, makes it a version."""
        if not self._put(f"{key}/{WEIGHTS}", files[WEIGHTS], "create"):
            return False
        for name in [*files.keys() - {WEIGHTS, MANIFEST}, MANIFEST]:
            self._put(f"{key}/{name}", files[name], "overwrite")
        return True

    def swap(self, key: str, old: bytes | None, new: bytes) -> bool:
        mode: Any = "create"
        if old is not None:
            found, tag = self._get(key)
            if found != old:
                return False
            mode = {"e_tag": tag}
        # If the reply was lost, the write fails or its repeat is refused, though it took effect.
        try:
            return self._put(key, new, mode) or self._holds(key, new)
        except ResourceError:
            if self._holds(key, new):
                return True
            raise

    def _holds(self, key: str, content: bytes) -> bool:
        with suppress(FileNotFoundError):
            return self.read(key) == content
        return False

    def _get(self, key: str) -> tuple[bytes, str | None]:
        with s3.translating_errors(posixpath.join(self.address, key)):
            reply = self._client.get(self._path(key))
            tag = reply.meta["e_tag"]
            return bytes(reply.bytes()), tag

    def _put(self, key: str, content: bytes, mode: Any) -> bool:
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with s3.translating_errors(self.address), suppress(AlreadyExistsError, PreconditionError):
            self._client.put(self._path(key), content, mode=mode, use_multipart=False)
            return True
        return False

    def _path(self, key: str) -> str:
        return f"{self._prefix}/{key}".strip("/")
