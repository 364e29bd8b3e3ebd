import signal
from contextlib import closing

import pytest

from tests.commission.support.sites import used_line


@pytest.fixture(autouse=True)
def own_signal_handlers(monkeypatch):
    """The commands run in this process."""
    monkeypatch.setattr(signal, "signal", lambda *arguments: None)


@pytest.fixture
def site(tmp_path):
    """The line file, and the database as a daemon holds it open."""
    line, database = used_line(tmp_path / "old", tmp_path / "old/state")
    with closing(database):
        yield line, database
