"""From labels to classes and indices into them."""

import re
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.model.containers import is_pandas_text
from logitserve.types import Integers, Label

# With fewer rows than this, one row for each class can be a real, if tiny, data set.
FEWEST_ROWS_TO_SUSPECT_IDS = 20
PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


def index_labels(y: Any, *, from_file: bool = False) -> tuple[tuple[Label, ...], Integers]:
    """The sorted classes, and each row's index into them. `y` holds labels or one-hot rows.

    Labels that a caller gives as text stay text, so that predictions compare equal to them. In a
    file everything is text, so there digits are integers.
    """
    if is_pandas_text(y) and not y.isna().any():
        codes, distinct = y.factorize()  # Spares a Python object for each row.
        if None not in map(_name, distinct):
            own, places = index_labels(distinct.tolist(), from_file=from_file)
            return own, places[codes]
    labels = _as_vector(y)
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 2**16:
        present = np.bincount(labels.astype(np.intp)) > 0
        return tuple(np.flatnonzero(present).tolist()), (np.cumsum(present) - 1)[labels]
    if labels.dtype.kind in "iuf":
        found, indices = np.unique(labels, return_inverse=True)
        values = found.tolist()
    else:
        seen: dict[Any, int] = {}
        indices = np.array([seen.setdefault(v, len(seen)) for v in labels.tolist()], np.intp)
        values = list(seen)
    names = [_name(value) for value in values]
    if None in names:
        row = np.argmax(indices == names.index(None))
        raise InputError(f"row {row} has no label; remove such rows, or give them a class")
    typed: list[Any] = [name for name in names if name is not None]
    is_text = not from_file and all(isinstance(value, str | bytes) for value in values)
    if not is_text and all(map(_is_whole, typed)):
        typed = list(map(int, typed))
    classes = sorted(set(typed))
    position = {label: index for index, label in enumerate(classes)}
    return tuple(classes), np.array([position[label] for label in typed], np.intp)[indices]


def check_classes(classes: Sequence[Label], class_rows: Sequence[int]) -> None:
    rows = sum(class_rows)
    if rows == 0:
        raise InputError("there are no labelled rows to train on")
    if len(classes) == 1:
        raise InputError(f"every row has the label {classes[0]!r}: training needs two classes")
    if rows >= FEWEST_ROWS_TO_SUSPECT_IDS and len(classes) > 0.6 * rows:
        raise InputError(
            f"the target has {len(classes):,} different values in {rows:,} rows, so it looks like "
            "an id or a quantity, not a class; choose another target, or group its values"
        )


def _as_vector(y: Any) -> np.ndarray:
    if hasattr(y, "toarray"):
        y = y.toarray()
    # A list is read as objects, since NumPy would turn a NaN among texts into the class "nan".
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim == 2:
        hot = labels == 1
        sound = (hot.sum(axis=1) == 1) & (hot | (labels == 0)).all(axis=1)
        if not sound.all():
            raise InputError(
                f"row {np.argmin(sound)} of y is not one-hot: one 1, and 0 elsewhere; "
                "for several labels, pass multi_label=True"
            )
        return np.asarray(hot.argmax(axis=1))
    if labels.ndim != 1:
        raise InputError(f"y must hold labels or one-hot rows, but its shape is {labels.shape}")
    return labels


def _name(value: object) -> str | None:
    """The label as text, or None for a missing one."""
    if isinstance(value, Integral | np.bool_) or (
        isinstance(value, Real) and float(value).is_integer()
    ):
        return str(int(value))  # type: ignore[arg-type]
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, str):
        return value if value.strip() else None
    return None if value is None or str(value) in ("nan", "<NA>", "NaT") else str(value)


def _is_whole(name: str) -> bool:
    return bool(PLAIN_INTEGER.fullmatch(name)) and abs(int(name)) < 2**63
