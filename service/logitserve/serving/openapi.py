"""The OpenAPI page's account of predictions, made from the live models' Schemas."""

import copy
from typing import Any
from urllib.parse import quote

import msgspec
from pydantic import Field

from logitserve.model.answer import Ranked
from logitserve.model.explanations import Explanation
from logitserve.model.rows import RowWarning
from logitserve.model.schema import Schema
from logitserve.serving.codecs.npy import MEDIA_TYPE
from logitserve.serving.codecs.options import PredictOptions
from logitserve.serving.pipeline import Pipeline
from logitserve.serving.refusal import Detail
from logitserve.serving.served import ServedModel
from logitserve.types import Label


class PredictRequest(PredictOptions):
    instances: list[Any] = Field(min_length=1)


class Prediction(msgspec.Struct, kw_only=True):
    """Each list has an entry for each instance, but for `classes` and `warnings`."""

    model: str
    version: int
    classes: list[Label] | msgspec.UnsetType = msgspec.UNSET
    predictions: list[Label | list[Label] | None]
    argmax: list[int]
    probabilities: list[list[float]] | msgspec.UnsetType = msgspec.UNSET
    warnings: list[RowWarning]
    unlisted_warnings: int = 0
    top_k: list[list[Ranked]] | msgspec.UnsetType = msgspec.UNSET
    explanations: list[Explanation] | msgspec.UnsetType = msgspec.UNSET
    raw_scores: list[list[float]] | msgspec.UnsetType = msgspec.UNSET


class Problem(msgspec.Struct):
    detail: str | list[Detail]


TEXT = {"type": "string"}
FILE = TEXT | {"format": "binary"}
BEARER = {"type": "http", "scheme": "bearer"}
PROBLEMS = {
    "400": "A compressed body that cannot be read",
    "401": "No API key, or the wrong one",
    "404": "No such model",
    "413": "Over a limit on the body, the rows or the reply",
    "415": "An unknown Content-Encoding, or a picture for a model that takes none",
    "422": "A fault in the request",
    "503": "Busy with other large requests; see Retry-After",
}


def with_predictions(
    document: dict[str, Any], pipeline: Pipeline, with_models: bool
) -> dict[str, Any]:
    """FastAPI's document, with predictions. Only a caller who has the key sees the models."""
    document = copy.deepcopy(document)
    (reply, problem), schemas = msgspec.json.schema_components(
        [Prediction, Problem], ref_template="#/components/schemas/{name}"
    )
    document["components"]["schemas"] |= schemas
    responses = {
        status: {"description": text, "content": {"application/json": {"schema": schema}}}
        for schema, texts in [(reply, {"200": "The predictions"}), (problem, PROBLEMS)]
        for status, text in texts.items()
    }

    def operation(served: ServedModel | None, **more: object) -> dict[str, Any]:
        summary = f"Predict with {served.name}" if served else "Predict"
        body = {"required": True, "content": _request(served)}
        return {"post": {"summary": summary, "requestBody": body, "responses": responses, **more}}

    if pipeline.settings.api_key:
        document["components"].setdefault("securitySchemes", {})["key"] = BEARER
        document["security"] = [{"key": []}]
        document["paths"]["/health"]["get"]["security"] = []
    if not with_models:
        name = {"name": "name", "in": "path", "required": True, "schema": {"type": "string"}}
        paths = {"/predict": operation(None)}
        paths["/models/{name}/predict"] = operation(None, parameters=[name])
        document["info"].setdefault("description", "Authorize, to see each model and its example.")
    else:
        paths = {"/predict": operation(pipeline.models.first)}
        for served in pipeline.models.served.values():
            paths[f"/models/{quote(served.name)}/predict"] = operation(served)
    return document | {"paths": paths | document["paths"]}


def _request(served: ServedModel | None) -> dict[str, Any]:
    request = PredictRequest.model_json_schema()
    content: dict[str, Any] = {"application/json": {"schema": request}}
    if served:
        schema = served.model.schema
        request["properties"]["instances"]["items"] = {"anyOf": _instance_forms(schema)}
        content["application/json"]["example"] = {"instances": [schema.example()]}
        if served.numeric_forms.shapes:
            content[MEDIA_TYPE.decode()] = {"schema": FILE}
        if served.picture_fields:
            files = served.picture_fields if served.field_names[1:] else ["file"]
            parts = dict.fromkeys(served.field_names if served.field_names[1:] else (), TEXT)
            form = {"type": "object", "properties": parts | dict.fromkeys(files, FILE)}
            content["multipart/form-data"] = {"schema": form}
            if not served.field_names[1:]:
                content["image/*"] = {"schema": FILE}
    return content


def _instance_forms(schema: Schema) -> list[dict[str, Any]]:
    values = {field.name: field.json_schema() for field in schema.fields}
    ignored = {name: {"description": "Ignored"} for name in schema.ignored}
    named = {
        "properties": values | ignored,
        "required": list(values),
        "additionalProperties": False,
    }
    listed = {
        "prefixItems": list(values.values()),
        "minItems": len(values),
        "maxItems": len(values),
    }
    bare = schema.vector or (
        schema.fields[0] if schema.picture_fields and len(values) == 1 else None
    )
    is_one_text = [field.kind for field in schema.fields] in (["text"], ["category"])
    return [
        *[{"type": "string"}] * is_one_text,
        {"type": "object", **named},
        bare.json_schema() if bare else {"type": "array", **listed},
    ]
