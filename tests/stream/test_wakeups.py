"""Waking the processes of a home."""

from contextlib import closing

from broker.stream import wakeups


def test_a_waiter_polls_less_while_wake_ups_reach_it(tmp_path, monkeypatch):
    with closing(wakeups.Waiter(tmp_path, "news")) as waiter:
        assert (waiter.wait(0), waiter.poll_s) == (False, wakeups.POLL_S)
        wakeups.wake(tmp_path, "news")
        assert (waiter.wait(0), waiter.poll_s) == (True, wakeups.RELAXED_POLL_S)
        monkeypatch.setattr(wakeups, "HEARD_S", 0)
        assert waiter.poll_s == wakeups.POLL_S
