"""Versions of models on disk. Readers take no lock: every change appears by one rename."""

from logitserve.store.files import Summary
from logitserve.store.layout import DEFAULT_STORE, StorePath, check_name
from logitserve.store.reading import current_version, load, names, stamp, summary, versions

__all__ = [
    "DEFAULT_STORE",
    "StorePath",
    "Summary",
    "check_name",
    "current_version",
    "load",
    "names",
    "stamp",
    "summary",
    "versions",
]
