"""One self-contained HTML page about a model. It is made from the Model, so it holds no row."""

from datetime import UTC, datetime
from importlib.resources import files

from markupsafe import Markup

from logitserve.evaluation.figures import class_weight_warning
from logitserve.model.model import Model
from logitserve.report.effects import effect_sections
from logitserve.report.fitting import training_section
from logitserve.report.markup import note, tag
from logitserve.report.pictures import picture_sections
from logitserve.report.quality import quality_sections
from logitserve.report.regions import region_sections
from logitserve.report.review import review_sections
from logitserve.report.weights import strongest_section

HEAD = Markup("""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
""")


def render(model: Model, name: str, version: int | None = None) -> str:
    style = Markup((files(__name__) / "style.css").read_text(encoding="utf-8"))
    body = tag(
        "main",
        _heading(model, name, version),
        *review_sections(model.review),
        *quality_sections(model),
        *region_sections(model),
        *effect_sections(model),
        *picture_sections(model),
        strongest_section(model),
        training_section(model.record),
    )
    return str(HEAD + tag("title", f"{name}: model report") + tag("style", style) + body)


def _heading(model: Model, name: str, version: int | None) -> Markup:
    record, schema = model.record, model.schema
    method = (
        "One-vs-rest logistic regression" if model.target.link == "ovr" else "Softmax regression"
    )
    target = "" if model.target.name is None else f" of {model.target.name}"
    inputs = schema.fields[0].size if len(schema.fields) == 1 else len(schema.fields)
    inputs = inputs or sum(map(len, model.design.measurements))
    text = f"{method}: {len(model.classes):,} classes{target}"
    text += f", from {inputs:,} inputs" if inputs > 1 else f", from {schema.fields[0].name}"
    text += "." if record is None else f", trained on {record.rows:,} rows."
    alerts = [] if record is None or record.converged else [f"Not converged: {record.outcome}"]
    alerts += filter(None, [class_weight_warning(model)])
    made = f"{datetime.now(UTC):%Y-%m-%d at %H:%M} UTC."
    made = f"Made on {made}" if version is None else f"Version {version}, made on {made}"
    return tag(
        "header",
        tag("h1", name),
        note(f"{made} {text}"),
        *(tag("p", a, class_="alert") for a in alerts),
    )
