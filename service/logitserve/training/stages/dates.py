"""When the latest rows are held out, dates must earn their place on them."""

from logitserve.model.design import Design
from logitserve.model.terms import Calendar
from logitserve.training.search import Candidate, Search

# A date's effect lasts, so its gain must hold over a few long periods, not just over many rows.
PERIODS = 6


def drop_idle_dates(search: Search, best: Candidate) -> Candidate:
    if search.splitter.name != "time" or not search.folds:
        return best
    terms = best.by_fold[0].design.terms
    undated = [term for term in terms if not isinstance(term, Calendar)]
    if len(undated) in (0, len(terms)):
        return best
    return search.better(
        search.candidate(best.terms, search.matrix(Design(undated))), best, PERIODS
    )
