import pytest

from broker.classify.data.datasets import read_dataset
from broker.classify.model import Model


@pytest.fixture(scope="session")
def model():
    shipped = Model.load()
    shipped.warm_up()
    return shipped


@pytest.fixture(scope="session")
def stream(data):
    return read_dataset(data / "lightcurves" / "ztf-stream")
