import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

# Importing sorter switches off ONNX Runtime's telemetry, before any test imports that.
from sorter.core.compiled import cache_folder, load_kernels

os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())  # For commands that are given another home.

# A shell has its background jobs ignore Ctrl-C, and every command that a test interrupts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.register_profile("unshrunk", settings.get_profile("seeded"), phases=[Phase.explicit, Phase.generate])
settings.load_profile("seeded")

LONGEST = {"deploy/test_install.py": "installed", "deploy/test_unit.py": "installed", "test_docs.py": "docs"}
"""Files that take minutes, each with its group. Those of one group share a costly fixture."""


def pytest_sessionstart(session):
    """Compiles once, before the workers start, so that no command under test spends its patience on it."""
    if not hasattr(session.config, "workerinput"):
        import sorter.daemon.vision_process  # noqa: F401

        load_kernels()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay with one worker, and the longest go first, so that no worker ends long after the others."""

    def file_of(item):
        return item.nodeid.partition("::")[0].removeprefix("tests/")

    items.sort(key=lambda item: file_of(item) not in LONGEST)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(LONGEST.get(file_of(item), file_of(item))))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("SORTER_NO_SKIPS") and not item.get_closest_marker("hardware"):
        report.outcome = "failed"
        report.longrepr = f"A test against a real peer or real data was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def photographs():
    if not (folder := os.environ.get("SORTER_TEST_DATA")):
        pytest.skip("set SORTER_TEST_DATA to the folder that holds corn-kernels")
    return Path(folder)


@pytest.fixture(scope="session")
def peers():
    """Where the scripts in .ci/peers install what they fetch."""
    return Path(os.environ.get("SORTER_PEERS", Path.home() / ".cache/sorter-peers"))


@pytest.fixture
def tlsimu(peers):
    if not (path := peers / "gentl/TLSimu.cti").is_file():
        pytest.skip("run .ci/peers/genicam.sh to fetch TLSimu.cti")
    return path
