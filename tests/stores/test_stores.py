"""Models that were stored by a release still load, and give the answers that they gave then."""

import hashlib
import json
from typing import get_args

import numpy as np
import pytest

import logitserve
from logitserve import store
from logitserve.model.fields import AnyField
from tests.checkout import ROOT
from tests.stores.write import RELEASED, STORE

SAMPLES = sorted(STORE.parent.glob("format-*/*/expected.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_a_stored_model_gives_the_same_probabilities(path):
    model = logitserve.load(path.parent.name, path.parents[1])
    sample = json.loads(path.read_text())
    found = model.predict_proba(sample["instances"])
    # Image features are float32, whose sums each kind of CPU rounds in its own way.
    within = 1e-4 if model.record.terms == "image" else 1e-12
    np.testing.assert_allclose(found, sample["probabilities"], rtol=0, atol=within)


@pytest.mark.parametrize(("number", "digest"), RELEASED.items())
def test_a_released_formats_samples_are_frozen(number, digest):
    paths = sorted(
        path for path in STORE.with_name(f"format-{number}").rglob("*") if path.is_file()
    )
    assert hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest() == digest


def test_this_formats_samples_cover_each_kind_of_field_with_both_methods():
    models = [logitserve.load(name, STORE) for name in store.names(STORE)]
    covered = {
        (model.target.link, type(field)) for model in models for field in model.schema.fields
    }
    assert covered == {(link, kind) for link in ("softmax", "ovr") for kind in get_args(AnyField)}


def test_the_shipped_iris_model_works(iris):
    model = logitserve.load("iris", ROOT / "model_store", version=1)
    assert (model.predict(iris[0]) == iris[1]).mean() > 0.96
