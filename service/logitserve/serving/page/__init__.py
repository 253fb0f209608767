"""The page on which a browser can try a model, and the files that it and /docs load.

It is the same for every model and needs no key: its scripts learn of the models through the API.
"""

import mimetypes
from importlib.resources import files

from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src data: blob:;"
    " connect-src 'self'; form-action 'none'; base-uri 'none'"
)
SWAGGER_UI = ("swagger-ui-bundle.js", "swagger-ui.css")


def render_page() -> Response:
    html = (files(__name__) / "page.html").read_bytes()
    return HTMLResponse(html, headers={"content-security-policy": POLICY})


async def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    is_swagger = name in SWAGGER_UI
    folder = files("fastapi_swagger") / "resources" if is_swagger else files(__name__) / "static"
    for file in folder.iterdir():
        if file.name == name:
            headers = {"cache-control": "max-age=3600" if is_swagger else "no-cache"}
            return Response(file.read_bytes(), 200, headers, mimetypes.guess_type(name)[0])
    raise HTTPException(404)
