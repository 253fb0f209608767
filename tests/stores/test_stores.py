"""Models that were stored by a release still load, and give the answers that they gave then."""

import hashlib
import json
from typing import get_args

import numpy as np
import pytest

import logitserve
from logitserve import store
from logitserve.model.fields import AnyField
from logitserve.model.targets import AnyTarget
from logitserve.model.terms import AnyTerm
from logitserve.store import formats
from tests.checkout import ROOT
from tests.stores.write import RELEASED, STORE

SAMPLES = sorted(STORE.parent.glob("format-*/*/expected.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_a_stored_model_gives_the_same_probabilities(path):
    model = logitserve.load(path.parent.name, path.parents[1])
    sample = json.loads(path.read_text())
    found = model.predict_proba(sample["instances"])
    # Image features and encoders are float32, which each kind of CPU rounds in its own way.
    rounded = model.record.terms == "image" or any(term.is_slow for term in model.design.terms)
    within = 1e-4 if rounded else 1e-12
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


def test_this_formats_samples_cover_each_kind_of_term_and_target():
    models = [logitserve.load(name, STORE) for name in store.names(STORE)]
    assert {type(term) for model in models for term in model.design.terms} == {*get_args(AnyTerm)}
    assert {type(model.target) for model in models} == {*get_args(AnyTarget)}


def test_this_formats_samples_have_every_key_that_is_written():
    """So a stored attribute cannot come or go unnoticed, once the samples are frozen."""

    def keys(value, path=""):
        if isinstance(value, list):
            return {key for member in value for key in keys(member, path)}
        if not isinstance(value, dict):
            return {path}
        return {key for name, member in value.items() for key in keys(member, f"{path}.{name}")}

    for name in store.names(STORE):
        written = formats.encode(logitserve.load(name, STORE))["manifest.json"]
        stored = (STORE / name / "1" / "manifest.json").read_bytes()
        assert keys(json.loads(written)) == keys(json.loads(stored))


def test_the_shipped_iris_model_works(iris):
    model = logitserve.load("iris", ROOT / "model_store", version=1)
    assert (model.predict(iris[0]) == iris[1]).mean() > 0.96
