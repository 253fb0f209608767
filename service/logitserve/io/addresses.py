"""What a user wrote for DATA: a path, standard input, a place on S3 or a database."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote
from uuid import uuid4

from logitserve.errors import InputError
from logitserve.execution.scratch import folder_on_disk
from logitserve.io.bucket import S3Input
from logitserve.io.inputs import Address, Input, plain_name
from logitserve.s3 import is_s3

URL = re.compile(r"([a-zA-Z][\w+.:-]+)://(.*)", re.DOTALL)
POSTGRES = re.compile(r"(?i)postgres(ql)?(\+\w+)?")
SECRET_OPTION = re.compile(r"(?i)(?<=[?&])(\w*password=)([^&]*)")


@dataclass(frozen=True)
class Database(Input):
    """`name` has no user, password or option, and so can be shown and stored."""

    url: str = field(default="", repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def at(cls, rest: str, scratch: Path) -> "Database":
        """Passwords are escaped, or libpq would take part of `p@ss/word` for a host, and say so."""
        secrets = []

        def escaped(found: re.Match[str]) -> str:
            secrets.extend([found[2], unquote(found[2]), quote(unquote(found[2]), safe="")])
            return found[1] + secrets[-1]

        rest = SECRET_OPTION.sub(escaped, rest)
        rest = re.sub(r"(?s)^([^:/?]*:)(?!\d+/[^?@]*\?\w+=)(.*)(?=@)", escaped, rest)
        place = rest.partition("?")[0].rpartition("@")[2]
        name, url = f"postgresql://{place}", f"postgresql://{rest}"
        return cls(name, scratch / "none", scratch, url, tuple(filter(None, secrets)))

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


@contextmanager
def scratch_space() -> Iterator[Path]:
    scratch = folder_on_disk().absolute() / f"logitserve-{uuid4().hex}"
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def locate(address: Address, scratch: Path) -> Input:
    """Standard input ("-") and pipes are copied to `scratch`."""
    if is_s3(address):
        return S3Input.at(str(address), scratch)
    if url := URL.fullmatch(str(address)):
        if POSTGRES.fullmatch(url[1]):
            return Database.at(url[2], scratch)
        if url[1] != "sqlite":
            raise InputError(
                f"cannot read from {url[1]}://; name a file, a folder, s3:// or postgresql://"
            )
        address = url[2].removeprefix("/")
    if re.search(r"\bpassword\s*=", str(address)) and not Path(address).exists():
        raise InputError("write a database's address as postgresql://USER:PASSWORD@HOST/DATABASE")
    path, piped = Path(address), str(address) == "-"
    found = Input("standard input" if piped else str(path), path.absolute(), scratch)
    if not piped and (path.is_file() or path.is_dir()):
        return found
    with (
        open(sys.stdin.fileno(), "rb", closefd=False) if piped else path.open("rb") as stream,
        (copy := found.temporary()).path.open("wb") as file,
    ):
        shutil.copyfileobj(stream, file)
    return copy


def short_name(address: Address) -> str:
    """Its last part, which holds no password and no control character."""
    if (url := URL.fullmatch(str(address))) and POSTGRES.fullmatch(url[1]):
        return Database.at(url[2], Path()).name.split("/", 2)[2].partition("/")[2] or "query"
    if url and not is_s3(address) and url[1] != "sqlite":
        return url[1]
    name = "standard input" if str(address) == "-" else Path(address).absolute().name
    return name if name.isprintable() else repr(name)[1:-1]


def stem(address: Address) -> str:
    """What to call a model that was trained on it."""
    if str(address) == "-":
        return ""
    folder = Path(address)
    return folder.resolve().name if folder.is_dir() else plain_name(short_name(address)).stem
