import os
import warnings
from pathlib import Path

import pytest
import tenon

BUILD = Path(tenon.__file__).parents[3]


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where operators and models run")
    parser.addoption("--full", action="store_true", help="every case, not a seeded part of them")


@pytest.fixture(scope="session")
def mock_device():
    """The test plugin's device, which has opaque memory and an asynchronous stream."""
    return tenon.load_plugin(BUILD / "tests/plugins/libtenon_mock.so")[0]


@pytest.fixture(scope="session")
def device(request):
    name = request.config.getoption("--device")
    if name.split(":")[0] == "mock":
        request.getfixturevalue("mock_device")
    return name


@pytest.fixture(scope="session")
def skip_for_toolchain():
    """Skips with a warning, so that the summary shows it. Where toolchains are required, fails."""

    def skip(reason):
        assert not os.environ.get("TENON_REQUIRE_TOOLCHAINS"), reason
        warnings.warn(reason, stacklevel=1)
        pytest.skip(reason)

    return skip
