"""The general JSON decoder, and the encoder."""

import codecs
import json
from typing import Any

import msgspec
import orjson

from logitserve.serving.refusal import Refusal, invalid

# The most that is parsed in one go. Parsed, it may take 40 times the room.
LONGEST_ROW = 2**22

_decode = msgspec.json.Decoder().decode


def loads(text: bytes) -> Any:
    """JSON, with NaN, Infinity and 1e999 read as floats so that their cells can be named."""
    if len(text) > LONGEST_ROW:
        raise invalid("not JSON that holds one list of rows", kind="json_invalid")
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        pass
    try:
        value = json.loads(text.removeprefix(codecs.BOM_UTF8).decode())
        msgspec.json.encode(value)  # Refuses half a surrogate pair, which json lets through.
    except json.JSONDecodeError as error:
        raise invalid(f"not JSON: {error}", kind="json_invalid") from None
    except UnicodeError:
        raise invalid("not JSON: the text must be UTF-8", kind="json_invalid") from None
    except (ValueError, RecursionError):
        raise invalid("nested too deeply, or a number too long", kind="json_invalid") from None
    return value


def row_too_long() -> Refusal:
    return Refusal(413, f"a row is over the limit of {LONGEST_ROW:,} bytes, or is never closed")


def dumps(value: object) -> bytes:
    return orjson.dumps(value, _struct, orjson.OPT_SERIALIZE_NUMPY)


def pre_encoded(items: list[Any] | None) -> list[Any] | None:
    """A list that `dumps` writes just as it would `items`, in a third of their memory."""
    return items and [orjson.Fragment(msgspec.json.encode(items)[1:-1])]


def _struct(value: object) -> orjson.Fragment:
    return orjson.Fragment(msgspec.json.encode(value))
