"""The forms in which a picture's file arrives. Nothing here needs Pillow."""

import binascii
import os
import re

from logitserve.errors import BadValue

FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")
NAMES = "PNG, JPEG, WebP, BMP, GIF or TIFF"
SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".gif", ".tif", ".tiff")
SIGNATURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|RIFF....WEBP|BM....\0\0\0\0|GIF8[79]a|II[*+]\0|MM\0[*+]", re.DOTALL
)
DATA_URL = re.compile(r"\s*data:[^,]{0,100};base64,")
URL_SAFE = bytes.maketrans(b"-_", b"+/")
BASE64_FORM = '{"b64": "…"}'
JSON_SCHEMA = {
    "type": "object",
    "description": f"A {NAMES} picture.",
    "properties": {"b64": {"type": "string", "contentEncoding": "base64"}},
    "required": ["b64"],
    "additionalProperties": False,
}


class LocalFile(os.PathLike[str]):
    """A path that may be opened. A pathlib.Path takes as long to make as a digit to decode."""

    __slots__ = ("path",)

    def __init__(self, path: str) -> None:
        self.path = path

    def __fspath__(self) -> str:
        return self.path


def is_picture(start: bytes | memoryview) -> bool:
    return SIGNATURE.match(start) is not None


def is_path(value: object) -> bool:
    """Whether text names a picture's file. Base64 has no dot."""
    return isinstance(value, str) and value.rstrip()[-5:].lower().endswith(SUFFIXES)


def is_in_memory(value: object) -> bool:
    """Whether it is a Pillow image."""
    return hasattr(value, "getbands")


def stands_for_picture(value: object) -> bool:
    """For what a Python caller holds."""
    if isinstance(value, bytes):
        return is_picture(value)
    return is_in_memory(value) or is_path(str(value) if isinstance(value, os.PathLike) else value)


def from_base64(text: str) -> bytes:
    """Either alphabet, with or without padding and line breaks, or a data URL."""
    if prefix := DATA_URL.match(text):
        text = text[prefix.end() :]
    try:
        return binascii.a2b_base64(text.encode("ascii").translate(URL_SAFE) + b"==")
    except ValueError:
        raise BadValue(f"expected a picture in base64, as {BASE64_FORM}") from None


def file_of(value: object) -> bytes | os.PathLike[str] | None:
    """The file that a value stands for, if any. No JSON value gives a path."""
    if type(value) is LocalFile:
        return value
    if isinstance(value, dict):
        if "bytes" in value:  # As Hugging Face keeps a picture.
            value = value["bytes"] or value.get("path")
        elif len(value) == 1:
            value = value.get("b64")
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        if is_path(value) or "://" in value[:16]:
            raise BadValue(
                f"a path or a URL given as text is never opened; send the picture, as {BASE64_FORM}"
                " (in Python, a pathlib.Path is opened)"
            )
        return from_base64(value)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    return value if isinstance(value, os.PathLike) else None
