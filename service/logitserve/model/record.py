"""How a model was trained."""

import msgspec

from logitserve.types import Method

# Stands for a field's name where rows were grouped by their likeness.
NEAR_COPIES = "(near-copies)"


class RepeatingId(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Held-out accuracy and log-loss, on values of `field` that the fit saw, and on new ones."""

    field: str
    seen: tuple[float, float]
    new: tuple[float, float]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """
    C: None stands for no penalty.
    outcome: why the solver stopped and, if it did not converge, what to do.
    objective: the minimised sum, penalty included.
    path: (C, held-out log-loss) for each C tried, if C was chosen.
    trace: (passes over the data, objective) along the final fit.
    terms, split: what was chosen, and how rows were held out.
    repeating_id: the field that was tried as a group, if any.
    stages: (terms, held-out log-loss) for each design on the way to the final one.
    """

    method: Method
    C: float | None
    l1_ratio: float
    scale: str
    class_weight: str | None
    solver: str
    rows: int
    class_rows: tuple[int, ...]
    converged: bool
    outcome: str
    objective: float
    passes: int
    path: tuple[tuple[float, float], ...] = ()
    trace: tuple[tuple[float, float], ...] = ()
    terms: str = "linear"
    split: str = "rows"
    stages: tuple[tuple[str, float], ...] = ()
    repeating_id: RepeatingId | None = None
