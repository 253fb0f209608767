"""The sum of all workers' counters, as Prometheus text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import Metric, core, generate_latest

from logitserve.serving.metrics.recording import BUCKETS
from logitserve.serving.metrics.shared_counters import Series, SharedCounters

Counter, Gauge = core.CounterMetricFamily, core.GaugeMetricFamily
Histogram = core.HistogramMetricFamily

# The type, the help text, and the labels after `model`.
METRICS: dict[str, tuple[Any, str, list[str]]] = {
    "requests": (Counter, "Prediction requests.", ["protocol", "status"]),
    "rows": (Counter, "Rows scored.", []),
    "predictions": (Counter, "Rows by their predicted class.", ["class"]),
    "warnings": (Counter, "Warnings; field is empty for a whole row.", ["field", "kind"]),
    "reload_failures": (Counter, "Promoted versions that a worker could not load.", ["reason"]),
    "log_dropped_rows": (Counter, "Rows that the prediction log lost.", ["reason"]),
    "request_duration_seconds": (Histogram, "From a request's headers to its finished reply.", []),
    "confidence": (Histogram, "The probability of each row's predicted class.", []),
    "model_version": (Gauge, "The version being served.", []),
    "drift": (Gauge, "1 while a field has drifted; field is empty for the classes.", ["field"]),
    "drift_rows": (Gauge, "The recent rows by which drift is judged.", []),
    "model_stale": (Gauge, "1 while the store or its live version cannot be read.", []),
}


class _Families(dict[str, Any]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


def exposition(workers: Iterable[SharedCounters], gauges: Mapping[Series, float]) -> bytes:
    totals: dict[Series, Any] = defaultdict(float, {key: [v] for key, v in gauges.items()})
    for counters in workers:
        for series, values in counters.read().items():
            if series[0] in METRICS:
                totals[series] = totals[series] + values
    families = _Families()
    for name, (family, text, more_labels) in METRICS.items():
        families[name] = family(f"logitserve_{name}", text, labels=["model", *more_labels])
    for (name, *labels), values in sorted(totals.items()):
        if name in BUCKETS:
            edges = [*(str(float(bound)) for bound in BUCKETS[name]), "+Inf"]
            buckets = list(zip(edges, values[1:].cumsum(), strict=True))
            families[name].add_metric(labels, buckets, values[0])
        else:
            families[name].add_metric(labels, values[0])
    return generate_latest(families)
