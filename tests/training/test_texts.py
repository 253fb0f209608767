"""Character n-grams, the weights of a text's blocks, and the warning for unfamiliar texts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import logitserve
from logitserve.execution.resources import UNBOUNDED
from logitserve.ingest.frames import frame_dataset
from logitserve.ingest.subwords import Characters
from logitserve.ingest.words import tokens_of
from logitserve.io.options import Reading, Roles
from logitserve.model.answer import Options, answer
from logitserve.model.design import Design
from logitserve.model.fields.markup import without_markup
from logitserve.model.rows import Distinct
from logitserve.model.terms import Phrases, Subwords, Words
from logitserve.model.terms.tokenising import format_1_words_of, words_of
from logitserve.report import render
from logitserve.training import row_span
from logitserve.training.fitter import Fitter
from logitserve.training.settings import Settings
from logitserve.training.stages.texts import FINAL_TOLERANCE
from tests.servers import hosted
from tests.texts import FILLERS, TOPICS, assert_health_during, requests

X, y = requests(360)
PIECES = [
    "refund",
    "refnud",
    "refunded",
    "the",
    "?",
    "é",
    "c++",
    "<b>",
    "&amp;",
    " ",
    "退款",
    "N/A",
]


@pytest.fixture(scope="module")
def model():
    return logitserve.fit(pa.table({"text": [f"{text}?" for text in X["text"].to_pylist()]}), y)


def answered(model, *texts, **options):
    return answer(model, model.schema.read_rows([[text] for text in texts]), Options(**options))


def test_misspelt_words_count(model):
    texts = "my reimbursment", "the passwrd", "about deliveries", "fligths"
    assert answered(model, *texts).predictions == ["refund", "login", "parcel", "travel"]
    swapped, right = answered(model, "need my rfeund", "need my refund").probabilities
    np.testing.assert_allclose(swapped, right)


def test_tied_weights_are_the_optimum_of_rows_with_their_ngrams_written_out(model):
    (term,) = model.design.terms
    rows = model.schema.read_rows([[f"{text}?"] for text in X["text"].to_pylist()])
    entries, ties = term.columns(rows), term.ties
    plain = sparse.csr_array((entries.values, entries.columns, entries.starts), (360, term.width))
    spelt = sparse.csr_array(
        (ties.values, ties.columns, ties.starts), (len(term.words), term.width)
    )
    written = (plain + plain[:, : len(term.words)] @ spelt).toarray()
    direct = logitserve.fit(written, y, C=model.record.C, scale="none")
    assert model.record.objective == pytest.approx(direct.record.objective, rel=FINAL_TOLERANCE)
    found = answer(model, rows).probabilities
    np.testing.assert_allclose(found, direct.predict_proba(written), atol=0.01)


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from(PIECES)).map(" ".join), min_size=1, max_size=3))
def test_many_texts_at_once_score_as_each_does_alone(model, texts):
    texts = [text or "x" for text in texts] * 13
    column = Distinct(texts, np.arange(len(texts)), tokens_of(pa.array(texts)))
    together = answer(model, model.schema.read_columns([column]))
    for row, text in enumerate(texts[:3]):
        alone = answered(model, text)
        np.testing.assert_allclose(together.probabilities[row], alone.probabilities[0], atol=1e-12)
        kinds = sorted(each.kind for each in together.warnings if each.row == row)
        assert kinds == sorted(each.kind for each in alone.warnings)


def test_explanations_and_the_report_speak_in_words(model):
    (explanation,) = answered(model, "why my passwrd?", explain=True).explanations
    (text,) = explanation.contributions
    assert explanation.baseline + text.contribution == pytest.approx(explanation.difference)
    assert text.parts[0].name == "text: passwrd"
    allowed = {"why", "my", "why my", "passwrd"}
    assert {part.name.removeprefix("text: ") for part in text.parts} <= allowed
    report = render(model, "desk")
    assert "<li>password " in report
    assert "<li>text " not in report


@pytest.mark.parametrize(
    "written",
    [
        '<p class="a b">need<br/>my <b>pass</b>word&nbsp;?</p><script>var flight</script>',
        "<!DOCTYPE html><!-- flight --><style>p {}</style>NEED my pass\xadword&#63;",
        "néed my pass\u200bwo\u0308rd?",
    ],
)
def test_markup_soft_hyphens_and_accents_change_no_answer(model, written):
    found, clean = answered(model, written, "need my password?").probabilities
    np.testing.assert_allclose(found, clean)


def test_what_only_looks_like_markup_stays():
    text = "vector<int> if a<b and c>d, mail <ann@example.org> at R&D?x=1&copy=2"
    assert without_markup(text) == text


def test_signs_that_name_a_language_are_kept_but_not_by_format_1():
    text = "C++11, C# or C? Café order#5"
    assert words_of(text) == ["c++", "11", "c#", "or", "c", "cafe", "order", "5"]
    assert format_1_words_of(text) == ["c", "11", "c", "or", "c", "café", "order", "5"]


def test_accents_count_where_they_tell_the_class():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(FILLERS, 5)) + " hello" for _ in range(200)]
    texts[::2] = [text.replace("e", "é") for text in texts[::2]]
    model = logitserve.fit(pa.table({"text": texts}), ["marked", "bare"] * 100)
    assert answered(model, "néed somé", "need some").predictions == ["marked", "bare"]


def test_characters_are_left_out_where_they_mislead():
    random = np.random.default_rng(0)
    words = np.array(["".join(letters) for letters in random.choice(list("ab"), (300, 12))])
    chosen = random.integers(300, size=(600, 4))
    labels = (random.normal(size=300) ** 5)[chosen].sum(axis=1) > random.logistic(size=600)
    model = logitserve.fit(pa.table({"text": list(map(" ".join, words[chosen]))}), labels)
    assert model.design.terms[0].ngrams == ()


def test_a_text_of_noise_does_not_drown_the_other_fields():
    random = np.random.default_rng(0)
    amounts = random.normal(size=400)
    noise = [" ".join(f"w{word}" for word in row) for row in random.integers(300, size=(400, 6))]
    table = pa.table({"amount": amounts, "note": noise})
    labels = amounts + 0.3 * random.normal(size=400) > 0
    weighed, plain = logitserve.fit(table, labels), logitserve.fit(table, labels, terms="linear")
    assert weighed.quality.log_loss < 0.9 * plain.quality.log_loss


@pytest.mark.parametrize("terms", ["auto", "linear"])
def test_long_documents_that_never_mislead_do_not_run_C_up(terms):
    random, labels = np.random.default_rng(0), np.arange(60) % 3
    texts = [" ".join(f"w{n}" for n in random.integers(200, size=300) + 150 * k) for k in labels]
    model = logitserve.fit(pa.table({"text": texts}), labels, terms=terms)
    assert model.quality.accuracy == 1
    assert max(C for C, _ in model.record.path) < 1e5


@pytest.mark.parametrize("terms", ["auto", "linear"])
def test_long_documents_are_fitted_in_their_span_to_the_same_optimum(terms, monkeypatch):
    random, labels = np.random.default_rng(0), np.arange(150) % 3
    ranks = (5000 ** random.random((150, 1500))).astype(int) + (labels[:, None] == 1)
    texts = [" ".join(f"w{rank}" for rank in row) for row in ranks]
    texts[1], texts[2] = texts[0], ""  # A copy with another label, and a row with no columns.
    dataset = frame_dataset(pa.table({"text": texts}), labels, None, Reading(), Roles(), UNBOUNDED)
    if terms == "auto":
        characters = Characters(*dataset.design.terms, dataset.sample.features["text"], whole=True)
        dataset = replace(dataset, design=Design([characters.term(1.5, accents=False)]))

    def fit():
        fitter = Fitter(dataset, dataset.encode(dataset.design, np.float32), Settings(), np.float32)
        return fitter, fitter.fit(10.0, tolerance=1e-5)

    fitter, spanned = fit()
    monkeypatch.setattr(row_span, "MOST_ROWS", 0)
    other, plain = fit()
    assert (fitter._span is None, other._span is None) == (False, True)
    assert spanned.value == pytest.approx(plain.value, rel=1e-4)
    assert np.linalg.norm(spanned.point - plain.point) < 0.05 * np.linalg.norm(plain.point)


def test_linear_terms_leave_characters_out(model):
    assert type(model.design.terms[0]) is Subwords
    assert type(logitserve.fit(X, y, terms="linear").design.terms[0]) is Words


def test_off_topic_texts_are_unfamiliar_and_new_usual_ones_are_not(model):
    usual = [f"{text}?" for text in requests(600, seed=1)[0]["text"].to_pylist()]
    assert len(answered(model, *usual).warnings) <= 0.05 * 600
    odd = ["who won the cup final", "is my cat a philosopher", "please sing about whales"]
    assert [each.kind for each in answered(model, *odd).warnings] == ["unfamiliar"] * 3
    kinds = Counter(each.kind for each in answered(model, "zzz qqq").warnings)
    assert kinds == {"no_known_word": 1, "unfamiliar": 1}


def test_health_is_answered_while_a_long_text_is_scored(model, tmp_path, monkeypatch):
    logitserve.publish(model, "desk", tmp_path)
    with hosted(logitserve.create_app("desk", store=tmp_path)) as client:
        assert_health_during(client, "my refund " * 10_000, monkeypatch, Subwords, "symbols_in")


def test_doubt_between_two_classes_is_not_unfamiliarity():
    two = np.isin(y, ["refund", "parcel"])
    model = logitserve.fit(X.filter(two), np.array(y)[two])
    torn = answered(model, " ".join(TOPICS["refund"][:2] + TOPICS["parcel"][:2]))
    assert not torn.warnings


def test_an_unseen_phrase_keeps_its_warning_and_is_scored_by_its_words(tmp_path):
    phrases = ["cancel order", "track parcel", "stop order", "where parcel"] * 6
    model = logitserve.fit(pa.table({"message": phrases}), ["low", "high"] * 12)
    logitserve.publish(model, "phrases", tmp_path)
    model = logitserve.load("phrases", tmp_path)
    assert model.schema.fields[0].kind == "category"
    assert type(model.design.terms[-1]) is Phrases
    texts = ["Cancel it", "lost parcel", "hello"]
    for result in answered(model, *texts), answered(model, *texts * 40):
        assert result.probabilities[:3, 1] == pytest.approx([0.9, 0.0, 0.5], abs=0.1)
        assert {each.kind for each in result.warnings} == {"unseen_category"}
        assert ["by its words" in each.message for each in result.warnings[:3]] == [1, 1, 0]
    (explanation,) = answered(model, "cancel it", explain=True).explanations
    assert explanation.contributions[0].parts[0].name == "message: cancel"
