"""What the server counts, and its Prometheus text. No label comes from a request."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from logitserve.model.answer import Answer
from logitserve.model.input_checks import Counts
from logitserve.serving.shared_counters import Page, totals
from logitserve.types import Label

if TYPE_CHECKING:
    from prometheus_client import Metric

    from logitserve.serving.served import Served

SECONDS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
CONFIDENCE_COLUMN = np.array(CONFIDENCES)[:, None]
FAILURE_REASONS = ("damaged", "missing")

# Every metric is labelled by model first.
COUNTERS = {
    "requests": ("Prediction requests.", ["protocol", "status"]),
    "rows": ("Rows scored.", []),
    "predictions": ("Rows by their most probable class.", ["class"]),
    "warnings": ("Warnings about rows; field is empty for a whole row.", ["field", "kind"]),
    "reload_failures": ("Promoted versions that a worker could not load.", ["reason"]),
}
HISTOGRAMS = {
    "request_duration_seconds": ("From a request's headers to its finished reply.", SECONDS),
    "confidence": ("The probability of each row's most probable class.", CONFIDENCES),
}


class Metrics:
    """Writes to one page, and reports the sum of all."""

    def __init__(self, pages: list[Page], own: int = 0) -> None:
        self.pages = pages
        self.cells = pages[own].cells
        self._own = pages[own]
        self._lock = Lock()  # The thread that reloads models adds series too.

    def place(self, metric: str, *labels: str) -> int:
        """A histogram has a cell for its sum, one for each bucket, and one for +Inf."""
        size = len(HISTOGRAMS[metric][1]) + 2 if metric in HISTOGRAMS else 1
        with self._lock:
            return self._own.place((metric, *labels), size)

    def add(self, amount: float, metric: str, *labels: str) -> None:
        self.cells[self.place(metric, *labels)] += amount

    def render(self, live: Iterable["Served"], stale: Iterable[str]) -> bytes:
        from prometheus_client import generate_latest

        with self._lock:
            return generate_latest(_Snapshot(self.pages, list(live), set(stale)))


class ModelMeter:
    """The cells of one model's metrics, looked up once."""

    def __init__(self, metrics: Metrics, name: str, classes: Iterable[Label]) -> None:
        self._metrics = metrics
        self._cells = metrics.cells
        self._name = name
        self._requests: dict[tuple[str, int], int] = {}
        self._duration = metrics.place("request_duration_seconds", name)
        self._rows = metrics.place("rows", name)
        self._confidence = metrics.place("confidence", name)
        self._classes = [metrics.place("predictions", name, str(label)) for label in classes]
        for reason in FAILURE_REASONS:  # increase() misses a counter's first step unless it saw 0.
            metrics.place("reload_failures", name, reason)

    def request(self, protocol: str, status: int, seconds: float) -> None:
        place = self._requests.get((protocol, status))
        if place is None:
            place = self._metrics.place("requests", self._name, protocol, str(status))
            self._requests[protocol, status] = place
        cells, duration = self._cells, self._duration
        cells[place] += 1
        cells[duration + 1 + bisect_left(SECONDS, seconds)] += 1
        cells[duration] += seconds

    def answered(self, answer: Answer, warnings: Counts) -> None:
        cells, first = self._cells, self._confidence
        cells[self._rows] += len(answer.argmax)
        if len(answer.argmax) == 1:
            (winner,) = answer.argmax
            confidence = answer.probabilities.item(winner)
            cells[self._classes[winner]] += 1
            cells[first + 1 + bisect_left(CONFIDENCES, confidence)] += 1
            cells[first] += confidence
        else:
            winners = answer.argmax
            confidences = answer.probabilities[np.arange(len(winners)), winners]
            array = np.asarray(cells)
            array[self._classes] += np.bincount(winners, minlength=len(self._classes))
            buckets = np.bincount((confidences > CONFIDENCE_COLUMN).sum(axis=0, dtype=np.uint8))
            array[first + 1 : first + 1 + len(buckets)] += buckets
            array[first] += confidences.sum()
        if warnings:
            for (field, kind), count in warnings.items():
                self._metrics.add(count, "warnings", self._name, field or "", kind)


@dataclass
class _Snapshot:
    pages: list[Page]
    live: list["Served"]
    stale: set[str]

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import core

        series = sorted(totals(self.pages).items())
        for name, (text, labels) in COUNTERS.items():
            counter = core.CounterMetricFamily(
                f"logitserve_{name}", text, labels=["model", *labels]
            )
            for key, values in series:
                if key[0] == name:
                    counter.add_metric(key[1:], values[0])
            yield counter
        for name, (text, bounds) in HISTOGRAMS.items():
            histogram = core.HistogramMetricFamily(f"logitserve_{name}", text, labels=["model"])
            edges = [*(str(float(bound)) for bound in bounds), "+Inf"]
            for key, values in series:
                if key[0] == name:
                    buckets = list(zip(edges, values[1:].cumsum(), strict=True))
                    histogram.add_metric(key[1:], buckets, values[0])
            yield histogram
        version = core.GaugeMetricFamily(
            "logitserve_model_version", "The version being served.", labels=["model"]
        )
        stale = core.GaugeMetricFamily(
            "logitserve_model_stale",
            "1 while the promoted version fails to load.",
            labels=["model"],
        )
        for served in self.live:
            version.add_metric([served.name], served.version)
            stale.add_metric([served.name], served.name in self.stale)
        yield from (version, stale)
