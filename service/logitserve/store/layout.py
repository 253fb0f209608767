"""Where things are in a store."""

import os
from pathlib import Path
from typing import TypeAlias

from logitserve.errors import InputError

StorePath: TypeAlias = str | os.PathLike[str]

DEFAULT_STORE = "model_store"
CURRENT = "CURRENT"
HISTORY = "HISTORY"
ROLLBACKS = "ROLLBACKS"
WEIGHTS = "weights.npz"
MANIFEST = "manifest.json"
REPORT = "report.html"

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


def model_folder(name: str, store: StorePath) -> Path:
    check_name(name)
    return Path(store) / name


def is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and not text.startswith("0")
