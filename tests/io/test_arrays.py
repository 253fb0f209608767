import gzip
import struct
from contextlib import suppress

import numpy as np
import pytest

from logitserve.errors import InputError
from logitserve.io.sources.idx import TYPES
from tests.tables import array_file_dataset, source_of

IMAGES = np.arange(72, dtype="u1").reshape(6, 3, 4)
LABELS = np.array([7, 7, 1, 1, 200, 200], dtype="u1")


def idx_bytes(array, code=0x08):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(TYPES[code]).tobytes()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("code", TYPES)
def test_every_idx_type_is_read(write, code):
    assert (source_of(write("a.idx", idx_bytes(IMAGES, code))).read()[0] == IMAGES).all()


@pytest.mark.parametrize("name", ["images.idx.gz", "train-images-idx3-ubyte", "t.idx3-ubyte"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_images_keep_their_shape_whatever_their_name_and_packing(write, name, pack):
    images = write(name, pack(idx_bytes(IMAGES)))
    dataset = array_file_dataset([images], write("labels", pack(idx_bytes(LABELS))))
    assert (dataset.schema.fields[0].shape, dataset.classes) == ((3, 4), (1, 7, 200))


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (idx_bytes(IMAGES), None, "labels="),
        (idx_bytes(IMAGES)[:-1], idx_bytes(LABELS), "cut off.*6 × 3 × 4"),
        (idx_bytes(IMAGES)[:9], idx_bytes(LABELS), "not an IDX file"),
        (idx_bytes(IMAGES) + b"\0", idx_bytes(LABELS), "too long"),
        (b"\0\0\x08\x03" + b"\xff" * 12, idx_bytes(LABELS), "cut off"),
        (gzip.compress(idx_bytes(IMAGES), mtime=0)[:-9], idx_bytes(LABELS), "damaged or cut off"),
        (idx_bytes(IMAGES), idx_bytes(LABELS[:5]), r"6 rows.*\(5,\)"),
        (idx_bytes(LABELS), idx_bytes(IMAGES), "Is it the labels"),
        (idx_bytes(IMAGES), b"7,7,1,1,200,200", "labels is not an IDX file"),
    ],
    ids=range(9),
)
def test_a_bad_idx_file_is_refused_with_its_cause(write, images, labels, message):
    with pytest.raises(InputError, match=message):
        array_file_dataset([write("a.idx", images)], labels and write("labels", labels))


def test_several_archives_make_one_data_set(tmp_path):
    np.savez(tmp_path / "a.npz", X=IMAGES[:2], y=["b", "b"])
    np.savez_compressed(tmp_path / "b.npz", x=IMAGES[2:], Y=["a", "a", "a", "b"])
    dataset = array_file_dataset([tmp_path / "a.npz", tmp_path / "b.npz"])
    assert (dataset.classes, dataset.class_rows) == (("a", "b"), (3, 3))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": IMAGES, "target": LABELS}, "holds data, target, but no array named X"),
        ({"X": IMAGES}, "holds no labels"),
        ({"X": IMAGES, "y": LABELS.astype(object)}, r"y\.astype\(str\)"),
        ({"X": IMAGES, "y": 3}, "6 rows"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        array_file_dataset([tmp_path / "a.npz"])


def test_a_damaged_archive_is_refused_or_read_right(tmp_path, write):
    np.savez_compressed(tmp_path / "a.npz", X=IMAGES, y=LABELS)
    whole = (tmp_path / "a.npz").read_bytes()
    with pytest.raises(InputError, match="damaged or cut off"):
        source_of(write("b.npz", whole[:-30])).read()
    for place in range(len(whole)):
        with suppress(InputError):
            X, _ = source_of(write("b.npz", whole[:place] + b"\xb9" + whole[place + 1 :])).read()
            assert (X == IMAGES).all()


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "Report 12:30\na b\n", "1\t12:30\tlunch\n"])
def test_a_table_is_not_taken_for_an_array_file(write, text):
    assert source_of(write("rows.txt", text.encode())).columns
