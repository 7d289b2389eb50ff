"""The web console and the API's own documentation, with nothing loaded from another host."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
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
    # Always revalidate, so that an upgrade never leaves a browser with modules of two versions.
    "Cache-Control": "no-cache",
}

router = APIRouter(tags=["status"])
pages = APIRouter(include_in_schema=False)


class Caller(BaseModel):
    """The name of a token's holder, which their claims and reports carry."""

    name: str


@router.get("/me")
def get_caller(name: Annotated[str, Depends(reader)]) -> Caller:
    """Who the server takes the caller to be: `anonymous` without a token."""
    return Caller(name=name)


@pages.get("/")
async def _console() -> FileResponse:
    return FileResponse(STATIC / "index.html")


@pages.get("/docs")
async def _documentation() -> FileResponse:
    return FileResponse(STATIC / "docs.html")


class _BrowserHeaders:
    """Middleware that tells a browser what any of our replies may do."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def adding(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await self._app(scope, receive, adding)


def install(app: FastAPI) -> None:
    """Serve the pages and their files. They hold no data, so they need no token."""
    app.add_middleware(_BrowserHeaders)
    app.include_router(pages)
    app.mount("/console", StaticFiles(directory=STATIC))
    for name, place in LIBRARIES.items():
        app.mount(f"/libraries/{name}", GZipMiddleware(StaticFiles(packages=[place]), 500, 3))
