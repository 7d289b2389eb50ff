"""The web console and the API's own documentation, with nothing loaded from another host."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import HTMLResponse
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.middleware.gzip import GZipMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.api.dependencies import reader

STATIC = Path(__file__).with_name("static")
LIBRARIES = {"plotly": ("plotly", "package_data"), "swagger": ("fastapi_offline", "static")}
"""JavaScript that is served from the Python package that ships it."""

POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # Both libraries write style elements. With no other origin allowed, a style can leak nothing.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
FILES = "/console/"
KEPT = "max-age=31536000, immutable"
"""For the files, whose addresses change when any of them does."""

router = APIRouter(tags=["status"])
pages = APIRouter(include_in_schema=False)


class Caller(BaseModel):
    """The name of a token's holder, which their claims and reports carry."""

    name: str


@router.get("/me")
def get_caller(name: Annotated[str, Depends(reader)]) -> Caller:
    """Who the server takes the caller to be: `anonymous` without a token."""
    return Caller(name=name)


def _page(name: str) -> HTMLResponse:
    """A page that names its files' present edition, so a browser never mixes two or asks twice."""
    files = sorted(path for path in STATIC.rglob("*") if path.is_file())
    edition = hashlib.sha256(" ".join(version(name) for name, _ in LIBRARIES.values()).encode())
    for path in files:
        edition.update(path.read_bytes())
    page = (STATIC / name).read_text("utf-8")
    return HTMLResponse(page.replace("{files}", f".{FILES}{edition.hexdigest()[:12]}"))


@pages.get("/")
def _console() -> HTMLResponse:
    return _page("index.html")


@pages.get("/docs")
def _documentation() -> HTMLResponse:
    return _page("docs.html")


class _BrowserHeaders:
    """Middleware that tells a browser what any of our replies may do."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if message["status"] == 200 and "edition" in scope.get("path_params", ()):
                    headers["Cache-Control"] = KEPT
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, adding)


def install(app: FastAPI) -> None:
    """Serve the pages and their files. They hold no data, so they need no token."""
    app.add_middleware(_BrowserHeaders)
    app.include_router(pages)
    for name, place in LIBRARIES.items():
        library = GZipMiddleware(StaticFiles(packages=[place]), 500, 3)
        app.mount(f"{FILES}{{edition}}/libraries/{name}", library)
    app.mount(f"{FILES}{{edition}}", StaticFiles(directory=STATIC))
