import msgspec
import numpy as np
import pytest

import logitserve
from logitserve.errors import BadRows
from logitserve.model.answer import Options, Ranked, answer, joined
from logitserve.model.targets import Multiclass


def with_scores(model, link, scores):
    """A model that gives these scores whatever the row."""
    return msgspec.structs.replace(
        model,
        target=Multiclass(classes=tuple(range(len(scores))), link=link),
        weights=np.zeros((len(scores), 4)),
        centred_intercept=np.array(scores, float),
    )


def answered(model, rows, **options):
    return answer(model, model.schema.read(rows), Options(**options))


@pytest.mark.parametrize("link", ["softmax", "ovr"])
@pytest.mark.parametrize("scores", [(0, 800, 800), (-900, -800, -801), (1, 1, 1), (-1, 2, 0.5)])
def test_a_row_alone_is_as_in_a_batch(iris, iris_model, link, scores):
    model = with_scores(iris_model, link, scores)
    alone, batch = answered(model, iris[0][:1]), answered(model, iris[0][:2])
    np.testing.assert_allclose(alone.probabilities[0], batch.probabilities[0], atol=1e-15)
    assert alone.argmax[0] == batch.argmax[0] == np.argmax(scores)


def test_top_k_ranks_with_ties_to_the_first_class(iris, iris_model):
    model = with_scores(iris_model, "softmax", (0, 800, 800))
    assert answered(model, iris[0][:2], top_k=2).top_k == [[Ranked(1, 0.5), Ranked(2, 0.5)]] * 2
    assert len(answered(model, iris[0][:1], top_k=10**30).top_k[0]) == 3


@pytest.mark.parametrize(("least", "prediction"), [(0.5, 1), (0.51, None)])
def test_only_a_prediction_below_min_confidence_is_none(iris, iris_model, least, prediction):
    model = with_scores(iris_model, "softmax", (0, 800, 800))
    result = answered(model, iris[0][:1], min_confidence=least)
    assert (result.predictions, result.argmax) == ([prediction], [1])


def test_raw_scores_show_what_normalising_hides(iris, iris_model):
    raw = np.array([0.04, 0.04, 0.005])
    model = with_scores(iris_model, "ovr", np.log(raw / (1 - raw)))
    result = answered(model, iris[0][:1], raw_scores=True)
    assert result.raw_scores[0] == pytest.approx(raw)
    assert result.probabilities[0, 0] == pytest.approx(0.47, abs=0.001)


def test_with_two_classes_raw_scores_are_the_probabilities(iris):
    model = logitserve.fit(iris[0][50:], iris[1][50:], C=1.0, method="ovr")
    result = answered(model, iris[0][60:70], raw_scores=True)
    np.testing.assert_allclose(result.raw_scores, result.probabilities)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_score_that_overflows_is_refused(iris, iris_model, rows):
    with pytest.raises(BadRows, match="row 0: the values are too large"):
        answered(with_scores(iris_model, "softmax", (0, np.inf, 1)), iris[0][:rows])


def test_joined_parts_are_the_whole(iris, iris_model):
    whole = answered(iris_model, iris[0], top_k=1)
    parts = joined([answered(iris_model, rows, top_k=1) for rows in (iris[0][:70], iris[0][70:])])
    np.testing.assert_allclose(parts.probabilities, whole.probabilities, atol=1e-12)
    assert (parts.predictions, len(parts.top_k), parts.raw_scores) == (whole.predictions, 150, None)
