"""What `evaluate` prints."""

from collections.abc import Iterator, Sequence

import orjson

from logitserve.cli.text import columns
from logitserve.evaluation import figures
from logitserve.workflows.evaluate import EvaluatedVersion

MOST_LINES = 30


def as_json(result: EvaluatedVersion) -> str:
    evaluation, classes, comparison = result.evaluation, result.classes, result.comparison
    quality, drift = evaluation.quality, evaluation.drift
    by_class = zip(classes, quality.class_figures().tolist(), quality.support.tolist(), strict=True)
    value = {
        "name": result.name,
        "version": result.version,
        "rows": quality.rows,
        "accuracy": quality.accuracy,
        "log_loss": quality.log_loss,
        "baseline": {"accuracy": quality.baseline_accuracy, "log_loss": quality.baseline_log_loss},
        "by_class": [
            {"class": label, "precision": precision, "recall": recall, "f1": f1, "rows": int(rows)}
            for label, (precision, recall, f1), rows in by_class
        ],
        "mistakes": [
            {"class": classes[true], "predicted": classes[predicted], "rows": rows}
            for true, predicted, rows in quality.mistakes.astype(int).tolist()
        ],
        "calibration_error": quality.calibration_error,
        "calibration": [
            {"confidence": confidence, "accuracy": accuracy, "share": share}
            for confidence, accuracy, share in quality.calibration().tolist()
        ],
        "coverage": [
            {"min_confidence": least, "answered": answered, "accuracy": accuracy}
            for least, answered, accuracy in quality.coverage().tolist()
        ],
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
        },
        "notes": evaluation.notes,
    }
    return orjson.dumps(value).decode()  # It writes NaN, a share of no rows, as null.


def as_text(result: EvaluatedVersion) -> str:
    blocks = []
    for title, table in _sections(result):
        left_out = len(table) - MOST_LINES
        more = f"\n  ... and {left_out:,} more, which --json lists" if left_out > 0 else ""
        blocks.append(f"{title}\n{columns(table[:MOST_LINES], '  ')}{more}" if table else title)
    return "\n\n".join(blocks)


def _sections(result: EvaluatedVersion) -> Iterator[tuple[str, Sequence[Sequence[object]]]]:
    evaluation, classes = result.evaluation, result.classes
    quality = evaluation.quality
    heading = f"{result.name} version {result.version} on {quality.rows:,} rows of {quality.source}"
    yield heading, figures.headline(quality)
    yield "By class", figures.by_class(quality, classes)
    if len(classes) <= figures.FEW_CLASSES:
        yield "Confusion", figures.confusion(quality, classes)
    else:
        yield "Commonest mistakes", figures.commonest_mistakes(quality, classes)
    yield f"Calibration (mean gap {quality.calibration_error:.3f})", figures.calibration(quality)
    yield "Accuracy against coverage", figures.coverage(quality)
    if counts := evaluation.warnings.most_common():
        rows = [[field or "(whole row)", kind, f"{n:,}"] for (field, kind), n in counts]
        yield "Warnings", [["Field", "Kind", "Rows"], *rows]
    if evaluation.drift is None:
        yield "Drift is unknown, as this model was trained elsewhere.", []
    else:
        title = "Drifted from training" if evaluation.drift else "No drift from training was found."
        yield title, evaluation.drift
    if (comparison := result.comparison) is not None:
        changed = f"{comparison.changed:,} of {comparison.rows:,} predictions changed"
        effect = f"{comparison.now_right:,} became right and {comparison.now_wrong:,} wrong"
        yield f"Against version {result.against}, {changed}: {effect}.", []
    if evaluation.notes:
        yield "Notes", [[note] for note in evaluation.notes]
