"""Our own format, {"instances": [...]}, which is also that of KServe V1."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from logitserve.errors import MOST_FAULTS
from logitserve.model.answer import NO_OPTIONS, Answer, Options
from logitserve.serving.codecs import JSON, Content, Headers, Rows, json_numbers, npy
from logitserve.serving.codecs.json_rows import pieces
from logitserve.serving.codecs.json_text import dumps, loads
from logitserve.serving.refusal import Detail, Invalid, Refusal, detail, invalid
from logitserve.serving.served import Served

FORM = '{"instances": [row, row, ...]}'
# Stands in for a long list of instances while the rest of the body is checked.
STAND_IN = b"[0]"
LONGEST_OUTLINE = 2**12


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

    def decode(
        self, served: Served, body: bytes, headers: Headers, query: bytes
    ) -> tuple[Iterable[Rows], Options, None]:
        options = _query_options(query) if query else NO_OPTIONS
        if headers.get(b"content-type", b"").lower().startswith(npy.MEDIA_TYPE):
            return (npy.read_npy(body, served.model.schema.width),), options, None
        if len(body) >= json_numbers.SHORTEST:
            start, stop = body.find(b"["), body.rfind(b"]")
            if 0 < start < stop and len(body) - (stop - start) < LONGEST_OUTLINE:
                outlined = _outline_options(body[:start] + STAND_IN + body[stop + 1 :], options)
                if outlined is not None:
                    return pieces(body, start, stop, served.layouts), outlined, None
        request = loads(body)
        options = _options(request, options)
        return (request["instances"],), options, None

    def encode(self, served: Served, answer: Answer, unlisted_warnings: int, note: None) -> Content:
        reply = {
            "model": served.name,
            "version": served.version,
            "classes": served.classes_json,
            "predictions": answer.predictions,
            "argmax": answer.argmax,
            "probabilities": answer.probabilities,
            "warnings": answer.warnings,
        }
        if unlisted_warnings:
            reply["unlisted_warnings"] = unlisted_warnings
        if answer.top_k is not None:
            reply["top_k"] = answer.top_k
        if answer.explanations is not None:
            reply["explanations"] = answer.explanations
        if answer.raw_scores is not None:
            reply["raw_scores"] = answer.raw_scores
        return dumps(reply), (JSON,)

    def refuse(self, refusal: Refusal) -> tuple[int, object]:
        return refusal.status, {
            "detail": refusal.details if isinstance(refusal, Invalid) else str(refusal)
        }


@lru_cache(64)
def _outline_options(outline: bytes, defaults: Options) -> Options | None:
    """None if the request without its rows is not JSON: the brackets were not the list's."""
    try:
        request = loads(outline)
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
        faults = [(e["loc"], e["msg"], e["type"]) for e in error.errors()]
        details = [Detail(loc=[source, *loc], msg=msg, type=kind) for loc, msg, kind in faults]
        raise Invalid(details) from None
    keys = Options.__struct_fields__
    return Options(*[getattr(valid if key in given else defaults, key) for key in keys])
