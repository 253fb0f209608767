"""How training's rows were distributed, for new rows to be compared with."""

import msgspec
import numpy as np


class CommonWords(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """Of so many `texts` in a field, those `holding` each word."""

    field: str
    texts: int
    words: tuple[str, ...]
    holding: np.ndarray


class Reference(msgspec.Struct, frozen=True, kw_only=True, eq=False, forbid_unknown_fields=True):
    """Counts over a sample of `rows` training rows. See `logitserve.drift`.

    gaps: for each field, the rows where it is missing; NaN if that is unknown.
    measures: a field's name, and the name of a measure of it, for each histogram.
    edges, below: (measures, edges): rising edges that end at infinity, and the rows below each.
    predicted: for each class, the rows given it; None if that is unknown.
    """

    rows: int
    gaps: np.ndarray
    measures: tuple[tuple[str, str], ...]
    edges: np.ndarray
    below: np.ndarray
    predicted: np.ndarray | None = None
    words: tuple[CommonWords, ...] = ()
