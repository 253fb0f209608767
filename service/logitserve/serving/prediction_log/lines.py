"""The log's format: a JSON object for each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, TypeAlias

import msgspec
import numpy as np
import orjson

from logitserve.model.answer import Answer
from logitserve.model.rows import Rows as TypedRows
from logitserve.model.rows import RowWarning
from logitserve.serving.codecs import Rows
from logitserve.serving.prediction_log.inputs import logged_input
from logitserve.serving.served import ServedModel

# A request's rows as they came, and as the model read them if it has `shaped_fields`.
Slices: TypeAlias = list[tuple[Rows, TypedRows | None]]

# About a millisecond's work, after which the writer lets requests be answered.
SLICE_CELLS = 2**13
LINE_CELLS = 64  # What a line costs beside its numbers.
LINE = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z


def line(
    request_id: str,
    time: datetime,
    served: ServedModel,
    named: dict[str, Any],
    row: int,
    prediction: Any,
    probabilities: list[float],
    warnings: Sequence[RowWarning],
) -> bytes:
    record = {
        "id": request_id,
        "row": row,
        "time": time,
        "model": served.name,
        "version": served.version,
        "input": named,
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
    request_id: str, time: datetime, served: ServedModel, slices: Slices, answer: Answer
) -> Iterator[bytes]:
    warnings = defaultdict(list)
    for warning in answer.warnings:
        warnings[warning.row].append(warning)
    cells = served.model.schema.matrix_width or len(served.field_names)
    step, done = 1 + SLICE_CELLS // (LINE_CELLS + cells + len(served.model.classes)), 0
    for batch, typed in slices:
        for start in range(0, len(batch), step):
            lines = []
            for at, instance in enumerate(batch[start : start + step], start):
                row, named = done + at, logged_input(served, instance, typed, at)
                said = answer.predictions[row], answer.probabilities[row].tolist()
                lines.append(
                    line(request_id, time, served, named, row, *said, warnings.get(row, ()))
                )
            yield b"".join(lines)
        done += len(batch)
