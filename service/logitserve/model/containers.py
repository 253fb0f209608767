"""Telling frames and sparse matrices from other rows by type, without importing their libraries."""

import sys

FRAMES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch"),
}
SPARSE: dict[str, tuple[str, ...]] = {"scipy.sparse": ("sparray", "spmatrix")}


def is_frame(X: object) -> bool:
    return _is_one_of(X, FRAMES)


def is_sparse(X: object) -> bool:
    return _is_one_of(X, SPARSE)


def _is_one_of(X: object, types: dict[str, tuple[str, ...]]) -> bool:
    """No caller can hold an object from a library that is not loaded."""
    for library, names in types.items():
        module = sys.modules.get(library)
        if module and isinstance(X, tuple(getattr(module, name, ()) for name in names)):
            return True
    return False
