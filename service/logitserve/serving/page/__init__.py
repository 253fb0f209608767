"""The page on which a browser can try a model.

It is the same for every model and needs no key: its script learns of the models through the API.
"""

import base64
import hashlib
from importlib.resources import files

from fastapi.responses import HTMLResponse


def render_page() -> HTMLResponse:
    html, style, script = (
        (files(__name__) / name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "page.js")
    )
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)};"
        " img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'"
    )
    page = html.format(style=style, script=script)
    return HTMLResponse(page, headers={"content-security-policy": policy})


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
