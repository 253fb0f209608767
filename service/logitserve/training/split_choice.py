"""Which split gives the figures that lead, and chooses the model."""

import math
from collections.abc import Callable
from typing import NamedTuple

from logitserve.ingest.dataset import Dataset
from logitserve.model.quality import Quality
from logitserve.model.record import RepeatingId
from logitserve.training.repeats import repeating_id, splitter_for
from logitserve.training.search import Candidate, Search
from logitserve.training.splits import Splitter

STANDARD_ERRORS = 2


class Choice(NamedTuple):
    search: Search
    best: Candidate
    quality: Quality | None


def choose_split(
    dataset: Dataset, choose: Callable[[Splitter, str | None], Choice]
) -> tuple[Choice, RepeatingId | None]:
    """A repeating id is tried as a group, and leads if new groups do worse beyond chance.

    choose: is given a splitter, and the richest terms that it need try.
    """
    splitter, found = splitter_for(dataset), repeating_id(dataset)
    seen = choose(splitter, None)
    if found is None or seen.quality is None:
        return seen, None
    name, by_group = found
    new = choose(by_group, seen.best.terms)
    if new.quality and new.search.cut_short and _is_worse(new, seen):
        new = choose(by_group, None)
    if new.quality is None:
        return seen, None
    figures = [(quality.accuracy, quality.log_loss) for quality in (seen.quality, new.quality)]
    return new if _is_worse(new, seen) else seen, RepeatingId(name, *figures)


def _is_worse(choice: Choice, other: Choice) -> bool:
    trial, rival = (each.search.validate(each.best) for each in (choice, other))
    return trial.log_loss - rival.log_loss > STANDARD_ERRORS * math.hypot(trial.error, rival.error)
