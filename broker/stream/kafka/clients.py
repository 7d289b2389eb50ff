"""kafka-python's clients, with our options, our login, and failures in plain words.

`_Connections` here, and the rejoin and the gathering in `group`, reach into the library, which has
no public way to do them. That is why its minor version is pinned.
"""

import logging
import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from broker.stream.kafka.login import Login
from broker.stream.kafka.settings import KafkaAccess
from schemas.errors import TocsinError, TooLargeError, UnavailableError

MIB = 1 << 20
MESSAGE_BYTES = 48 * MIB
"""Above the largest notice that the readers take, and below a broker's limit on a request."""
FETCH_BYTES = 16 * MIB
RECEIVE_BYTES = MIB
TIMEOUT_S = 30
CLOSE_S = 2
NEW_TOPICS_S = 15
"""How soon a consumer notices a topic that matches its pattern."""
PROMPT = {"fetch_max_wait_ms": 250, "fetch_min_bytes": 1}
"""A fetch that is answered at the first message, and seldom repeated while there is none."""

# It would log several lines for each attempt during an outage, which we report once.
logging.getLogger("kafka").setLevel(logging.ERROR)
logging.getLogger("kafka.net").setLevel(logging.CRITICAL)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Remembers why connecting failed, which the library logs and then reports as a timeout."""

    def __init__(self, net: Any, **options: Any) -> None:
        self.failures: dict[object, Exception] = {}
        super().__init__(net, **options)

    def cause_of_outage(self) -> Exception | None:
        """Why no broker can be reached, if none can."""
        nodes = self.cluster.brokers() if self.bootstrapped else self.cluster.bootstrap_brokers()
        causes = [self.failures.get(node.node_id) for node in nodes]
        return causes[0] if causes and all(causes) else None

    def get_connection(self, node_id: object, *arguments: Any, **options: Any) -> Any:
        if not self.bootstrapped and (cause := self.cause_of_outage()):
            raise cause
        connection = super().get_connection(node_id, *arguments, **options)
        if not connection.init_future.is_done:
            connection.init_future.add_callback(lambda _: self.failures.pop(node_id, None))
            ending = connection.init_future if self.bootstrapped else connection.close_future
            ending.add_errback(self.failures.__setitem__, node_id)
        return connection

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock_recv = partial(_receive, transport._sock)
        return transport


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """All that has arrived, or else why the connection has ended.

    The library's own drops what arrives with a hang-up, and so the reason for a refused login.
    It also reads 4 KiB at a time, and waits for the interpreter's lock after each.
    """
    chunks, ending = [], None
    try:
        while chunk := connection.recv(RECEIVE_BYTES):
            chunks.append(chunk)
        ending = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as error:
        ending = errors.KafkaConnectionError(error)
    return b"".join(chunks), None if chunks else ending


class _Producer(KafkaProducer):  # type: ignore[misc]
    _abandoned = False

    def abandon(self) -> None:
        """Close, and drop whatever is unsent: it belongs to a call that has failed."""
        self._abandoned = True
        self.close(0)

    def flush(self, timeout: float | None = None) -> None:
        # `close` starts with a flush, whose timeout would leave the thread that sends running.
        if not self._abandoned:
            super().flush(timeout)


class Client:
    """One of the library's clients: connected when first used, and afresh after a failure."""

    def __init__(self, access: KafkaAccess, kind: Callable[..., Any], **options: Any) -> None:
        self.login = Login(access)
        self._address, self._kind, self._options = access.address, kind, options
        self._mutex = threading.Lock()
        self._open: tuple[Any, _Connections] | None = None

    @contextmanager
    def using(self) -> Iterator[Any]:
        """The library's client, whose errors leave this block as ours."""
        client = None
        try:
            # Left alone, a client would wait out any outage in silence.
            if (stale := self._open) and stale[1].cause_of_outage():
                self.close(only=stale[0])
            with self._mutex:
                self._open = self._open or self._connect()
                client = self._open[0]
            yield client
        except (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError) as error:
            raise TooLargeError(f"a message is too large for Kafka: {error}") from error
        except (errors.KafkaError, OSError, UnavailableError) as error:
            self.close(only=client)
            if isinstance(error, errors.SaslAuthenticationFailedError) and self.login.tokens:
                self.login.tokens.forget()
            if isinstance(error, TocsinError):
                raise
            raise UnavailableError(self._in_words(error)) from error
        except RuntimeError as error:
            if self._open and self._open[0] is client:
                raise
            raise UnavailableError(f"lost the connection to Kafka at {self._address}") from error

    def _connect(self) -> tuple[Any, _Connections]:
        made = []

        def network(**options: Any) -> Any:
            selector = NetworkSelector(**options)
            made.append(connections := _Connections(selector, **options))
            made.append(KafkaNetClient(selector, connections))
            return made[1]

        try:
            client = self._kind(
                bootstrap_servers=self._address.split(","),
                client_id="tocsin",
                kafka_client=network,
                bootstrap_timeout_ms=10_000,
                reconnect_backoff_ms=100,
                reconnect_backoff_max_ms=2_000,
                **self.login.options(),
                **self._options,
            )
        except BaseException:
            if made:  # a client that fails to start leaves its thread and sockets behind
                made[1].close()
            raise
        return client, made[0]

    def _in_words(self, error: Exception) -> str:
        where = f"Kafka at {self._address}"
        detail = str(error).replace(f"{type(error).__name__}: ", "")[:200]
        if isinstance(error, errors.SaslAuthenticationFailedError):
            return f"{where} refused the login: check the {self.login.what}"
        if isinstance(error, errors.UnsupportedSaslMechanismError):
            return f"{where} does not offer the login mechanism {self.login.mechanism}"
        if isinstance(error, errors.IllegalSaslStateError):
            return f"{where} takes no login on this port"
        if isinstance(error, errors.GroupAuthorizationFailedError):
            return f"{where} does not let this login use the group {self._options.get('group_id')}"
        if isinstance(error, errors.AuthorizationError):
            return f"{where} does not allow this login to do that: {error}"
        if "CERTIFICATE_VERIFY_FAILED" in detail:
            return f"the certificate of {where} is not trusted: check the address and ca_file"
        if "Handshake failed" in detail:
            return f"{where} does not answer in TLS: check the port, or set tls = false"
        if "socket disconnected" in detail:
            return f"{where} hung up: it is restarting, or it wants a login or TLS"
        if "ECONNREFUSED" in detail:
            return f"cannot reach {where}: the connection is refused"
        if isinstance(error, errors.KafkaConnectionError | errors.KafkaTimeoutError | OSError):
            return f"cannot reach {where}: {detail}"
        return f"{where} cannot serve now: {str(error)[:200]}"

    def close(self, only: Any = ...) -> None:
        """Disconnect; with `only`, unless another thread has replaced that client already."""
        with self._mutex:
            if self._open is None or only not in (..., self._open[0]):
                return
            (client, _), self._open = self._open, None
        with suppress(errors.KafkaError):
            if isinstance(client, KafkaConsumer):
                client.close(autocommit=False, timeout_ms=CLOSE_S * 1000)
            elif isinstance(client, _Producer):
                client.abandon()
            else:
                client.close()


def admin(access: KafkaAccess) -> Client:
    """A client for topics, groups and offsets."""
    return Client(access, KafkaAdminClient, request_timeout_ms=TIMEOUT_S * 1000)


def producer(access: KafkaAccess, compression: str | None = None) -> Client:
    """A client whose messages count as sent once every replica in sync has them."""
    return Client(
        access,
        _Producer,
        acks="all",
        compression_type=compression,
        enable_idempotence=True,
        allow_auto_create_topics=False,
        linger_ms=1_000,  # every call ends in a flush, which sends its messages together
        batch_size=MIB,
        max_request_size=MESSAGE_BYTES,
        max_block_ms=TIMEOUT_S * 1000,
        request_timeout_ms=TIMEOUT_S * 500,
        delivery_timeout_ms=TIMEOUT_S * 1000,
        metrics_enabled=False,
    )


def consumer(access: KafkaAccess, **options: Any) -> Client:
    """A client that starts at the oldest message, and commits only when told to."""
    ours = {
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        # As the publishers' own clients have it. This library would deliver aborted messages.
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "fetch_max_bytes": FETCH_BYTES,
        "max_partition_fetch_bytes": FETCH_BYTES // 4,
        "metadata_max_age_ms": NEW_TOPICS_S * 1000,
        "metrics_enabled": False,
    }
    return Client(access, KafkaConsumer, **(ours | PROMPT | options))
