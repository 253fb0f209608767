"""Pictures sent as they are: one as the whole body, or any number in a form (RFC 7578)."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from email.parser import HeaderParser
from email.utils import collapse_rfc2231_value
from functools import lru_cache
from typing import Any

import orjson
from starlette.exceptions import HTTPException

from logitserve.model.fields import Number, Vector
from logitserve.model.pictures.files import is_picture
from logitserve.serving.codecs import Request
from logitserve.serving.refusal import invalid
from logitserve.serving.served import ServedModel

FORM = b"multipart/form-data"
LONGEST_HEADERS = 2**12
MOST_PARTS = 10_000


def is_upload(body: bytes, media_type: bytes) -> bool:
    """`media_type` is in lower case. Clients often send a file under some other type."""
    return media_type.startswith((b"image/", FORM)) or is_picture(body)


def uploaded_rows(served: ServedModel, request: Request) -> list[Any]:
    if not served.picture_fields:
        raise HTTPException(415, f"the model {served.name} takes no pictures; send JSON")
    content_type = request.headers.get(b"content-type", b"")
    if not content_type.lower().startswith(FORM):
        alone = len(served.field_names) == 1
        return [request.body if alone else {served.picture_fields[0]: request.body}]
    schema, columns = served.model.schema, defaultdict(list)
    for name, is_file, content in _parts(request.body, _boundary(content_type)):
        if name in served.picture_fields and (is_file or is_picture(content)):
            columns[name].append(content)
        elif name in schema.places:
            columns[name].append(_value(schema.fields[schema.places[name].number], content))
        elif (is_file or is_picture(content)) and len(served.picture_fields) == 1:
            columns[served.picture_fields[0]].append(content)
        elif name not in schema.ignored:
            raise invalid("not one of the model's fields; options go in the URL's query", name)
    if len(counts := set(map(len, columns.values()))) != 1:
        raise invalid("each field needs one part for each row" if counts else "the form is empty")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _value(field: Any, content: bytes) -> Any:
    try:
        is_json = isinstance(field, Number | Vector) and content.strip()
        return orjson.loads(content) if is_json else content.decode() or None
    except ValueError:
        return content.decode(errors="replace")  # The field says what it expected.


@lru_cache(64)
def _boundary(content_type: bytes) -> bytes:
    message = Message()
    message["content-type"] = content_type.decode("latin-1")
    with suppress(ValueError, TypeError):
        if boundary := message.get_boundary():
            return boundary.encode("latin-1", "replace")
    raise HTTPException(400, "the Content-Type of a form must give its boundary")


def _parts(body: bytes, boundary: bytes) -> Iterator[tuple[str, bool, bytes]]:
    """Each part's name, whether it is a file, and its content."""
    delimiter = b"\r\n--" + boundary
    start = -2 if body.startswith(delimiter[2:]) else body.find(delimiter)
    for _ in range(MOST_PARTS + 1):
        if start != -1 and body.startswith(b"--", start + len(delimiter)):
            return
        first = start + len(delimiter)
        end = -1 if start == -1 else body.find(delimiter, first)
        blank_line = body.find(b"\r\n\r\n", first, first + LONGEST_HEADERS)
        if not 0 <= blank_line < end:
            raise HTTPException(400, "the form is damaged or cut off")
        yield *_disposition(body[first:blank_line].strip()), body[blank_line + 4 : end]
        start = end
    raise HTTPException(413, f"a form may have at most {MOST_PARTS:,} parts")


@lru_cache(64)
def _disposition(headers: bytes) -> tuple[str, bool]:
    message = HeaderParser().parsestr(headers.decode(errors="replace"))
    try:
        name = message.get_param("name", "", "content-disposition")
        return collapse_rfc2231_value(name), message.get_filename() is not None
    except (ValueError, TypeError):  # `email` raises these on a malformed RFC 2231 parameter.
        raise HTTPException(400, "a part of the form has a damaged Content-Disposition") from None
