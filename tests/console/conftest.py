import math
from contextlib import ExitStack

import pytest

from tests.console.bench import open_bench
from tests.daemon.conftest import line, recorded

__all__ = ["line", "recorded"]


@pytest.fixture
def bench_with(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.console.status_poller._STALE_AFTER_S", math.inf)  # A bench is polled only at each tick.
    with ExitStack() as stack:
        yield lambda *roles, folder="line", **console: stack.enter_context(
            open_bench(tmp_path / folder, roles, **console)
        )
