import gzip
import json
import struct
import subprocess
import sys
import zlib

import pandas as pd
import psutil
import pytest
from PIL import Image

import logitserve
from tests.pictures import b64, digits, file_of
from tests.servers import serving, wait_until

X, y = digits(60)
SEVEN, TWO = file_of(X[4]), file_of(X[2], "JPEG")
PNG = {"Content-Type": "image/png"}


@pytest.fixture(scope="module")
def store(tmp_path_factory, iris_model):
    store, files = tmp_path_factory.mktemp("store"), list(map(file_of, X))
    mixed = pd.DataFrame({"scan": files, "size": y + 0.5, "pen": ["felt", "ball"] * 30})
    for name, data in ("files", files), ("arrays", X), ("mixed", mixed):
        logitserve.publish(logitserve.fit(data, y, C=0.1), name, store)
    logitserve.publish(iris_model, "iris", store)
    return store


@pytest.fixture(scope="module")
def server(store):
    with serving(store, "files", "arrays", "mixed", "iris") as server:
        yield server
        assert "Traceback" not in server.log()


@pytest.fixture(params=["files", "arrays"])
def name(request):
    return request.param


@pytest.fixture
def post(server, name):
    def post(status=200, **request):
        response = server.client.post(f"/models/{name}/predict", **request)
        assert response.status_code == status, response.text
        return response.json()

    return post


def test_every_way_of_sending_a_picture_gives_the_models_own_answer(post, store, name):
    model = logitserve.load(name, store)
    field, expected = model.schema.fields[0].name, model.predict_proba(X[4:5])
    for request in (
        {"content": SEVEN, "headers": PNG},
        {"content": SEVEN, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": gzip.compress(SEVEN), "headers": PNG | {"Content-Encoding": "gzip"}},
        {"files": {"file": ("seven.png", SEVEN)}},
        {"files": {field: (None, SEVEN)}},
        {"json": {"instances": [b64(SEVEN)]}},
        {"json": {"instances": [{field: b64(SEVEN)}]}},
        {"json": {"instances": [b64(SEVEN)["b64"]]}},
        {"json": {"instances": [X[4].tolist()]}},
        {"json": {"instances": [X[4].ravel().tolist()]}},
    ):
        reply = post(**request)
        assert (reply["predictions"], reply["warnings"]) == ([7], [])
        assert reply["probabilities"] == pytest.approx(expected, abs=1e-12)


def test_curl_sends_several_files_in_order_with_options_in_the_query(server, tmp_path):
    (tmp_path / "seven.png").write_bytes(SEVEN)
    (tmp_path / 'tw"ö;.jpg').write_bytes(TWO)
    form = ["-F", "file=@seven.png", "-F", 'file=@"tw\\"ö;.jpg"', "-F", "other=@seven.png"]
    command = ["curl", "-s", "--noproxy", "*", *form, f"{server.url}/predict?top_k=2"]
    reply = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=30))
    assert reply["predictions"] == [7, 2, 7]
    assert len(reply["top_k"][1]) == 2


def test_a_form_carries_the_other_fields_too(server):
    row, path = {"size": 7.5, "pen": "felt"}, "/models/mixed/predict"
    expected = server.client.post(path, json={"instances": [{"scan": b64(SEVEN), **row}]}).json()
    assert server.client.post(path, data=row, files={"file": SEVEN}).json() == expected
    assert server.client.post(path, data=row, files=[("scan", SEVEN)] * 2).status_code == 422
    alone = server.client.post(path, content=SEVEN)
    assert [fault["loc"][-1] for fault in alone.json()["detail"]] == ["size", "pen"]


def test_kserve_takes_a_picture_as_bytes(server):
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1]}
    data = struct.pack("<I", len(SEVEN)) + SEVEN
    head = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": len(data)}}]})
    headers = {"Inference-Header-Content-Length": str(len(head))}
    for request in (
        {"json": {"inputs": [tensor | {"data": [b64(SEVEN)["b64"]]}]}},
        {"content": head.encode() + data, "headers": headers},
    ):
        reply = server.client.post("/v2/models/files/infer", **request).json()
        assert reply["outputs"][0]["data"] == [7]


@pytest.mark.parametrize(
    ("picture", "kind"), [(255 - X[4], "inverted"), (X[4] * 0, "blank"), (X[4] | 255, "blank")]
)
def test_an_inverted_or_blank_picture_gets_its_warning_once(post, picture, kind):
    warnings = post(files=[("file", SEVEN), ("file", file_of(picture))])["warnings"]
    assert [each["row"] for each in warnings if each["kind"] == kind] == [1]
    assert kind in str(post(422, content=file_of(picture), params={"strict": kind}))


def test_what_is_no_picture_is_refused_in_plain_words(post, server, tmp_path):
    (path := tmp_path / "seven.png").write_bytes(SEVEN)
    for request, words in (
        ({"content": SEVEN[:80], "headers": PNG}, "damaged or cut off"),
        ({"content": b"<svg/>", "headers": {"Content-Type": "image/svg+xml"}}, "not a picture in"),
        ({"content": b"", "headers": PNG}, "not a picture in"),
        ({"files": {"file": file_of(X[4], "PPM")}}, "not a picture in"),
        ({"files": {"file": SEVEN}, "data": {"top_k": "2"}}, "options go in the URL"),
        ({"json": {"instances": [str(path)]}}, "never opened"),
        ({"json": {"instances": [{"bytes": None, "path": str(path)}]}}, "never opened"),
        ({"json": {"instances": [f"{server.url}/seven"]}}, "never opened"),
        ({"json": {"instances": [{"b64": "é"}]}}, "in base64"),
        ({"json": {"instances": [7]}}, "picture as"),
    ):
        assert words in post(422, **request)["detail"][0]["msg"]
    assert server.client.post("/models/iris/predict", content=SEVEN).status_code == 415


def test_a_small_tiff_cannot_pass_the_limit_on_pixels_by_its_tiles(post):
    def tiled(side):
        data = zlib.compress(bytes(32 * 32)).ljust(64)
        tags = {256: 16, 257: 16, 258: 8, 259: 8, 262: 1, 322: side, 323: side, 324: 8, 325: 64}
        entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        return b"II*\0" + struct.pack("<I64sH", 72, data, len(tags)) + entries + bytes(4)

    post(content=tiled(32))
    assert "tiles" in post(422, content=tiled(24_576))["detail"][0]["msg"]


def test_a_form_that_is_cut_off_is_refused(post, server):
    request = server.client.build_request("POST", "/", files=[("file", SEVEN)] * 2)
    body, headers = request.read(), {"Content-Type": request.headers["Content-Type"]}
    for length in 10, 100, len(body) // 2 + 40, len(body) - 10:
        post(400, content=body[:length], headers=headers)
    post(400, content=body, headers={"Content-Type": "multipart/form-data"})
    assert post(content=b"preamble\r\n" + body, headers=headers)["predictions"] == [7, 7]


# Newer Pythons make sense of the last.
MALFORMED = [b"*=ut\0''a", b"*=idna''a", b"*=a; name*0=b; boundary*0=b"]


@pytest.mark.parametrize("parameter", MALFORMED if sys.version_info < (3, 12) else MALFORMED[:-1])
def test_a_malformed_parameter_of_a_form_is_refused(post, parameter):
    body = b"--B\r\nContent-Disposition: form-data; name%b\r\n\r\n%b\r\n--B--" % (parameter, SEVEN)
    post(400, content=body, headers={"Content-Type": "multipart/form-data; boundary=B"})
    media_type = b"multipart/form-data; boundary" + parameter.replace(b"\0", b"")
    post(400, content=body, headers={"Content-Type": media_type})


def test_logged_uploads_can_be_scored_again(store, tmp_path):
    with serving(store, "files", "--log-predictions", tmp_path / "log") as server:
        server.client.post("/predict", content=SEVEN)
        server.client.post("/predict", files={"file": TWO})
        server.predict([b64(SEVEN)])
        wait_until(lambda: sum(f.read_text().count("\n") for f in tmp_path.rglob("*.jsonl")) == 3)
    lines = "".join(file.read_text() for file in tmp_path.rglob("*.jsonl")).splitlines()
    rows = [json.loads(line)["input"] for line in lines]
    assert [list(row) for row in rows] == [["image"]] * 3
    assert logitserve.load("files", store).predict(rows).tolist() == [7, 2, 7]


@pytest.mark.skipif(not psutil.LINUX, reason="needs prlimit")
def test_the_largest_picture_is_served_under_a_cap_on_memory(store):
    largest = Image.fromarray(X[4]).resize((5000, 5000), Image.Resampling.NEAREST)
    with serving(store, "files", env={"OPENBLAS_NUM_THREADS": "1"}) as server:
        parent = psutil.Process(server.process.pid)
        for process in parent, *parent.children(recursive=True):
            process.rlimit(psutil.RLIMIT_DATA, (512 * 2**20,) * 2)
        content = file_of(largest.convert("RGBA"), compress_level=1)
        assert server.client.post("/predict", content=content).json()["predictions"] == [7]
        refused = server.client.post("/predict", content=file_of(Image.new("1", (9000, 9000))))
        assert "25,000,000 pixels" in refused.text
