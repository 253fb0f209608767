"""Cells that hold several labels."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.model.containers import is_pandas_text, is_sparse
from logitserve.model.fields.spelling import MISSING, as_text, fold
from logitserve.model.names import listed
from logitserve.options import spell

# A list is read as a text with this between its labels.
LIST_SEPARATOR = "\x1f"
USUAL_SEPARATORS = ",;|"
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def labels_in(cell: str, separator: str) -> list[str]:
    """An empty cell has none. A list that was saved as text, such as ['a', 'b'], is understood."""
    edges = None
    if (cell := cell.strip(" ")).startswith("[") and cell.endswith("]"):
        cell, separator, edges = cell[1:-1], ",", " '\""
    parts = cell.replace(separator, LIST_SEPARATOR).split(LIST_SEPARATOR)
    return list(dict.fromkeys(filter(None, (part.strip(edges) for part in parts))))


def as_cells(y: Any, multi_label: str | None) -> tuple[list[str], str] | None:
    """A Python caller's labels as cells, and their separator. None if each row has one class.

    Rows of zeros and ones could be one-hot, so they are several labels only with `multi_label`.
    """
    if y is None or multi_label == "none":
        return None
    plain = is_pandas_text(y) or (isinstance(y, np.ndarray) and y.dtype.kind in "biuf")
    if plain and not multi_label:
        return None
    rows = y if isinstance(y, list | tuple) else np.asarray(y.toarray() if is_sparse(y) else y)
    if not any(isinstance(row, COLLECTIONS) for row in rows[:1000]):
        return ([_text(row) for row in rows], multi_label) if multi_label else None
    rows = [row if isinstance(row, COLLECTIONS) else [row] for row in rows]
    even = len(set(map(len, rows))) == 1 and not isinstance(rows[0], set | frozenset)
    if even and len(rows[0]) > 1 and all(set(row) <= {0, 1} for row in rows):
        if not multi_label:
            return None
        names = list(getattr(y, "columns", range(len(rows[0]))))
        rows = [[name for name, has in zip(names, row, strict=True) if has] for row in rows]
    elif even and len(rows[0]) == 1 and not multi_label:  # A column of classes.
        return None
    return [LIST_SEPARATOR.join(map(_text, row)) for row in rows], LIST_SEPARATOR


def _text(label: Any) -> str:
    text = as_text(label.item() if isinstance(label, np.generic) else label)
    return "" if not isinstance(label, str) and (label is None or fold(text) in MISSING) else text


def refuse_joined_labels(classes: Collection[Any]) -> None:
    """`a,b` and `b,c` are sets of labels. `Portland, OR` is a class: its parts never move."""
    texts = [label for label in classes if isinstance(label, str)]
    for separator in USUAL_SEPARATORS:
        if not any(separator in text for text in texts):
            continue
        split = {text: list(map(fold, labels_in(text, separator))) for text in texts}
        places = defaultdict(set)
        for parts in split.values():
            for index, part in enumerate(parts):
                places[part].add((index, len(parts)))
        joined = [text for text, parts in split.items() if len(parts) > 1]
        recurs = all if len(joined) == 1 else any
        mixed = [text for text in joined if recurs(len(places[part]) > 1 for part in split[text])]
        if mixed and 2 * len(mixed) >= len(joined):
            raise InputError(
                f"the target's values, such as {listed(mixed[:3])}, look like several labels each; "
                f"pass {spell('multi_label', separator)} to predict each label, or "
                f"{spell('multi_label', 'none')} if each whole value is a class"
            )
