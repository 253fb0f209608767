"""Our own format, {"instances": [...]}, which is also that of KServe V1."""

from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException

from logitserve.errors import MOST_FAULTS
from logitserve.model.answer import NO_OPTIONS, Answer, Options
from logitserve.serving.codecs import JSON, Content, Decoded, Request, json_numbers, npy
from logitserve.serving.codecs.json_rows import batches
from logitserve.serving.codecs.json_text import dumps, loads
from logitserve.serving.refusal import Detail, Invalid, detail, invalid
from logitserve.serving.served import ServedModel

FORM = '{"instances": [row, row, ...]}'
# Stands in for a long list of instances while the rest of the body is checked.
PLACEHOLDER = b"[0]"
LONGEST_ENVELOPE = 2**12


class PredictOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    top_k: int | None = Field(None, ge=1, description="Also list each row's k likeliest classes.")
    min_confidence: float | None = Field(
        None, ge=0, le=1, description="A prediction less probable than this is null."
    )
    explain: bool = Field(False, description="Add each field's part in each prediction.")
    raw_scores: bool = Field(False, description="One-vs-rest: add each classifier's own score.")


class PredictRequest(PredictOptions):
    model_config = ConfigDict(strict=True)

    instances: list[Any] = Field(json_schema_extra={"minItems": 1})  # Checked by the Schema.


KEYS = tuple(PredictRequest.model_fields)


class InstancesCodec:
    name = "predict"

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        body, query = request.body, request.query
        options = _query_options(query) if query else NO_OPTIONS
        if request.headers.get(b"content-type", b"").lower().startswith(npy.MEDIA_TYPE):
            return (npy.read_npy(body, served.model.design.width),), options, None
        if len(body) >= json_numbers.SHORTEST:
            start, stop = body.find(b"["), body.rfind(b"]")
            if 0 < start < stop and len(body) - (stop - start) < LONGEST_ENVELOPE:
                given = _envelope_options(body[:start] + PLACEHOLDER + body[stop + 1 :], options)
                if given is not None:
                    return batches(body, start, stop, served.numeric_forms), given, None
        parsed = loads(body)
        options = _options(parsed, options)
        return (parsed["instances"],), options, None

    def encode(self, served: ServedModel, answer: Answer, unlisted: int, context: None) -> Content:
        reply = {
            "model": served.name,
            "version": served.version,
            "classes": served.classes_json,
            "predictions": answer.predictions,
            "argmax": answer.argmax,
            "probabilities": answer.probabilities,
            "warnings": answer.warnings,
        }
        if unlisted:
            reply["unlisted_warnings"] = unlisted
        if answer.top_k is not None:
            reply["top_k"] = answer.top_k
        if answer.explanations is not None:
            reply["explanations"] = answer.explanations
        if answer.raw_scores is not None:
            reply["raw_scores"] = answer.raw_scores
        return dumps(reply), (JSON,)

    def refuse(self, error: HTTPException) -> tuple[int, object]:
        return error.status_code, {"detail": getattr(error, "details", error.detail)}


@lru_cache(64)
def _envelope_options(envelope: bytes, defaults: Options) -> Options | None:
    """None if the request without its rows is not JSON: the brackets were not the list's."""
    try:
        request = loads(envelope)
    except Invalid:
        return None
    return _options(request, defaults)


def _options(request: Any, defaults: Options) -> Options:
    if type(request) is not dict:
        raise invalid(f"expected an object: {FORM}", kind="dict_type")
    has_rows = type(request.get("instances")) is list
    if has_rows and len(request) == 1:
        return defaults
    unknown = [key for key in request if key not in KEYS][:MOST_FAULTS]
    if unknown:
        message = f"unknown key; the keys are {', '.join(KEYS)}"
        raise Invalid([detail(message, key, kind="extra_forbidden") for key in unknown])
    if not has_rows:
        kind = "list_type" if "instances" in request else "missing"
        raise invalid(f"expected a list of rows: {FORM}", "instances", kind=kind)
    return _validated(PredictRequest, request, defaults, "body")


def _query_options(query: bytes) -> Options:
    # Gateways add keys of their own, so only ours are read.
    pairs = parse_qsl(query.decode("latin-1"))
    ours = {key: value for key, value in pairs if key in PredictOptions.model_fields}
    return _validated(PredictOptions, ours, NO_OPTIONS, "query")


def _validated(
    form: type[PredictOptions], given: dict[str, Any], defaults: Options, source: str
) -> Options:
    try:
        valid = form.model_validate(given)
    except ValidationError as error:
        faults = error.errors()
        details = [Detail(loc=[source, *e["loc"]], msg=e["msg"], type=e["type"]) for e in faults]
        raise Invalid(details) from None
    keys = Options.__struct_fields__
    return Options(*[getattr(valid if key in given else defaults, key) for key in keys])
