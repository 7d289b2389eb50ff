"""Logging in to Kafka: TLS, passwords and OAuth client credentials."""

import ssl
import threading
import time
from typing import Any

import certifi
from kafka.net.sasl.oauth import AbstractTokenProvider

from broker.stream.kafka_settings import KafkaAccess
from schemas.errors import UnavailableError

TOKEN_TIMEOUT_S = 8
ASSUMED_LIFETIME_S = 300


class Login:
    """The client options that get into one cluster."""

    def __init__(self, access: KafkaAccess) -> None:
        self._access = access
        self.tokens = Tokens(access) if access.client_id else None
        self.mechanism = "OAUTHBEARER" if self.tokens else access.mechanism
        self.what = "client_id and client_secret" if self.tokens else "username and password"

    def options(self) -> dict[str, Any]:
        """Raises `UnavailableError` if a secret or a certificate file is missing."""
        access = self._access
        options: dict[str, Any] = {}
        if self.tokens:
            options["sasl_oauth_token_provider"] = self.tokens
        elif access.username:
            if access.password is None:
                raise UnavailableError(f"no password is set for the username {access.username}")
            options["sasl_plain_username"] = access.username
            options["sasl_plain_password"] = access.password.get_secret_value()
        sasl = bool(options)
        tls = bool(sasl or access.ca_file) if access.tls is None else access.tls
        if sasl:
            options["sasl_mechanism"] = self.mechanism
        if tls:
            options["ssl_context"] = self._trust()
        options["security_protocol"] = "SASL_" * sasl + ("SSL" if tls else "PLAINTEXT")
        return options

    def _trust(self) -> ssl.SSLContext:
        path = self._access.ca_file or certifi.where()
        try:
            return ssl.create_default_context(cafile=path)
        except OSError as error:
            raise UnavailableError(f"cannot read the ca_file {path}: {error.strerror}") from error


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """Access tokens by the client credentials grant of RFC 6749."""

    def __init__(self, access: KafkaAccess) -> None:
        self._access = access
        self._mutex = threading.Lock()
        self._token, self._stale_at = "", 0.0

    def token(self) -> str:
        """A token with half its life ahead, since a broker ends the session when it expires."""
        with self._mutex:
            if time.time() >= self._stale_at:
                self._token, lifetime_s = self._fetch()
                self._stale_at = time.time() + lifetime_s / 2
            return self._token

    def _fetch(self) -> tuple[str, float]:
        import httpx

        access, url = self._access, str(self._access.token_url)
        if access.client_secret is None:
            raise UnavailableError(f"no client_secret is set for the client_id {access.client_id}")
        credentials = str(access.client_id), access.client_secret.get_secret_value()
        grant = {"grant_type": "client_credentials"}
        try:
            reply = httpx.post(url, data=grant, auth=credentials, timeout=TOKEN_TIMEOUT_S)
            if reply.status_code in (httpx.codes.BAD_REQUEST, httpx.codes.UNAUTHORIZED):
                raise UnavailableError(
                    f"{url} refused the login: check the client_id and client_secret"
                )
            if not reply.is_success:
                raise UnavailableError(f"{url} answered HTTP {reply.status_code}")
            body = reply.json()
            return str(body["access_token"]), float(body.get("expires_in", ASSUMED_LIFETIME_S))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(f"cannot reach {url} for a token: {error}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise UnavailableError(f"{url} did not answer with a token") from error
