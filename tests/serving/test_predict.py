import gzip
import io
import json
import zlib

import numpy as np
import pytest

ROW = [5.1, 3.5, 1.4, 0.2]
NAMED = {"petal_width": 0.2, "sepal_length": 5.1, "petal_length": 1.4, "sepal_width": 3.5}
BODY = json.dumps({"instances": [ROW]}).encode()
BIRD = {"mass": 4000, "bill": 40.5, "island": "Dream"}
NPY = {"content-type": "application/x-npy"}


def predict(client, name, instances, **options):
    response = client.post(f"/models/{name}/predict", json={"instances": instances, **options})
    assert response.status_code == 200, response.text
    return response.json()


def faults(response):
    assert response.status_code == 422, response.text
    details = response.json()["detail"]
    assert 1 <= len(details) <= 10
    assert all(list(detail) == ["loc", "msg", "type"] for detail in details)
    return details


def saved(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def test_the_reply_has_the_documented_shape(shared_server, models):
    assert shared_server.predict([ROW]) == {
        "model": "iris",
        "version": 1,
        "classes": ["setosa", "versicolor", "virginica"],
        "predictions": ["setosa"],
        "argmax": [0],
        "probabilities": [pytest.approx(models["iris"].predict_proba([ROW])[0], abs=1e-12)],
        "warnings": [],
    }


def test_fields_are_matched_by_name(shared_server):
    assert shared_server.predict([NAMED]) == shared_server.predict([ROW])


@pytest.mark.parametrize("rows", [1, 2, 40, 3000])
@pytest.mark.parametrize("form", ["flat", "nested", "mixed", "npy"])
def test_an_image_scores_the_same_in_any_batch_and_form(client, models, rows, form):
    images = np.random.default_rng(rows).integers(0, 240, (rows, 12, 12))
    flat, nested = images.reshape(rows, -1).tolist(), images.tolist()
    if form == "npy":
        reply = client.post("/models/images/predict", content=saved(images), headers=NPY).json()
    else:
        forms = {"flat": flat, "nested": nested, "mixed": flat[:1] + nested[1:]}
        reply = predict(client, "images", forms[form])
    expected = models["images"].predict_proba(images)
    np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-12)
    assert reply["predictions"] == (10 * expected.argmax(axis=1)).tolist()


@pytest.mark.parametrize(
    "cell", ["NaN", "Infinity", "-Infinity", "1e999", "1e308", "true", '"1_0"', "9" * 400]
)
@pytest.mark.parametrize("before", [0, 100, 20_000])
def test_a_bad_number_is_named_by_row_and_field(client, cell, before):
    body = '{"instances": [' + f"{ROW}, " * before + f"[5.1, {cell}, 1.4, 0.2]]}}"
    (fault,) = faults(client.post("/predict", content=body))
    assert fault["loc"] == ["body", "instances", before, "sepal_width"]


@pytest.mark.parametrize(
    "instances",
    [[ROW, ROW[:3]], [[ROW]], [], [[]], [[*ROW, 1]], [ROW] * 50 + [ROW[:3], [*ROW, 1]], ["text"]],
)
def test_a_wrong_shape_is_told_the_right_one(client, instances):
    details = faults(client.post("/predict", json={"instances": instances}))
    assert "a list of 4 values" in details[0]["msg"]


def test_one_flat_row_is_shown_the_form_to_use(client):
    assert '{"instances": [[' in faults(client.post("/predict", json={"instances": ROW}))[0]["msg"]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"{}",
        b'{"instances": [' + b" " * 1000 + b"]}",
        b'{"instances": {"a": 1}}',
        b'{"instances": [["\xff"]]}',
        b'{"instances": [{"\\ud800": 1}]}',
        b"[" * 100_000,
        b'{"instances": [[' + b"9" * 5000 + b"]]}",
        BODY + b"x",
        b'{"instances": [' + b"[1, 2, 3, 4], " * 20_000 + b"]}",
    ],
    ids=lambda body: repr(body[:24]),
)
def test_what_is_no_request_is_refused(client, body):
    faults(client.post("/predict", content=body))


@pytest.mark.parametrize("rows", [1, 20_000])
def test_a_misspelt_key_is_refused(client, rows):
    (fault,) = faults(client.post("/predict", json={"instances": [ROW] * rows, "topk": 2}))
    assert fault["loc"] == ["body", "topk"]
    assert "top_k" in fault["msg"]


def test_a_misspelt_field_is_told_the_nearest_name(client):
    misspelt = {key.replace("petal_width", "petal_wdth"): value for key, value in NAMED.items()}
    details = faults(client.post("/predict", json={"instances": [NAMED] * 5000 + [misspelt]}))
    assert [d["loc"][2:] for d in details] == [[5000, "petal_wdth"], [5000, "petal_width"]]
    assert "petal_width" in details[0]["msg"]


def test_a_megabyte_of_nulls_gets_a_small_reply(client):
    response = client.post("/predict", json={"instances": [[None] * 4] * 50_000})
    assert len(faults(response)) == 10
    assert len(response.content) < 2000


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (BODY, {}),
        (BODY, {"content-type": "application/x-www-form-urlencoded"}),
        (b"\xef\xbb\xbf" + BODY, {}),
        ([BODY[:9], BODY[9:]], {}),
        (gzip.compress(BODY), {"content-encoding": "gzip"}),
        (zlib.compress(BODY), {"content-encoding": "deflate"}),
    ],
    ids=["no type", "form", "BOM", "chunked", "gzip", "deflate"],
)
def test_json_is_read_however_it_is_sent(shared_server, content, headers):
    response = shared_server.client.post("/predict", content=content, headers=headers)
    assert response.json() == shared_server.predict([ROW])


@pytest.mark.parametrize(
    ("content", "encoding", "status"),
    [
        (BODY, "gzip", 400),
        (gzip.compress(BODY)[:-4], "gzip", 400),
        (gzip.compress(BODY) * 2, "deflate", 400),
        (BODY, "br", 415),
    ],
    ids=["not gzip", "cut off", "two streams", "unknown"],
)
def test_a_bad_encoding_is_refused(client, content, encoding, status):
    response = client.post("/predict", content=content, headers={"content-encoding": encoding})
    assert response.status_code == status


@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", "u1", "i8"])
@pytest.mark.parametrize("order", "CF")
def test_npy_takes_any_numeric_layout(shared_server, iris, dtype, order):
    array = np.array(iris[0], dtype, order=order)
    reply = shared_server.client.post("/predict", content=saved(array), headers=NPY).json()
    expected = shared_server.predict(array.tolist())["probabilities"]
    np.testing.assert_allclose(reply["probabilities"], expected, atol=1e-12)


@pytest.mark.parametrize(
    "body",
    [
        saved(np.array([ROW], object)),
        saved(np.array([ROW], complex)),
        saved(np.array([ROW], bool)),
        saved(np.array(ROW)),
        saved(np.ones((1, 5))),
        saved(np.ones((0, 4))),
        saved(np.array([[1, np.inf, 1, 1]])),
        saved(np.full((1, 4), 0x7FA00000, np.uint32).view(np.float32)),  # Signalling NaNs.
        saved(np.array([ROW]))[:-1],
        saved(np.array([ROW])).replace(b"(1, 4), }" + b" " * 11, b"(100000000000, 4), }"),
        saved(np.array([ROW])).replace(b"(1, 4), }   ", b"(True, 4), }"),
        BODY,
    ],
    ids=range(12),
)
def test_a_bad_npy_is_refused(client, body):
    faults(client.post("/predict", content=body, headers=NPY))


def test_null_is_the_trained_gap_alone_or_in_a_batch(client):
    gap = BIRD | {"mass": None}
    alone = predict(client, "birds", [gap])["probabilities"][0]
    among = predict(client, "birds", [BIRD] * 99 + [gap])["probabilities"][99]
    assert among == pytest.approx(alone, abs=1e-12)
    (warning,) = predict(client, "birds", [BIRD | {"bill": None}])["warnings"]
    assert (warning["field"], warning["kind"]) == ("bill", "unexpected_gap")


@pytest.mark.parametrize("change", [{"island": "dream"}, {"island": " Dream "}, {"id": "}, [x"}])
def test_spellings_and_ignored_columns_change_nothing(client, change):
    assert predict(client, "birds", [BIRD | change] * 9000) == predict(
        client, "birds", [BIRD] * 9000
    )


def test_warnings_name_their_rows_and_are_bounded(client):
    reply = predict(client, "birds", [BIRD] * 9000 + [BIRD | {"island": "Atlantis"}] * 250)
    assert [warning["row"] for warning in reply["warnings"]] == list(range(9000, 9100))
    assert reply["unlisted_warnings"] == 150
    first = reply["warnings"][0]
    assert (first["field"], first["kind"]) == ("island", "unseen_category")
    assert "Atlantis" in first["message"]


@pytest.mark.parametrize("copies", [1, 1500])
def test_options_apply_to_every_row(client, copies):
    options = {"top_k": 2, "min_confidence": 0.8, "explain": True, "raw_scores": True}
    reply = predict(client, "ovr", [ROW, [6, 2.9, 4.9, 1.6]] * copies, **options)
    assert reply["predictions"] == ["setosa", None] * copies
    best = {"class": "setosa", "probability": reply["probabilities"][-2][0]}
    assert reply["top_k"][-2][0] == best
    assert reply["explanations"][-2]["winner"] == "setosa"
    assert [len(reply[key]) for key in ("top_k", "explanations", "raw_scores")] == [2 * copies] * 3


def test_options_can_go_in_the_query(client):
    response = client.post("/predict?top_k=1&trace=7", content=saved([ROW]), headers=NPY)
    assert len(response.json()["top_k"][0]) == 1
    assert faults(client.post("/predict?top_k=0", content=BODY))[0]["loc"] == ["query", "top_k"]


@pytest.mark.parametrize(
    "option", [{"top_k": 0}, {"top_k": True}, {"min_confidence": 80}, {"explain": "yes"}]
)
def test_a_bad_option_is_named(client, option):
    (fault,) = faults(client.post("/predict", json={"instances": [ROW], **option}))
    assert fault["loc"] == ["body", *option]


def test_raw_scores_need_one_vs_rest(client):
    (fault,) = faults(client.post("/predict", json={"instances": [ROW], "raw_scores": True}))
    assert "one-vs-rest" in fault["msg"]
