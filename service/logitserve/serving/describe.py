"""What clients are told about a model. Examples come from summaries, never from training rows."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from logitserve.model.fields import AnyField, Image, Vector
from logitserve.model.targets import Multilabel
from logitserve.serving.codecs.kserve import label_datatype
from logitserve.serving.served import ServedModel
from logitserve.types import Label, Method

DATATYPES = {"number": "FP64", "vector": "FP64", "boolean": "BOOL"}


class Health(BaseModel):
    status: str
    model: str
    version: int


class ModelDescription(BaseModel):
    """Each field has a name, a kind and a JSON Schema. Rows may also carry `ignored` columns."""

    model_config = ConfigDict(defer_build=True)

    name: str
    version: int
    method: Method
    target: str | None
    classes: list[Label]
    multi_label: bool
    fields: list[dict[str, Any]]
    ignored: list[str]
    example: dict[str, Any]


class ModelList(BaseModel):
    models: list[ModelDescription]


class DriftReport(BaseModel):
    """`drift` is null if it cannot be told. An entry for the mix of classes has no `field`."""

    name: str
    version: int
    rows: int
    drift: list[dict[str, str | None]] | None


def describe(served: ServedModel) -> ModelDescription:
    model = served.model
    return ModelDescription(
        name=served.name,
        version=served.version,
        method=model.target.link,
        target=model.target.name,
        classes=list(model.classes),
        multi_label=isinstance(model.target, Multilabel),
        fields=[_field(field) for field in model.schema.fields],
        ignored=list(model.schema.ignored),
        example={"instances": [model.schema.example()]},
    )


def v2_metadata(served: ServedModel) -> dict[str, Any]:
    model = served.model
    several = isinstance(model.target, Multilabel)
    if served.numeric_forms.shapes:
        inputs = [_tensor("input", "FP64", *served.numeric_forms.shapes[0])]
    else:
        inputs = [
            _tensor(field.name, DATATYPES.get(field.kind, "BYTES"), *_row_shape(field))
            for field in model.schema.fields
        ]
    return {
        "name": served.name,
        "versions": [str(served.version)],
        "platform": "logitserve",
        "inputs": inputs,
        "outputs": [
            _tensor("predict", "BYTES" if several else label_datatype(model.classes[0])),
            _tensor("predict_proba", "FP64", len(model.classes)),
        ],
        "classes": model.classes,
    }


def _field(field: AnyField) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": field.name, "kind": field.kind, "schema": field.json_schema()}
    if isinstance(field, Vector):
        facts |= {"shape": field.shape, "sparse": field.sparse, "first_index": field.first_index}
    if isinstance(field, Image | Vector) and (pixels := field.pixels):
        facts["picture"] = dict(zip(("height", "width", "channels"), pixels.shape, strict=True))
        facts["picture"] |= {"background": pixels.background, "extent": pixels.extent}
    return facts


def _row_shape(field: AnyField) -> tuple[int, ...]:
    return field.shape if isinstance(field, Vector) else ()


def _tensor(name: str, datatype: str, *row_shape: int) -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": [-1, *row_shape]}
