"""A long JSON list, parsed a batch at a time so that other requests are served in between."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from logitserve.serving.codecs import Rows
from logitserve.serving.codecs.json_named import named_numbers
from logitserve.serving.codecs.json_numbers import numbers
from logitserve.serving.codecs.json_text import LONGEST_ROW, RepeatedKey, loads, row_too_long
from logitserve.serving.refusal import Invalid, invalid
from logitserve.serving.served import NumericForms

Text: TypeAlias = bytes | memoryview

BATCH_BYTES = 3 * 2**18
OPENING = re.compile(rb"\[\s*(\{|(?:\[\s*){0,4})")
OBJECTS = -1  # In place of a depth of lists.
NESTING = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def batches(
    body: Text, start: int, stop: int, forms: NumericForms, lists: int = 1
) -> Iterable[Rows]:
    """The members of the list that opens at body[start] and closes at body[stop].

    Members that are numbers in one of the `forms` may come as an array.
    When several `lists` are read side by side, each gets its share of a batch's size.
    """
    opening = OPENING.match(body, start)
    assert opening
    depth = OBJECTS if opening[1] == b"{" else opening[1].count(b"[")
    if (stop - start) * lists > BATCH_BYTES:
        return _split(body, start + 1, stop, depth, forms, lists)
    rows = _members(bytes(body[start : stop + 1]), depth, forms)
    if rows is None:
        raise _syntax_error(body, start)
    return (rows,)


def _split(
    body: Text, start: int, stop: int, depth: int, forms: NumericForms, lists: int
) -> Iterator[Rows]:
    while start <= stop:
        for end in _ends(body, start, stop, depth, lists):
            text = b"".join((b"[", memoryview(body)[start:end], b"]"))
            if (rows := _members(text, depth, forms)) is not None:
                break
        else:
            raise _syntax_error(body, start)
        yield rows
        start = end + 1


def _ends(body: Text, start: int, stop: int, depth: int, lists: int) -> Iterator[int]:
    """Where the batch may end: a quick guess, and then the place for certain.

    A wrong guess leaves a string or a member open, so that the batch fails to parse.
    """
    size = BATCH_BYTES // lists
    member_end = re.compile((rb"\}\s*" if depth == OBJECTS else rb"\]\s*" * depth) + b",")
    if guess := member_end.search(body, start + size, min(start + 2 * size, stop)):
        yield guess.end() - 1
    for reach in (2 * size, LONGEST_ROW // lists - 2):
        if stop - start <= reach:
            yield stop
            return
        if len(commas := _outer_commas(bytes(body[start : start + reach]))):
            yield start + int(commas[-1])
            return
    raise row_too_long()


def _outer_commas(text: bytes) -> np.ndarray:
    unescaped = np.frombuffer(text.replace(rb"\\", b"__").replace(rb"\"", b"__"), np.uint8)
    outside_strings = ~np.logical_xor.accumulate(unescaped == ord('"'))
    depths = np.cumsum(NESTING[unescaped] * outside_strings, dtype=np.int32)
    return np.flatnonzero((unescaped == ord(",")) & outside_strings & (depths == 0))


def _members(text: bytes, depth: int, forms: NumericForms) -> Rows | None:
    """None unless `text` is a JSON list with something in it."""
    rows: Rows | None = None
    if depth == OBJECTS and forms.names:
        rows = named_numbers(text, forms.names)
    for shape in forms.shapes:
        if len(shape) == depth:
            rows = numbers(text, shape)
            break
    try:
        rows = loads(text) if rows is None else rows
    except RepeatedKey:
        raise
    except Invalid:
        return None
    return rows if len(rows) else None


def _syntax_error(body: Text, start: int) -> Invalid:
    if len(body) <= LONGEST_ROW:
        loads(bytes(body))  # Raises, with the fault's exact place, if it is one of syntax.
    return invalid(f"expected one JSON list of rows; the fault is after byte {start:,}")
