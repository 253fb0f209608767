"""The log's format: a JSON object for each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
import numpy as np
import orjson

from logitserve.model.answer import Answer
from logitserve.model.rows import RowWarning
from logitserve.serving.codecs import Rows
from logitserve.serving.served import ServedModel

# About a millisecond's work, after which the writer lets requests be answered.
SLICE_CELLS = 2**13
LINE_CELLS = 64  # What a line costs beside its numbers.
LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def line(
    request_id: str,
    time: datetime,
    served: ServedModel,
    instance: Any,
    row: int,
    prediction: Any,
    probabilities: list[float],
    warnings: Sequence[RowWarning],
) -> bytes:
    is_named = type(instance) is dict and ("b64" not in instance or "b64" in served.field_names)
    record = {
        "id": request_id,
        "row": row,
        "time": time,
        "model": served.name,
        "version": served.version,
        "input": instance if is_named else _named(served, instance),
        "prediction": prediction,
        "probabilities": probabilities,
        "warnings": warnings,
    }
    try:
        # Adding the end copies the line out of orjson's buffer, which is never under 4 KiB.
        return orjson.dumps(record, msgspec.to_builtins, LINE) + b"\n"
    except TypeError:  # An integer beyond 64 bits, or an array in an unusual layout.
        return msgspec.json.encode(record, enc_hook=np.ndarray.tolist) + b"\n"


def batch_lines(
    request_id: str, time: datetime, served: ServedModel, batches: list[Rows], answer: Answer
) -> Iterator[bytes]:
    warnings = defaultdict(list)
    for warning in answer.warnings:
        warnings[warning.row].append(warning)
    cells = served.model.schema.matrix_width or len(served.field_names)
    step, done = 1 + SLICE_CELLS // (LINE_CELLS + cells + len(served.model.classes)), 0
    for batch in batches:
        for start in range(0, len(batch), step):
            rows = batch[start : start + step]
            span = slice(done, done + len(rows))
            answers = zip(
                answer.predictions[span], answer.probabilities[span].tolist(), strict=True
            )
            yield b"".join(
                line(request_id, time, served, instance, row, *said, warnings.get(row, ()))
                for row, (instance, said) in enumerate(zip(rows, answers, strict=True), done)
            )
            done += len(rows)


def _named(served: ServedModel, instance: Any) -> dict[str, Any]:
    """By name, a row stays readable when a later version has its fields in another order."""
    names = served.field_names
    if type(instance) is np.ndarray:
        is_plain = instance.dtype in (np.float64, np.uint8)  # Others would be written rounded.
        if served.model.schema.vector is None or not is_plain:
            instance = instance.tolist()
    if len(names) > 1:
        return dict(zip(names, instance))  # noqa: B905, as `strict` doubles the time.
    is_row = type(instance) is list and len(instance) == 1 and served.model.schema.vector is None
    return {names[0]: instance[0] if is_row else instance}
