"""Line files for tests, and the command as a user calls it."""

import json
import subprocess
import sys

import tomlkit

from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.engine.shipped import shipped_models

PATIENT = {
    name: {"port": f"{name}.tty", "baud": 115200, "parity": "none", "timeout_ms": 300} for name in ("valves", "motion")
}
"""Buses whose timeouts allow for virtual devices on a busy computer."""


def write_line(folder, model="drawn-corn", example=None, **tables):
    """The example line with keys changed: write_line(tmp_path, line={"speed_mm_s": 900}). None removes a key."""
    example = example or {"drawn-cobs": "trays", "drawn-apples": "rollers"}.get(model, "belt")
    line = tomlkit.parse(example_line(example)).unwrap() | {"console": {"enabled": False}}
    for name, changes in tables.items():
        if name == "outlet":
            changes = changes if isinstance(changes, list) else [changes]
            line[name] = [_without_none(line[name][0] | outlet) for outlet in changes]
        elif name == "camera" and isinstance(changes, list):
            line[name] = [_without_none(line[name] | camera) for camera in changes]
        elif isinstance(changes, list):
            line[name] = changes
        else:
            line[name] = _without_none(line.get(name, {}) | changes)
    line["bus"] = {name: bus | {"port": f"{name}.tty"} for name, bus in line["bus"].items()} | tables.get("bus", {})
    line["bus"] = _without_none(line["bus"])
    folder.mkdir(exist_ok=True)
    (folder / tomlkit.parse(example_line(example))["line"]["recipe"]).write_text(
        (shipped_models()[model] / "recipe.toml").read_text()
    )
    (folder / "line.toml").write_text(tomlkit.dumps(line))
    return folder / "line.toml"


def make_line(folder, model="drawn-corn", **tables):
    return load_line(write_line(folder, model, **tables))


def _without_none(table):
    return {key: value for key, value in table.items() if value is not None}


def sorter(*arguments, status=0, **options):
    command = [sys.executable, "-m", "sorter", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


def sorter_json(*arguments, **options):
    return json.loads(sorter(*arguments, "--json", **options).stdout)
