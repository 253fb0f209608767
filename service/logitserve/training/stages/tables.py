"""A curve for each number, date, truth value and category, and then pairs of them."""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logitserve.model.design import Design
from logitserve.model.fields import AnyField, Category, Date
from logitserve.model.terms import Levels
from logitserve.model.terms.base import Term
from logitserve.model.terms.bins import Variable
from logitserve.training.additive.binning import BinCodes, can_be_binned, differences, quantise
from logitserve.training.additive.fitter import BinnedFitter, Fit, Learned
from logitserve.training.additive.learner import Learner, Table
from logitserve.training.additive.rows import BinnedRows
from logitserve.training.additive.tuning import FINAL_TOLERANCE, TOLERANCE, Tuned, Tuner, from_afar
from logitserve.training.data_stats import data_stats_of
from logitserve.training.fitter import check_weights, class_factors
from logitserve.training.footprint import shortfall
from logitserve.training.losses import baseline_of, loss_of
from logitserve.training.scaling import learn_scales
from logitserve.training.search import Candidate, DesignMatrix, Fitted, Search
from logitserve.training.stages.dates import PERIODS
from logitserve.training.ties import ties_of
from logitserve.types import Floats

log = logging.getLogger("logitserve")

FEWEST_BINS, MOST_BINS = 8, 255
MOST_WEIGHTS = 2**22
# What each fold holds for a curve, and for each of its bins, beside the weights.
BYTES_FOR_A_CURVE, BYTES_FOR_A_BIN = 4096, 256
FIRST_CURVES_C, FIRST_PAIRS_C = 0.3, 0.4


class Step(NamedTuple):
    """The penalty that the curves, or the pairs, were given, and what each fold learned."""

    C: float
    folds: Sequence[Learned] = ()


def curves_and_pairs(
    search: Search, best: Candidate, idle: Collection[Variable] | None = None
) -> Candidate:
    """It fits by its own solver, so no stage can follow it.

    idle: the parts of dates to leave out, once they are known.
    """
    settings = search.settings
    forced = settings.terms != "auto"
    if not (search.folds or forced) or search.ends_at("linear"):
        return best
    if (table := _table(search, best, idle or ())) is None:
        return best
    if not search.folds:
        steps = [Step(settings.C or FIRST_CURVES_C), Step(FIRST_PAIRS_C)]
        fit_all = partial(_fit_all, table, steps[: 1 + (settings.terms == "pairs")])
        return Candidate(settings.terms, [], best.for_all, fit_all=fit_all)

    steps = []
    if not forced:
        search.validate(best)

    def tune(
        terms: str, fitters: Sequence[BinnedFitter], starts: list[Fit], C: float, rival: float
    ) -> tuple[Tuner, Tuned]:
        log.info("Trying %s", terms)
        judged = [fold.judged(each.cells) for fold, each in zip(search.folds, fitters, strict=True)]
        tuner = Tuner(fitters, judged, search.target, table.factors)
        return tuner, tuner.tune(C, starts, rival, fixed=settings.C is not None)

    def offer(terms: str, tuner: Tuner, tuned: Tuned) -> Candidate:
        fitters = tuner.fitters
        steps.append(Step(tuned.trial.C, list(map(BinnedFitter.learned, fitters, tuned.fits))))
        matrices = [DesignMatrix(table.design(f), partial(getattr, f, "cells")) for f in fitters]
        path = {} if settings.C else tuner.path
        fit_all = partial(_fit_all, table, steps.copy())
        richer = Candidate(terms, matrices, best.for_all, tuned.trial, path, fit_all=fit_all)
        if forced:
            search.losses[terms] = tuned.loss
        return richer if forced else search.better(best, richer)

    learners = [Learner(table, fold.fitted) for fold in search.folds]
    curves = [learner.curves for learner in learners]
    starts = [fitter.start(table.baseline) for fitter in curves]
    tuner, tuned = tune("curves", curves, starts, settings.C or FIRST_CURVES_C, math.inf)
    search.losses = {"class frequencies": tuner.loss_of(starts), **search.losses}
    if idle is None and search.splitter.name == "time" and (idle := _idle(table, tuner, tuned)):
        del learners, curves, tuner, tuned
        return curves_and_pairs(search, best, idle)
    best = offer("curves", tuner, tuned)
    if settings.terms == "curves" or search.ends_at("curves"):
        return best
    if best.fit_all:
        search.release(best)
    # Pairs may pay where curves alone do not.
    pairs = list(map(Learner.pairs, learners, tuned.fits))
    if pairs == curves and not forced:
        return best
    cells = max(fitter.basis.edges[-1] for fitter in pairs)
    if table.most_cells < min(2 * int(cells), MOST_WEIGHTS // table.loss.outputs):
        search.notes.append(shortfall("pairs were kept few or coarse"))
    starts = list(map(BinnedFitter.extend, pairs, tuned.fits))
    rival = math.inf if forced else min(tuned.loss, search.validate(best).log_loss)
    return offer("pairs", *tune("pairs", pairs, starts, FIRST_PAIRS_C, rival))


def _idle(table: Table, tuner: Tuner, tuned: Tuned) -> set[Variable]:
    """The trends, months, weekdays and hours that do not help on the later rows."""
    return {
        each.bins.variable
        for term, each in enumerate(table.variables[: table.curves])
        if isinstance(each.fields[0], Date)
        and not tuned.trial.beats(tuner.without(tuned, term), PERIODS)
    }


def _fit_all(table: Table, steps: Sequence[Step]) -> Fitted:
    """The steps that each fold took, on all the rows, from where the folds ended."""

    def take(step: Step, start: Fit) -> Fit:
        tolerance = FINAL_TOLERANCE if step is steps[-1] else TOLERANCE
        if step.folds:
            return fitter.fit(step.C, fitter.resume(step.folds), tolerance)
        return from_afar(fitter, step.C, start, tolerance)

    learner = Learner(table)
    fitter = learner.curves
    fit = take(steps[0], fitter.start(table.baseline))
    if len(steps) > 1:
        fitter = learner.pairs(fit)
        del learner
        fit = take(steps[1], fitter.extend(fit))
    assert fit.solution is not None
    means = None
    if table.others:
        means = fitter.means.copy()
        means[: fitter.basis.edges[-1]] = 0
    solution = replace(fit.solution, point=fitter.weights(fit))
    return Fitted(table.design(fitter), means, steps[0].C, solution)


def _table(search: Search, best: Candidate, idle: Collection[Variable]) -> Table | None:
    """None if nothing can be binned, or there is no room for the bins' weights."""
    dataset, settings, terms = search.dataset, search.settings, best.for_all().design.terms
    binnable = [can_be_binned(term, vectors=settings.terms != "auto") for term in terms]
    fields = [term.fields[0] for term, it_is in zip(terms, binnable, strict=True) if it_is]
    others = [term for term, it_is in zip(terms, binnable, strict=True) if not it_is]
    named = {field.name for term in terms for field in term.fields}
    # One part of a date may help, although the linear model did better with none.
    fields += [f for f in dataset.schema.fields if isinstance(f, Date) and f.name not in named]
    if not fields:
        return None
    loss = loss_of(dataset, settings.method)
    if (size := _size(search, fields, others)) is None:
        return None
    (most_cells, most_bins), sample = size, dataset.sample.features
    curves = [v for v in quantise(fields, sample, most_bins) if v.bins.variable not in idle]
    if not curves:
        return None
    variables = curves + (
        [] if settings.terms == "curves" else differences(fields, sample, most_bins)
    )

    codes = BinCodes(fields=tuple(fields), axes=tuple(each.bins for each in variables))
    shards = dataset.encode(Design([codes, *others]), np.float32, search.splitter.keys)
    stats = data_stats_of(shards, len(dataset.class_rows))
    check_weights(dataset, stats)
    factors = class_factors(dataset, stats, settings)
    # The priors are set for rows that weigh 1 on average.
    unit = float(stats.class_weights @ factors) / stats.rows
    plain = _plain_variances(search, best, binnable) * unit if others else np.empty(0)
    ties = ties_of(Design(others))
    return Table(
        schema=dataset.schema,
        variables=variables,
        curves=len(curves),
        others=others,
        plain=plain,
        ties=None if ties is None else ties.astype(np.float32),
        binned=BinnedRows(shards, [each.bins.size for each in variables], stats.rows, loss.outputs),
        loss=loss,
        factors=factors if math.isclose(unit, 1) else factors / unit,
        baseline=baseline_of(loss, dataset, stats.class_weights * factors),
        most_cells=most_cells,
        memory=dataset.memory,
    )


def _size(
    search: Search, fields: Sequence[AnyField], others: Sequence[Term]
) -> tuple[int, int] | None:
    """The most cells of all the terms, and the most bins of a curve. None if they are too few."""
    footprint, count = search.footprint, sum(field.size for field in fields)
    most_cells = MOST_WEIGHTS // footprint.outputs
    wanted = min(most_cells // (2 * count), MOST_BINS)
    if wanted < FEWEST_BINS and search.settings.terms == "auto":
        return None
    levels = [Levels(fields=(field,)) for field in fields if isinstance(field, Category)]
    if (room := search.room_beside([*others, *levels])) >= 0:
        # A text takes all the room that there is, and curves need little.
        room = max(room, search.room_beside([]) // 10) - count * footprint.folds * BYTES_FOR_A_CURVE
    most_cells = min(most_cells, room // footprint.weight // footprint.outputs)
    most_bins = min(most_cells, room // (footprint.folds * BYTES_FOR_A_BIN)) // (2 * count)
    if most_bins < min(wanted, FEWEST_BINS):
        search.notes.append(shortfall("curves and pairs were not tried"))
        return None
    if most_bins < wanted:
        search.notes.append(shortfall(f"a curve has at most {max(most_bins, FEWEST_BINS)} bins"))
    return most_cells, max(min(most_bins, wanted), FEWEST_BINS)


def _plain_variances(search: Search, best: Candidate, binnable: list[bool]) -> Floats:
    """The other terms keep the penalty that suited them beside the linear ones."""
    matrix = best.for_all()
    C = search.validate(best).C if search.folds else search.settings.C or 1.0
    kept = ~np.repeat(binnable, np.diff(matrix.design.edges))
    variances: Floats = C / learn_scales(matrix.design, matrix.shards)[kept] ** 2
    return variances
