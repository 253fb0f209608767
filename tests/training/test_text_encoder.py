"""`--encoder` for texts, from its files to a server."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import logitserve
from logitserve.errors import DamagedModel, InputError
from logitserve.model.onnx import OnnxModel
from tests.pictures import digits
from tests.servers import hosted
from tests.texts import TOPICS, assert_health_during, requests, write_encoder

pytestmark = pytest.mark.filterwarnings("ignore::logitserve.InputWarning")

X, y = requests(120)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture(scope="module")
def model(encoder):
    return logitserve.fit(X, y, encoder=encoder)


def test_a_word_that_training_never_saw_is_understood(model):
    assert model.predict([[words[-1]] for words in TOPICS.values()]).tolist() == list(TOPICS)


def test_a_texts_answer_does_not_depend_on_its_batch(model):
    rows = [[text] for text in requests(40, seed=1)[0]["text"].to_pylist()] + [["the"]]
    alone = np.concatenate([model.predict_proba([row]) for row in rows])
    np.testing.assert_allclose(model.predict_proba(rows), alone, atol=1e-12)


def test_only_the_first_tokens_of_a_long_text_are_encoded(model):
    vector = model.design.terms[1].encoder.vector
    assert vector("my " * 256 + "jet").tolist() == vector("my " * 256).tolist()
    assert vector("my " * 255 + "jet").tolist() != vector("my " * 256).tolist()


def test_training_encodes_each_distinct_text_once(encoder, monkeypatch):
    runs, run = [], OnnxModel.run
    monkeypatch.setattr(OnnxModel, "run", lambda *given: runs.append(1) or run(*given))
    logitserve.fit(pa.concat_tables([X, X]), y * 2, encoder=encoder)
    assert len(runs) == len(X["text"].unique()) + 1  # One more finds the size of a vector.


def test_the_store_keeps_its_files_once_and_checks_them(model, tmp_path):
    for name in "first", "second":
        logitserve.publish(model, name, tmp_path)
    files = sorted((tmp_path / ".files").glob("*/content"), key=lambda file: file.stat().st_size)
    assert len(files) == 2
    loaded = logitserve.load("second", tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    files[-1].write_bytes(b"other")
    with pytest.raises(DamagedModel, match="does not match its checksum"):
        logitserve.load("first", tmp_path)
    logitserve.publish(model, "third", tmp_path)
    assert logitserve.load("first", tmp_path).predict([["flu"]]).tolist() == ["health"]


def test_a_version_needs_nothing_outside_the_store(encoder, cli, tmp_path):
    shutil.copytree(encoder, tmp_path / "mine")
    pyarrow.csv.write_csv(X.append_column("label", [y]), tmp_path / "desk.csv")
    trained = cli("train", "desk.csv", "--target=label", "--encoder=mine", "--C=1", "--json")
    assert json.loads(trained.stdout)["fields"][0]["uses"] == [
        "words",
        "word pairs",
        "encoder mine",
    ]
    shutil.rmtree(tmp_path / "mine")
    model = logitserve.load("desk", tmp_path / "model_store")
    assert model.predict([["lorry"]]).tolist() == ["parcel"]


def test_health_is_answered_while_the_encoder_is_busy(model, tmp_path, monkeypatch):
    logitserve.publish(model, "desk", tmp_path)
    with hosted(logitserve.create_app("desk", store=tmp_path)) as client:
        reply = assert_health_during(client, "jet", monkeypatch, OnnxModel, "run")
    assert reply["predictions"] == ["travel"]


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("onnx/model.onnx", None, "holds no model.onnx"),
        ("onnx/model.onnx", "text", "not a whole ONNX model"),
        ("tokenizer.json", None, "it has no tokenizer.json"),
        ("tokenizer.json", "{}", "tokenizer.json of broken is unusable"),
        ("config.json", "[1]", "is no JSON object"),
    ],
)
def test_a_broken_encoder_is_refused_with_the_cause(tmp_path, file, content, message):
    path = write_encoder(tmp_path / "broken") / file
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(InputError, match=message):
        logitserve.fit(X, y, encoder=tmp_path / "broken")


def test_an_encoder_that_no_field_can_use_is_refused(encoder, iris):
    with pytest.raises(InputError, match="no field is a text or an image"):
        logitserve.fit(*iris, encoder=encoder)
    with pytest.raises(InputError, match="to prepare pictures by"):
        logitserve.fit(*digits(20), encoder=encoder)
    with pytest.raises(InputError, match="neither a folder nor a Hugging Face repository"):
        logitserve.fit(X, y, encoder="./no/such/folder")


@pytest.mark.external
def test_a_real_encoder_by_its_name():
    model = logitserve.fit(X, y, encoder="Xenova/all-MiniLM-L6-v2")
    texts = [["when does my plane take off"], ["the roses are wilting"], ["a nurse at the clinic"]]
    assert model.predict(texts).tolist() == ["travel", "garden", "health"]
