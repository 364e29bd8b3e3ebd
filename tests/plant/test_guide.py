"""The examples of docs/plant.md. tests/pipeline/test_api.py runs its Python."""

import re
import shlex
from pathlib import Path

import tomlkit

from tests.console.bench import PASSWORD, open_bench
from tests.lines import make_line
from tests.plant.bench import run
from tests.store.reports.shift import Shift

GUIDE = (Path(__file__).parents[2] / "docs/plant.md").read_text()


def test_its_tables_make_a_line_file(tmp_path):
    tables = tomlkit.parse("".join(re.findall(r"```toml\n(.*?)```", GUIDE, re.S))).unwrap()
    config = make_line(tmp_path, **tables)
    assert (config.metrics.port, config.plc.port, config.opcua.port, config.mqtt.topic) == (9470, 5020, 4840, "sorter")


def test_its_http_calls_are_obeyed(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.console.status_poller._STALE_AFTER_S", 1e9)
    with open_bench(tmp_path, ["operator"]) as bench:
        shift = Shift(bench.line.store_folder)
        shift.begin("B-1042")
        shift.sort("good", 880)
        shift.save()
        for row in re.findall(r"^curl .*", GUIDE, re.M):
            row = row.replace("http://127.0.0.1:8470", bench.server.url.rstrip("/"))
            words = shlex.split(row.replace("-u anna", f"-u 'operator:{PASSWORD}'"))
            called = run(*words, "--fail-with-body", "--noproxy", "*", cwd=tmp_path)
            assert called.returncode == 0, called
        assert [command for _, command in bench.told] == ["lot-start", "speed", "start"]
    assert ",880," in (tmp_path / "B-1042.csv").read_text()
