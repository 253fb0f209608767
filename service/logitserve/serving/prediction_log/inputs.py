"""A logged row's `input`: by name, and in one form for each field, so that it reads as a table."""

from typing import Any

import numpy as np

from logitserve.model.fields import Image
from logitserve.model.names import match_names
from logitserve.model.pictures.png import base64_png
from logitserve.model.rows import Rows
from logitserve.serving.served import ServedModel


def logged_input(served: ServedModel, instance: Any, typed: Rows | None, row: int) -> Any:
    """`typed` holds the instance at `row`, as the model read it, if it has `shaped_fields`."""
    if typed is None:
        return instance if type(instance) is dict else _named(served, instance)
    keys = match_names(served.field_names, list(instance)) if type(instance) is dict else {}
    named = dict(instance) if keys else _named(served, instance)
    for field in served.shaped_fields:
        key, read = keys.get(field.name, field.name), typed[field.name][row]
        if (value := named[key]) is None:
            continue
        if not isinstance(field, Image):
            is_plain = type(value) is np.ndarray and value.dtype == np.uint8
            named[key] = np.ascontiguousarray(value if is_plain else read).reshape(field.shape)
        elif isinstance(value, list | np.ndarray):
            named[key] = base64_png(read.reshape(field.pixels.shape))
    return named


def _named(served: ServedModel, instance: Any) -> dict[str, Any]:
    """By name, a row stays readable when a later version has its fields in another order."""
    names = served.field_names
    if type(instance) is np.ndarray:
        is_plain = instance.dtype in (np.float64, np.uint8)  # Others would be written rounded.
        if served.model.schema.vector is None or not is_plain:
            instance = instance.tolist()
    if len(names) > 1:
        return dict(zip(names, instance))  # noqa: B905, as `strict` doubles the time.
    is_row = type(instance) is list and len(instance) == 1 and served.model.schema.vector is None
    return {names[0]: instance[0] if is_row else instance}
