"""What each term adds to the scores, and how much that varies over the training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.model.design import Design
from logitserve.model.fields import Number, Vector
from logitserve.model.terms import Calendar, Levels, Linear
from logitserve.model.terms.base import Term
from logitserve.model.terms.binned import Binned
from logitserve.types import Floats, Label

AXES = ("", "second_")


@dataclass(frozen=True)
class Effect:
    """`weights` is (classes, columns). `means` are the columns' in training, if they are known."""

    term: Term
    classes: Sequence[Label]
    weights: Floats
    means: Floats | None

    @property
    def title(self) -> str:
        if isinstance(self.term, Binned):
            return " × ".join(bins.variable.title for bins in self.term.axes)
        return self.term.name

    @property
    def shares(self) -> Floats | None:
        """Of the training rows in each column, where a row has one column."""
        if isinstance(self.term, Binned):
            return self.term.shares
        return self.means if isinstance(self.term, Levels) else None

    @cached_property
    def importance(self) -> float | None:
        """The root mean square of what it adds, over the rows and classes."""
        term = self.term
        if self.shares is not None:
            variances = np.square(self.centred) @ self.shares
        elif isinstance(term, Linear | Calendar):
            # As if its few columns were uncorrelated. All but a quantity are marks, of 0 or 1.
            marks = np.zeros(term.width) if self.means is None else self.means.clip(0, 1)
            squares = marks * (1 - marks)
            if isinstance(term, Calendar) or isinstance(term.fields[0], Number):
                squares[0] = term.spreads[0] ** 2
            variances = np.square(self.weights) @ squares
        else:
            return None
        return float(np.sqrt(variances.mean()))

    @cached_property
    def centred(self) -> Floats:
        if isinstance(self.term, Binned) or self.shares is None:
            return self.weights
        return self.weights - (self.weights @ self.shares)[:, None]


def effects_of(
    design: Design, classes: Sequence[Label], weights: Floats, means: Floats | None
) -> list[Effect]:
    """The most important first. Of two classes, only the second's score moves."""
    if len(classes) == 2 and not weights[0].any():
        classes, weights = classes[1:], weights[1:]
    effects = [
        Effect(term, classes, weights[:, span], None if means is None else means[span])
        for term, span in zip(design.terms, design.spans, strict=True)
    ]
    return sorted(effects, key=lambda effect: -(effect.importance or 0))


def as_columns(effects: Sequence[Effect], title: str | None) -> dict[str, np.ndarray]:
    if title is not None and not (chosen := [each for each in effects if each.title == title]):
        known = ", ".join(repr(each.title) for each in effects[:5])
        raise InputError(f"the model has no term {title!r}; its most important are {known}")
    parts = list(map(_columns, effects if title is None else chosen))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _columns(effect: Effect) -> dict[str, np.ndarray]:
    term, shares, classes = effect.term, effect.shares, len(effect.classes)
    shares = np.full(term.width, np.nan) if shares is None else shares.astype(np.float64)
    kept = np.flatnonzero((shares != 0) | effect.centred.any(axis=0))
    by_column: dict[str, Any] = {
        "term": np.full(len(kept), effect.title, object),
        "importance": np.full(len(kept), effect.importance, np.float64),
    }
    for prefix in AXES:
        by_column[f"{prefix}value"] = np.full(len(kept), None)
        by_column |= dict.fromkeys([f"{prefix}low", f"{prefix}high"], np.full(len(kept), np.nan))
    if isinstance(term, Binned):
        by_column.update(_ranges(term, kept))
    else:
        by_column["value"] = np.array(list(map(term.column_name, kept.tolist())), object)
    by_column["share"] = shares[kept]
    return {name: values.repeat(classes) for name, values in by_column.items()} | {
        "class": np.tile(np.asarray(effect.classes), len(kept)),
        "effect": effect.centred[:, kept].T.ravel(),
    }


def _ranges(term: Binned, cells: Any) -> Iterator[tuple[str, np.ndarray]]:
    for prefix, bins, at in zip(AXES, term.axes, np.unravel_index(cells, term.shape), strict=False):
        field = term.field_of(bins)
        labels = [bins.label(index, field) for index in range(bins.size)]
        yield f"{prefix}value", np.array(labels, object)[at]
        if isinstance(field, Number | Vector):
            yield f"{prefix}low", np.array([-np.inf, *bins.edges, np.nan])[at]
            yield f"{prefix}high", np.array([*bins.edges, np.inf, np.nan])[at]
