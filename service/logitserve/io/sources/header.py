"""Finding a table's header below any title."""

from collections.abc import Collection, Sequence
from functools import cache
from statistics import median_high
from typing import NamedTuple

from logitserve.model.fields.spelling import fold, is_number

HEAD_ROWS = 50
# In a row of this many cells, a quicker match of names is enough to tell the header.
WIDE = 1000


class Header(NamedTuple):
    """matches: how many wanted names it has. rows: how many rows lie above the data."""

    matches: int
    rows: int
    names: list[str]


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str], present: bool) -> Header:
    """The row with most of the wanted names; among equals, the first that looks like a header."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    if not any(filled):
        return Header(0, len(rows), [])
    usual = median_high(count for count in filled if count)
    keys = set(map(fold, wanted))

    @cache
    def merit(index: int) -> tuple[int, bool, bool, bool]:
        row = rows[index]
        folded = map(fold, row) if len(row) < WIDE else map(str.casefold, map(str.strip, row))
        matches = len(keys.intersection(folded))
        wordy = bool(matches) and not any(map(is_number, row))
        # An index column has no name.
        full = filled[index] + (not row[0].strip()) >= usual
        return matches, 2 * filled[index] > usual, wordy, full

    candidates = [index for index, count in enumerate(filled) if count]
    if not present:
        width = len(rows[candidates[0]])
        return Header(0, candidates[0], [str(number + 1) for number in range(width)])
    best = candidates[0]
    if merit(best) != (len(keys), True, bool(keys), True):  # Else no other row can do better.
        best = max(candidates, key=merit)
    names = [cell.strip() or f"Unnamed: {place}" for place, cell in enumerate(rows[best])]
    return Header(merit(best)[0], best + 1, names)
