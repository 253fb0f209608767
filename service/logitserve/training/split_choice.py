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
    dataset: Dataset, choose: Callable[[Splitter], Choice]
) -> tuple[Choice, RepeatingId | None]:
    """A repeating id is tried as a group, and leads if new groups do worse beyond chance."""
    splitter, found = splitter_for(dataset), repeating_id(dataset)
    seen = choose(splitter)
    if found is None or seen.quality is None or (new := choose(found[1])).quality is None:
        return seen, None
    figures = [(quality.accuracy, quality.log_loss) for quality in (seen.quality, new.quality)]
    on_seen, on_new = seen.search.validate(seen.best), new.search.validate(new.best)
    chance = STANDARD_ERRORS * math.hypot(on_seen.error, on_new.error)
    leading = new if on_new.log_loss - on_seen.log_loss > chance else seen
    return leading, RepeatingId(found[0], *figures)
