"""Laying out results for a terminal."""

import re
from collections.abc import Sequence

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(value: object) -> str:
    """A user's text, with any control characters spelt out so that a terminal cannot obey them."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def escaped(message: str) -> str:
    """The same for a message, which may quote a file's name."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], message)


def columns(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Rows as lines, with their cells aligned."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
