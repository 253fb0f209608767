"""What every term has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeAlias

import msgspec
import numpy as np

from logitserve.model.entries import Entries, SparseRow
from logitserve.model.fields import AnyField
from logitserve.model.rows import Place, Rows, RowWarning
from logitserve.types import Floats

# Gives a new array of (rows, classes), and adds any warnings to the list.
Scorer: TypeAlias = Callable[[Rows, list[RowWarning]], Floats]
# Up to this many rows, plain Python finds sparse columns faster than NumPy.
FEW_ROWS = 12
SMALL_PRODUCT = 10**6  # Multiplications, as OpenBLAS counts them.


class Term(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    eq=False,
    dict=True,
    tag_field="kind",
    forbid_unknown_fields=True,
):
    """What a model weighs: `width` columns made from the typed values of `fields`.

    Its attributes are all that it learned, and are stored with the model.
    """

    fields: tuple[AnyField, ...]

    @cached_property
    def name(self) -> str:
        """In an explanation, terms of one name make one contribution."""
        return " × ".join(field.name for field in self.fields)

    @property
    def width(self) -> int:
        raise NotImplementedError

    @property
    def listed(self) -> int:
        """How many of its columns, from the first, mean enough to a reader to be in a report."""
        return self.width

    @property
    def is_sparse(self) -> bool:
        """Whether `columns` gives Entries."""
        return False

    @property
    def is_slow(self) -> bool:
        """Whether one row may take milliseconds, so that a server scores it on a thread."""
        return False

    @property
    def offsets(self) -> Floats:
        """Taken off each column before it meets the weights."""
        return np.zeros(self.width)

    @property
    def means(self) -> Floats:
        """The columns that an explanation is measured from."""
        return self.offsets

    @property
    def spreads(self) -> Floats:
        """Each column's standard deviation in training, or a bound on it."""
        return np.ones(self.width)

    @property
    def extents(self) -> Floats:
        """About how far apart each column's values can lie."""
        return self.spreads

    @property
    def ties(self) -> Entries | None:
        """Row i lists other columns, whose weights training adds to that of column i.

        Only what a weight has beyond them is penalised. A column that is listed has no ties.
        """
        return None

    def named_parts(self, rows: Rows) -> Iterator[tuple[int, str, SparseRow]]:
        """Parts of an explanation that take several columns: each one's row, name and columns."""
        return iter(())

    def columns(self, rows: Rows) -> Floats | Entries:
        raise NotImplementedError

    def column_name(self, column: int) -> str:
        """In the user's words. An explanation lists it as a part, unless it is the term's name."""
        return self.name

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        """Scores all of a model's terms that share this method, given weights by column.

        The scores are `(columns - offsets) @ weights`, summed. A term may know a quicker way.
        """
        return summed(*(_product(term, np.ascontiguousarray(w)) for term, w in weighted))


def summed(first: Scorer, *others: Scorer) -> Scorer:
    if not others:
        return first
    return lambda rows, found: sum((each(rows, found) for each in others), first(rows, found))


def _product(term: Term, weights: Floats) -> Scorer:
    columns: Callable[[Rows], Any] = term.columns
    offsets = term.offsets
    if not offsets.any():
        return lambda rows, _: _times(columns(rows), weights)
    if term.is_sparse:
        shift = offsets @ weights
        return lambda rows, _: columns(rows).dot(weights) - shift
    return lambda rows, _: _times(columns(rows) - offsets, weights)


def _times(values: Any, weights: Floats) -> Any:
    """With few classes, BLAS spends half its time repacking `values`, but for a small product."""
    if type(values) is not np.ndarray or len(values) * weights.size <= SMALL_PRODUCT:
        return values.dot(weights)
    if (step := SMALL_PRODUCT // weights.size) < 16:
        return values.dot(weights)
    return np.concatenate(
        [values[at : at + step].dot(weights) for at in range(0, len(values), step)]
    )


class SparseTerm(Term, frozen=True, kw_only=True):
    """A term whose every row touches only a few of its columns."""

    @property
    def is_sparse(self) -> bool:
        return True

    def columns(self, rows: Rows) -> Entries:
        raise NotImplementedError

    def row(self, rows: Rows, row: int) -> SparseRow:
        """One row of `columns`, in plain Python."""
        raise NotImplementedError

    def looked_up(self, rows: Rows, weights: Floats) -> Floats | None:
        """`columns(rows)` times `weights`, if the term can find that with no product."""
        return None

    def warning_if_blank(self) -> tuple[str, str] | None:
        """The kind and message for a value that touches no column."""
        return None

    @classmethod
    def scorer(cls, weighted: Sequence[tuple[Self, Floats]], places: Mapping[str, Place]) -> Scorer:
        terms = [term for term, _ in weighted]
        shifts = np.cumsum([0, *(term.width for term in terms[:-1])]).tolist()
        weights = np.ascontiguousarray(np.concatenate([part for _, part in weighted]))

        def warn(term: Self, rows: Rows, blank: Sequence[int], found: list[RowWarning]) -> None:
            if warning := term.warning_if_blank():
                gaps = rows.missing(term.name)
                found += [RowWarning(row, term.name, *warning) for row in blank if not gaps[row]]

        def of_row(rows: Rows, row: int, warnings: list[RowWarning]) -> Any:
            columns: list[int] = []
            values: list[float] = []
            for term, shift in zip(terms, shifts, strict=True):
                touched, numbers = term.row(rows, row)
                columns += [shift + column for column in touched] if shift else touched
                values += numbers
                if not touched:
                    warn(term, rows, [row], warnings)
            return np.array(values, ndmin=2).dot(weights.take(np.array(columns, np.intp), axis=0))

        def score(rows: Rows, warnings: list[RowWarning]) -> Any:
            if len(rows) == 1:
                return of_row(rows, 0, warnings)
            if 0 < len(rows) <= FEW_ROWS:
                return np.concatenate([of_row(rows, row, warnings) for row in range(len(rows))])
            scores, parts, moved = np.zeros((len(rows), weights.shape[1])), [], []
            for term, shift in zip(terms, shifts, strict=True):
                if (found := term.looked_up(rows, weights[shift : shift + term.width])) is not None:
                    scores += found
                    continue
                parts.append(part := term.columns(rows))
                moved.append(shift)
                warn(term, rows, np.flatnonzero(np.diff(part.starts) == 0).tolist(), warnings)
            return scores + Entries.side_by_side(parts, moved).dot(weights) if parts else scores

        return score
