"""Counting one model's requests and answers."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import numpy as np

from logitserve.model.answer import Answer
from logitserve.model.input_checks import Counts
from logitserve.serving.metrics.shared_counters import SharedCounters
from logitserve.types import Label

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
CONFIDENCE_COLUMN = np.array(CONFIDENCES)[:, None]
# A histogram's values are its sum, a count for each bucket, and one for +Inf.
BUCKETS = {"request_duration_seconds": SECONDS, "confidence": CONFIDENCES}


class ModelMetrics:
    """Each series' offset is looked up once."""

    def __init__(self, counters: SharedCounters, name: str, classes: Iterable[Label]) -> None:
        self._counters = counters
        self._name = name
        self._requests: dict[tuple[str, int], int] = {}
        self._duration = counters.offset("request_duration_seconds", name, size=len(SECONDS) + 2)
        self._rows = counters.offset("rows", name)
        self._confidence = counters.offset("confidence", name, size=len(CONFIDENCES) + 2)
        self._classes = [counters.offset("predictions", name, str(label)) for label in classes]
        for reason in ("damaged", "missing"):  # increase() misses a first step unless it saw 0.
            counters.offset("reload_failures", name, reason)
        for reason in ("backlog", "error"):
            counters.offset("log_dropped_rows", name, reason)

    def count_request(self, protocol: str, status: int, seconds: float) -> None:
        offset = self._requests.get((protocol, status))
        if offset is None:
            offset = self._counters.offset("requests", self._name, protocol, str(status))
            self._requests[protocol, status] = offset
        values, duration = self._counters.values, self._duration
        values[offset] += 1
        values[duration + 1 + bisect_left(SECONDS, seconds)] += 1
        values[duration] += seconds

    def count_answer(self, answer: Answer, warnings: Counts) -> None:
        values, first = self._counters.values, self._confidence
        winners: Any = answer.decisions
        values[self._rows] += len(winners)
        if len(winners) == 1 and (type(winners) is list or winners.ndim == 1):
            confidence = answer.probabilities.item(winners[0])
            values[self._classes[winners[0]]] += 1
            values[first + 1 + bisect_left(CONFIDENCES, confidence)] += 1
            values[first] += confidence
        else:
            several = np.ndim(winners) > 1
            chosen = answer.argmax if several else winners
            confidences = answer.probabilities[np.arange(len(chosen)), chosen]
            array = np.asarray(values)
            array[self._classes] += np.bincount(
                np.nonzero(winners)[1] if several else winners, minlength=len(self._classes)
            )
            buckets = np.bincount((confidences > CONFIDENCE_COLUMN).sum(axis=0, dtype=np.uint8))
            array[first + 1 : first + 1 + len(buckets)] += buckets
            array[first] += confidences.sum()
        for (field, kind), count in warnings.items() if warnings else ():
            self._counters.add(count, "warnings", self._name, field or "", kind)
