"""The general JSON decoder, and the encoder."""

import codecs
import json
from typing import Any

import msgspec
import orjson

from logitserve.serving.refusal import Refusal, invalid

# A parsed value takes up to 40 times the room of its text, so a text's size bounds too little.
MOST_VALUES = 2**21

_decode = msgspec.json.Decoder().decode


def loads(text: bytes) -> Any:
    """JSON, with NaN, Infinity and 1e999 read as floats so that their cells can be named."""
    if len(text) > MOST_VALUES and sum(map(text.count, b",[{")) > MOST_VALUES:
        raise Refusal(413, f"over {MOST_VALUES:,} values in one piece; send fewer rows at a time")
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


def dumps(value: object) -> bytes:
    return orjson.dumps(value, _struct, orjson.OPT_SERIALIZE_NUMPY)


def _struct(value: object) -> orjson.Fragment:
    return orjson.Fragment(msgspec.json.encode(value))
