"""Versions of models over a back end. Readers take no lock and write nothing."""

from logitserve.store.formats import Summary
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
