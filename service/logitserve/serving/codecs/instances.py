"""Our own format, {"instances": [...]}."""

import re
from functools import lru_cache
from typing import Any

import orjson
from starlette.exceptions import HTTPException

from logitserve.errors import MOST_FAULTS
from logitserve.model.answer import NO_OPTIONS, Answer, Options
from logitserve.serving.codecs import JSON, Content, Decoded, Request, json_numbers, npy, uploads
from logitserve.serving.codecs.json_rows import batches
from logitserve.serving.codecs.json_text import dumps, loads
from logitserve.serving.codecs.options import OPTIONS, among_others, query_options, validated
from logitserve.serving.refusal import Invalid, detail, invalid
from logitserve.serving.served import ServedModel

FORM = '{"instances": [row, row, ...]}'
# Stands in for a long list of instances while the rest of the body, its envelope, is checked.
PLACEHOLDER = b"[0]"
LONGEST_ENVELOPE = 2**12
ROWS_START = re.compile(rb'"(?:instances|inputs)"\s*:\s*\[')
OPTION_AFTER_LIST = re.compile(rb'\]\s*,\s*"(?:parameters|%s)"' % "|".join(OPTIONS).encode())


class InstancesCodec:
    name = "predict"
    row_keys: tuple[str, ...] = ("instances",)
    other_keys: tuple[str, ...] = ()

    def __init__(self) -> None:
        self._envelope_options = lru_cache(64)(self._read_envelope)

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        body, query = request.body, request.query
        options = query_options(query) if query else NO_OPTIONS
        if (media_type := request.headers.get(b"content-type", b"")) != JSON[1] or body[:1] != b"{":
            media_type = media_type.lower()
            if body[:1] != b"{" and uploads.is_upload(body, media_type):
                return (uploads.uploaded_rows(served, request),), options, options
            if media_type.startswith(npy.MEDIA_TYPE):
                schema = served.model.schema
                widest = schema.matrix_width or len(schema.fields)
                return (npy.read_npy(body, widest),), options, options
        if len(body) >= json_numbers.SHORTEST:
            for start, stop in _row_lists(body):
                envelope = body[:start] + PLACEHOLDER + body[stop + 1 :]
                if (given := self._envelope_options(envelope, options)) is not None:
                    return batches(body, start, stop, served.numeric_forms), given, given
        rows, options = self._read(loads(body), options)
        return (rows,), options, options

    def encode(self, served: ServedModel, answer: Answer, unlisted: int, options: Any) -> Content:
        reply = {
            "model": served.name,
            "version": served.version,
            "classes": served.classes_json,
            "predictions": answer.predictions,
            "argmax": answer.argmax,
            "probabilities": answer.probabilities,
            "warnings": answer.warnings,
        }
        if not options.probabilities:
            del reply["classes"], reply["probabilities"]
        if unlisted:
            reply["unlisted_warnings"] = unlisted
        if answer.top_k is not None:
            reply["top_k"] = answer.top_k
        if answer.explanations is not None:
            reply["explanations"] = list(map(orjson.Fragment, answer.explanations.texts))
        if answer.raw_scores is not None:
            reply["raw_scores"] = answer.raw_scores
        return dumps(reply), (JSON,)

    def refuse(self, error: HTTPException) -> tuple[int, object]:
        return error.status_code, {"detail": getattr(error, "details", error.detail)}

    def _read_envelope(self, envelope: bytes, defaults: Options) -> Options | None:
        """None if the placeholder did not take the place of the list of rows."""
        try:
            request = loads(envelope)
        except Invalid:
            return None
        rows, options = self._read(request, defaults)
        return options if rows == [0] else None

    def _read(self, request: Any, defaults: Options) -> tuple[list[Any], Options]:
        if type(request) is not dict:
            raise invalid(f"expected an object: {FORM}", kind="dict_type")
        if type(rows := request.get("instances")) is list and len(request) == 1:
            return rows, defaults
        rows_key = next((key for key in self.row_keys if key in request), "instances")
        keys = (*OPTIONS, rows_key, *self.other_keys)
        if unknown := [key for key in request if key not in keys][:MOST_FAULTS]:
            message = f"unknown key; the keys are {', '.join(keys)}"
            raise Invalid([detail(message, key, kind="extra_forbidden") for key in unknown])
        if type(rows := request.get(rows_key)) is dict and rows_key == "inputs":
            rows = [rows]
        if type(rows) is not list:
            kind = "list_type" if rows_key in request else "missing"
            raise invalid(f"expected a list of rows: {FORM}", rows_key, kind=kind)
        if parameters := request.get("parameters"):
            if type(parameters) is not dict:
                raise invalid("expected an object of options", "parameters", kind="dict_type")
            place = "body", "parameters"
            defaults = validated(among_others(parameters.items(), *place), defaults, *place)
        given = {key: request[key] for key in OPTIONS if key in request}
        return rows, validated(given, defaults, "body")


def _row_lists(body: bytes) -> list[tuple[int, int]]:
    """Where the list of rows may open and close. An option that follows it may be a list too."""
    if not (opening := ROWS_START.search(body, 0, LONGEST_ENVELOPE)):
        return []
    start, spans = opening.end() - 1, []
    tail = start if len(body) < start + LONGEST_ENVELOPE else len(body) - LONGEST_ENVELOPE
    if body.find(b'"', tail) > 0:
        spans = [(start, found.start()) for found in OPTION_AFTER_LIST.finditer(body, tail)]
    if (stop := body.rfind(b"]", tail)) > 0:
        spans.append((start, stop))
    return spans
