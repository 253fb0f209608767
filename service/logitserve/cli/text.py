"""Laying out results for a terminal."""

from collections.abc import Sequence


def shown(value: object) -> str:
    """A user's text, with any control characters spelt out so that a terminal cannot obey them."""
    text = str(value)
    return text if text.isprintable() else repr(text)


def columns(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Rows as lines, with their cells aligned."""
    cells = [[shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)
