"""What `train` says at the end."""

from collections import defaultdict
from typing import Any

from msgspec import to_builtins

from logitserve.cli.models import review_figures
from logitserve.cli.text import columns
from logitserve.evaluation import figures, json_figures
from logitserve.model.fields import Vector
from logitserve.model.model import Model
from logitserve.model.record import NEAR_COPIES, Record
from logitserve.model.review import Review
from logitserve.model.terms import Embedding, Subwords, Words
from logitserve.store.reading import command
from logitserve.workflows.train import TrainedVersion

MOST_NAMES, MOST_TERMS = 12, 5


def as_json(trained: TrainedVersion) -> dict[str, Any]:
    model, record, publication = trained.model, trained.model.record, trained.publication
    assert record is not None
    quality, uses = model.quality, _uses(model)
    return {
        "name": trained.name,
        "version": publication.version,
        "path": publication.folder,
        "promoted": publication.promoted,
        "objections": publication.objections,
        **review_figures(model.review),
        "converged": record.converged,
        "outcome": record.outcome,
        "rows": record.rows,
        "classes": model.classes,
        "fields": [
            {
                "name": field.name,
                "kind": field.kind,
                **({"uses": uses[field.name]} if field.name in uses else {}),
            }
            for field in model.schema.fields
        ],
        "method": record.method,
        "terms": record.terms,
        "stages": [{"terms": terms, "log_loss": loss} for terms, loss in record.stages],
        "split": record.split,
        "repeating_id": to_builtins(record.repeating_id),
        "C": record.C,
        "objective": record.objective,
        "passes": record.passes,
        "measured_on": quality and quality.source,
        "accuracy": quality and quality.accuracy,
        "log_loss": quality and quality.log_loss,
        "rule": None if model.target.rule is None else str(model.target.rule),
        **(json_figures.for_decisions(quality, model.classes) if quality else {}),
        "notes": _notes(trained),
    }


def as_text(trained: TrainedVersion) -> str:
    model, record, publication = trained.model, trained.model.record, trained.publication
    assert record is not None
    rows = [
        ("Rows", f"{record.rows:,}"),
        ("Classes", f"{len(model.classes):,}: {_some([str(label) for label in model.classes])}"),
        *_labelled("Fields", _fields(model)),
        *_labelled("Terms", _stages(model)),
        ("Penalty", _penalty(record)),
        ("Fit", _fit(record)),
        *_labelled("Quality", [_quality(model), *_by_group(record)]),
        *_decisions(model),
        *_labelled("Baseline", _baselines(model)),
        *_labelled("Notes", _notes(trained)),
        ("Stored in", f"{publication.folder} (open report.html for more)"),
    ]
    heading = f"Trained {trained.name} version {publication.version}"
    return f"{heading}\n{columns(rows, indent='  ')}\n\n{_next_step(trained)}"


def _fields(model: Model) -> list[str]:
    by_kind, uses = defaultdict(list), _uses(model)
    for field in model.schema.fields:
        shape = f" ({' × '.join(map(str, field.shape))})" if isinstance(field, Vector) else ""
        shape += f" ({', '.join(uses[field.name])})" if field.name in uses else ""
        by_kind[field.kind].append(field.name + shape)
    return [f"{kind}: {_some(names)}" for kind, names in by_kind.items()]


def _uses(model: Model) -> dict[str, list[str]]:
    """What each text field is weighed by."""
    uses: dict[str, list[str]] = defaultdict(list)
    for term in model.design.terms:
        if isinstance(term, Words):
            characters = ["character n-grams"] * (isinstance(term, Subwords) and bool(term.ngrams))
            uses[term.name] += ["words", "word pairs", *characters]
        elif isinstance(term, Embedding):
            uses[term.name].append(f"encoder {term.encoder.model.name}")
    return dict(uses)


def _stages(model: Model) -> list[str]:
    """What was chosen, and what each stage gained over knowing only the classes' shares."""
    record = model.record
    assert record is not None
    if model.is_linear or not any(each.importance for each in model.term_effects):
        return [f"image features, in {model.design.width:,} columns"] * (record.terms == "image")
    pairs = len({term.name for term in model.design.terms if len(term.fields) > 1})
    lines = [f"curves, and {pairs:,} pair{'s' * (pairs > 1)}" if pairs else record.terms]
    if len(record.stages) > 1:
        base = record.stages[0][1]
        gains = [(name, f"{loss:.4f}", f"{1 - loss / base:.1%}") for name, loss in record.stages]
        lines += columns([("Held out", "Log-loss", "Gain"), *gains]).splitlines()
    strongest = [title for title, size in model.importances().items() if size][:MOST_TERMS]
    return [*lines, f"strongest: {', '.join(strongest)}"]


def _penalty(record: Record) -> str:
    if record.C is None:
        return "none"
    l1 = f", L1 ratio {record.l1_ratio:g}" if record.l1_ratio else ""
    return f"C = {record.C:.4g}{l1}{', chosen on held-out log-loss' if record.path else ''}"


def _fit(record: Record) -> str:
    if record.converged:
        return f"{record.method}, converged in {record.passes:,} passes"
    return f"{record.method}, NOT converged: {record.outcome}"


def _quality(model: Model) -> str:
    if (quality := model.quality) is None:
        return "not measured: there are too few rows to hold any out"
    right = f"accuracy {quality.accuracy:.4f}"
    if quality.multi_label:
        right = f"micro-F1 {quality.micro_f1:.4f}, macro-F1 {quality.macro_f1:.4f}"
    return f"{right}, log-loss {quality.log_loss:.4f}, on {quality.source}"


def _decisions(model: Model) -> list[tuple[str, str]]:
    quality, classes, rule = model.quality, model.classes, model.target.rule
    rows = [] if rule is None else [("Predicts", str(rule))]
    if quality is None:
        return rows
    if quality.expected_cost is not None:
        fixed = f"against {quality.baseline_cost:.5g} for the best fixed answer"
        rows.append(("Cost", f"{quality.expected_cost:.5g} expected for a row, {fixed}"))
    listed = figures.by_class(quality, classes)[: 1 + MOST_NAMES]
    rows += _labelled("By class", columns(listed).splitlines())
    for index in figures.rare_classes(quality)[:1]:
        option = "--threshold CLASS=P" if len(classes) == 2 else "--costs FILE"
        title = f"{classes[index]!r} is {quality.shares[index]:.1%} of the rows"
        table = columns(figures.thresholds(quality, index)).splitlines()
        rows += _labelled("Rare class", [f"{title}; {option} sets when it is predicted", *table])
    return rows


def _notes(trained: TrainedVersion) -> list[str]:
    return [*trained.notes, *filter(None, [figures.class_weight_warning(trained.model)])]


def _by_group(record: Record) -> list[str]:
    if (found := record.repeating_id) is None:
        return []
    values, finding = f"values of {found.field}", f"{found.field} looks like a repeating id"
    if found.field == NEAR_COPIES:
        values, finding = "groups", "the rows come in groups of near-copies"
    figures = [
        f"for {which} {values}: accuracy {accuracy:.4f}, log-loss {loss:.4f}"
        for which, (accuracy, loss) in (("new", found.new), ("seen", found.seen))
    ]
    return [*figures, f"{finding}; --group none judges row by row"]


def _baselines(model: Model) -> list[str]:
    """What the gate set the log-loss against."""
    review, lines = model.review or Review(), []
    weighted = ", with the classes weighted" if model.record and model.record.class_weight else ""
    for own in list(review.estimates.values())[-1:]:
        figures = f"{own.baseline:.4f}, against this version's {own.log_loss:.4f}"
        lines.append(f"the class frequencies have log-loss {figures}{weighted}")
    if (found := review.comparison) and found.log_loss is not None and found.live_log_loss:
        figures = f"{found.live_log_loss:.4f}, against this version's {found.log_loss:.4f}"
        same = ", on the same data" if found.same_data else ""
        lines.append(f"version {found.version} has log-loss {figures}{same}")
    return lines


def _next_step(trained: TrainedVersion) -> str:
    publication = trained.publication
    if publication.promoted:
        return f"It is live. Serve it with: {command(trained.store, 'serve', trained.name)}"
    reasons = "; ".join(publication.objections) or "--no-promote was given"
    promote = command(trained.store, "promote", trained.name, publication.version)
    return f"It is stored but not promoted: {reasons}.\nMake it live with: {promote}"


def _labelled(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if index else label, line) for index, line in enumerate(lines)]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more
