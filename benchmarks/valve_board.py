"""Valve boards against coils, with perfect verdicts in simulated time, and the real firmware's edges under simavr.

    python -m benchmarks.valve_board

It exits 1 if boards lose more than half of the good product that coils do.
"""

import math
import random
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import rewrite, table
from sorter.devices.board_protocol import MOST_SPANS, TICKS_PER_S
from sorter.devices.modbus.rtu import WireTime
from sorter.virtual.product.piece import Piece
from tests.control.simulation import VIEW, Simulation, losses, misses
from tests.lines import make_line
from tests.valve_board.firmware import Firmware
from tests.valve_board.lines import BUS, TWO_BOARDS, belt, chute
from tests.valve_board.test_protocol import Bench

SECONDS, SEEDS, REJECT_SHARE, ITEM_MM = 10, range(3), 0.1, 10
COILS = {"line": {"speed_mm_s": 1500}, "outlet": {"min_pulse_ms": 1}}
SLOW_BUS = {"valves": BUS["valves"] | {"baud": 115_200}}
LINES = {
    "Belt: one module of 32 coils, 115200 baud": (1000, lambda folder: make_line(folder, **COILS)),
    "Belt: the same at 250000 baud": (1000, lambda folder: make_line(folder, bus=BUS, **COILS)),
    "Belt: two boards, 115200 baud": (1000, lambda folder: belt(folder, outlet=TWO_BOARDS, bus=SLOW_BUS)),
    "Belt: two boards, 250000 baud": (1000, lambda folder: belt(folder, outlet=TWO_BOARDS)),
    "Chute: three boards, 250000 baud": (2000, chute),
}
HEAD = "Line", "Rejects removed", "Good product lost", "Valve bus busy", "Control's CPU an item"


def pour(line, rate_hz, seed):
    """At random, and not touching. On a chute, their speeds spread as far as the line file allows."""
    config, chance, pieces = line.rig.config, random.Random(seed), []
    spread = config.line.speed_spread_percent / 100 if config.is_chute else 0
    belt_mm = line.belt_mm + 300
    while len(pieces) < SECONDS * rate_hz:
        belt_mm += chance.expovariate(rate_hz / config.line.speed_mm_s)
        across_mm = chance.uniform(5, VIEW.width_mm - 5)
        while any(math.hypot(belt_mm - each.belt_mm, across_mm - each.across_mm) < ITEM_MM for each in pieces[-30:]):
            belt_mm, across_mm = belt_mm + 0.01, chance.uniform(5, VIEW.width_mm - 5)
        outlet = "reject" if chance.random() < REJECT_SHARE else None
        pieces.append(
            line.put(Piece(belt_mm, across_mm, ITEM_MM / 2, outlet, slower_by=chance.uniform(-spread, spread)))
        )
    return pieces


def timed(function, spent_s):
    def call(*arguments):
        began_s = time.thread_time()
        result = function(*arguments)
        spent_s.append(time.thread_time() - began_s)
        return result

    return call


def sort(folder, rate_hz, make):
    """Returns the cells of its row, and the share of good product that it lost."""
    pieces, spent_s, busy_s, run_s = [], [], 0.0, 0.0
    for seed in SEEDS:
        line = Simulation(config := make(folder))
        line.machine.start()
        line.run(3)
        pieces += pour(line, rate_hz, seed)
        machine, traffic, began_s = line.machine, [], line.now_s
        machine.devices.tap(traffic.append)
        machine.step, machine.inspected = timed(machine.step, spent_s), timed(machine.inspected, spent_s)
        line.run(2 * SECONDS, until=lambda last=pieces[-1]: last.passed)
        line.run(0.05)
        gap_s = WireTime.of(config.buses["valves"]).gap_s
        busy_s += sum(each.ended_s - each.sent_s + gap_s for each in traffic if each.bus == "valves" and each.request)
        run_s += line.now_s - began_s
    rejects = sum(bool(piece.belongs_in) for piece in pieces)
    lost = len(losses(pieces)) / (len(pieces) - rejects)
    removed = f"{rejects - len(misses(pieces))} of {rejects}"
    return (
        removed,
        f"{100 * lost:.2f} %",
        f"{100 * busy_s / run_s:.0f} %",
        f"{1e6 * sum(spent_s) / len(pieces):.0f} µs",
    ), lost


def edge_errors_us(firmware, encoder_hz):
    """Against the board's own clock, while it takes one full plan after another."""
    bench, span = Bench(firmware, encoder_hz), TICKS_PER_S // 1800
    start, start_s = bench.in_ms(30)
    for plan in range(60):
        bench.run(max(start_s + (plan * MOST_SPANS * span) / TICKS_PER_S - 0.025 - bench.now_s, 0))
        first = plan * MOST_SPANS
        bench.plan(start + first * span, [(span, 1 << (first + n) % 24) for n in range(MOST_SPANS)])
    bench.run(0.05)
    opened_s = [time_s for time_s, _, on in bench.edges if on]
    assert len(opened_s) == 60 * MOST_SPANS
    return [1e6 * (time_s - start_s - n * span / TICKS_PER_S) for n, time_s in enumerate(opened_s)]


def main():
    with tempfile.TemporaryDirectory() as name:
        results = {title: sort(Path(name), *line) for title, line in LINES.items()}
        firmware = Firmware(Path(name))
        errors_us = {hz: edge_errors_us(firmware, hz) for hz in (0, 15_000, 30_000)}
    edges = [(f"{hz}", f"{len(each)}", f"{min(each):.0f} to {max(each):.0f} µs") for hz, each in errors_us.items()]
    tables = table(HEAD, [(title, *cells) for title, (cells, _) in results.items()])
    tables += "\n\n" + table(("Encoder counts a second", "Edges", "Off their times by"), edges)
    print(tables)
    rewrite("performance.md", "valve-board", tables)
    coils, _, _, boards, _ = (lost for _, lost in results.values())
    sys.exit(0 if boards <= coils / 2 else "Boards lose more than half of the good product that coils do.")


if __name__ == "__main__":
    main()
