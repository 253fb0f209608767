"""A long JSON list, parsed a piece at a time so that other requests get their turn."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

from logitserve.serving.codecs import Rows
from logitserve.serving.codecs.json_numbers import numbers
from logitserve.serving.codecs.json_text import MOST_VALUES, loads
from logitserve.serving.refusal import Invalid, Refusal, invalid

PIECE_BYTES = 2**17
OPENING = re.compile(rb"\[\s*(\{|(?:\[\s*){0,4})")


def pieces(body: bytes, start: int, stop: int, shapes: Sequence[tuple[int, ...]]) -> Iterable[Rows]:
    """The members of the list that opens at body[start] and closes at body[stop].

    Members that are numbers in one of `shapes` may come as an array.
    """
    if shapes and stop - start <= PIECE_BYTES and body.find(b"{", start, stop) < 0:
        array = numbers(body[start : stop + 1], shapes[0])
        if array is not None and len(array):
            return (array,)
    return _cut(body, start, stop, shapes)


def _cut(body: bytes, start: int, stop: int, shapes: Sequence[tuple[int, ...]]) -> Iterator[Rows]:
    """Cuts are guessed. One inside a string or a member leaves that open, which fails to parse."""
    opening = OPENING.match(body, start)
    assert opening
    depth = -1 if opening[1] == b"{" else opening[1].count(b"[")
    shape = next((shape for shape in shapes if len(shape) == depth), None)
    view = memoryview(body)
    start += 1
    while start <= stop:
        cut = _member_end(depth).search(body, start + PIECE_BYTES, stop)
        end = cut.end() - 1 if cut else stop
        rows = _members(view[start:end], shape)
        if rows is None and cut:
            with suppress(Refusal):  # Too much for one piece, but more likely it is not JSON.
                rows, end = _members(view[start:stop], None), stop
        if rows is None or len(rows) == 0:
            if len(body) <= MOST_VALUES:
                loads(body)  # Raises, with the fault's exact place, if it is one of syntax.
            raise invalid(f"expected one JSON list of like rows; the fault is after byte {start:,}")
        yield rows
        start = end + 1


def _members(piece: memoryview, shape: tuple[int, ...] | None) -> Rows | None:
    text = b"".join((b"[", piece, b"]"))
    array = None if shape is None else numbers(text, shape)
    try:
        return loads(text) if array is None else array
    except Invalid:
        return None


@cache
def _member_end(depth: int) -> re.Pattern[bytes]:
    return re.compile((rb"\}\s*" if depth < 0 else rb"\]\s*" * depth) + b",")
