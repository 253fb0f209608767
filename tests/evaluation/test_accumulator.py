import numpy as np
import pytest
from scipy.special import log_softmax
from sklearn import metrics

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
    assert pytest.approx(np.array(expected)) == quality.class_figures().T
    assert confusion_matrix(quality) == pytest.approx(metrics.confusion_matrix(*pair, **weighted))


def test_coverage_is_what_min_confidence_would_give():
    logs, y, _ = scored(2000, 4)
    least, answered, accuracy = MetricsAccumulator.of(logs, y).quality(source="test").coverage()[80]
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
    assert quality.class_figures() == pytest.approx(np.array(expected), nan_ok=True)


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
