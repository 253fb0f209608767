"""The log's format: a JSON object for each row."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
import numpy as np

from logitserve.model.answer import Answer
from logitserve.model.rows import RowWarning
from logitserve.serving.codecs import Rows
from logitserve.serving.served import ServedModel

# About a millisecond's work, after which the thread that answers requests can run.
SLICE_CELLS = 2**12

_encode_lines = msgspec.json.Encoder().encode_lines


class Line(msgspec.Struct, gc=False):
    id: str
    row: int
    time: datetime
    model: str
    version: int
    input: dict[str, Any]
    prediction: Any
    probabilities: list[float]
    warnings: Sequence[RowWarning]


def single_line(request_id: str, served: ServedModel, rows: Rows, answer: Answer) -> bytes:
    (instance,) = rows if isinstance(rows, list) else rows.tolist()
    line = Line(
        request_id,
        0,
        datetime.now(UTC),
        served.name,
        served.version,
        instance if type(instance) is dict and "b64" not in instance else _named(served, instance),
        answer.predictions[0],
        answer.probabilities.tolist()[0],
        answer.warnings,
    )
    return _encode_lines((line,))


def batch_lines(
    request_id: str, time: datetime, served: ServedModel, batches: list[Rows], answer: Answer
) -> Iterator[bytes]:
    warnings = defaultdict(list)
    for warning in answer.warnings:
        warnings[warning.row].append(warning)
    cells = (served.model.schema.matrix_width or len(served.field_names)) + len(
        served.model.classes
    )
    step, done = 1 + SLICE_CELLS // cells, 0
    for batch in batches:
        for start in range(0, len(batch), step):
            rows = batch[start : start + step]
            instances = rows.tolist() if isinstance(rows, np.ndarray) else rows
            probabilities = answer.probabilities[done : done + len(rows)].tolist()
            yield _encode_lines(
                Line(
                    request_id,
                    row,
                    time,
                    served.name,
                    served.version,
                    instance
                    if type(instance) is dict and "b64" not in instance
                    else _named(served, instance),
                    answer.predictions[row],
                    probabilities[row - done],
                    warnings.get(row, ()),
                )
                for row, instance in enumerate(instances, done)
            )
            done += len(rows)


def _named(served: ServedModel, instance: Any) -> dict[str, Any]:
    """By name, a row stays readable when a later version has its fields in another order."""
    if type(instance) is dict and "b64" in served.field_names:
        return instance
    if (
        type(instance) is not list
        or served.model.schema.vector is not None
        or len(instance) != len(served.field_names)
    ):
        instance = (instance,)
    return dict(zip(served.field_names, instance))  # noqa: B905, as `strict` doubles the time.
