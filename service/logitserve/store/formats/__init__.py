"""A Model as the bytes of `weights.npz` and `manifest.json`, and back.

This module has what all formats share: the checksums, and a reference in place of each array.
"""

import hashlib
import json
import zipfile
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
import numpy as np

from logitserve.errors import DamagedModel
from logitserve.model.model import Model
from logitserve.model.onnx import StoredFile
from logitserve.model.review import Review
from logitserve.store.formats import v1, v2
from logitserve.store.formats.archive import LARGE, Content, read_arrays, write_arrays
from logitserve.store.layout import CONTENT, FILES, MANIFEST, WEIGHTS
from logitserve.types import Label

READERS = {1: v1.model_of, 2: v2.model_of}
FORMAT_VERSION = max(READERS)

Read = Callable[[str], bytes]


class Summary(msgspec.Struct, frozen=True):
    """What a version's manifest says of it, read without its weights."""

    created: str
    target: str | None
    classes: tuple[Label, ...]
    settings: dict[str, Any] | None
    quality: dict[str, Any] | None
    review: Review | None = None


def encode(model: Model) -> dict[str, bytes]:
    """The version's files by name, and any that versions share by their key in the store."""
    files = {}
    check_weights(model)
    if model.weights.nbytes >= LARGE:  # Scoring reads them by column, and then needs no copy.
        model = msgspec.structs.replace(model, weights=np.asfortranarray(model.weights))
    keys = {
        id(model.weights): "coef" if model.is_linear else "term_weights",
        id(model.centred_intercept): "centred_intercept",
    }
    arrays: dict[str, Any] = (
        {"intercept": model.intercept.astype(np.float64)} if model.is_linear else {}
    )

    def refer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, StoredFile):
            files[_key(value.checksum)] = value.content
            return {"file": value.checksum}
        key = keys.setdefault(id(value), f"array_{len(keys) - 1}")
        arrays[key] = value.astype(np.float64, casting="safe", copy=False)
        return {"array": key, "dtype": value.dtype.name}

    parts = msgspec.to_builtins(v2.manifest_of(model), enc_hook=refer, str_keys=True)
    weights = write_arrays(arrays)
    manifest = {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "checksum": hashlib.sha256(weights).hexdigest(),
        **parts,
    }
    manifest["manifest_checksum"] = _checksum(manifest)
    indent = 1 if len(model.schema.fields) < 1000 else None  # Indenting is many times slower.
    text = json.dumps(manifest, indent=indent).encode() + b"\n"
    return {WEIGHTS: weights, MANIFEST: text, **files}


def decode(manifest_bytes: bytes, weights: Content, read: Read | None = None) -> Model:
    """`read` gives a shared file by its key."""
    manifest = _parse(manifest_bytes)
    if hashlib.sha256(weights).hexdigest() != manifest.pop("checksum", None):
        raise DamagedModel(f"{WEIGHTS} does not match its checksum")
    try:
        arrays = read_arrays(weights)
        del manifest["created"]
        model = READERS[manifest.pop("format_version")](manifest, partial(_convert, arrays, read))
    except msgspec.ValidationError as error:  # The checksum is right, so it was written this way.
        raise DamagedModel(
            f"{MANIFEST} holds something that this logitserve does not know ({error}); "
            "upgrade logitserve"
        ) from None
    except (KeyError, ValueError, zipfile.BadZipFile) as error:
        raise DamagedModel(f"{MANIFEST} and {WEIGHTS} do not make a model: {error}") from None
    check_weights(model)
    return model


def decode_summary(manifest_bytes: bytes) -> Summary:
    try:
        return msgspec.convert(_parse(manifest_bytes), Summary)
    except msgspec.ValidationError as error:
        raise DamagedModel(f"{MANIFEST} does not describe a model: {error}") from None


def check_weights(model: Model) -> None:
    classes = len(model.classes)
    for name, array, shape in (
        ("coef", model.weights, (classes, model.design.width)),
        ("intercept", model.centred_intercept, (classes,)),
    ):
        if array.shape != shape:
            raise DamagedModel(f"{name} has shape {array.shape}, but should have {shape}")
        if not np.isfinite(array).all():
            raise DamagedModel(f"{name} holds NaN or infinity")


def _convert(arrays: dict[str, np.ndarray], read: Read | None, value: Any, kind: Any) -> Any:
    def resolve(wanted: type, found: Any) -> Any:
        if isinstance(found, wanted):
            return found
        if wanted is StoredFile:
            return _stored_file(found["file"], read)
        return arrays[found["array"]].astype(found["dtype"], copy=False)

    return msgspec.convert(value, kind, dec_hook=resolve, str_keys=True)


def _key(checksum: str) -> str:
    return f"{FILES}/{checksum}/{CONTENT}"


def _stored_file(checksum: str, read: Read | None) -> StoredFile:
    if read is None or not checksum.isalnum():
        raise KeyError(checksum)
    if (file := StoredFile(read(_key(checksum)))).checksum != checksum:
        raise DamagedModel(f"{_key(checksum)} does not match its checksum")
    return file


def _parse(manifest_bytes: bytes) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads(manifest_bytes)
        found = manifest["format_version"]
    except (KeyError, TypeError, ValueError):
        raise DamagedModel(f"{MANIFEST} is cut off, or is not a manifest") from None
    if type(found) is not int or found not in READERS:
        raise DamagedModel(
            f"it is in format {found!r}, and this logitserve reads up to {FORMAT_VERSION}; "
            "upgrade logitserve to read newer formats"
        )
    if manifest.pop("manifest_checksum", None) != _checksum(manifest):
        raise DamagedModel(f"{MANIFEST} does not match its checksum")
    return manifest


def _checksum(manifest: dict[str, Any]) -> str:
    """Of the content, so that it survives new line endings or a tool that reformats JSON."""
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
