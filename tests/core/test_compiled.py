"""The cache of compiled kernels. Stale machine code would sort by an older release's rules."""

import os
import subprocess
import sys

INNER = """
from typing import NamedTuple
from sorter.core.compiled import kernel

STEP = {step}
Pair = NamedTuple("Pair", [(name, int) for name in {fields!r}])

@kernel(inner=True)
def more(pair: Pair) -> int:
    return pair.a + STEP
"""
OUTER = """
from inner import Pair, more
from sorter.core.compiled import kernel

@kernel()
def twice(pair: Pair) -> int:
    return 2 * more(pair)

print(twice(Pair(10, 50)))
"""


def answer(folder, cache, step=1, fields="ab"):
    """And whether it had to be compiled."""
    folder.mkdir()
    (folder / "inner.py").write_text(INNER.format(step=step, fields=fields))
    (folder / "outer.py").write_text(OUTER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, folder / "outer.py"], env=environment, capture_output=True, check=True)
    return int(done.stdout), b"Compiling" in done.stderr


def test_a_kernel_is_compiled_again_only_when_it_has_changed_or_its_cache_is_damaged(tmp_path):
    cache = tmp_path / "cache"
    assert answer(tmp_path / "first", cache) == (22, True)
    assert answer(tmp_path / "moved", cache) == (22, False)
    assert answer(tmp_path / "another constant", cache, step=2) == (24, True)
    assert answer(tmp_path / "another order", cache, fields="ba") == (102, True)
    for number, file in enumerate(sorted(cache.iterdir())):
        file.write_bytes(file.read_bytes()[: number % 2 * 10])
    assert answer(tmp_path / "after a power cut", cache) == (22, True)
    assert answer(tmp_path / "mended", cache) == (22, False)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert answer(tmp_path / "first", tmp_path / "file/cache") == (22, True)
