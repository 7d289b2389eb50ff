"""The stream from a real server: live, beside a client that never reads, and at shutdown."""

import signal
import socket
import subprocess
from itertools import islice

import httpx
import pytest

from broker.store import tokens
from tests.harness import command
from tests.subscriptions.results import ids, parse_events, publish, simulated, subscribe


@pytest.fixture
def server(embedded):
    arguments = command("serve", "--port", 0, "--no-workers", home=embedded.home)
    _ = embedded.database
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        url = next(line for line in process.stderr if "is serving" in line).split()[-1]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield process, client
        process.kill()


def test_streams_are_live_independent_and_end_cleanly(embedded, server):
    process, client = server
    publish(embedded, simulated(5))
    subscribe(embedded, "all")
    with embedded.database.write() as connection:
        token = tokens.create(connection, "guest", tokens.Scope.READ)

    stalled = socket.socket()
    stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stalled.connect((client.base_url.host, client.base_url.port))
    stalled.sendall(f"GET /v1/stream?after=0&token={token} HTTP/1.0\r\n\r\n".encode())
    with stalled, client.stream("GET", "/v1/stream?subscription=all") as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        lines = reply.iter_lines()
        messages, batch = parse_events(lines), simulated(250)
        for first in range(6, 10_006, 250):  # far more than the other socket's buffers hold
            publish(embedded, batch)
            assert ids(islice(messages, 250)) == list(range(first, first + 250))

        with stalled.makefile() as late:
            assert ids(islice(parse_events(late), 10_005)) == list(range(1, 10_006))

        with client.stream("GET", f"/v1/stream?token={token}") as guest:
            with embedded.database.write() as connection:
                tokens.revoke(connection, "guest")
            assert list(parse_events(guest.iter_lines())) == []

        process.send_signal(signal.SIGTERM)
        # A stream that the server had to cut off would raise here.
        assert list(lines)[-2:] == ["id: 10005", ""]
    assert process.wait() == 0
    assert "error" not in process.stderr.read()
