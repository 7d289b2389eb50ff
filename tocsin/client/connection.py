"""Requests to a broker, and its refusals as exceptions."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx

from tocsin.client.address import Address

LOOPBACK = ("localhost", "127.0.0.1", "::1")
PATIENT_TRIES = 5
UNREACHABLE = "unreachable"


class BrokerError(Exception):
    """A refusal, with the broker's stable `code`, its HTTP `status` and the `field` at fault.

    Where there was no answer, the code is `unreachable` and the status is None.
    """

    def __init__(
        self, message: str, code: str, status: int | None = None, field: str | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.field = code, status, field

    @property
    def passing(self) -> bool:
        """Whether the same call may work later."""
        return self.code == UNREACHABLE or self.status == 429 or (self.status or 0) >= 500


class Connection:
    """Connections that are kept open, to one broker."""

    def __init__(self, address: Address, timeout_s: float) -> None:
        self.url = address.url
        if address.token and not (address.token.isascii() and address.token.isprintable()):
            raise BrokerError("the token holds a character that no token has", "invalid_input")
        try:
            self._http = httpx.Client(
                headers={"Authorization": f"Bearer {address.token}"} if address.token else {},
                timeout=timeout_s,
                # A proxy in the environment must not be handed a local broker's token.
                trust_env=httpx.URL(self.url).host not in LOOPBACK,
            )
        except httpx.InvalidURL as error:
            raise BrokerError(f"{self.url!r} is not a URL: {error}", "invalid_input") from None

    @contextmanager
    def open(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, **options: Any
    ) -> Iterator[httpx.Response]:
        """A successful reply whose body is yet to be read."""
        given = {name: value for name, value in (query or {}).items() if value is not None}
        url = f"{self.url}/v1/{path.lstrip('/').removeprefix('v1/')}"
        try:
            with self._http.stream(method, url, params=given or None, **options) as reply:
                if not reply.is_success:
                    reply.read()
                    raise self._refusal(reply)
                yield reply
        except httpx.RequestError as error:
            message = f"no answer from {self.url} ({error}); is 'tocsin serve' running there?"
            raise BrokerError(message, UNREACHABLE) from None

    def fetch(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, **options: Any
    ) -> httpx.Response:
        """A whole reply. A request that the rate limit turned away is sent again."""
        tries = 1
        while True:
            try:
                with self.open(method, path, query, **options) as reply:
                    reply.read()
                    return reply
            except BrokerError as error:
                if error.status != 429 or tries == PATIENT_TRIES:
                    raise
            time.sleep(tries)
            tries += 1

    def call(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        """The JSON of a reply; None if it has no body."""
        reply = self.fetch(method, path, query, **options)
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise self._refusal(reply) from None

    def _refusal(self, reply: httpx.Response) -> BrokerError:
        status = reply.status_code
        try:
            problem = reply.json()
            return BrokerError(problem["message"], problem["code"], status, problem["field"])
        except (ValueError, LookupError, TypeError):
            message = f"{self.url} answered {status} {reply.reason_phrase}, and not as Tocsin does"
            return BrokerError(message, "unexpected_reply", status)

    def close(self) -> None:
        """Close the connections."""
        self._http.close()
