import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics

from logitserve.evaluation import figures, ranking
from logitserve.evaluation.accumulator import MOST_MISTAKES, MetricsAccumulator
from logitserve.evaluation.figures import confusion_matrix
from logitserve.execution.threads import total


def scored(rows, classes):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(rows, classes))
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return log_softmax(scores, axis=1), labels, rng.uniform(0, 2, rows)


def test_figures_agree_with_scikit_learn_however_the_rows_are_cut():
    logs, y, weights = scored(3000, 7)
    cuts = np.split(np.arange(3000), [0, 1, 2, *range(10, 3000, 10)])
    quality = total(MetricsAccumulator.of(logs[c], y[c], weights[c]) for c in cuts).quality(
        source="test"
    )
    pair, weighted = (y, logs.argmax(axis=1)), {"sample_weight": weights}
    assert quality.rows == 3000
    assert quality.accuracy == pytest.approx(metrics.accuracy_score(*pair, **weighted))
    assert quality.log_loss == pytest.approx(metrics.log_loss(y, np.exp(logs), **weighted))
    expected = metrics.precision_recall_fscore_support(*pair, **weighted)[:3]
    assert pytest.approx(np.array(expected)) == quality.class_figures().T[:3]
    assert confusion_matrix(quality, np.arange(7)) == pytest.approx(
        metrics.confusion_matrix(*pair, **weighted)
    )


def test_coverage_is_what_min_confidence_would_give():
    logs, y, _ = scored(2000, 4)
    least, answered, accuracy, _ = (
        MetricsAccumulator.of(logs, y).quality(source="test").coverage()[80]
    )
    sure = np.exp(logs.max(axis=1)) >= 0.8
    assert (least, answered) == (0.8, sure.mean())
    assert accuracy == pytest.approx(np.mean(logs.argmax(axis=1)[sure] == y[sure]))


def test_calibration_tells_true_probabilities_from_overconfident_ones():
    logs, y, _ = scored(20_000, 4)
    assert MetricsAccumulator.of(logs, y).quality(source="test").calibration_error < 0.02
    assert (
        MetricsAccumulator.of(log_softmax(3 * logs, axis=1), y)
        .quality(source="test")
        .calibration_error
        > 0.1
    )


def test_the_baseline_and_a_class_that_is_never_seen():
    quality = MetricsAccumulator.of(np.log([[0.6, 0.3, 0.1]] * 4), np.array([0, 0, 0, 1])).quality(
        source="test"
    )
    assert quality.baseline_accuracy == 0.75
    assert quality.baseline_log_loss == pytest.approx(0.5623351)
    expected = [[0.75, 1, 6 / 7], [np.nan, 0, 0], [np.nan] * 3]
    assert quality.class_figures()[:, :3] == pytest.approx(np.array(expected), nan_ok=True)


def test_a_label_that_the_model_lacks_is_wrong_but_has_no_loss():
    quality = MetricsAccumulator.of(np.log([[0.9, 0.1]] * 2), np.array([0, -2])).quality(
        source="test"
    )
    assert (quality.rows, quality.accuracy, quality.class_figures()[0, 0]) == (2, 0.5, 0.5)
    assert quality.log_loss == pytest.approx(-np.log(0.9))


def test_a_thousand_classes_keep_only_the_commonest_mistakes():
    logs, y, _ = scored(4000, 1000)
    logs[:50], y[:50] = logs[0], logs[0].argmin()
    quality = MetricsAccumulator.of(logs, y).quality(source="test")
    assert len(quality.mistakes) == MOST_MISTAKES
    assert quality.mistakes[0].tolist() == [y[0], logs[0].argmax(), 50]


@pytest.mark.parametrize(("most_kept", "tolerance"), [(2**19, 1e-12), (2**13, 2e-3)])
def test_auc_and_average_precision_agree_with_scikit_learn(monkeypatch, most_kept, tolerance):
    monkeypatch.setattr(ranking, "MOST_KEPT", most_kept)
    logs, y, weights = scored(5000, 3)
    logs[:500] = logs[0]  # Ties.
    cuts = np.array_split(np.arange(5000), 7)
    parts = (MetricsAccumulator.of(logs[c], y[c], weights[c]) for c in cuts)
    expected = [
        [score(y == k, logs[:, k], sample_weight=weights) for k in range(3)]
        for score in (metrics.roc_auc_score, metrics.average_precision_score)
    ]
    assert total(parts).quality(source="test").ranking == pytest.approx(
        np.array(expected), abs=tolerance
    )


@pytest.mark.parametrize("threshold", [0.002, 0.07, 0.29, 0.5])
def test_a_threshold_gives_the_precision_and_recall_that_are_listed(threshold):
    logs, y, _ = scored(3000, 2)
    curve = MetricsAccumulator.of(logs, y).quality(source="test").thresholds(1)
    flagged = np.exp(logs[:, 1]) >= threshold
    expected = metrics.precision_recall_fscore_support(y, flagged, average="binary")[:3]
    assert curve[curve[:, 0] == threshold][0, 1:] == pytest.approx([flagged.mean(), *expected])


def test_advice_on_min_confidence_is_kept_on_new_rows():
    logs, y, _ = scored(100_000, 4)
    truth = MetricsAccumulator.of(logs, y).quality(source="test").coverage()[:, 2]
    kept = []
    for rows in np.split(np.arange(60_000), 200):
        *_, least = MetricsAccumulator.of(logs[rows], y[rows]).quality(source="test").coverage().T
        kept += [truth[np.argmax(least >= 0.75)] >= 0.75] * bool((least >= 0.75).any())
    assert len(kept) > 50
    assert np.mean(kept) > 0.95


def test_tables_name_weights_unknown_labels_and_classes_with_no_row():
    logs, y, weights = scored(500, 25)
    y[y == 0], y[:7] = 1, -2
    quality = MetricsAccumulator.of(logs, y, weights).quality(source="test")
    headings, first, *_, last = figures.by_class(quality, range(25))
    assert headings[-1] == "Weight"
    assert (first[0], first[-1]) == (figures.UNKNOWN, f"{weights[:7].sum():.3g}")
    assert last[0] == "0 (no row to judge by)"

    few = MetricsAccumulator.of(np.log([[0.9, 0.1]] * 3), np.array([0, 1, -2])).quality(source="")
    assert figures.confusion(few, "ab")[1:] == [
        ["a", "1", "0"],
        ["b", "1", "0"],
        [figures.UNKNOWN, "1", "0"],
    ]
