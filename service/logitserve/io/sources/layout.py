"""How a file of delimited text is laid out, as its first lines show."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from logitserve.io.sources.header import HEAD_ROWS, find_header
from logitserve.io.sources.quotes import with_doubled_quotes
from logitserve.io.sources.text import LONGEST_ROW

DELIMITERS = ",\t;|"
ID_NAME = re.compile(r"(?i)id$|index|name|key")

csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))


class Layout(NamedTuple):
    """
    delimiter: a space stands for any run of spaces and tabs.
    matches: how many wanted names the header has.
    regular: the share of the rows that fit the header, or 0 for a single column.
    width: the cells in a row. Any beyond `names` are empty.
    trailing: whether the header or the rows end in the delimiter.
    """

    delimiter: str
    names: list[str]
    lines_above: int
    matches: int
    regular: float
    width: int
    trailing: bool


def find_layout(lines: list[bytes], wanted: Collection[str], header: bool, suffix: str) -> Layout:
    head = b"".join(lines)
    delimiters = (each for each in DELIMITERS if each == "," or each.encode() in head)
    # With nothing else to go by, 1,5;2,5 is two numbers and not three.
    best = max(
        (_layout(lines, each, wanted, header) for each in delimiters),
        key=lambda it: (it.matches, it.regular, (it.delimiter == ",") != bool(it.regular)),
    )
    if best.regular and (best.matches or not wanted or not header):
        return best
    # A column of phrases has spaces too, so they are the last resort.
    tidy = [single_spaced(with_doubled_quotes(line, b" ")) for line in lines[: 4 * HEAD_ROWS]]
    options = (_layout(each, " ", wanted, header) for each in (tidy, lines))
    spaced = max(options, key=lambda it: (it.matches, it.regular))
    if spaced.matches != best.matches:
        # Rows that do not fit a header on the first line are best refused for just that.
        fits = spaced.regular >= 0.5 or (spaced.lines_above == 1 and not best.regular)
        return spaced if spaced.matches > best.matches and fits else best
    return spaced if not best.regular and spaced.regular > 0.9 and suffix != ".csv" else best


def single_spaced(data: bytes) -> bytes:
    """A table aligned with spaces and tabs, with one space between its cells."""
    if b'"' in data:
        cell = rb'(?<!\S)("(?:[^"]|"")*+")|[ \t]+'
        data = re.sub(cell, lambda found: found[1] or b" ", data)
    else:
        data = data.replace(b"\t", b" ")
        while b"  " in data:
            data = data.replace(b"  ", b" ")
    for end in (b"\n", b"\r"):
        data = data.replace(b" " + end, end).replace(end + b" ", end)
    return data.strip(b" ")


def records(
    lines: list[bytes], delimiter: str, spaced: bool = False
) -> Iterator[tuple[int, int, list[str]]]:
    """Each record's cells, after the numbers of lines before it and up to its end."""
    reader = csv.reader(map(bytes.decode, lines), delimiter=delimiter, skipinitialspace=spaced)
    before = 0
    with suppress(csv.Error):
        for row in reader:
            yield before, reader.line_num, row
            before = reader.line_num


def _layout(lines: list[bytes], delimiter: str, wanted: Collection[str], present: bool) -> Layout:
    found = list(islice(records(lines, delimiter, spaced=delimiter != " "), HEAD_ROWS))
    header = find_header([row for _, _, row in found], wanted, present)
    above = found[header.rows - 1][1] if header.rows else 0
    rows = [row for _, _, row in found[header.rows :] if "".join(row).strip()]
    names, widths = header.names, list(map(len, rows)) or [len(header.names)]
    named = _filled(found[header.rows - 1][2]) if present and names else len(names)
    usual = max(widths, key=widths.count)
    width, trailing = len(names), named < len(names)
    if present and rows and usual != width:
        quoted = lines[above - 1].startswith(b'"') and lines[above].startswith(b'"')
        if named <= usual < width:
            names, width = names[:usual], usual
        elif _has_row_names(names, rows, quoted, delimiter) and any(
            row[-1].strip() for row in rows
        ):
            names, width = ["Unnamed: 0", *names], usual
        elif usual > width and 2 * sum(_filled(row) <= width for row in rows) > len(rows):
            width, trailing = usual, True
        elif names[0] == "#" and usual == width - 1:  # As numpy.savetxt writes its header.
            names, width = names[1:], usual
    regular = widths.count(width) / len(widths) * (len(names) > 1)
    return Layout(delimiter, names, above, header.matches, regular, width, trailing)


def _filled(row: list[str]) -> int:
    """Its length without the empty cells at its end."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _has_row_names(names: list[str], rows: list[list[str]], quoted: bool, delimiter: str) -> bool:
    """R and pandas print a name before each row, and no header above those.

    A header that lacks its last name would look the same, so this takes more evidence.
    """
    firsts = [row[0] for row in rows]
    if any(len(row) != len(names) + 1 for row in rows) or len(set(firsts)) < len(rows):
        return False
    measured = any(re.fullmatch(r"-?\d*\.\d+", first) for first in firsts)
    bare = delimiter in " \t" and len(names) > 1 and not (measured or ID_NAME.search(names[0]))
    return quoted or bare
