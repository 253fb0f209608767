"""The one S3 client, for stores, data and output. The usual AWS_* variables set it up."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

from logitserve.errors import InputError, ResourceError

if TYPE_CHECKING:
    from obstore.store import S3Store

SCHEME = "s3://"
CONNECT_SECONDS, SILENT_SECONDS = 5, 20
RETRIES = 4

_process: int | None = None


def is_s3(address: object) -> bool:
    return isinstance(address, str) and address.lower().startswith(SCHEME)


def connect(address: str) -> tuple["S3Store", str]:
    """A client of the address's bucket, and its key, which has no slash at either end."""
    global _process
    if (_process := _process or os.getpid()) != os.getpid():
        # The client's threads are gone, so a request would hang, and the parent's would too.
        raise ResourceError(
            "cannot use S3 in a process that was forked after its first use; "
            'start it with multiprocessing\'s "spawn"'
        )
    bucket, _, key = address[len(SCHEME) :].partition("/")
    if not re.fullmatch(r"[\w.-]+", bucket):
        raise InputError("an address on S3 is s3://BUCKET/PATH, with any key in AWS_* variables")
    settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with translating_errors(address):
        return _client(bucket, settings), key.strip("/")


@lru_cache(16)
def _client(bucket: str, settings: frozenset[tuple[str, str]]) -> "S3Store":
    from obstore.store import S3Store

    given = dict(settings)
    if "AWS_PROFILE" in given and "AWS_ACCESS_KEY_ID" not in given:
        # The client would pass over the profile, and act as whatever role the machine has.
        raise InputError(
            "AWS_PROFILE is not read; put its key in the environment with: "
            'eval "$(aws configure export-credentials --format env)"'
        )
    endpoints = (value for name, value in settings if name.startswith("AWS_ENDPOINT"))
    return S3Store(
        bucket,
        client_options={
            "allow_http": any(endpoint.startswith("http://") for endpoint in endpoints),
            "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
            "read_timeout": timedelta(seconds=SILENT_SECONDS),
            "timeout": timedelta(days=1),  # A long download is fine while bytes keep coming.
        },
        retry_config={"max_retries": RETRIES, "retry_timeout": timedelta(seconds=SILENT_SECONDS)},
    )


@contextmanager
def translating_errors(address: str) -> Iterator[None]:
    """A missing key stays a FileNotFoundError. Every other failure becomes one of our own."""
    try:
        from obstore import exceptions
    except ModuleNotFoundError:
        raise InputError("s3:// needs obstore: pip install 'logitserve[cloud]'") from None
    try:
        yield
    except (exceptions.BaseError, FileNotFoundError) as error:
        said = str(error).partition("\n\nDebug source")[0]
        code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", said)) else None
        denied = isinstance(
            error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError
        )
        if code == "NoSuchBucket":
            raise InputError(f"cannot use {address}: there is no such bucket") from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(2, "No such file or directory", address) from None
        # The rest of the server's reply can quote the key's id and the session's token.
        reason = code or " ".join(said.partition("<")[0].split())
        if denied or "403 Forbidden" in said:
            raise InputError(
                f"cannot use {address}: access is denied ({reason}); check AWS_ACCESS_KEY_ID, "
                "AWS_SECRET_ACCESS_KEY, AWS_REGION and the bucket's policy"
            ) from None
        raise ResourceError(f"cannot use {address}: {reason}") from None
