"""Pictures from folders, and from tables' columns."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from PIL import Image

import logitserve
from logitserve.ingest import sampling
from logitserve.io.sources import pictures as picture_files
from tests.pictures import b64, digits, file_of, write_classes

X, y = digits(60)
NEW, NEW_LABELS = digits(20, seed=1)


@pytest.fixture
def paths(tmp_path):
    return write_classes(tmp_path / "digits", X, y)


def fit(data, labels=None, **options):
    """The quickest model, whose answers show whether the same pixels were read."""
    return logitserve.fit(data, labels, C=0.1, **options)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    write_classes(folder := tmp_path_factory.mktemp("digits"), X, y)
    return pytest.approx(fit(folder).predict_proba(NEW), abs=1e-3)


def test_a_folder_is_trained_on_tested_and_scored(cli, paths, tmp_path):
    new = write_classes(tmp_path / "new", NEW, NEW_LABELS)
    trained = json.loads(cli("train", "digits", "--test", "new", "--json").stdout)
    assert (trained["terms"], trained["accuracy"]) == ("image", 1)
    cli("predict", "digits", "new", new[0], "--output", "scored.csv")
    scored = pd.read_csv(tmp_path / "scored.csv")
    names = sorted(str(path.relative_to(tmp_path)) for path in new)
    assert scored.file.tolist() == [*names, str(new[0])]
    assert scored.prediction.tolist() == [*sorted(NEW_LABELS), 0]


def test_a_model_from_arrays_scores_a_folder_and_the_reverse(cli, paths, tmp_path):
    np.savez(tmp_path / "arrays.npz", X=X, y=y)
    logitserve.publish(fit(X, y), "arrays", tmp_path / "model_store")
    logitserve.publish(fit(tmp_path / "digits"), "files", tmp_path / "model_store")
    for name, data in ("arrays", "digits"), ("files", "arrays.npz"):
        assert "Accuracy  1.0000" in cli("evaluate", name, data).stdout


def test_a_folder_as_people_keep_it_gives_the_same_model(paths, tmp_path, expected):
    folder = tmp_path / "digits"
    for junk in ".DS_Store", "0/._0000.png", "0/Thumbs.db", "__MACOSX/0/a.png", ".cache/b.png":
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).write_bytes(b"\0junk")
    (folder / "labels.csv").write_text("a,b\n1,2\n")
    (folder / "1" / "more").mkdir()
    (folder / "1" / "loop").symlink_to(folder)
    paths[0].rename(folder / "0" / "_DSC0001.PNG")
    paths[1].rename(folder / "1" / "more" / "no suffix")
    paths[2].write_bytes(file_of(Image.fromarray(X[2]).convert("RGB"), "BMP"))
    paths[3].write_bytes(file_of(np.kron(X[3], np.ones((2, 3), "<u2")) * np.uint16(257)))
    assert fit(folder).predict_proba(NEW) == expected
    archive = shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "digits")
    assert fit(archive).predict_proba(NEW) == expected


@pytest.mark.parametrize("sampled", [60, 20])
def test_a_damaged_picture_is_named(paths, tmp_path, monkeypatch, sampled):
    monkeypatch.setattr(sampling, "MOST_PICTURES", sampled)
    paths[17].write_bytes(paths[17].read_bytes()[:80])
    with pytest.raises(logitserve.InputError, match=r"digits/2/0017\.png: .*damaged or cut off"):
        logitserve.fit(tmp_path / "digits")


def test_folders_that_are_not_classes_are_refused(tmp_path):
    for part in "train", "test":
        write_classes(tmp_path / part, X[:10], y[:10])
    with pytest.raises(logitserve.InputError, match="which are not classes"):
        fit(tmp_path)
    with pytest.raises(logitserve.InputError, match="a subfolder of pictures for each class"):
        fit(tmp_path / "train" / "0")


def test_batches_do_not_change_the_model(paths, tmp_path, monkeypatch, expected):
    monkeypatch.setattr(sampling, "MOST_PICTURES", 20)
    monkeypatch.setattr(picture_files, "BATCH_ROWS", 7)
    assert fit(tmp_path / "digits").predict_proba(NEW) == expected


CELLS = {
    "paths.csv": lambda path: f"digits/{path.parent.name}/{path.name}",
    "absolute.jsonl": str,
    "base64.csv": lambda path: b64(path.read_bytes())["b64"],
    "urls.csv": lambda path: "data:image/png;base64," + b64(path.read_bytes())["b64"],
    "objects.jsonl": lambda path: b64(path.read_bytes()),
    "bytes.parquet": lambda path: path.read_bytes(),
    "structs.parquet": lambda path: {"bytes": path.read_bytes(), "path": "gone.png"},
    "struct-paths.parquet": lambda path: {"bytes": None, "path": str(path)},
}


@pytest.mark.parametrize("name", CELLS)
def test_each_form_of_column_gives_the_same_model(paths, tmp_path, expected, name):
    frame = pd.DataFrame({"scan": list(map(CELLS[name], paths)), "digit": y})
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pandas(frame), tmp_path / name)
    elif name.endswith(".csv"):
        frame.to_csv(tmp_path / name, index=False)
    else:
        frame.to_json(tmp_path / name, orient="records", lines=True)
    model = fit(tmp_path / name, target="digit", test=tmp_path / name)
    assert [(field.name, field.kind) for field in model.schema.fields] == [("scan", "image")]
    assert model.predict_proba(NEW) == expected
    assert model.quality.accuracy == 1


def test_python_callers_pass_paths_bytes_or_pillow_images(paths, expected):
    for pictures in (
        paths,
        list(map(str, paths)),
        list(map(file_of, X)),
        list(map(Image.fromarray, X)),
    ):
        frame = pd.DataFrame({"image": pd.Series(pictures, dtype=object)})
        for data in frame, pictures:
            model = fit(data, y)
            assert model.predict_proba(NEW) == expected
            assert (model.predict(data) == y).all()


def test_a_picture_works_beside_other_fields_and_with_gaps(paths):
    big = np.arange(60) // 5 % 2
    frame = pd.DataFrame({"scan": list(map(str, paths)), "size": big + np.linspace(0, 0.1, 60)})
    labels = np.array([f"{digit == 0} {each}" for digit, each in zip(y, big, strict=True)])
    frame.loc[[3, 8, 14], "scan"] = None
    model = logitserve.fit(frame, labels)
    assert [field.kind for field in model.schema.fields] == ["image", "number"]
    rows = [{"scan": b64(picture), "size": 1.0} for picture in NEW[:2]]
    assert model.predict(rows).tolist() == ["True 1", "False 1"]


def test_a_missing_file_is_named_with_its_line(paths, tmp_path):
    pd.DataFrame({"scan": paths, "digit": y}).to_csv(tmp_path / "table.csv", index=False)
    paths[30].unlink()
    with pytest.raises(logitserve.InputError, match=r"line 32: cannot read .*0030\.png"):
        fit(tmp_path / "table.csv", target="digit")


@pytest.mark.parametrize(
    "column", [pc.run_end_encode(pa.array(["a.png"] * 4)), pa.array([10**8] * 4, pa.date32())]
)
def test_an_unusual_column_that_is_called_an_image_is_refused_by_row(column):
    table = pa.table({"photo": column, "label": ["a", "b"] * 2})
    with pytest.raises(logitserve.InputError, match="row 0"):
        logitserve.fit(table, target="label", kinds={"photo": "image"})


def test_names_of_files_that_are_not_there_are_no_pictures():
    frame = pd.DataFrame({"name": [f"{row}.png" for row in range(60)], "size": y + 0.5})
    assert [field.name for field in fit(frame, y).schema.fields] == ["size"]
    with pytest.raises(
        logitserve.InputError, match=r"names pictures, but there is no file .\d+\.png"
    ):
        fit(frame[["name"]], y)


def test_large_colour_pictures_are_shrunk_in_proportion():
    colours = np.array([[200, 30, 30], [30, 30, 200]], np.uint8)[y[:12] % 2]
    files = [
        file_of(np.full((100 + row, 200 + row, 3), colour)) for row, colour in enumerate(colours)
    ]
    model = fit(pd.DataFrame({"swatch": files}), y[:12] % 2)
    assert model.schema.fields[0].shape == (33, 64, 3)


@pytest.mark.parametrize("output", ["scored.csv", "scored.jsonl"])
def test_a_column_of_bytes_is_written_in_base64(cli, tmp_path, output):
    frame = pd.DataFrame({"scan": list(map(file_of, X))})
    frame.to_parquet(tmp_path / "table.parquet")
    logitserve.publish(fit(frame, y), "digits", tmp_path / "model_store")
    cli("predict", "digits", "table.parquet", "--output", output)
    assert b64(X[0])["b64"] in (tmp_path / output).read_text()


def test_a_retrain_may_change_the_size_but_not_invert_the_ink(tmp_path):
    for pictures in X, X[:, 1:-1], 255 - X:
        logitserve.publish(fit(list(map(file_of, pictures)), y), "digits", tmp_path)
    live = logitserve.load("digits", tmp_path).schema.fields[0].pixels
    assert (live.shape, live.background) == ((26, 28, 1), (0,))


def test_a_cluster_gives_the_same_model(paths, tmp_path, expected):
    assert fit(tmp_path / "digits", cluster="local").predict_proba(NEW) == expected


@pytest.mark.external
def test_a_bucket_gives_the_same_model(paths, s3, expected):
    for path in paths:
        s3.files.put(f"digits/{path.parent.name}/{path.name}", path.read_bytes())
    assert fit(f"{s3.address}/digits").predict_proba(NEW) == expected
