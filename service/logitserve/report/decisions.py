"""The report's section on the decision rule, and on choosing one."""

from collections.abc import Iterator

from markupsafe import Markup

from logitserve.evaluation import figures
from logitserve.model.model import Model
from logitserve.model.quality import FEW_CLASSES, Quality
from logitserve.model.targets import Multilabel
from logitserve.model.targets.rules import MostProbable
from logitserve.report.chart import Axis, Chart
from logitserve.report.markup import note, section, side_by_side, table, tag


def decision_sections(model: Model) -> Iterator[Markup]:
    target, quality, parts = model.target, model.quality, []
    if isinstance(target, Multilabel):
        text = "A label is predicted from this probability, chosen for micro-F1 on held-out rows."
        pairs = zip(target.classes, map("{:g}".format, target.thresholds), strict=True)
        yield section("Decisions", tag("p", text), table([("Label", "Threshold"), *pairs]))
        return
    if target.costs is not None and len(names := list(map(str, target.classes))) <= FEW_CLASSES:
        rows = [
            [name, *map("{:g}".format, row)] for name, row in zip(names, target.costs, strict=True)
        ]
        parts.append(table([["Cost: true \\ predicted", *names], *rows], "figures matrix"))
    if quality is not None and (chosen := figures.threshold_classes(quality)):
        option = "--threshold CLASS=P" if len(target.classes) == 2 else "--costs FILE"
        advice = "A row is flagged when the class's probability reaches the threshold. Train with"
        parts.append(note(f"{advice} {option} to store a rule; the probabilities stay the same."))
        for index in chosen:
            title = f"{target.classes[index]}: {quality.shares[index]:.1%} of the rows"
            parts += tag("h3", title), _thresholds(quality, index)
    if parts or target.rule is not None:
        rule = target.rule or MostProbable()
        yield section("Decisions", tag("p", f"This version predicts {rule}."), *parts)


def _thresholds(quality: Quality, index: int) -> Markup:
    curve, base = quality.thresholds(index), quality.shares[index]
    _, _, precision, recall, _ = curve[curve[:, 1] > 0].T
    *_, auc, average = quality.class_figures()[index]
    chart = Chart(Axis("Recall", 0, 1), Axis("Precision", 0, 1))
    drawn = chart.draw(
        f"Precision against recall, with a dot for each threshold. AUC {auc:.3f}, average precision"
        f" {average:.3f}. Flagging rows at random gives the dashed line.",
        chart.line([0, 1], [base, base], "guide"),
        chart.line(recall, precision),
        chart.dots(recall, precision, 1.5),
    )
    return side_by_side(drawn, table(figures.thresholds(quality, index)))
