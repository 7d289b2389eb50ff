"""Fixtures that every test may use, and the rule that nothing is skipped in CI."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("TOCSIN_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data():
    """The folder of real packets, light curves and catalogues."""
    if not DATA.is_dir():
        pytest.skip("the reference data is absent; set TOCSIN_TEST_DATA to its folder")
    return DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"
    return report
