"""Manners of HTTP, and requests that could be read in two ways."""

import gzip
import json
import socket
from email.utils import parsedate_to_datetime

import pytest

ROW = {"sepal_length": 5.1, "sepal_width": 3.5, "petal_length": 1.4, "petal_width": 0.2}
BODY = json.dumps({"instances": [ROW]}).encode()
BIRD = '{"id": "a:b", "mass": 3800, "bill": 38, "island": "Dream"}'
TENSOR = '{"name": "x", "datatype": "FP64", "shape": [%d, 4], "data": %s%s}'


def raw(server, request):
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(request)
        return connection.recv(10_000)


@pytest.mark.parametrize("query", ["topk=2", "Explain=true", "minConfidence=0.9", "explian=1"])
def test_a_misspelt_query_option_is_refused(client, query):
    response = client.post(f"/predict?{query}", content=BODY)
    assert response.status_code == 422
    assert "did you mean" in response.json()["detail"][0]["msg"]


def test_a_gateways_keys_pass_but_an_unclear_option_does_not(client):
    query = "key=a&code=b&api-version=1&subscription-key=c&token=d&trace=7&_=1"
    assert client.post(f"/predict?{query}", content=BODY).is_success
    for query in ("top_k=1&top_k=2", "explain"):
        assert client.post(f"/predict?{query}", content=BODY).status_code == 422


@pytest.mark.parametrize("rows", [1, 20, 9000])
@pytest.mark.parametrize(
    ("name", "row", "extra"),
    [
        ("iris", json.dumps(ROW), '"petal_width": 9'),
        ("iris", json.dumps(ROW), '"petal_\\u0077idth" : 9'),
        ("birds", BIRD, '"mass": 1'),
        ("birds", BIRD.replace(":b", "\\u003Ab"), '"mass": 1'),
    ],
)
def test_a_repeated_key_in_a_row_is_refused(client, name, row, extra, rows):
    def post(last):
        body = '{"instances": [%s]}' % ",".join([row] * (rows - 1) + [last])  # noqa: UP031
        return client.post(f"/models/{name}/predict", content=body)

    assert post(row).is_success
    assert "twice" in post(f"{row[:-1]}, {extra}}}").json()["detail"][0]["msg"]


@pytest.mark.parametrize("rows", [1, 200])
def test_a_repeated_key_around_the_rows_is_refused(client, rows):
    data = json.dumps([[5, 3, 1, 1]] * rows)
    for extra in (f'"instances": {data}', '"top_k": 1, "top_k": 2'):
        body = f'{{"instances": {data}, {extra}}}'
        assert client.post("/predict", content=body).status_code == 422
    for extra, status in [(', "parameters": {"a": "b:c"}', 200), (f', "data": {data}', 400)]:
        body = f'{{"inputs": [{TENSOR % (rows, data, extra)}]}}'
        assert client.post("/v2/models/iris/infer", content=body).status_code == status


def test_leading_zeros_in_a_length_are_read(shared_server):
    head = b"POST /predict HTTP/1.1\r\ncontent-length: %s%d\r\n\r\n" % (b"0" * 5000, len(BODY))
    assert raw(shared_server, head + BODY).startswith(b"HTTP/1.1 200")


def test_kserve_paths_have_its_errors(client):
    for method, path, status in [("GET", "/v2/nothing", 404), ("GET", "/v2/models/a/infer", 405)]:
        response = client.request(method, path)
        assert (response.status_code, list(response.json())) == (status, ["error"])
    assert response.headers["allow"] == "POST"
    assert client.get("/v2x").json() == {"detail": "Not Found"}


def test_a_trailing_slash_redirects_without_naming_a_scheme(client):
    assert client.post("/predict/?top_k=1").headers["location"] == "../predict?top_k=1"
    for path in ("/predict/", "/models/iris/predict/", "/v1/models/iris:predict/"):
        response = client.post(path, content=BODY, follow_redirects=True)
        assert response.json()["predictions"] == ["setosa"]


def test_gzip_may_have_several_members(client):
    members = b"".join(map(gzip.compress, [BODY[:9], b"", BODY[9:] + b" " * 600_000, b" "]))
    for body, status in [(members, 200), (members[:-1], 400), (members + b"junk", 400)]:
        response = client.post("/predict", content=body, headers={"content-encoding": "gzip"})
        assert response.status_code == status


def test_every_reply_is_dated(client, shared_server):
    replies = client.post("/predict", content=BODY), client.post("/predict"), client.get("/health")
    assert all(parsedate_to_datetime(reply.headers["date"]) for reply in replies)
    assert b"\r\ndate: " in raw(shared_server, b"nonsense\r\n\r\n")


def test_probabilities_can_be_left_out(client):
    whole = client.post("/predict?top_k=2", content=BODY).json()
    del whole["classes"], whole["probabilities"]
    options = {"top_k": 2, "probabilities": False}
    assert client.post("/predict", json={"instances": [ROW], **options}).json() == whole
    assert client.post("/predict", content=BODY, params=options).json() == whole
