import base64
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import logitserve
from logitserve.ingest import sampling
from logitserve.model.answer import Options, answer
from tests.pictures import digits, file_of, textures


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(*digits(100))


@pytest.fixture(scope="module")
def texture_model():
    return logitserve.fit(*textures(160, 0))


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


def test_aligned_edges_read_digits_that_are_small_and_off_centre(model):
    X, y = digits(100, seed=1)
    moved = np.zeros_like(X)
    moved[:, :18, 10:] = [Image.fromarray(each).resize((18, 18)) for each in X]
    linear = logitserve.fit(*digits(), C=0.1)
    assert (model.record.terms, linear.record.terms) == ("image", "linear")
    assert accuracy(model, moved, y) > 0.95
    assert accuracy(linear, moved, y) < 0.6 < accuracy(linear, X, y)
    assert linear.coef.shape == (5, 784)
    with pytest.raises(logitserve.InputError, match='terms="linear"'):
        _ = model.coef


def test_costlier_features_come_only_where_they_pay(model, texture_model):
    assert len(model.design.terms[0].histograms) == 1
    assert len(texture_model.design.terms[0].histograms) > 2
    assert accuracy(texture_model, *textures(200, 1)) > 0.9


def test_alignment_is_left_out_where_the_place_is_the_class():
    X, y = np.zeros((60, 28, 56), np.uint8), np.arange(60) % 2
    X[y == 0, :, :28], X[y == 1, :, 28:] = np.split(digits(60)[0], 2)
    model = logitserve.fit(X, y)
    assert model.record.terms == "linear" or not model.design.terms[0].aligned
    assert model.quality.accuracy == 1


def test_an_array_that_only_has_a_pictures_shape_stays_linear():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12, 8)) * np.geomspace(1, 100, 8)
    model = logitserve.fit(X, X[:, 3, 7] > X[:, 9, 7])
    assert model.record.terms == "linear"
    assert model.quality.accuracy > 0.85


def test_features_chosen_on_a_sample_are_fitted_and_judged_on_all_rows(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_PICTURES", 80)
    model = logitserve.fit(*digits())
    assert model.record.rows == model.quality.rows == 200
    assert accuracy(model, *digits(100, seed=1)) > 0.95


def test_a_picture_gets_the_same_answer_alone_and_in_a_batch(model, texture_model):
    for each, X in (model, digits(150, 1)[0]), (texture_model, textures(150, 1)[0]):
        alone = np.concatenate([each.decision_function([file_of(picture)]) for picture in X])
        assert np.abs(alone - each.decision_function(X)).max() < 1e-12


@pytest.mark.parametrize(
    "arrange",
    [
        lambda X: X / 255,
        lambda X: X / 127.5 - 1,
        lambda X: X[:, None],
        lambda X: np.stack([X, X // 2, 255 - X], axis=1),
        lambda X: np.kron(X, np.ones((3, 3), np.uint8)),
    ],
)
def test_a_file_is_read_as_the_training_arrays_were_laid_out(arrange):
    X, y = digits(5)
    model = logitserve.fit(arrays := arrange(X), y)
    pictures = np.moveaxis(arrays, 1, 3) if arrays.shape[1] == 3 else X
    pictures = arrays if arrays.shape[1] > 28 else pictures
    expected = model.predict_proba(arrays)
    assert model.predict_proba(list(map(file_of, pictures))) == pytest.approx(expected, abs=1e-4)
    assert accuracy(model, arrays, y) == 1


@pytest.mark.parametrize("terms", ["auto", "linear"])
def test_an_explanation_shows_what_was_seen_and_regions_that_add_up(model, terms):
    model = model if terms == "auto" else logitserve.fit(*digits(), C=0.1)
    X = digits(3, seed=1)[0]
    for explanation in answer(model, model.schema.read(X), Options(explain=True)).explanations:
        (picture,) = explanation.contributions
        assert explanation.baseline + picture.contribution == pytest.approx(explanation.difference)
        assert np.sum(picture.picture.regions) == pytest.approx(picture.contribution)
        seen = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture.picture.seen))))
        if terms == "auto":
            assert sum(part.contribution for part in picture.parts) == pytest.approx(
                picture.contribution
            )
    assert np.corrcoef(seen.ravel(), X[-1].ravel())[0, 1] > (0.999 if terms == "linear" else 0.3)


def test_a_stored_model_answers_alike_and_loads_pillow_only_for_a_file(texture_model, tmp_path):
    X = textures(4, 1)[0]
    logitserve.publish(texture_model, "textures", tmp_path)
    loaded = logitserve.load("textures", tmp_path)
    assert (loaded.predict_proba(X) == texture_model.predict_proba(X)).all()
    script = f"""import sys, logitserve, logitserve.serving.app
model = logitserve.load("textures", {str(tmp_path)!r})
model.predict([{X[0].tolist()}])
assert "PIL" not in sys.modules
model.predict([{file_of(X[0])}])
assert "PIL" in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)
