"""What a user wrote for DATA: a path, standard input, a place on S3 or a database."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes
from uuid import uuid4

from logitserve.errors import InputError
from logitserve.execution.scratch import folder_on_disk
from logitserve.io.bucket import S3Input
from logitserve.io.inputs import Address, Input, plain_name
from logitserve.s3 import is_s3

URL = re.compile(r"([a-zA-Z][\w+.:-]+)://(.*)", re.DOTALL)
POSTGRES = re.compile(r"(?i)postgres(ql)?(\+\w+)?")
HOST = r"(?:\[[\w:.%]++\]|[\w.%-]*+)(?::\d++)?"
# People do not escape passwords, so one runs up to the first @ that leaves a whole address.
DATABASE = re.compile(
    r"(?s)(?:(?P<user>[^:/?=]*?)(?::(?P<password>.*?))?@)??"
    rf"(?P<hosts>{HOST}(?:,{HOST})*+)(?:/(?P<database>[^/?@=]*+))?(?:\?(?P<options>[a-z_]+=.*)?)?"
)
SECRET_OPTION = re.compile(r"(?s)(?<=(?i:password=)).*?(?=&[a-z_]+=|\Z)")
MAYBE_SECRET = re.compile(r"(?is)(password|pwd)\s*=|:.*@")
HOW_TO_WRITE = "write a database's address as postgresql://USER:PASSWORD@HOST/DATABASE"


@dataclass(frozen=True)
class Database(Input):
    """`name` has no user, password or option, and so can be shown and stored."""

    url: str = field(default="", repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def at(cls, address: Address, scratch: Path) -> "Database | None":
        """None for a file. A faulty address is not quoted, since it may hold a password."""
        text = str(address)
        if not (url := URL.fullmatch(text)):
            if MAYBE_SECRET.search(text) and not os.path.lexists(text):
                raise InputError(f"there is no such file; {HOW_TO_WRITE}")
            return None
        if is_s3(address) or url[1] == "sqlite":
            return None
        if not POSTGRES.fullmatch(url[1]):
            raise InputError(
                f"cannot read from {url[1]}://; name a file, a folder, s3:// or postgresql://"
            )
        found = DATABASE.fullmatch(url[2])
        if not found or SECRET_OPTION.search(found["password"] or ""):
            raise InputError(HOW_TO_WRITE)
        parts = found.groupdict("")
        passwords = filter(None, [parts["password"], *SECRET_OPTION.findall(parts["options"])])
        secrets = [form for each in passwords for form in (each, unquote(each), _escaped(each))]
        user, password = _escaped(parts["user"]), _escaped(parts["password"])
        login = f"{user}:{password}" if password else user
        options = SECRET_OPTION.sub(lambda password: _escaped(password[0]), parts["options"])
        place = f"{parts['hosts']}/{parts['database']}".removesuffix("/")
        escaped = f"postgresql://{login}@{place}?{options}"
        return cls(f"postgresql://{place}", scratch / "none", scratch, escaped, tuple(secrets))

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _escaped(text: str) -> str:
    """Or libpq would take part of `p@ss/word` for a host, and say so."""
    return quote(unquote_to_bytes(os.fsencode(text)), safe="")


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
    if database := Database.at(address, scratch):
        return database
    address = str(address).removeprefix("sqlite:///").removeprefix("sqlite://")
    path, piped = Path(address), address == "-"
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
    if database := Database.at(address, Path()):
        return database.name.split("/", 2)[2].partition("/")[2] or "query"
    name = "standard input" if str(address) == "-" else Path(address).absolute().name
    return name if name.isprintable() else repr(name)[1:-1]


def stem(address: Address) -> str:
    """What to call a model that was trained on it."""
    # An S3 address with a key in it is refused later, and must not become a name.
    if re.fullmatch(r"(?is)-|s3://[^/]*:.*", str(address)):
        return ""
    if os.path.isdir(address):  # noqa: PTH112, which raises for a long address, and quotes it.
        return Path(address).resolve().name
    return plain_name(short_name(address)).stem
