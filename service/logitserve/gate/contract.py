"""What the live version's callers rely on: a new version takes it over, or is held back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import structs

from logitserve.errors import InputError
from logitserve.model.design import Design
from logitserve.model.fields import AnyField, Category, Date, Number, Vector
from logitserve.model.fields.boolean import TRUTH
from logitserve.model.fields.spelling import MISSING
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.model.targets import AnyTarget
from logitserve.model.targets.rules import MostProbable
from logitserve.types import Label

MOST_LISTED = 5


def inherit(model: Model, live: Model) -> Model:
    """`model`, made to take whatever `live` takes, as far as that changes none of its scores."""
    if model.target.name != live.target.name:
        return model
    before = {field.name: field for field in live.schema.fields}
    fields = {field.name: _field(field, before.get(field.name)) for field in model.schema.fields}
    if fields.keys() == before.keys():
        fields = {name: fields[name] for name in before}
    ignored = dict.fromkeys((*live.schema.ignored, *model.schema.ignored))
    schema = Schema(tuple(fields.values()), tuple(name for name in ignored if name not in fields))
    heir = structs.replace(_with_schema(model, schema), target=_target(model.target, live.target))
    rule = getattr(heir.target, "rule", None)
    if rule == getattr(model.target, "rule", None) or rule == MostProbable():
        return heir
    # It was fitted and measured without the rule, as in Python, so its figures must say so.
    quality, reference = heir.quality, heir.reference
    return structs.replace(
        heir,
        quality=quality and structs.replace(quality, source=f"{quality.source}, without the rule"),
        reference=reference and structs.replace(reference, predicted=None),
    )


def _field(field: AnyField, live: AnyField | None) -> AnyField:
    if live is None or live.kind != field.kind:
        return field
    changes: dict[str, Any] = {}
    if (live.gaps or live.rare_gaps) and not field.gaps:
        changes["rare_gaps"] = True
    if isinstance(live, Number) and isinstance(field, Number):
        marks = [mark for mark in live.missing_values if not field.low <= mark <= field.high]
        changes["missing_values"] = tuple(dict.fromkeys((*field.missing_values, *marks)))
    for name in ("decimal", "order", "first_index"):
        if getattr(live, name, None) is not None and getattr(field, name) is None:
            changes[name] = getattr(live, name)
    if isinstance(live, Vector) and live.sparse:
        changes["sparse"] = True
    return structs.replace(field, **changes) if changes else field


def _target(target: AnyTarget, live: AnyTarget) -> AnyTarget:
    truths = [[TRUTH.get(str(label).lower()) for label in each.classes] for each in (target, live)]
    spellings = {str(label).lower() for label in (*target.classes, *live.classes)}
    if truths == [[0, 1], [0, 1]] and spellings <= {"0", "1", "false", "true"}:
        target = structs.replace(target, classes=live.classes)
    if getattr(live, "rule", None) is not None and getattr(target, "rule", True) is None:
        with suppress(InputError):  # The classes have changed, which holds it back anyway.
            return structs.replace(target, rule=live.rule)
    return target


def _with_schema(model: Model, schema: Schema) -> Model:
    """`schema` has the model's fields, perhaps in another order. All that is in order follows."""
    old, design, named = model.schema, model.design, {f.name: f for f in schema.fields}
    terms = [
        structs.replace(term, fields=tuple(named[field.name] for field in term.fields))
        for term in design.terms
    ]
    if list(named) == list(old.places):
        return structs.replace(model, schema=schema, design=Design(terms))
    order = sorted(
        range(len(terms)),
        key=lambda i: (len(terms[i].fields), schema.places[terms[i].fields[0].name].number),
    )
    columns = np.concatenate([np.arange(design.edges[i], design.edges[i + 1]) for i in order])
    groups = zip(old.measurements, model.input_checks.sizes, strict=False)
    sizes = {field.name: each for group, each in groups for field in group}
    in_order = tuple(sizes[group[0].name] for group in schema.measurements if sizes)
    reference = model.reference
    if reference is not None:
        gaps = reference.gaps[[old.places[name].number for name in named]]
        reference = structs.replace(reference, gaps=gaps)
    return structs.replace(
        model,
        schema=schema,
        design=Design([terms[i] for i in order]),
        weights=np.ascontiguousarray(model.weights[:, columns]),
        means=None if model.means is None else model.means[columns],
        input_checks=structs.replace(model.input_checks, sizes=in_order),
        reference=reference,
    )


def breaking_changes(live: Model, new: Model) -> list[str]:
    """What `live` answers today, and `new` would refuse or read differently."""
    changes = []
    if live.target.name != new.target.name:
        changes.append(f"the target changes from {live.target.name!r} to {new.target.name!r}")
    if type(live.target) is not type(new.target):
        changes.append("it changes between one class and several labels for a row")
    changes += _differences("classes", live.classes, new.classes)
    changes += _differences("fields", list(live.schema.places), list(new.schema.places))
    before = {field.name: field for field in live.schema.fields}
    fields = [
        f"field {field.name!r} {change}"
        for field in new.schema.fields
        if field.name in before
        for change in _field_changes(before[field.name], field)
    ]
    return changes + fields[:MOST_LISTED]


def _field_changes(live: Any, new: Any) -> Iterator[str]:
    if _form(live) != _form(new):
        yield f"changes from {_form(live)} to {_form(new)}"
    elif isinstance(live, Number):
        if live.decimal not in (None, new.decimal):
            yield f"changes its decimal mark from {live.decimal!r} to {new.decimal!r}"
    elif isinstance(live, Date):
        if live.order not in (None, new.order):
            yield f"changes the order of its dates from {live.order} to {new.order}"
        if live.zones == "utc" and live.timed and new.zones in ("present", "mixed"):
            yield "reads a time by the hour on its own clock, and the live version reads it in UTC"
    elif isinstance(live, Category):
        if live.keep_case != new.keep_case:
            yield f"{'starts' if new.keep_case else 'stops'} telling names apart by letter case"
        before, after = ({name.casefold() for name in (*f.levels, *f.rare)} for f in (live, new))
        if (marks := sorted(MISSING & (after - before))) and (live.gaps or live.rare_gaps):
            yield f"reads {marks[0].upper()!r} as a level, and the live version reads it as a gap"
        if (marks := sorted(MISSING & (before - after))) and new.gaps:
            yield f"reads {marks[0].upper()!r} as a gap, and the live version reads it as a level"
    elif (was := _ground(live)) and (now := _ground(new)) and was != now:
        yield f"takes pictures on a {now} ground, and the live version on a {was} one"
    elif isinstance(live, Vector) and live.first_index not in (None, new.first_index):
        yield f"numbers its features from {new.first_index}, not {live.first_index}"


def _ground(field: AnyField) -> str | None:
    """None unless its pictures lie on a plain background that is clearly dark or light."""
    if (pixels := getattr(field, "pixels", None)) is None or pixels.background is None:
        return None
    level = np.mean(pixels.background)
    return "dark" if level < 64 else "light" if level > 191 else None


def _form(field: AnyField) -> str:
    shape = field.shape if isinstance(field, Vector) else ()  # A picture is resized to fit.
    return f"{field.kind} of {' × '.join(map(str, shape))}" if shape else field.kind


def _differences(noun: str, live: Sequence[Label], new: Sequence[Label]) -> list[str]:
    if live == new:
        return []
    changes = [
        f"it {verb} the {noun} {_listed(items)}"
        for verb, items in (("drops", _without(live, new)), ("adds", _without(new, live)))
        if items
    ]
    return changes or [f"the {noun} change order"]


def _without(items: Sequence[Label], others: Sequence[Label]) -> list[Label]:
    unwanted = set(others)
    return [item for item in items if item not in unwanted]


def _listed(items: Sequence[Label]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(map(repr, items[:MOST_LISTED])) + more
