"""Every option of `fit` and of `logitserve train`. Light enough to import for --help."""

from dataclasses import dataclass
from typing import Any

from logitserve.io.options import Reading, Roles
from logitserve.options import OptionGroup, option
from logitserve.training.settings import Settings
from logitserve.workflows.decisions import Decisions


@dataclass(frozen=True)
class Limits(OptionGroup):
    title = "Large data"

    memory: str | None = option(
        None,
        "The most memory to use, such as 1GiB; rows that do not fit go to disk. By default, most "
        "of what is available.",
        "SIZE",
    )
    cluster: str | None = option(
        None, "Train on this Dask scheduler's workers; local starts some.", "ADDRESS"
    )


@dataclass(frozen=True, kw_only=True)
class TrainOptions(OptionGroup):
    title = "Held-out rows"

    roles: Roles
    settings: Settings
    decisions: Decisions
    test: Any = option(None, "Rows to measure quality on, never to fit.", "FILE", str | None)
    test_query: str | None = option(None, "The rows of --test, if that is a database.", "SQL")
    test_labels: Any = option(None, "The labels of --test's IDX images.", "FILE", str | None)
    reading: Reading
    limits: Limits
