"""Telling frames and sparse matrices from other rows by type, without importing their libraries."""

import sys

TYPES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame",),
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


def is_sparse(X: object) -> bool:
    return library_of(X) == "scipy.sparse"
