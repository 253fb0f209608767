"""From a Dataset to a Model: choose C, fit to all rows, and record how it went."""

import logging
import math
from typing import Any

import numpy as np

from logitserve.errors import InputError
from logitserve.execution.threads import single_threaded_blas
from logitserve.ingest.dataset import Dataset
from logitserve.model.model import Model
from logitserve.model.record import Record
from logitserve.model.targets import Multiclass
from logitserve.optim.problem import Solution, Termination
from logitserve.training.fitter import Fitter, penalties
from logitserve.training.input_checks import learn_input_checks
from logitserve.training.preconditioner_builder import stiffness
from logitserve.training.selection import Validator
from logitserve.training.settings import Settings
from logitserve.training.splits import ByRow
from logitserve.types import Floats, Method

log = logging.getLogger("logitserve")

DEFAULT_C = 1.0
# Below this many cells, float32 saves no time.
FEW_CELLS = 50_000
# Past this stiffness, rounding the data to float32 could move the optimum.
TOO_STIFF_FOR_FLOAT32 = 1e10
# Terms of a score that are larger than this tend to cancel, which leaves mostly their rounding.
LARGEST_FLOAT32_TERM = 50
MOST_TRACE_POINTS = 200


def train(dataset: Dataset, settings: Settings) -> Model:
    with single_threaded_blas():
        return _train(dataset, settings)


def _train(dataset: Dataset, settings: Settings) -> Model:
    link: Method = "softmax" if len(dataset.classes) == 2 else settings.method
    target = Multiclass(name=dataset.target, classes=dataset.classes, link=link)
    C = settings.C or DEFAULT_C
    dtype = _precision(dataset, settings, C)
    shards = dataset.encode(dataset.design, dtype)
    fitter = Fitter(dataset, shards, settings, dtype)
    if not fitter.stats.class_weights.all():
        label = dataset.classes[fitter.stats.class_weights.argmin()]
        raise InputError(f"every row of the class {label!r} has weight 0; remove those rows")

    quality, path, start = None, {}, None
    folds = ByRow().folds(dataset, shards) if settings.C is None or settings.assess else []
    if folds:
        validator = Validator(
            [(Fitter(dataset, f.fitted, settings, dtype), f.judged) for f in folds], target
        )
        trial = validator.choose() if settings.C is None else validator.trial(C)
        source = "held-out rows" if len(folds) == 1 else f"{len(folds)}-fold cross-validation"
        C, start, quality = trial.C, trial.points[0], trial.metrics.quality(source=source)
        path = validator.path if settings.C is None else {}
        fitter.history = validator.folds[0][0].history
        del folds, validator, trial

    log.info("Fitting all %s rows at C = %g", f"{dataset.rows:,}", C)
    solution = fitter.fit(C, start)
    if dtype == np.float32 and _rounding_may_matter(dataset, settings, C, solution):
        del fitter, shards
        shards = dataset.encode(dataset.design, np.float64)
        solution = Fitter(dataset, shards, settings, np.float64).fit(C, solution.point)

    coef, intercept = _weights(dataset, solution.point)
    return Model(
        schema=dataset.schema,
        design=dataset.design,
        target=target,
        weights=coef,
        centred_intercept=intercept,
        input_checks=learn_input_checks(dataset.schema, dataset.design, shards),
        record=_record(dataset, settings, C, solution, path),
        quality=quality,
    )


def _precision(dataset: Dataset, settings: Settings, C: float) -> Any:
    spreads = dataset.design.spreads
    if dataset.rows * len(spreads) < FEW_CELLS or settings.solver == "gd":
        return np.float64
    varying = np.where(spreads > 0, spreads, 1.0)
    # Outside this range, a column's square or its penalty would not fit in a float32.
    if not (varying.min() > 1e-9 and varying.max() < 1e9):
        return np.float64
    scales = varying if settings.scale == "auto" else np.ones(len(spreads))
    stiff = stiffness(dataset.rows, spreads, *penalties(scales, C, settings.l1_ratio, np.float64))
    return np.float64 if stiff > TOO_STIFF_FOR_FLOAT32 else np.float32


def _rounding_may_matter(
    dataset: Dataset, settings: Settings, C: float, solution: Solution
) -> bool:
    weights = solution.point[:-1]
    strongest = np.maximum(weights.max(axis=1), -weights.min(axis=1)) * dataset.design.spreads
    return (
        solution.termination is Termination.STALLED
        or strongest.max() > LARGEST_FLOAT32_TERM
        or _precision(dataset, settings, C) != np.float32
    )


def _weights(dataset: Dataset, point: Floats) -> tuple[Floats, Floats]:
    """A row for each class. Of two classes, the first has zeros."""
    coef = np.zeros((len(dataset.classes), len(point) - 1))
    intercept = np.zeros(len(dataset.classes))
    outputs = point.shape[1]
    coef[-outputs:], intercept[-outputs:] = point[:-1].T, point[-1]
    coef[:, dataset.design.spreads == 0] = 0
    return coef, intercept


def _record(
    dataset: Dataset, settings: Settings, C: float, solution: Solution, path: dict[float, float]
) -> Record:
    trace = solution.trace[:: -math.ceil(len(solution.trace) / MOST_TRACE_POINTS)][::-1]
    weighting = settings.class_weight
    return Record(
        method=settings.method,
        C=None if math.inf == C else float(C),
        l1_ratio=float(settings.l1_ratio),
        scale=settings.scale,
        class_weight=weighting if weighting is None or weighting == "balanced" else "custom",
        solver=settings.solver,
        rows=dataset.rows,
        class_rows=dataset.class_rows,
        converged=solution.termination is Termination.CONVERGED,
        outcome=solution.termination.value,
        objective=solution.value,
        passes=solution.passes,
        path=tuple(sorted(path.items())),
        trace=tuple(trace),
    )
