"""Where things are in a store."""

import os
from typing import TypeAlias

from logitserve.errors import InputError

StorePath: TypeAlias = str | os.PathLike[str]

DEFAULT_STORE = "model_store"
CURRENT = "CURRENT"
HISTORY = "HISTORY"
ROLLBACKS = "ROLLBACKS"
LATEST = "LATEST"
WEIGHTS = "weights.npz"
MANIFEST = "manifest.json"
REPORT = "report.html"
# Files that versions share, such as an encoder's, are at FILES/checksum/CONTENT.
FILES, CONTENT = ".files", "content"

LONGEST_NAME = 200


def is_name(name: str) -> bool:
    """Whether `name` can be one folder of a store, one part of a URL and a command's argument."""
    return (
        name.isprintable()
        and 0 < len(name.encode()) <= LONGEST_NAME
        and name == name.strip()
        and not name.startswith((".", "-"))
        and not {"/", "\\"} & set(name)
    )


def check_name(name: str) -> None:
    if not (isinstance(name, str) and is_name(name)):
        raise InputError(
            f"{name!r} cannot be a model's name: use up to {LONGEST_NAME} characters, with no "
            "slash, no dot or dash at the start, and no space at either end"
        )


def key(name: str, *parts: object) -> str:
    """Of a model's folder, or of something in it."""
    check_name(name)
    return "/".join(map(str, (name, *parts)))


def numbers(content: bytes | None) -> list[int]:
    return [int(word) for word in (content or b"").split() if is_number(word.decode("latin-1"))]


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and not text.startswith("0")
