"""What a command costs, ours or the peer's, and tables of such figures."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

PEERS = Path(os.environ.get("SORTER_PEERS", Path.home() / ".cache/sorter-peers"))

# A child's peak memory starts at its parent's, so a small process stands between this one and the command.
_GO_BETWEEN = """
import os, sys, time
began_s = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.monotonic() - began_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
print(*figures, file=open(sys.argv[1], "w"), flush=True)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost_of(*command, **options):
    """A command that fails is an error, as it would look fast."""
    with tempfile.NamedTemporaryFile() as figures:
        words = [sys.executable, "-S", "-c", _GO_BETWEEN, figures.name, *map(str, command)]
        result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)
        if result.returncode:
            raise RuntimeError(f"{' '.join(words[5:])} failed: {result.stderr[-2000:]}")
        return Cost(*map(float, Path(figures.name).read_text().split()))


def cost_of_sorter(*arguments):
    return cost_of(sys.executable, "-m", "sorter", *arguments)


def peer(script, scratch):
    """A command, and how to start it. Ultralytics calls home, so it gets a network with nothing in it."""
    command = ["unshare", "-rn", PEERS / "ultralytics/bin/python", Path(__file__).absolute().parent / "peer" / script]
    settings = {"HOME": scratch, "YOLO_CONFIG_DIR": scratch, "YOLO_AUTOINSTALL": "false", "OMP_NUM_THREADS": "1"}
    return command, {"cwd": scratch, "env": settings | {"PATH": "/usr/bin:/bin"}}


def resident_mb(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def one_core():
    """For this process, and those that it starts meanwhile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def table(heads, rows):
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (heads, ["---"] * len(heads), *rows))


def _around(page, name):
    """A page under docs/, and its text before, between and after `<!-- name -->` and `<!-- /name -->`."""
    path = Path(__file__).parents[1] / "docs" / page
    return path, *re.split(f"(?s)<!-- {name} -->(.*)<!-- /{name} -->", path.read_text(encoding="utf-8"))


def written(page, name):
    return _around(page, name)[2]


def rewrite(page, name, text):
    path, before, _, after = _around(page, name)
    path.write_text(f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}", encoding="utf-8")


def cpu_s_of(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
