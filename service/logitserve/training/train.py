"""From a Dataset to a Model: choose terms and C, fit to all rows, and record how it went."""

import logging
import math
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.execution.shards import Shard, Shards
from logitserve.execution.threads import single_threaded_blas, total
from logitserve.ingest.dataset import Dataset
from logitserve.model.design import Design
from logitserve.model.fields import Vector
from logitserve.model.model import Model
from logitserve.model.quality import Quality
from logitserve.model.record import Record
from logitserve.model.targets import AnyTarget, Multiclass, Multilabel
from logitserve.model.targets.rules import AnyRule
from logitserve.optim.problem import Solution, Termination
from logitserve.options import spell
from logitserve.training.fitter import check_weights, penalties
from logitserve.training.phrases import with_phrases
from logitserve.training.preconditioner_builder import stiffness
from logitserve.training.reference import reference_for
from logitserve.training.search import Candidate, Fitted, Search, carried_over
from logitserve.training.selection import held_out_metrics
from logitserve.training.settings import Settings
from logitserve.training.split_choice import Choice, choose_split
from logitserve.training.splits import Splitter
from logitserve.training.stages import LINEAR_STAGES, STAGES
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


def train(
    dataset: Dataset,
    settings: Settings,
    rule: AnyRule | None = None,
    notes: list[str] | None = None,
) -> Model:
    """The stages add to `notes`, for terms that memory did not allow."""
    with single_threaded_blas():
        model = with_phrases(_train(dataset, settings, rule, [] if notes is None else notes))
        return structs.replace(model, reference=reference_for(model, dataset))


def _train(dataset: Dataset, settings: Settings, rule: AnyRule | None, notes: list[str]) -> Model:
    target = _target(dataset, settings, rule)
    C = settings.C or DEFAULT_C
    # A bare matrix is taken as features already made.
    made = all(isinstance(f, Vector) and len(f.shape) == 1 for f in dataset.schema.fields)
    linear = settings.is_linear or (made and settings.terms == "auto")
    dtype = _precision(dataset, settings, C)

    def choose(splitter: Splitter, richest: str | None = None) -> Choice:
        search = Search(dataset, settings, target, splitter, dtype)
        search.richest = richest
        best = search.candidate("linear", search.plain)
        for stage in LINEAR_STAGES if linear else STAGES:
            best = stage(search, best)
        return Choice(search, best, _quality(search, best) if search.folds else None)

    if settings.C is None or settings.assess or not linear or dataset.label_sets:
        (search, best, quality), found = choose_split(dataset, choose)
    else:
        (search, best, quality), found = choose(Splitter(dataset.class_rows, wanted=False)), None
    notes += dict.fromkeys(search.notes)
    input_checks = search.input_checks(best)
    if best.fit_all:
        log.info("Fitting all %s rows", f"{dataset.rows:,}")
        search.release(best)
        best.by_fold, best.trial = (), None
    design, means, C, solution = best.fit_all() if best.fit_all else _fit_all(search, best, C)

    weights, intercept = _weights(design, len(dataset.classes), solution.point)
    record = _record(dataset, settings, C, solution, best.path)
    stages = tuple(search.losses.items())
    return Model(
        schema=dataset.schema,
        design=design,
        target=search.target,
        weights=weights,
        centred_intercept=intercept,
        means=means,
        is_linear=linear,
        input_checks=input_checks,
        record=structs.replace(
            record, terms=best.terms, split=search.splitter.name, stages=stages, repeating_id=found
        ),
        quality=quality,
    )


def _fit_all(search: Search, best: Candidate, C: float) -> Fitted:
    dataset, settings = search.dataset, search.settings
    matrix, start = best.for_all(), None
    if best.trial:
        C = best.trial.C
        start = carried_over(best.trial.points[0], best.by_fold[0].design, matrix.design)
        best.by_fold, best.trial = (), None

    log.info("Fitting all %s rows at C = %g", f"{dataset.rows:,}", C)
    design, fitter = matrix.design, search.fitter(matrix.design, matrix.shards)
    check_weights(dataset, fitter.stats)
    fitter.history, means = best.passes, _means(design, matrix.shards, dataset.rows)
    solution = fitter.fit(C, start, best.tolerance)
    if search.dtype == np.float32 and _rounding_may_matter(fitter.dataset, settings, C, solution):
        del fitter, matrix.shards
        search.dtype = np.float64
        solution = search.fitter(design, search.matrix(design).shards).fit(C, solution.point)
    return Fitted(design, means, C, solution)


def _target(dataset: Dataset, settings: Settings, rule: AnyRule | None) -> AnyTarget:
    name, classes = dataset.target, dataset.classes
    if (sets := dataset.label_sets) is None:
        link: Method = "softmax" if len(classes) == 2 else settings.method
        return Multiclass(name=name, classes=classes, link=link, rule=rule)
    if rule or settings.class_weight:
        raise InputError(
            f"each label gets a threshold of its own, so {spell('costs')}, {spell('threshold')} "
            f"and {spell('class_weight')} are only for one class in each row"
        )
    even = np.full(len(classes), 0.5)
    return Multilabel(name=name, classes=classes, separator=sets.separator, thresholds=even)


def _means(design: Design, shards: Shards, rows: int) -> Floats | None:
    """None if the fields' own summaries give them."""
    if sum(map(len, design.measurements)) == design.width:
        return None
    return np.asarray(shards.sum(_column_sums) / rows)


def _column_sums(shard: Shard) -> Any:
    return total(np.asarray(block.features.sum(axis=0, dtype=np.float64)) for block in shard)


def _quality(search: Search, best: Candidate) -> Quality:
    """A multi-label target also gets its thresholds here."""

    def measure() -> Any:
        folds = zip(search.folds, best.by_fold, search.validate(best).points, strict=True)
        return total(
            fold.judged(matrix.shards).sum(partial(held_out_metrics, point, search.target))
            for fold, matrix, point in folds
        )

    if isinstance(search.target, Multilabel):
        search.target = structs.replace(search.target, thresholds=measure().best_thresholds())
    quality: Quality = measure().quality(source=search.splitter.source)
    return quality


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
    terms = np.abs(solution.point[:-1]) * dataset.design.spreads.astype(np.float32)[:, None]
    return (
        solution.termination is Termination.STALLED
        or terms.max() > LARGEST_FLOAT32_TERM
        or _precision(dataset, settings, C) != np.float32
    )


def _weights(design: Design, classes: int, point: Floats) -> tuple[Floats, Floats]:
    """A row for each class. Of two classes, the first has zeros."""
    coef = np.zeros((classes, len(point) - 1))
    intercept = np.zeros(classes)
    outputs = point.shape[1]
    coef[-outputs:], intercept[-outputs:] = point[:-1].T, point[-1]
    coef[:, design.spreads == 0] = 0
    return coef, intercept


def _record(
    dataset: Dataset, settings: Settings, C: float, solution: Solution, path: dict[float, float]
) -> Record:
    trace = solution.trace[:: -math.ceil(len(solution.trace) / MOST_TRACE_POINTS)][::-1]
    weighting = settings.class_weight
    return Record(
        method="ovr" if dataset.label_sets else settings.method,
        C=None if math.inf == C else float(C),
        l1_ratio=float(settings.l1_ratio),
        scale=settings.scale,
        class_weight=weighting if weighting is None or weighting == "balanced" else "custom",
        solver=settings.solver,
        rows=dataset.rows,
        class_rows=dataset.label_sets.rows if dataset.label_sets else dataset.class_rows,
        converged=solution.termination is Termination.CONVERGED,
        outcome=solution.termination.value,
        objective=solution.value,
        passes=solution.passes,
        path=tuple(sorted(path.items())),
        trace=tuple(trace),
    )
