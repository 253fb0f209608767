"""The general JSON decoder, and the encoder."""

import codecs
import json
from collections import Counter
from typing import Any

import msgspec
import numpy as np
import orjson

from logitserve.serving.refusal import Invalid, Refusal, detail, invalid

# The most that is parsed in one go. Parsed, it may take 40 times the room.
LONGEST_ROW = 2**22

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class RepeatedKey(Invalid):
    """Parsers disagree on which value counts, so neither does."""


def loads(text: bytes) -> Any:
    """JSON, with NaN, Infinity and 1e999 read as floats so that their cells can be named."""
    if len(text) > LONGEST_ROW:
        raise invalid("not JSON that holds one list of rows", kind="json_invalid")
    try:
        value = _decode(text)
        colons = text.count(b":") if len(text) < 2**12 else count(b":", text)
        if colons < 2 or _has_every_key(value, text, colons):
            return value
    except (ValueError, RecursionError):
        pass
    try:
        value = json.loads(text.removeprefix(codecs.BOM_UTF8).decode(), object_pairs_hook=_object)
        msgspec.json.encode(value)  # Refuses half a surrogate pair, which json lets through.
    except json.JSONDecodeError as error:
        raise invalid(f"not JSON: {error}", kind="json_invalid") from None
    except UnicodeError:
        raise invalid("not JSON: the text must be UTF-8", kind="json_invalid") from None
    except (ValueError, RecursionError):
        raise invalid("nested too deeply, or a number too long", kind="json_invalid") from None
    return value


def count(byte: bytes, text: bytes | memoryview) -> int:
    if len(text) < 2**12:
        return bytes(text).count(byte)
    codes, step = np.frombuffer(text, np.uint8), 2**18
    starts = range(0, len(codes), step)
    return sum(int(np.count_nonzero(codes[at : at + step] == byte[0])) for at in starts)


def _has_every_key(value: Any, text: bytes, colons: int) -> bool:
    """Whether surely none was repeated. Each key has a colon, and the others are in strings."""
    rows, keys = (value.get("instances"), len(value)) if type(value) is dict else (value, 0)
    if type(rows) is list:
        for row in rows:
            if type(row) is dict:
                keys += len(row)
    if colons == keys:
        return True
    return b"\\u003a" not in text.lower() and colons == count(b":", _encode(value))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKey([detail("an object has this key twice", key, kind="json_invalid")])
    return result


def row_too_long() -> Refusal:
    return Refusal(413, f"a row is over the limit of {LONGEST_ROW:,} bytes, or is never closed")


def dumps(value: object) -> bytes:
    return orjson.dumps(value, _struct, orjson.OPT_SERIALIZE_NUMPY)


def pre_encoded(items: list[Any]) -> list[Any]:
    """A list that `dumps` writes just as it would `items`, in a third of their memory."""
    return [orjson.Fragment(msgspec.json.encode(items)[1:-1])]


def _struct(value: object) -> orjson.Fragment:
    return orjson.Fragment(msgspec.json.encode(value))
