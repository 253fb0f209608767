"""The report's section on how the model was trained."""

from collections.abc import Iterator

import numpy as np
from markupsafe import Markup

from logitserve.model.record import Record
from logitserve.report.chart import Axis, Chart
from logitserve.report.markup import section, side_by_side, table, tag

MOST_POINTS = 200


def training_section(record: Record | None) -> Markup:
    if record is None:
        text = "This model was trained elsewhere, so there is no record of its penalty or its fit."
        return section("Training", tag("p", text))
    origin = "chosen on held-out log-loss" if record.path else "not tuned"
    settings = [
        ["Setting", "Value"],
        ["C", "no penalty" if record.C is None else f"{record.C:.4g} ({origin})"],
        ["L1 ratio", f"{record.l1_ratio:g}"],
        ["Scaling", record.scale],
        ["Class weights", record.class_weight or "none"],
        ["Solver", f"{record.solver}, {record.passes:,} passes over the data"],
        ["Outcome", record.outcome],
    ]
    charts = side_by_side(*_penalty_path(record), *_convergence(record))
    return section("Training", table(settings, "words"), charts)


def _penalty_path(record: Record) -> Iterator[Markup]:
    path = np.array(sorted(record.path)).reshape(-1, 2)
    tried, losses = path[np.isfinite(path).all(axis=1)].T
    if len(tried):
        x = Axis.around("C (larger is a weaker penalty)", tried, log=True)
        chart = Chart(x, Axis.around("Held-out log-loss", losses))
        chosen = [record.C] * 2 if record.C and x.low < record.C < x.high else []
        yield chart.draw(
            "The penalty path. The dashed line marks the chosen C.",
            chart.line(chosen, [chart.y.low, chart.y.high][: len(chosen)], "guide"),
            chart.line(tried, losses),
            chart.dots(tried, losses),
        )


def _convergence(record: Record) -> Iterator[Markup]:
    trace = np.array(record.trace).reshape(-1, 2)
    passes, objectives = trace[:: len(trace) // MOST_POINTS + 1].T
    excess = (objectives - record.objective) / (record.objective or 1)
    shown = np.isfinite(excess) & (excess > 1e-12)
    if shown.sum() > 1:
        passes, excess = passes[shown], excess[shown]
        x = Axis("Passes over the data", 0, passes.max() + 1)
        chart = Chart(x, Axis.around("Relative suboptimality", excess, log=True))
        yield chart.draw(
            "Convergence of the final fit: how far the objective was above its last value.",
            chart.line(passes, excess),
            chart.dots(passes, excess, 2),
        )
