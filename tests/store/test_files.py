import hashlib
import io
import json

import msgspec
import numpy as np
import pytest

import logitserve
from logitserve.errors import DamagedModel
from logitserve.store import formats
from tests.checkout import ROOT


def signed(manifest):
    del manifest["manifest_checksum"]
    return json.dumps(manifest | {"manifest_checksum": formats._checksum(manifest)}).encode()


@pytest.fixture
def version(iris_model, tmp_path):
    logitserve.publish(iris_model, "iris", tmp_path)
    return tmp_path / "iris" / "1"


def test_a_loaded_model_gives_the_same_probabilities(iris, iris_model, iris_store):
    loaded = logitserve.load("iris", iris_store)
    assert (loaded.predict_proba(iris[0]) == iris_model.predict_proba(iris[0])).all()
    assert (loaded.classes, loaded.record) == (iris_model.classes, iris_model.record)


def test_plain_numpy_can_use_the_weights(iris, iris_model, version):
    with np.load(version / "weights.npz", allow_pickle=False) as weights:
        assert {array.dtype for array in weights.values()} == {np.dtype("float64")}
        odds = np.exp(iris[0] @ weights["coef"].T + weights["intercept"])
    expected = iris_model.predict_proba(iris[0])
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-12)


def test_the_manifest_is_strict_json_that_describes_the_model(version):
    manifest = msgspec.json.decode((version / "manifest.json").read_bytes())
    assert (
        manifest["checksum"] == hashlib.sha256((version / "weights.npz").read_bytes()).hexdigest()
    )
    assert manifest["classes"] == ["setosa", "versicolor", "virginica"]
    assert {"format_version", "fields", "settings", "quality"} <= manifest.keys()


def test_a_reformatted_manifest_still_loads(version, tmp_path):
    path = version / "manifest.json"
    text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
    path.write_text(text, newline="\r\n")
    assert logitserve.load("iris", tmp_path).classes[0] == "setosa"


@pytest.mark.parametrize("file", ["weights.npz", "manifest.json"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:200] + bytes(64) + content[264:],
        lambda content: b"",
        lambda content: b"[]",
    ],
    ids=["truncated", "zeroed", "empty", "other"],
)
def test_a_damaged_file_is_refused_by_name(version, tmp_path, file, damage):
    (version / file).write_bytes(damage((version / file).read_bytes()))
    with pytest.raises(DamagedModel, match=f"'iris' version 1.*{file}"):
        logitserve.load("iris", tmp_path)


def test_a_missing_file_is_refused_by_name(version, tmp_path):
    (version / "weights.npz").unlink()
    with pytest.raises(DamagedModel, match=r"weights\.npz"):
        logitserve.load("iris", tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"setosa"', '"rose"', "checksum"),
        ('"format_version": 2', '"format_version": 3', "format 3.*upgrade"),
    ],
)
def test_an_edited_manifest_is_refused(version, tmp_path, old, new, message):
    path = version / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(DamagedModel, match=message):
        logitserve.load("iris", tmp_path)


@pytest.mark.parametrize(
    ("coef", "message"),
    [
        (np.full((3, 4), np.nan), "NaN"),
        (np.zeros((3, 5)), r"shape \(3, 5\)"),
        (np.array([{}], dtype=object), "pickle"),
    ],
)
def test_bad_weights_are_refused_even_with_right_checksums(iris_model, coef, message):
    contents = formats.encode(iris_model)
    weights = io.BytesIO()
    np.savez(weights, **{**np.load(io.BytesIO(contents["weights.npz"])), "coef": coef})
    manifest = json.loads(contents["manifest.json"])
    manifest["checksum"] = hashlib.sha256(weights.getvalue()).hexdigest()
    with pytest.raises(DamagedModel, match=message):
        formats.decode(signed(manifest), weights.getvalue())


def records(value):
    """Each object in a manifest, but for references to arrays."""
    if isinstance(value, dict) and "array" not in value:
        yield value
        value = list(value.values())
    for member in value if isinstance(value, list) else ():
        yield from records(member)


@pytest.mark.parametrize("stored", [1, formats.FORMAT_VERSION])
def test_an_unknown_key_or_kind_anywhere_asks_for_an_upgrade(stored):
    folder = ROOT / "tests" / "stores" / "format-1" / "softmax" / "1"
    text, weights = ((folder / name).read_bytes() for name in ("manifest.json", "weights.npz"))
    if stored > 1:
        contents = formats.encode(formats.decode(text, weights))
        text, weights = contents["manifest.json"], contents["weights.npz"]
    for index, record in enumerate(records(json.loads(text))):
        for key in ("novel", "kind") if "kind" in record else ("novel",):
            manifest = json.loads(text)
            list(records(manifest))[index][key] = "spline"
            with pytest.raises(DamagedModel, match="upgrade"):
                formats.decode(signed(manifest), weights)


def test_nan_weights_are_never_stored(iris_model, tmp_path):
    broken = msgspec.structs.replace(iris_model, weights=iris_model.coef * np.nan)
    with pytest.raises(DamagedModel, match="NaN"):
        logitserve.publish(broken, "iris", tmp_path)
    assert not list(tmp_path.iterdir())
