import pytest
from prometheus_client.parser import text_string_to_metric_families

from logitserve import create_app
from logitserve.serving.metrics import shared_counters
from tests.servers import hosted

BIRD = {"mass": 3800, "bill": 38, "island": "Dream"}


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (s.name.removeprefix("logitserve_"), *(s.labels[key] for key in sorted(s.labels))): s.value
        for s in samples
    }


@pytest.fixture
def client(models_store):
    with hosted(create_app(["birds"], models_store)) as client:
        yield client


def test_metrics_add_up_what_was_answered(client):
    batches = [[BIRD], [BIRD | {"island": "Atlantis"}] * 300 + [BIRD | {"mass": 4}]]
    replies = [client.post("/predict", json={"instances": rows}).json() for rows in batches]
    client.post("/v1/models/birds:predict", json={})
    for name in ("a", "b"):
        client.post(f"/models/{name}/predict", json={})
    confidences = [max(row) for reply in replies for row in reply["probabilities"]]
    predictions = [label for reply in replies for label in reply["predictions"]]
    seen = scrape(client)
    assert {key[1:]: value for key, value in seen.items() if key[0] == "requests_total"} == {
        ("birds", "predict", "200"): 2,
        ("birds", "v1", "400"): 1,
        ("", "predict", "404"): 2,
    }
    assert seen["request_duration_seconds_count", "birds"] == 3
    assert seen["rows_total", "birds"] == seen["confidence_count", "birds"] == 302
    assert seen["confidence_sum", "birds"] == pytest.approx(sum(confidences))
    for bound in (0.7, 0.9, 0.99):
        assert seen["confidence_bucket", str(bound), "birds"] == sum(
            c <= bound for c in confidences
        )
    for label in replies[0]["classes"]:
        assert seen["predictions_total", label, "birds"] == predictions.count(label)
    assert seen["warnings_total", "island", "unseen_category", "birds"] == 300
    assert seen["warnings_total", "mass", "out_of_range", "birds"] == 1
    assert seen["model_version", "birds"] == 1


def test_full_counters_drop_new_series_and_keep_the_old(monkeypatch):
    monkeypatch.setattr(shared_counters, "CAPACITY", shared_counters.OVERFLOW + 2)
    counters = shared_counters.SharedCounters()
    for name in "abcabc":
        counters.add(1, name)
    assert {key: list(sums) for key, sums in counters.read().items()} == {("a",): [2], ("b",): [2]}
