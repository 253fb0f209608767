import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import logitserve
from logitserve.report import render
from tests.pictures import digits


def report_on(X, y):
    return render(logitserve.fit(X, y, C=0.1), "model")


def drawn(report):
    found = re.findall(r'base64,([^"]+)" alt="Weights for', report)
    return np.array([Image.open(io.BytesIO(base64.b64decode(each))) for each in found], int)


def test_blue_marks_where_ink_helps_whichever_the_ink_s_colour():
    X, y = digits()
    light, dark = report_on(X, y), report_on(255 - X, y)
    assert "White ink on a black pixel counts for the class where blue" in light
    assert "Black ink on a white pixel counts for the class where blue" in dark
    for report in light, dark:
        zero, one = drawn(report)[:2, 14, 14]
        assert zero[0] > zero[2]  # Red: a 0 is empty in the middle.
        assert one[2] > one[0]


def test_the_legend_gives_the_scale_of_the_colours():
    X, y = digits()
    model = logitserve.fit(X, y, C=0.1)
    report = render(model, "model")
    full = float(re.search(r"\+([\d.]+) or more", report)[1])
    effects = 255 * (model.coef - model.coef.mean(axis=0)).reshape(-1, 28, 28)
    red_channel = drawn(report)[..., 0][effects > 0]
    assert red_channel == pytest.approx(
        255 - 224 * np.minimum(effects[effects > 0] / full, 1), abs=1
    )


def test_a_table_of_pixels_is_drawn():
    X, y = digits()
    assert len(drawn(report_on(pd.DataFrame(X[:, 4:24, 4:24].reshape(-1, 400)), y))) == 5


@pytest.mark.parametrize("shape", [(64,), (100,), (12, 12), (30, 8), (4, 5)])
def test_numbers_that_are_no_picture_are_not_drawn(shape):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (200, *shape))
    if shape == (30, 8):  # Readings that change slowly, from sensors that are unrelated.
        X = X.cumsum(axis=1) * rng.normal(size=8)
    assert "Weights as pictures" not in report_on(X, np.arange(200) % 2)
