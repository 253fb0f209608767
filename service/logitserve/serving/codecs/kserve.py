"""KServe V2, the Open Inference Protocol, with binary tensors."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import numpy as np

from logitserve.errors import MOST_FAULTS
from logitserve.model.answer import NO_OPTIONS, Answer, Options
from logitserve.serving.codecs import JSON, Content, Decoded, Request
from logitserve.serving.codecs.instances import LONGEST_ENVELOPE
from logitserve.serving.codecs.json_text import count, dumps, loads
from logitserve.serving.codecs.options import validated
from logitserve.serving.codecs.tensors import DATATYPES, NUMERIC, Tensor, matrix_rows, named_rows
from logitserve.serving.codecs.v1 import V1Codec
from logitserve.serving.refusal import Refusal, invalid
from logitserve.serving.served import ServedModel

JSON_LENGTH = b"inference-header-content-length"
BINARY = (b"content-type", b"application/octet-stream")
OUTPUTS = ("predict", "predict_proba")
LONGEST_SHAPE = 256
MOST_OBJECTS = 2**18
DATA_START = re.compile(rb'"data"\s*:\s*\[')
PLACEHOLDER = b"[-0e0]"


class _Parameters(msgspec.Struct, frozen=True, gc=False):
    strict: bool | str = False
    binary_data_size: Annotated[int, msgspec.Meta(ge=0)] | None = None
    binary_data: bool | None = None
    binary_data_output: bool = False
    # These would change the answer, so they are refused rather than ignored.
    classification: int = 0
    min_confidence: float = 0


class _Input(msgspec.Struct, gc=False):
    name: str
    datatype: str
    shape: msgspec.Raw
    data: msgspec.Raw = msgspec.Raw()
    parameters: _Parameters | None = None


class _Output(msgspec.Struct, frozen=True, gc=False):
    name: str
    parameters: _Parameters | None = None


class _InferRequest(msgspec.Struct, gc=False):
    inputs: Annotated[list[_Input], msgspec.Meta(min_length=1)]
    outputs: list[_Output] | None = None
    id: Annotated[str, msgspec.Meta(max_length=1024)] | None = None
    parameters: _Parameters | None = None


_NO_PARAMETERS = _Parameters()
_ALL_OUTPUTS = [_Output(name) for name in OUTPUTS]
_decode_request = msgspec.json.Decoder(_InferRequest).decode
_decode_shape = msgspec.json.Decoder(
    Annotated[list[Annotated[int, msgspec.Meta(ge=1)]], msgspec.Meta(min_length=1)]
).decode


class V2Codec:
    name = "v2"
    refuse = V1Codec().refuse

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        body, length = request.body, request.headers.get(JSON_LENGTH)
        if length and not (length.isdigit() and len(length) < 20 and int(length) <= len(body)):
            raise invalid("Inference-Header-Content-Length must be the length of the body's JSON")
        view, end = memoryview(body), int(length) if length else len(body)
        infer = _with_long_data(body, end) or _read(view[:end])
        _check_outputs(infer)
        schema = served.model.schema
        if len(infer.inputs) > len(schema.fields) + len(schema.ignored) + MOST_FAULTS:
            raise invalid(f"the model has only {len(schema.fields)} fields", "inputs")
        tensors = _tensors(infer.inputs, view[end:])
        if _is_matrix(served, tensors):
            return matrix_rows(tensors[0], served.numeric_forms.shapes), _options(infer), infer
        return named_rows(tensors), _options(infer), infer

    def encode(
        self, served: ServedModel, answer: Answer, unlisted: int, request: _InferRequest
    ) -> Content:
        outputs, blobs = [], []
        all_binary = (request.parameters or _NO_PARAMETERS).binary_data_output
        for wanted in request.outputs or _ALL_OUTPUTS:
            output = _output(wanted.name, answer)
            binary = (wanted.parameters or _NO_PARAMETERS).binary_data
            if all_binary if binary is None else binary:
                blobs.append(_packed(output["datatype"], output.pop("data")))
                output["parameters"] = {"binary_data_size": len(blobs[-1])}
            outputs.append(output)
        reply: dict[str, object] = {
            "model_name": served.name,
            "model_version": str(served.version),
            "outputs": outputs,
        }
        if request.id is not None:
            reply["id"] = request.id
        if answer.warnings:  # A parameter cannot be a list, so they go as JSON text.
            warnings = dumps(answer.warnings).decode()
            reply["parameters"] = {"warnings": warnings, "unlisted_warnings": unlisted}
        text = dumps(reply)
        if not blobs:
            return text, (JSON,)
        return b"".join([text, *blobs]), (BINARY, (JSON_LENGTH, b"%d" % len(text)))


def label_datatype(label: object) -> str:
    return "BYTES" if isinstance(label, str) else "INT64"


def _read(text: memoryview) -> _InferRequest:
    if len(text) > MOST_OBJECTS and count(b"{", text) > MOST_OBJECTS:
        raise Refusal(413, f"over {MOST_OBJECTS:,} JSON objects; send fewer tensors")
    try:
        request = _decode_request(text)
    except (ValueError, RecursionError) as error:
        raise invalid(f"not an inference request: {error}") from None
    _check_keys(request, text)
    return request


def _with_long_data(body: bytes, end: int) -> _InferRequest | None:
    """Reads a request of one long list of numbers around that list, which is parsed later."""
    if end < LONGEST_ENVELOPE or not (opening := DATA_START.search(body, 0, LONGEST_ENVELOPE)):
        return None
    start = opening.end() - 1
    closing, quote = body.find(b"}", start, end), body.find(b'"', start, end)
    stop = body.rfind(b"]", start, max(0, closing if quote < 0 else min(closing, quote))) + 1
    if stop and end - stop < LONGEST_ENVELOPE:
        envelope = body[:start] + PLACEHOLDER + body[stop:end]
        with suppress(Refusal):
            request = _read(memoryview(envelope))
            if envelope.count(PLACEHOLDER) == 1 and bytes(request.inputs[0].data) == PLACEHOLDER:
                request.inputs[0].data = msgspec.Raw(memoryview(body)[start:stop])
                return request
    return None


def _check_keys(request: _InferRequest, text: memoryview) -> None:
    """Refuses a repeated key. Unless the colons rule one out, all but the data is parsed again."""
    keys = 1 + (request.id is not None) + (request.outputs is not None)
    for given in request.inputs:
        keys += 3 + bool(given.data) + (_known_keys(given.parameters) if given.parameters else 0)
    for wanted in request.outputs or ():
        keys += 1 + (_known_keys(wanted.parameters) if wanted.parameters else 0)
    if count(b":", text) == keys:
        return
    parts, done = [], 0
    for data in [each.data for each in request.inputs if len(each.data) > LONGEST_SHAPE]:
        start = _address(data) - _address(text)  # A Raw is a view of the text.
        parts.append(text[done:start])
        done = start + len(data)
    loads(b"0".join([*parts, text[done:]]))


def _known_keys(parameters: _Parameters) -> int:
    """Its own, and those of its keys that were surely given."""
    return 1 + (parameters.binary_data_size is not None) + (parameters.binary_data is not None)


def _address(buffer: Any) -> int:
    return int(np.frombuffer(buffer, np.uint8).ctypes.data)


def _check_outputs(request: _InferRequest) -> None:
    names = [output.name for output in request.outputs or ()]
    if names and len(names) != len(set(names).intersection(OUTPUTS)):
        raise invalid(f"ask for each of {' and '.join(OUTPUTS)} at most once", "outputs")
    for part in (request, *(request.outputs or ())):
        if part.parameters and (part.parameters.classification or part.parameters.min_confidence):
            raise invalid("for top classes or min_confidence, use /predict", "parameters")


def _tensors(inputs: Sequence[_Input], binary: memoryview) -> list[Tensor]:
    tensors, used = [], 0
    for given in inputs:
        try:
            shape = _decode_shape(memoryview(given.shape)[:LONGEST_SHAPE])
        except ValueError:
            raise invalid("a shape is a list of sizes above 0", "inputs", given.name) from None
        if given.datatype not in DATATYPES:
            raise invalid(f"datatypes are {', '.join(sorted(DATATYPES))}", "inputs", given.name)
        size = (given.parameters or _NO_PARAMETERS).binary_data_size
        data = memoryview(given.data) if size is None else binary[used : used + size]
        used += size or 0
        tensors.append(Tensor(given.name, given.datatype, shape, data, size is not None))
    if used != len(binary):
        raise invalid(
            f"binary_data_size adds up to {used}, but {len(binary)} bytes follow the JSON"
        )
    return tensors


def _is_matrix(served: ServedModel, tensors: Sequence[Tensor]) -> bool:
    first = tensors[0]
    if len(tensors) > 1 or first.datatype not in NUMERIC or not served.numeric_forms.shapes:
        return False
    if tuple(first.shape[1:]) in served.numeric_forms.shapes:
        return True
    return all(field.name != first.name for field in served.model.schema.fields)


def _output(name: str, answer: Answer) -> dict[str, Any]:
    if name == "predict":
        labels = answer.predictions
        if isinstance(labels[0], list):  # A tensor cannot be ragged, so each list is JSON text.
            labels = [dumps(each).decode() for each in labels]
        datatype = label_datatype(labels[0])
        return {"name": name, "datatype": datatype, "shape": [len(labels)], "data": labels}
    array = answer.probabilities
    return {"name": name, "datatype": "FP64", "shape": array.shape, "data": array.ravel()}


def _packed(datatype: str, data: Any) -> bytes:
    if datatype != "BYTES":
        return np.asarray(data, NUMERIC[datatype]).tobytes()
    packed = {text: len(raw := text.encode()).to_bytes(4, "little") + raw for text in set(data)}
    return b"".join(map(packed.__getitem__, data))


def _options(request: Any) -> Options:
    if request.parameters is None or not request.parameters.strict:
        return NO_OPTIONS
    return validated({"strict": request.parameters.strict}, NO_OPTIONS, "body", "parameters")
