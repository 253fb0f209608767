"""A real server's log, read by the commands."""

import base64
import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

import logitserve
from logitserve.errors import InputError
from logitserve.ingest.scoring import read_batches
from logitserve.io.options import Reading
from logitserve.io.sources import prediction_log
from logitserve.model.pictures.png import base64_png
from tests.servers import serving

NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
SPARSE_ROWS = [{"x": {"0": 5.0, "3": 0.2}}, [6, 3, 5, 2]]


@pytest.fixture(scope="module")
def logged(iris, tmp_path_factory):
    """Iris rows 0 to 49 were sent alone, and the rest as one batch."""
    folder, (X, y) = tmp_path_factory.mktemp("logged"), iris
    frame, labels = pd.DataFrame(X, columns=NAMES), pd.Series(y, name="species")
    logitserve.publish(logitserve.fit(frame, labels, C=1.0), "iris", folder / "store")
    logitserve.publish(logitserve.fit(sparse.csr_array(X), y, C=1.0), "sparse", folder / "store")
    arguments = "iris", "sparse", "--log-predictions", folder / "log"
    with serving(folder / "store", *arguments) as server:

        def post(request_id, rows, name="iris"):
            path, headers = f"/models/{name}/predict", {"x-request-id": request_id}
            server.client.post(path, json={"instances": rows}, headers=headers).raise_for_status()

        for number, row in enumerate(X[:50].tolist()):
            named = dict(zip(map(str.upper, NAMES), row, strict=True))
            post(f"{number:03}", [named if number % 2 else row])
        post("000", X[:1].tolist())  # A retry.
        post("batch", X[50:].tolist())
        post("reused", SPARSE_ROWS[:1], "sparse")
        post("reused", SPARSE_ROWS[1:], "sparse")
        server.process.terminate()
        server.process.wait(30)
    ids, rows = [f"{number:03}" for number in range(50)] + ["batch"] * 100, [0] * 50 + [*range(100)]
    outcomes = pd.DataFrame({"known_on": np.arange(150), "id": ids, "row": rows, "species": y})
    outcomes[::-1].to_csv(folder / "outcomes.csv", index=False)
    frame.assign(species=y).to_csv(folder / "plain.csv", index=False)
    return folder


def read(folder, name, log="log", **options):
    model, reading = logitserve.load(name, folder / "store"), Reading(logged_model=name, **options)
    batches = read_batches(model, [folder / log], reading, labelled="outcomes" in options)
    return np.concatenate([model.scores(batch.rows) for batch in batches])


def test_predict_gives_the_logged_answers(cli, logged):
    text = cli("predict", "iris", logged / "log", "--store", logged / "store").stdout
    scored = pd.read_csv(io.StringIO(text), dtype={"request_id": str})
    (file,) = (logged / "log").iterdir()
    lines = list(map(json.loads, file.read_text().splitlines()))[:151]
    assert list(scored.request_id) == [line["id"] for line in lines]
    assert np.allclose(scored.filter(regex="^p_"), [line["probabilities"] for line in lines])


def test_evaluate_with_outcomes_is_evaluate_on_the_same_rows(cli, logged):
    common = "--store", logged / "store", "--json", "--against", 1
    joined = cli("evaluate", "iris", logged / "log", "--outcomes", logged / "outcomes.csv", *common)
    assert joined.stdout == cli("evaluate", "iris", logged / "plain.csv", *common).stdout


def test_training_learns_from_inputs_and_outcomes_alone(logged):
    options = {"target": "species", "C": 1.0}
    model = logitserve.fit(
        logged / "log", outcomes=logged / "outcomes.csv", logged_model="iris", **options
    )
    assert [field.name for field in model.schema.fields] == NAMES
    assert np.allclose(model.coef, logitserve.fit(logged / "plain.csv", **options).coef)
    with pytest.raises(InputError, match="logged_model"):
        logitserve.fit(logged / "log", outcomes=logged / "outcomes.csv", **options)


def test_sparse_vectors_are_read_in_either_form(logged):
    expected = logitserve.load("sparse", logged / "store").decision_function(SPARSE_ROWS)
    assert np.allclose(read(logged, "sparse"), expected)


def test_training_refuses_sparse_vectors_and_never_takes_them_for_text(tmp_path):
    write_log(tmp_path, [{"x": {str(n % 3): 1.5}} for n in range(30)])
    with pytest.raises(InputError, match="sparse vectors"):
        logitserve.fit(tmp_path / "log", outcomes=tmp_path / "outcomes.csv", target="y")


def test_no_file_is_opened_that_a_caller_named(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "secret.png")
    write_log(tmp_path, [{"n": n % 3, "note": str(tmp_path / "secret.png")} for n in range(30)])
    options = {"outcomes": tmp_path / "outcomes.csv", "target": "y", "kinds": {"note": "image"}}
    with pytest.raises(InputError, match="cannot read"):
        logitserve.fit(tmp_path / "log", **options)


def write_log(folder, inputs):
    about = {"row": 0, "time": "2027-01-02T09:30:00Z", "model": "m"}
    lines = (json.dumps({"id": str(n), **about, "input": row}) for n, row in enumerate(inputs))
    (folder / "log").mkdir()
    file = folder / "log" / "predictions-20270102T093000.000000-00000000.jsonl"
    file.write_text("\n".join(lines) + "\n")
    numbers = np.arange(len(inputs))
    pd.DataFrame({"id": numbers, "y": numbers % 3}).to_csv(folder / "outcomes.csv", index=False)


@pytest.mark.parametrize("kind", ["image", "vector"])
def test_pictures_sent_in_any_mix_of_forms_are_scored_again_and_learned_from(kind, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    pixels = (rng.integers(100, size=(40, 8, 8)) + 100 * y[:, None, None]).astype(np.uint8)
    coded = [{"b64": base64_png(each[..., None])} for each in pixels]
    X = pixels if kind == "vector" else [base64.b64decode(each["b64"]) for each in coded]
    logitserve.publish(model := logitserve.fit(X, y, C=1.0), "m", tmp_path / "store")
    name = model.schema.fields[0].name
    rows = [
        (coded[n], each.tolist(), each.ravel().tolist(), {name.upper(): each.tolist()})[n % 4]
        for n, each in enumerate(pixels)
    ]
    with serving(tmp_path / "store", "m", "--log-predictions", tmp_path / "log") as server:
        for key, some in ("one", rows[:1]), ("rest", rows[1:]):
            headers = {"x-request-id": key}
            server.client.post(
                "/predict", json={"instances": some}, headers=headers
            ).raise_for_status()
        server.process.terminate()
        server.process.wait(30)
    assert np.allclose(read(tmp_path, "m"), model.decision_function(X), 0, 1e-12)
    outcomes = pd.DataFrame({"id": ["one"] + ["rest"] * 39, "row": [0, *range(39)], "y": y})
    outcomes.to_csv(tmp_path / "outcomes.csv", index=False)
    again = logitserve.fit(tmp_path / "log", outcomes=tmp_path / "outcomes.csv", target="y", C=1.0)
    assert [(field.kind, field.shape) for field in again.schema.fields] == [(kind, (8, 8))]
    assert np.allclose(again.predict_proba(X), model.predict_proba(X), atol=1e-3)


def test_a_line_that_is_being_written_is_left_out(logged, tmp_path, monkeypatch):
    whole = read(logged, "iris")
    (file,) = shutil.copytree(logged / "log", tmp_path / "log").iterdir()
    file.write_bytes(file.read_bytes() + file.read_bytes()[:80])
    (tmp_path / "log" / "predictions-99990101T000000.000000-00000000.jsonl").touch()
    monkeypatch.setattr(prediction_log, "CHUNK_BYTES", 1000)
    assert np.allclose(read(logged, "iris", tmp_path / "log"), whole)
    assert np.allclose(read(logged, "iris", file), whole)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("iris", "id,species\nbatch,setosa\n", "needs a column `row`"),
        ("iris", "id,species\n001,setosa\n001,virginica\n", "line 3: '001' already has"),
        ("iris", "id,species\n1,setosa\n", "no logged rows with an id"),
        ("iris", "id,row,species\n001,n/a,setosa\n", "line 2: `row` must be"),
        ("iris", "key,species\n001,setosa\n", "no column 'id'"),
        ("iris", "id,a,b\n001,1,2\n", "needs a column for the target"),
        ("sparse", "id,y\nreused,setosa\n", "different requests have the id"),
    ],
)
def test_an_unclear_join_is_refused(logged, tmp_path, name, text, words):
    (tmp_path / "outcomes.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read(logged, name, outcomes=tmp_path / "outcomes.csv")
