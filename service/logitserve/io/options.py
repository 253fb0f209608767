"""What the user can say about their files and columns. Light enough to import for --help."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from logitserve.errors import InputError
from logitserve.options import OptionGroup, option, spell

Kind: TypeAlias = Literal["number", "boolean", "category", "date", "text", "vector", "image"]
KINDS = get_args(Kind)


@dataclass(frozen=True)
class Reading(OptionGroup):
    """`batch_memory` is the bytes that work on one batch of rows may take.

    `pixels` is the PixelFormat that an encoder wants pictures in.
    """

    title = "Reading files"

    encoding: str = option("utf-8", "The text encoding, such as cp1252 or utf-16.", "NAME")
    sheet: str | None = option(None, "The workbook's sheet.", "NAME")
    query: str | None = option(None, "The rows to read from PostgreSQL or SQLite.", "SQL")
    header: bool = option(True, "The file has no header: name its columns 1, 2, 3...")
    decimal: Literal["point", "comma"] | None = option(None, "The decimal mark, as in 1,234.")
    dates: Literal["dmy", "mdy"] | None = option(None, "The order of dates like 01/02/2024.")
    first_index: int | None = option(
        None, "The number of a LibSVM file's first feature.", typed=Literal[0, 1] | None
    )
    labels: str | Path | None = option(None, "The labels of IDX images.", "FILE", str | None)
    outcomes: str | Path | None = option(
        None, "Labels for a prediction log: id, row if needed, and the target.", "FILE", str | None
    )
    logged_model: str | None = option(None, "Whose rows to read, in a log of several.", "NAME")
    batch_memory: int = sys.maxsize
    pixels: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.first_index not in (None, 0, 1):
            raise InputError(f"first_index must be 0 or 1, not {self.first_index!r}")


@dataclass(frozen=True)
class Roles(OptionGroup):
    """What each column is for in training."""

    title = "Columns"

    target: str | None = option(None, "The column to predict.", "COLUMN")
    weight: str | None = option(None, "A column that says how much each row counts.", "COLUMN")
    group: Any = option(
        None,
        "Keep this column's equal values on one side of every split. By default a repeating id or "
        "near-copies are looked for; none turns that off.",
        "COLUMN",
        str | None,
    )
    time: Any = option(None, "Hold out the latest rows by this column.", "COLUMN", str | None)
    multi_label: Any = option(
        None,
        "Split each target cell into labels here; none keeps it whole. A list needs no option.",
        "SEPARATOR",
        str | None,
    )
    drop: Sequence[str] = option((), "Leave a column out. Repeatable.", "COLUMN")
    kinds: Mapping[str, Kind] = option(
        None, f"Read a column as: {', '.join(KINDS)}. Repeatable.", "COLUMN=KIND"
    )
    case: Literal["merge", "keep"] | None = option(
        None, "Whether names that differ only in letter case are one name."
    )
    na_label: Literal["class", "missing"] | None = option(
        None, "Whether NA and the like, in a target of text, are classes."
    )
    # The live version's Schema, whose readings hold wherever no option says otherwise.
    live: Any = field(default=None, compare=False)

    @property
    def split(self) -> str | None:
        """It is "group" or "time" if either names a column, or "rows" if groups are turned off."""
        if isinstance(self.group, str) and self.group == "none":
            return "rows" if self.time is None else "time"
        return "group" if self.group is not None else None if self.time is None else "time"

    @property
    def split_column(self) -> Any:
        """Its name or, from Python, its values."""
        return self.group if self.split == "group" else self.time

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time is not None and self.split == "group":
            raise InputError(f"rows are split one way: pass {spell('group')} or {spell('time')}")
        if isinstance(self.multi_label, bool):
            object.__setattr__(self, "multi_label", "," if self.multi_label else "none")
        if not isinstance(self.multi_label, str | None) or self.multi_label == "":
            raise InputError(f"{spell('multi_label')} takes a separator such as ',', or none")
        # A DataFrame's columns may have numbers for names.
        drop = [self.drop] if isinstance(self.drop, str) else map(str, self.drop)
        object.__setattr__(self, "drop", tuple(drop))
        object.__setattr__(self, "kinds", {str(k): v for k, v in (self.kinds or {}).items()})
        for kind in set(self.kinds.values()).difference(KINDS):
            raise InputError(f"a column's kind is one of {', '.join(KINDS)}, not {kind!r}")
