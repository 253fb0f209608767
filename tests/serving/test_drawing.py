"""The page's picture input, in a browser."""

import numpy as np
import pytest

import logitserve
from tests.browser import chromium, opened, overflows
from tests.pictures import RING, STROKES, digits, file_of
from tests.servers import serving

pytestmark = pytest.mark.external

X, y = digits()
EIGHT = [(0.5 + 0.27 * np.sin(2 * t), 0.5 - 0.5 * np.cos(t)) for t in np.linspace(0, 6.3, 25)]


def stroke(percentages):
    return np.array(percentages.split(), float).reshape(-1, 2) / 100


MORE_STROKES = {
    3: [stroke("20 10  50 0  75 15  70 35  42 48  75 60  80 80  55 100  15 90")],
    5: [stroke("85 0  28 0  22 45  60 42  80 65  65 95  15 95")],
    6: [stroke("70 0  35 25  20 70  40 100  75 90  75 60  45 55  22 72")],
    8: [EIGHT],
    9: [np.array(RING) * (0.8, 0.5) + (0.08, 0), stroke("75 20  62 100")],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    from benchmarks.datasets import images

    store, (pixels, labels) = tmp_path_factory.mktemp("store"), images("mnist")
    mnist = np.rint(255 * pixels[:20_000]).astype(np.uint8).reshape(-1, 28, 28)
    logitserve.publish(logitserve.fit(mnist, labels[:20_000]), "mnist", store)
    on_paper = [file_of(255 - picture) for picture in X]
    logitserve.publish(logitserve.fit(on_paper, y, C=0.1), "paper", store)
    with serving(store, "mnist", "paper") as server:
        yield server


@pytest.fixture
def page(browser, server):
    with opened(browser, server.url) as page:
        page.set_viewport_size({"width": 1000, "height": 900})
        page.wait_for_selector("#pictures img")
        yield page


def answer(page):
    page.wait_for_selector("#answer:not(.outdated)")
    return page.inner_text("#prediction"), page.locator("#warnings li").all_inner_texts()


def draw(page, strokes, left, top, size):
    page.get_by_text("Clear").click()
    box = page.locator("canvas.drawing").bounding_box()
    for points in strokes:
        first, *rest = ((box["x"] + left + size * x, box["y"] + top + size * y) for x, y in points)
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()
    return answer(page)


@pytest.mark.parametrize("place", [(30, 30, 220), (8, 10, 50), (185, 170, 90)])
def test_mnist_reads_a_drawn_digit_wherever_it_lies_and_however_small(page, place):
    for digit, strokes in (STROKES | MORE_STROKES).items():
        assert draw(page, strokes, *place) == (str(digit), [])


def test_the_pen_follows_the_models_ink(page):
    page.select_option("#models", "paper")
    assert draw(page, STROKES[7], 150, 20, 70) == ("7", [])


def drop(page, content):
    script = """(bytes) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], "dropped"));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, list(content))
    with page.expect_response("**/predict"):
        page.dispatch_event("canvas.drawing", "drop", {"dataTransfer": transfer})


def test_a_dropped_picture_is_answered_with_what_the_model_saw(page):
    drop(page, file_of(X[2], "TIFF"))
    assert answer(page) == ("2", [])
    assert page.locator("#pictures img").first.evaluate("image => image.naturalWidth") == 28
    assert "spoke for 2" in page.inner_text("#pictures")
    tint = "map => Math.max(...map.getContext('2d').getImageData(0, 0, 14, 14).data.filter((_, i) => i % 4 == 3))"  # noqa: E501
    assert page.locator("#pictures canvas").evaluate(tint) == 200
    drop(page, file_of(255 - X[2]))
    assert "dark on light" in answer(page)[1][0]
    drop(page, b"no picture")
    assert "not a picture" in page.get_by_role("alert").inner_text()
    page.set_viewport_size({"width": 360, "height": 700})
    assert not overflows(page)


def test_a_photograph_too_large_for_a_json_row_can_be_chosen(page):
    large = np.kron(X[4], np.ones((50, 50), np.uint8))
    file = {
        "name": "seven.bmp",
        "mimeType": "image/bmp",
        "buffer": file_of(np.dstack([large] * 3), "BMP"),
    }
    with page.expect_response("**/predict"):
        page.set_input_files("input[type=file]", file)
    assert answer(page) == ("7", [])
