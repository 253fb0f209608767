import bz2

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from logitserve.errors import InputError
from logitserve.io.sources import libsvm
from tests.tables import array_file_dataset, source_of

CLEAN = "1 1:0.5 3:-2\n-1 2:1e-3\n1\n"
FROM_ZERO = "1 0:0.5 2:-2\n-1 1:1e-3\n1\n"
ROWS = [[0.5, 0, -2], [0, 0.001, 0], [0, 0, 0]]


def read_arrays(path, schema, **reading):
    return source_of(path, **reading).load(labelled=False, schema=schema)


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.svm"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def score(write):
    def score(training, scored, **options):
        schema = array_file_dataset([write(training)]).schema
        return read_arrays(write(scored), schema=schema, **options)[0].toarray().tolist()

    return score


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        FROM_ZERO,
        CLEAN.strip(),
        "\ufeff" + CLEAN.replace("\n", " \r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", " \t ").replace("\n", "\n\n  "),
        "# made by: me\n+1 qid:4 3:-2.0 1:+.5 # note 9:9\n-1.0 qid:4 2:1E-3\n1.\n",
        bz2.compress(CLEAN.encode()),
    ],
    ids=range(8),
)
def test_every_spelling_gives_the_same_rows(write, content):
    path = write(content, "rows.txt")
    dataset = array_file_dataset([path])
    assert (dataset.classes, dataset.class_rows) == ((-1, 1), (1, 2))
    assert read_arrays(path, schema=dataset.schema)[0].toarray().tolist() == ROWS


@pytest.mark.parametrize("zero_based", [True, False])
def test_it_reads_what_scikit_learn_writes(tmp_path, monkeypatch, zero_based):
    monkeypatch.setattr(libsvm, "CHUNK_BYTES", 500)
    X, y = sparse.random_array((200, 30), density=0.1, format="csr", rng=0), np.arange(200) % 3
    path = tmp_path / "rows"
    dump_svmlight_file(X, y, str(path), zero_based=zero_based, comment="a note")
    found, labels = read_arrays(path, schema=array_file_dataset([path]).schema)
    np.testing.assert_allclose(found.toarray(), X.toarray(), rtol=1e-15)
    assert (labels.astype(int) == y).all()


@pytest.mark.parametrize("chunk_bytes", [1, 2**20])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:", "'2:'"),
        ("1 2:1 3", "'3'"),
        ("1 2:1:3 4", "'2:1:3'"),
        ("1 2:0,5", "'2:0,5'"),
        ("1 2:nan", "finite"),
        ("1 2:1e999", "finite"),
        ("1 -2:1", "'-2:1'"),
        ("1 2.5:1", "'2.5:1'"),
        ("1 2:1 1:1 2:3", "index 2 appears twice"),
        ("1 99999999999:1", "limit"),
        ("1,2 2:1", "several labels"),
        ("nan 2:1", "not a label"),
        ("2:1 3:1", "no label"),
    ],
)
def test_a_fault_is_named_with_its_line(write, monkeypatch, chunk_bytes, line, message):
    monkeypatch.setattr(libsvm, "CHUNK_BYTES", chunk_bytes)
    with pytest.raises(InputError, match=f"rows.svm, line 5: .*{message}"):
        array_file_dataset([write(f"{CLEAN}\n{line}\n1 1:1\n")])


@pytest.mark.parametrize("content", ["", "# nothing\n\n"])
def test_a_file_with_no_rows_is_refused(write, content):
    with pytest.raises(InputError, match="no rows"):
        array_file_dataset([write(content)])


def test_a_scored_file_is_numbered_like_the_training_file(score):
    assert score(FROM_ZERO, "1 1:7\n") == [[0, 7, 0]]
    assert score(CLEAN, "1 1:7\n") == [[7, 0, 0]]


def test_scored_rows_need_no_labels_and_may_use_unseen_features(score):
    assert score(CLEAN, "1:7 9:1\n3:1\n") == [[7, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("training", "scored", "first"), [(CLEAN, FROM_ZERO, 0), (FROM_ZERO, CLEAN, 1)]
)
def test_a_file_that_is_numbered_otherwise_needs_the_option(score, training, scored, first):
    with pytest.raises(InputError, match="first_index="):
        score(training, scored)
    assert score(training, scored, first_index=first) == ROWS


def test_for_a_model_not_trained_on_libsvm_the_numbering_must_be_evident(write, iris_model):
    def read(text):
        return read_arrays(write(text), schema=iris_model.schema)[0].toarray().tolist()

    assert read("0:1 3:2\n") == read("1:1 4:2\n") == [[1, 0, 0, 2]]
    with pytest.raises(InputError, match="cannot tell"):
        read("1:1 3:2\n")
    with pytest.raises(InputError, match="the model's last is 3"):
        read("0:1 4:2\n")


def test_several_files_share_one_numbering(write):
    dataset = array_file_dataset([write("1 1:1\n", "a.svm"), write("2 0:1 2:1\n", "b.svm")])
    assert dataset.schema.fields[0].mean.tolist() == [0.5, 0.5, 0.5]


def test_one_far_index_is_refused_before_it_costs_memory(write):
    with pytest.raises(InputError, match=r"index 33,000,000, but there are only 2 values.*MiB"):
        array_file_dataset([write("1 1:1\n2 33000000:1\n")])


def test_an_overlong_line_is_refused(write, monkeypatch):
    monkeypatch.setattr(libsvm, "CHUNK_BYTES", 8)
    monkeypatch.setattr(libsvm, "LONGEST_ROW", 16)
    with pytest.raises(InputError, match="line 2: the row is over"):
        array_file_dataset([write("1 1:1\n2 1:1 2:1 3:1 4:1 5:1 6:1\n")])
