import io
import mmap
import tempfile

import numpy as np
import pytest
from msgspec import structs

import logitserve
from logitserve.errors import DamagedModel
from logitserve.store import sharing
from logitserve.store.formats.archive import read_arrays, write_arrays

ROWS = np.random.default_rng(0).normal(size=(4, 6000))


@pytest.fixture
def large(tmp_path, monkeypatch):
    small = logitserve.fit(ROWS, [0, 1, 0, 1], C=1e-3)
    model = structs.replace(
        small,
        target=structs.replace(small.target, classes=tuple(range(100))),
        weights=np.random.default_rng(1).normal(size=(100, 6000)) / 80,
        centred_intercept=np.zeros(100),
        record=None,
        reference=None,
    )
    logitserve.publish(model, "m", tmp_path / "store")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return model


def owner(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return array.obj if isinstance(array, memoryview) else array


def test_numpy_reads_what_is_written_and_what_numpy_writes_is_read():
    wide = np.asfortranarray(np.arange(2.0**20).reshape(4, -1))
    arrays = {"a": np.arange(3.0), "empty": np.zeros((0, 3)), "one": np.array(2.0), "wide": wide}
    np.savez(theirs := io.BytesIO(), **arrays)
    content = write_arrays(arrays)
    for found in (np.load(io.BytesIO(content)), *map(read_arrays, (content, theirs.getvalue()))):
        assert all(np.array_equal(found[name], array) for name, array in arrays.items())
    assert owner(read_arrays(content)["wide"]) is content


def test_each_load_maps_one_copy_that_an_edit_to_the_store_cannot_reach(large, tmp_path):
    models = [sharing.load_shared("m", tmp_path / "store", 1) for _ in range(2)]
    assert len(list(tmp_path.glob("logitserve-*"))) == 1
    (tmp_path / "store" / "m" / "1" / "weights.npz").write_bytes(b"")
    for model in models:
        assert isinstance(owner(model.weights), mmap.mmap)
        assert model.weights.T.flags.c_contiguous
        assert np.array_equal(model.predict_proba(ROWS), large.predict_proba(ROWS))
    with pytest.raises(DamagedModel):
        sharing.load_shared("m", tmp_path / "store", 1)


def test_with_no_writable_folder_a_process_keeps_its_own_copy(large, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    model = sharing.load_shared("m", tmp_path / "store", 1)
    assert np.array_equal(model.weights, large.weights)
