import subprocess
from pathlib import Path

from tests.valve_board.firmware import SOURCE


def test_cppcheck_finds_nothing(toolchain):
    assert subprocess.run(["make", "-s", "-C", SOURCE, "check"]).returncode == 0


def test_no_frame_upsets_the_parser_or_leaves_a_valve_open(toolchain, tmp_path):
    flags = "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    sources = Path(__file__).with_name("fuzz.c"), SOURCE / "valves.c", SOURCE / "modbus.c"
    subprocess.run(["gcc", *flags, "-no-pie", "-I", SOURCE, *sources, "-o", tmp_path / "fuzz"], check=True)
    for seed in ("1", "2"):
        fuzzed = subprocess.run([tmp_path / "fuzz", seed, "30000"], capture_output=True, text=True)
        assert fuzzed.returncode == 0, fuzzed.stderr
        taken, refused, late, dropped = map(int, fuzzed.stdout.split())
        assert min(taken, refused) > 3000 and late and dropped
