"""Telling frames and sparse matrices from other rows by type, without importing their libraries."""

import sys
from itertools import pairwise
from typing import Any

from logitserve.errors import InputError

TYPES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch"),
    "scipy.sparse": ("sparray", "spmatrix"),
}


def library_of(X: object) -> str | None:
    """No caller can hold an object from a library that is not loaded."""
    for library, names in TYPES.items():
        if module := sys.modules.get(library):
            for name in names:
                if isinstance(X, getattr(module, name, ())):
                    return library
    return None


def is_frame(X: object) -> bool:
    return library_of(X) not in (None, "scipy.sparse")


def check_aligned(**arguments: Any) -> None:
    """Rows are paired by position, which is wrong for pandas objects whose indexes disagree."""
    pandas = sys.modules.get("pandas")
    kinds = (pandas.Series, pandas.DataFrame) if pandas else ()
    indexed = [(name, each.index) for name, each in arguments.items() if isinstance(each, kinds)]
    for (one, first), (other, second) in pairwise(indexed):
        if len(first) != len(second) or first.equals(second):
            continue
        shared = first.isin(second)
        # An index that was reset says nothing about where the other's rows belong.
        reset = any(list(index) == list(range(len(index))) for index in (first, second))
        if shared.all() or (shared.any() and not reset):
            raise InputError(
                f"the index of {other} is not in the order of the index of {one}, so rows would be "
                f"paired wrongly; pass {other}.loc[{one}.index], or {other}.to_numpy() to pair "
                "them by position"
            )


def is_pandas_text(values: Any) -> bool:
    """A Series or an array whose type, and not only its content, is text."""
    return hasattr(values, "factorize") and str(getattr(values, "dtype", "")) in ("str", "string")


def is_sparse(X: object) -> bool:
    return library_of(X) == "scipy.sparse"
