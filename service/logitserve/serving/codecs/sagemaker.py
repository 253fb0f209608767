"""SageMaker's /invocations: JSON, JSON Lines, CSV or .npy in, and JSON, JSON Lines or CSV out."""

import csv
import io
import re
from collections.abc import Iterator

from logitserve.model.answer import Answer, Options
from logitserve.serving.codecs import Content, Decoded, Request, Rows
from logitserve.serving.codecs.csv_rows import csv_batches
from logitserve.serving.codecs.json_rows import BATCH_BYTES
from logitserve.serving.codecs.json_text import LONGEST_ROW, dumps, loads, row_too_long
from logitserve.serving.codecs.options import query_options
from logitserve.serving.codecs.v1 import V1Codec
from logitserve.serving.refusal import invalid
from logitserve.serving.served import ServedModel

CSV, JSON_LINES = b"text/csv", b"application/jsonlines"
REPLY_TYPES = re.compile(rb"text/csv|application/jsonlines|application/json")
BARE_LIST = re.compile(rb"\s*\[")
# The only header that SageMaker passes back to its caller.
ATTRIBUTES = b"x-amzn-sagemaker-custom-attributes"


class SageMakerCodec(V1Codec):
    name = "sagemaker"

    def decode(self, served: ServedModel, request: Request) -> Decoded:
        body, media_type = request.body, request.headers.get(b"content-type", b"").lower()
        if media_type.startswith(CSV):
            batches, options = csv_batches(body, served.model.schema), query_options(request.query)
        elif media_type.startswith(JSON_LINES):
            batches, options = _json_lines(body), query_options(request.query)
        else:
            if BARE_LIST.match(body):  # As the SageMaker SDK writes an array.
                request.body = b'{"instances":%s}' % body
            decoded, options, _ = super().decode(served, request)
            batches = iter(decoded)
        accepted = REPLY_TYPES.search(request.headers.get(b"accept", b"").lower())
        return batches, options, (accepted and accepted[0], options)

    def encode(
        self, served: ServedModel, answer: Answer, unlisted: int, context: tuple[bytes, Options]
    ) -> Content:
        """A batch transform joins replies line by line, so those formats have one for each row."""
        media_type, options = context
        if media_type not in (CSV, JSON_LINES):
            return super().encode(served, answer, unlisted, options)
        shown = answer.probabilities if options.probabilities else answer.probabilities[:, :0]
        rows = zip(answer.predictions, shown.tolist(), strict=True)
        if media_type == CSV:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(
                [dumps(label).decode() if isinstance(label, list) else label, *probabilities]
                for label, probabilities in rows
            )
            body = text.getvalue().encode()
        else:
            lines = ({"prediction": a} | ({"probabilities": b} if b else {}) for a, b in rows)
            body = b"".join(dumps(line) + b"\n" for line in lines)
        facts = b"version=%d,warnings=%d" % (served.version, len(answer.warnings) + unlisted)
        return body, ((b"content-type", media_type), (ATTRIBUTES, facts))


def _json_lines(body: bytes) -> Iterator[Rows]:
    if not body.strip():
        raise invalid("expected one JSON row on each line")
    stream = io.BytesIO(body)
    while chunk := stream.read(BATCH_BYTES) + stream.readline(LONGEST_ROW):
        if len(chunk) > LONGEST_ROW:
            raise row_too_long()
        if rows := [loads(line) for line in chunk.splitlines() if line.strip()]:
            yield rows
