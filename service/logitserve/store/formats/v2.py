"""Format 2, which is written today.

A field, term or target is a record of its `kind` and its attributes. A test pins their keys.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from msgspec import structs

from logitserve.model.design import Design
from logitserve.model.fields import AnyField
from logitserve.model.model import Model
from logitserve.model.schema import Schema
from logitserve.model.terms import AnyTerm

# Makes a value of the given type, and refuses a key or a kind that it does not know.
Convert: TypeAlias = Callable[[Any, Any], Any]


def manifest_of(model: Model) -> dict[str, Any]:
    parts, output = structs.asdict(model), _record(model.target)
    for name in ("schema", "design", "target", "record"):
        del parts[name]
    return {
        "target": output.pop("name"),
        "classes": output.pop("classes"),
        "output": output,
        **structs.asdict(model.schema),
        "terms": [_record(t) | {"fields": [f.name for f in t.fields]} for t in model.design.terms],
        "settings": model.record,
        **parts,
    }


def model_of(manifest: dict[str, Any], convert: Convert) -> Model:
    take = manifest.pop
    schema = {name: take(name) for name in Schema.__struct_fields__ if name in manifest}
    schema["fields"] = convert(schema["fields"], tuple[AnyField, ...])
    named = {field.name: field for field in schema["fields"]}
    terms = [term | {"fields": [named[name] for name in term["fields"]]} for term in take("terms")]
    parts = {
        "schema": schema,
        "design": Design(convert(terms, list[AnyTerm])),
        "target": take("output") | {"name": take("target"), "classes": take("classes")},
        "record": take("settings"),
    }
    model: Model = convert(manifest | parts, Model)
    return model


def _record(part: Any) -> dict[str, Any]:
    return {"kind": part.__struct_config__.tag, **structs.asdict(part)}
