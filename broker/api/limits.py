"""Limits on how much and how often a client may send."""

import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from broker.api.errors import reply
from schemas.errors import TooLargeError, TooManyRequestsError

MAX_BODY_BYTES = 64 * 2**20
BURST_S = 10
MAX_CLIENTS = 10_000
TOO_LARGE = f"the request body is over {MAX_BODY_BYTES // 2**20} MiB"


class Limits:
    """Middleware that refuses a request before its body is held in memory."""

    def __init__(self, app: ASGIApp, requests_per_second: float) -> None:
        self._app, self._rate = app, requests_per_second
        self._paid_until: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if not self._admits((scope.get("client") or ("",))[0]):
            error = TooManyRequestsError(f"over {self._rate:g} requests a second; slow down")
            return await reply(error)(scope, receive, send)
        if int(Headers(scope=scope).get("content-length", 0)) > MAX_BODY_BYTES:
            return await reply(TooLargeError(TOO_LARGE, "body"))(scope, receive, send)

        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(TooLargeError.status, TOO_LARGE)
            return message

        return await self._app(scope, counting, send)

    def _admits(self, client: str) -> bool:
        """Each request costs its share of a second, and a client may owe `BURST_S`."""
        now = time.monotonic()
        if len(self._paid_until) > MAX_CLIENTS:
            self._paid_until.clear()
        until = max(self._paid_until.get(client, now), now)
        if until > now + BURST_S:
            return False
        self._paid_until[client] = until + 1 / self._rate
        return True
