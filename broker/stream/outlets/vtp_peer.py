"""One subscriber to our VOEvent Transport Protocol broadcast."""

import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from broker.stream.outlets.outlet import NotDeliveredError
from broker.stream.outlets.voevent import MARK, to_voevent
from broker.stream.vtp import frame, transport
from schemas.subscriptions import Fields

ALIVE_EVERY_S = 60.0
SILENT_S = 150.0
"""A subscriber answers every event and every `iamalive`, so one this quiet is gone."""


class Peer:
    """An `Outlet` on an accepted connection. The protocol replays nothing, so acks are not kept."""

    batch = 20

    def __init__(self, connection: socket.socket, ivorn: str) -> None:
        self._connection, self._ivorn = connection, ivorn
        self._writing = threading.Lock()
        self.connected = True
        connection.settimeout(ALIVE_EVERY_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, messages: Sequence[Fields]) -> None:
        # Answering a Tocsin's own VOEvent with another would go round a VTP network for ever.
        fresh = [message for message in messages if MARK not in (message["alert_id"] or "")]
        try:
            self._write([to_voevent(message, self._ivorn) for message in fresh])
        except OSError as error:
            self.close()
            raise NotDeliveredError(f"the subscriber has gone: {error}") from None

    def _write(self, payloads: Sequence[bytes]) -> None:
        with self._writing:
            self._connection.sendall(b"".join(map(frame, payloads)))

    def _listen(self) -> None:
        heard = time.monotonic()
        with self._connection, suppress(OSError):
            while time.monotonic() < heard + SILENT_S:
                try:
                    if not self._connection.recv(65_536):
                        break
                    heard = time.monotonic()
                except TimeoutError:
                    self._write([transport("iamalive", self._ivorn)])
        self.connected = False

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)
