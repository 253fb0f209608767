"""Fast paths from JSON objects of numbers to an array. They give what `loads` would, or decline."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

import msgspec
import numpy as np

from logitserve.serving.codecs.json_numbers import numbers
from logitserve.serving.codecs.json_text import count

# Below this, NumPy's cost for each call outweighs what blanking the keys saves.
SHORTEST_BLANKED = 2**14
SPACE, KEY = rb"[ \t\r\n]*", rb'"([^"\\:\0-\x1f]*)"'
FIRST_KEY = re.compile(SPACE.join([rb"\[", rb"\{", KEY, b":"]))
NEXT_KEY = re.compile(SPACE.join([rb"(?:\}", b",", rb"\{|,)", KEY, b":"]))


class Separators(NamedTuple):
    """The text of one length that comes before the values in some of a row's `places`."""

    places: np.ndarray
    texts: bytes
    blank: np.void


def named_numbers(text: bytes, names: tuple[str, ...]) -> np.ndarray | None:
    """The list `text` as float64 of shape (rows, names), if each row has just those keys."""
    if len(text) >= SHORTEST_BLANKED and (rows := _with_keys_blanked(text, names)) is not None:
        return rows
    try:
        decode, pack = _decoder(names)
        values = np.frombuffer(b"".join(starmap(pack, map(msgspec.structs.astuple, decode(text)))))
    except ValueError:
        return None
    no_key_repeats = count(b":", text) == len(values)
    return values.reshape(-1, len(names)) if no_key_repeats else None


@lru_cache(64)
def _decoder(names: tuple[str, ...]) -> tuple[Callable[[bytes], Any], Callable[..., bytes]]:
    keys = {f"field_{index}": name for index, name in enumerate(names)}
    fields = [(attribute, float) for attribute in keys]
    row = msgspec.defstruct("Row", fields, rename=keys, forbid_unknown_fields=True, gc=False)
    decoder = msgspec.json.Decoder(list[row])  # type: ignore[valid-type]
    return decoder.decode, struct.Struct(f"{len(names)}d").pack


def _with_keys_blanked(text: bytes, names: tuple[str, ...]) -> np.ndarray | None:
    """A program writes every row with the same text between its values.

    If that text stands before each colon, a comma in its place leaves one flat list of numbers.
    """
    width, opening, closing = len(names), FIRST_KEY.match(text), text.rfind(b"}")
    ends = _past_colons(text)[1:]
    if not opening or len(ends) < width or (len(ends) + 1) % width or closing < ends[-1]:
        return None
    found = tuple(each[0] for each in NEXT_KEY.finditer(text, opening.end(), ends[width - 1]))
    if (plan := _plan(opening[1], found, names)) is None:
        return None
    order, groups = plan
    # With the start of one more row at the end, every value is followed by a separator.
    flat = bytearray().join([memoryview(text)[:closing], found[-1]])
    ends = np.append(ends, [len(flat)]).reshape(-1, width)
    for places, texts, blank in groups:
        windows = np.ndarray(len(flat) - blank.itemsize + 1, blank.dtype, flat, strides=[1])
        starts = ends[:, places] - blank.itemsize
        if windows[starts].tobytes() != texts * len(starts):
            return None
        windows[starts] = blank
    flat[1 : opening.end()] = b" " * (opening.end() - 1)
    flat[closing:] = text[closing + 1 :]
    values = numbers(flat, ())
    if values is None or len(values) != ends.size:
        return None
    return values.reshape(-1, width)[:, order]


def _past_colons(text: bytes) -> np.ndarray:
    """Eight bytes at a time is twice as quick. Two colons in those eight take the plain way."""
    colons = np.frombuffer(text, np.uint8) == ord(":")
    masks = np.packbits(colons, bitorder="little")
    eights = np.flatnonzero(masks != 0)
    if len(eights) < np.count_nonzero(colons):
        return np.flatnonzero(colons) + 1
    masks = masks.take(eights)
    result: np.ndarray = 8 * eights + np.bitwise_count(masks ^ (masks - 1))
    return result


@lru_cache(64)
def _plan(
    first_key: bytes, separators: tuple[bytes, ...], names: tuple[str, ...]
) -> tuple[Any, list[Separators]] | None:
    """Where each name is in a row, and the separators by length. The last leads to the next row."""
    keys = [first_key, *(each.split(b'"')[1] for each in separators)]
    wanted, row_ends = [name.encode() for name in names], [each[:1] == b"}" for each in separators]
    if sorted(keys[:-1]) != sorted(wanted) or keys[-1] != first_key:
        return None
    if any(row_ends[:-1]) or not row_ends[-1]:
        return None
    lengths, groups = np.array(list(map(len, separators))), []
    for length in np.unique(lengths).tolist():
        places = np.flatnonzero(lengths == length)
        texts = b"".join(separators[place] for place in places)
        groups.append(Separators(places, texts, np.void(b",".ljust(length))))
    places_of = {key: place for place, key in enumerate(keys[:-1])}
    return (slice(None) if keys[:-1] == wanted else [places_of[key] for key in wanted]), groups
