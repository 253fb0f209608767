"""`encoder=` with a small ONNX network, whose embedding NumPy can also work out."""

import json

import numpy as np
import pytest
from PIL import Image

import logitserve
from logitserve.io.image_encoder import pixels_for
from tests.picture_encoder import PREPROCESSING, WEIGHTS, write_picture_encoder
from tests.pictures import digits, file_of

X, y = digits(60)
FILES = list(map(file_of, X))


@pytest.fixture
def encoder(tmp_path):
    return write_picture_encoder(tmp_path / "encoder")


def test_a_picture_is_prepared_as_the_encoders_file_says(encoder):
    model = logitserve.fit(FILES, y, encoder=encoder)
    photo = Image.fromarray(np.dstack(X[:3])).resize((200, 100))
    cropped = photo.resize((40, 20), Image.Resampling.BICUBIC).crop((12, 2, 28, 18))
    values = (np.asarray(cropped) / 255 - PREPROCESSING["image_mean"]) / PREPROCESSING["image_std"]
    expected = values.transpose(2, 0, 1).ravel() @ WEIGHTS
    (found,) = model.design.columns(model.schema.read([file_of(photo)])).dense
    assert found / np.linalg.norm(found) == pytest.approx(
        expected / np.linalg.norm(expected), abs=1e-3
    )


@pytest.mark.parametrize("data", [FILES, X], ids=["files", "arrays"])
def test_the_stored_model_needs_no_encoder_folder(encoder, tmp_path, data):
    model = logitserve.fit(data, y, encoder=encoder)
    logitserve.publish(model, "digits", tmp_path / "store")
    encoder.rename(tmp_path / "gone")
    loaded, (new, labels) = logitserve.load("digits", tmp_path / "store"), digits(20, seed=1)
    assert loaded.design.width == 40
    assert np.mean(loaded.predict(new) == labels) > 0.8
    alone = np.concatenate([loaded.predict_proba([file_of(picture)]) for picture in new])
    assert alone == pytest.approx(model.predict_proba(list(map(file_of, new))), abs=1e-12)


@pytest.mark.parametrize(
    ("settings", "shape", "crop"),
    [
        ({"size": 224}, (224, 224, 3), None),
        ({"size": {"height": 96, "width": 128}}, (96, 128, 3), None),
        ({"size": 224, "crop_pct": 0.875}, (224, 224, 3), 0.875),
        ({"size": {"shortest_edge": 384}, "crop_pct": 0.875}, (384, 384, 3), None),
        ({"size": {"shortest_edge": 256}, "crop_size": 224}, (224, 224, 3), 0.875),
        ({"size": 224, "crop_size": 200, "do_center_crop": False}, (224, 224, 3), None),
    ],
)
def test_the_forms_that_image_processors_write_are_read(encoder, settings, shape, crop):
    settings = settings | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (encoder / "preprocessor_config.json").write_text(json.dumps(settings))
    assert (pixels_for(encoder).shape, pixels_for(encoder).crop) == (shape, crop)


def test_an_encoder_with_no_usable_preprocessing_is_refused(encoder):
    (encoder / "preprocessor_config.json").write_text('{"size": 16}')
    with pytest.raises(logitserve.InputError, match="needs a size, image_mean and image_std"):
        logitserve.fit(FILES, y, encoder=encoder)
    (encoder / "preprocessor_config.json").unlink()
    with pytest.raises(logitserve.InputError, match=r"has no preprocessor_config\.json"):
        logitserve.fit(FILES, y, encoder=encoder)
