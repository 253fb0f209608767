"""Terms for a pipeline that imputes and encodes its columns.

Every step that is allowed treats each input on its own, so the scores are a sum over the inputs.
The steps tell only what kind each input is. Its weights come from running them on made-up rows.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

from logitserve.errors import InputError
from logitserve.model.fields import Category, Number
from logitserve.model.fields.spelling import as_text
from logitserve.model.terms import AnyTerm, Levels, Linear
from logitserve.sklearn.steps import SCALERS, Step, check, scaling, steps_of
from logitserve.types import Floats

ENCODERS = (OneHotEncoder, OrdinalEncoder)
TRANSFORMERS = (*SCALERS, *ENCODERS, ColumnTransformer, SimpleImputer, FunctionTransformer)
NO_GAPS = object()
# A step this long gives a slope with no rounding error from what is added to it.
LONG_STEP = 2.0**40
PROBED_ROWS = 256


@dataclass(eq=False)
class Input:
    """`gap` is the value that an imputer or an encoder takes for a missing one."""

    name: str
    is_number: bool = False
    centre: float = 0.0
    categories: np.ndarray | None = None
    takes_unknown: bool = False
    gap: Any = NO_GAPS

    @property
    def levels(self) -> list[Any]:
        return (
            [] if self.categories is None else [c for c in self.categories.tolist() if _is_value(c)]
        )

    def probes(self) -> list[Any]:
        """A usual value comes first, then the others; then any gap; then any unknown value."""
        gaps = [] if self.gap is NO_GAPS else [self.gap]
        if self.categories is None:
            centre = self.centre + (self.centre in gaps)
            return [centre, centre + LONG_STEP * (1 + abs(centre)), *gaps]
        levels = self.levels
        unknown = "\0" if isinstance(levels[0], str) else max(levels) + 2
        return [*levels, *gaps, *[unknown] * self.takes_unknown]


def _is_value(value: Any) -> bool:
    """Whether it is a value, and not None, NaN or pandas' NA."""
    return isinstance(value, str) or str(value) not in ("None", "nan", "<NA>")


def column_terms(
    steps: list[Step], names: Sequence[str] | None, offset: Floats, coef: Floats
) -> tuple[list[AnyTerm], Floats, Floats]:
    """The terms and their weights, and the scores of a row whose columns are all zero."""
    check(steps[0].estimator, TRANSFORMERS, steps[0].place)
    count = steps[0].estimator.n_features_in_
    inputs = [Input(name) for name in names or (f"x{index}" for index in range(count))]
    for column in _trace(steps, list(inputs)):
        _as_number(column)
    probes = [each.probes() for each in inputs]
    transform = _transform(steps, inputs, names)
    usual = [values[0] for values in probes]
    (origin,) = transform([usual])
    changed = [(place, value) for place, values in enumerate(probes) for value in values]
    changes = np.vstack(
        [
            (transform([[*usual[:i], v, *usual[i + 1 :]] for i, v in some]) - origin) @ coef.T
            for some in (changed[i : i + PROBED_ROWS] for i in range(0, len(changed), PROBED_ROWS))
        ]
    )
    parts = np.split(changes, np.cumsum(list(map(len, probes)))[:-1])
    terms, weights, scores = [], [], (origin - offset) @ coef.T
    for each, values, part in zip(inputs, probes, parts, strict=True):
        if each.categories is not None:
            # A value that touches no column is one that the encoder does not know.
            known = len(values) - each.takes_unknown
            has_unknown = each.takes_unknown and np.isfinite(part[-1]).all()
            zero = part[-1] if has_unknown else part[:known].mean(axis=0)
            terms.append(_levels(each))
            weights.append(part[:known] - zero)
            scores = scores + zero
        elif each.is_number or part.any() or names is None:
            terms.append(number_term(each.name, values[0], values[2:]))
            weights.append(np.vstack([part[1] / (values[1] - values[0]), part[2:]]))
    return terms, np.vstack(weights).T, scores


def number_term(name: str, centre: float, gaps: Sequence[Any] = ()) -> AnyTerm:
    field = Number(
        name=name,
        mean=centre,
        spread=1.0,
        low=centre,
        high=centre,
        gaps=bool(gaps),
        missing_values=tuple(float(gap) for gap in gaps if _is_value(gap)),
        takes_booleans=True,
    )
    return Linear(fields=(field,), offset=centre)


def _levels(column: Input) -> AnyTerm:
    levels = tuple(map(as_text, column.levels))
    if column.is_number:
        raise InputError(f"cannot convert: {column.name!r} is used as a number and as a category")
    if len(set(levels)) < len(levels):
        raise InputError(f"cannot convert: categories of {column.name!r} differ only in spelling")
    gaps, keep_case = column.gap is not NO_GAPS, not isinstance(column.levels[0], bool)
    return Levels(
        fields=(Category(name=column.name, levels=levels, keep_case=keep_case, gaps=gaps),)
    )


def _trace(steps: list[Step], columns: list[Input | None]) -> list[Input | None]:
    """The input behind each column that the steps put out; None if they scaled or encoded it."""
    for place, step in steps:
        check(step, TRANSFORMERS, place)
        if type(step) is ColumnTransformer:
            chosen = step._transformer_to_input_indices
            columns = [
                column
                for name, part, _ in step.transformers_
                if part != "drop" and chosen[name]
                for column in _trace(steps_of(part, name), [columns[i] for i in chosen[name]])
            ]
        elif type(step) is SimpleImputer:
            columns = _imputed(step, columns, place)
        elif type(step) in ENCODERS:
            columns = _encoded(step, columns, place)
        elif type(step) in SCALERS:
            centres = np.broadcast_to(scaling(step, place)[0], len(columns))
            for column, centre in zip(columns, centres.tolist(), strict=True):
                _as_number(column, centre)
            columns = [None] * len(columns)
        elif step.func is not None:
            raise InputError(f"cannot convert {place}: it applies a function of your own")
    return columns


def _as_number(column: Input | None, centre: float = 0.0) -> None:
    if column is not None:
        column.is_number, column.centre = True, centre if np.isfinite(centre) else 0.0


def _imputed(imputer: Any, columns: list[Input | None], place: str) -> list[Input | None]:
    if None in columns:
        raise InputError(f"cannot convert {place}: impute before scaling or encoding")
    for column in filter(None, columns):
        column.gap = imputer.missing_values
    kept = [
        column
        for column, fill in zip(columns, imputer.statistics_.tolist(), strict=True)
        if _is_value(fill) or imputer.keep_empty_features
    ]
    return kept + [None] * (len(imputer.get_feature_names_out()) - len(kept))


def _encoded(encoder: Any, columns: list[Input | None], place: str) -> list[Input | None]:
    for column, categories in zip(columns, encoder.categories_, strict=True):
        if column is None or column.categories is not None:
            raise InputError(f"cannot convert {place}: its input is already scaled or encoded")
        column.categories, column.takes_unknown = categories, encoder.handle_unknown != "error"
        if not column.levels:
            raise InputError(f"cannot convert {place}: {column.name!r} has no category")
        if column.gap is NO_GAPS and not _is_value(categories[-1]):
            column.gap = categories[-1]
    return [None] * len(encoder.get_feature_names_out())


def _transform(
    steps: list[Step], inputs: list[Input], names: Sequence[str] | None
) -> Callable[[list[list[Any]]], Floats]:
    numeric = [each.categories is None or each.categories.dtype != object for each in inputs]

    def transform(rows: list[list[Any]]) -> Floats:
        X: Any = np.array(rows, float if all(numeric) else object)
        if names is not None:
            import pandas  # type: ignore[import-untyped]

            floats = {name: float for name, wanted in zip(names, numeric, strict=True) if wanted}
            X = pandas.DataFrame(X, columns=list(names), dtype=X.dtype).astype(floats)
        with warnings.catch_warnings(action="ignore"):  # Of the unknown categories.
            for _, step in steps:
                X = step.transform(X)
        return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)

    return transform
