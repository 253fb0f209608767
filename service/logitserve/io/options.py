"""What the user can say about their files and columns. Light enough to import for --help."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from logitserve.errors import InputError

Kind: TypeAlias = Literal["number", "boolean", "category", "date", "text", "vector"]
KINDS = get_args(Kind)
Case: TypeAlias = Literal["merge", "keep"]


@dataclass(frozen=True)
class Reading:
    """How to read a file. `decimal` and `dates` settle values that have two readings.

    batch_memory: the bytes that work on one batch of rows may take.
    """

    encoding: str = "utf-8"
    sheet: str | None = None
    header: bool = True
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy"] | None = None
    first_index: int | None = None
    labels: Path | None = None
    batch_memory: int = sys.maxsize


@dataclass(frozen=True)
class Roles:
    """What each column is for in training.

    case: what to do when several spellings of a name, such as AA and Aa, are all common.
    na_label: whether NA and the like, in a target of text, name a class or mark a missing label.
    """

    target: str | None = None
    weight: str | None = None
    drop: tuple[str, ...] = ()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    case: Case | None = None
    na_label: Literal["class", "missing"] | None = None

    def __post_init__(self) -> None:
        for kind in set(self.kinds.values()).difference(KINDS):
            raise InputError(f"a column's kind is one of {', '.join(KINDS)}, not {kind!r}")
        if self.case not in (None, *get_args(Case)):
            raise InputError(f"case must be 'merge' or 'keep', not {self.case!r}")
