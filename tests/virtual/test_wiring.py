"""The demo on other wirings. It runs in real time, so these bounds leave room for a busy computer."""

import pytest

from tests.lines import sorter, sorter_json, write_line


def sorts(wiring, folder):
    score = sorter_json("demo", "--effects=none", "--wiring", wiring, "--seconds", 3, "--picture", folder / "frame.jpg")
    assert score["items"] > 200 and score["uninspected_passed"] == 0 and score["counted_once"] >= 0.98 * score["items"]
    assert score["defects_ejected"] >= 0.85 * score["defects"] > 0


@pytest.mark.parametrize("name", ["four-modules", "no-encoder"])
def test_the_daemon_sorts_on_an_example_wiring(tmp_path, name):
    sorts(name, tmp_path)


def test_the_daemon_sorts_over_modbus_tcp(tmp_path):
    buses = {name: {"port": f"tcp://127.0.0.1:{port}"} for name, port in (("valves", 1), ("motion", 2))}
    sorts(write_line(tmp_path, bus=buses), tmp_path)


def test_a_profile_with_no_virtual_device_is_refused_in_the_users_own_file(tmp_path):
    (tmp_path / "profiles/outputs").mkdir(parents=True)
    (tmp_path / "profiles/outputs/mine.toml").write_text('title = "mine"\nmethod = "coils"\n')
    path = write_line(tmp_path, outlet={"profile": "mine"})
    message = sorter("demo", "--wiring", path, status=2).stderr
    assert str(path) in message and "the virtual line has no such device" in message
