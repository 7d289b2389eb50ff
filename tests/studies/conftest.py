from dataclasses import replace

import pytest

from broker.classify.adapt import methods


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    """The simulated classes are easy, so one briefly trained network is enough."""
    monkeypatch.setattr(methods, "FIRST", replace(methods.FIRST, steps=150, members=1))
    monkeypatch.setattr(methods, "FURTHER", replace(methods.FURTHER, steps=100))
