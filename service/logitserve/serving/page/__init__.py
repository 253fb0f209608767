"""The page on which a browser can try a model."""

from fastapi.responses import HTMLResponse


def render_page() -> HTMLResponse:
    return HTMLResponse("<!doctype html><title>logitserve</title>")
