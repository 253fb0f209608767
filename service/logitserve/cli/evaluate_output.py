"""What `evaluate` prints."""

from collections.abc import Iterator, Sequence

import orjson

from logitserve.cli.drift import CLASS_MIX
from logitserve.cli.text import columns
from logitserve.evaluation import figures, json_figures
from logitserve.model.quality import FEW_CLASSES, Quality
from logitserve.types import Label
from logitserve.workflows.evaluate import EvaluatedVersion

MOST_LINES = 30


def as_json(result: EvaluatedVersion) -> str:
    evaluation, classes, comparison = result.evaluation, result.classes, result.comparison
    quality, drift = evaluation.quality, evaluation.drift
    value = {
        "name": result.name,
        "version": result.version,
        **json_figures.everything(quality, classes),
        "drift": None if drift is None else [each._asdict() for each in drift],
        "warnings": [
            {"field": field, "kind": kind, "rows": rows}
            for (field, kind), rows in evaluation.warnings.most_common()
        ],
        "against": comparison
        and {
            "version": result.against,
            "rows": comparison.rows,
            "changed": comparison.changed,
            "now_right": comparison.now_right,
            "now_wrong": comparison.now_wrong,
            "log_loss_change": comparison.log_loss_change,
            "worse": comparison.is_worse,
        },
        "notes": evaluation.notes,
    }
    return orjson.dumps(value).decode()


def as_text(result: EvaluatedVersion) -> str:
    blocks = []
    for title, table in _sections(result):
        left_out = len(table) - MOST_LINES
        more = f"\n  ... and {left_out:,} more, which --json lists" if left_out > 0 else ""
        blocks.append(f"{title}\n{columns(table[:MOST_LINES], '  ')}{more}" if table else title)
    return "\n\n".join(blocks)


def _of_the_one_answer(
    quality: Quality, classes: Sequence[Label]
) -> Iterator[tuple[str, figures.Table]]:
    if len(classes) <= FEW_CLASSES:
        yield "Confusion", figures.confusion(quality, classes)
    else:
        yield "Commonest mistakes", figures.commonest_mistakes(quality, classes)
    yield f"Calibration (mean error {quality.calibration_error:.3f})", figures.calibration(quality)
    yield "Accuracy against coverage", figures.coverage(quality)


def _sections(result: EvaluatedVersion) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    evaluation, classes = result.evaluation, result.classes
    quality = evaluation.quality
    heading = f"{result.name} version {result.version} on {quality.rows:,} rows of {quality.source}"
    yield heading, figures.headline(quality)
    yield "By class", figures.by_class(quality, classes)
    for index in figures.threshold_classes(quality):
        yield f"Thresholds for {classes[index]!r}", figures.thresholds(quality, index)
    if not quality.multi_label:
        yield from _of_the_one_answer(quality, classes)
    yield "Calibration by class", figures.calibration_by_class(quality, classes)
    if counts := evaluation.warnings.most_common():
        rows = [[field or "(whole row)", kind, f"{n:,}"] for (field, kind), n in counts]
        yield "Warnings", [["Field", "Kind", "Rows"], *rows]
    if evaluation.drift is None:
        yield "Drift is unknown, as this model was trained elsewhere.", []
    else:
        title = "Drifted from training" if evaluation.drift else "No drift from training was found."
        yield title, [(field or CLASS_MIX, message) for field, message in evaluation.drift]
    if (comparison := result.comparison) is not None:
        changed = f"{comparison.changed:,} of {comparison.rows:,} predictions changed"
        effect = f"{comparison.now_right:,} became right and {comparison.now_wrong:,} wrong"
        yield f"Against version {result.against}, {changed}: {effect}.", []
        verdict = "worse beyond chance" if comparison.is_worse else "not worse beyond chance"
        yield f"Log-loss changed by {comparison.log_loss_change:+.4f}, which is {verdict}.", []
    if evaluation.notes:
        yield "Notes", [[note] for note in evaluation.notes]
