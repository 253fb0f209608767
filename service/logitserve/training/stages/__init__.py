"""The steps from each field's plain term to the final design, one to a file.

A stage takes the best candidate so far and returns it, or a richer one that pays on held-out rows.
It keeps the terms that are not its own.
"""

from collections.abc import Callable

from logitserve.training.search import Candidate, Search

STAGES: tuple[Callable[[Search, Candidate], Candidate], ...] = ()
