import pytest

from sorter.training import batches, curves
from sorter.virtual.product.drawn import write_dataset


@pytest.fixture(scope="session")
def _made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    write_dataset(folder, 15, 5)
    return folder, []


@pytest.fixture
def few(_made, monkeypatch):
    """A small data set of drawn seeds. Its canvases take seconds to set up, so runs share them, and plot no curves."""
    monkeypatch.setattr(curves, "write_plots", lambda *_: None)
    folder, kept = _made
    set_up = batches.Batches.__init__

    def reuse(self, *arguments, **options):
        with monkeypatch.context() as patch:
            if kept:
                patch.setattr(batches, "Canvases", lambda *_, **__: None)
            set_up(self, *arguments, **options)
        kept[:] = self._canvases, self._rng = kept or (self._canvases, self._rng)

    monkeypatch.setattr(batches.Batches, "__init__", reuse)
    return folder
