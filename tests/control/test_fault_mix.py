"""Random mixes of faults and commands, on a supplied clock. SORTER_MIXES=2000 searches further than CI does."""

import math
import os
import random
from dataclasses import replace

import pytest
import tomlkit

from sorter.config.line import load_line
from sorter.control.machine import Machine, Phase
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.core.status import State
from sorter.devices.profiles import load_profiles
from sorter.virtual import rig_faults
from sorter.virtual.line_file import panel
from sorter.virtual.product.feeder import Feeder, FeedItem
from tests.control.simulation import DRIVE_KEYS, ENCODER_KEYS, VIEW, Simulation
from tests.lines import write_line
from tests.valve_board.lines import BUS, COUNTED_BY_IT, TWO_BOARDS

CHUTE_MM, RATE_HZ = 140, 60
ON_THE_RIG = {
    "valve bus": rig_faults.cut_valve_bus,
    "motion bus": lambda rig, on, now_s: setattr(rig.wires["motion"], "cut", on),
    "noise": rig_faults.corrupt_frames,
    "trip": rig_faults.trip_drive,
    "jam": rig_faults.jam,
    "encoder": rig_faults.kill_encoder,
    "air": rig_faults.lose_air,
}
TROUBLES = [*ON_THE_RIG, "blind", "slow vision", "control"]
NO_VALVES = {"valve bus", "air", "control"}
LATE_S = {"air": 0.15, "motion bus": 0.15, "encoder": 0.15}
"""For how long a pulse may fail and still be counted as an ejection."""
COMMANDS = ["stop", "drain", "speed", "reset", "start", "start"]


class Dead:
    """Stands in for a machine whose process has gone, with no supervisor to take over."""

    def __init__(self, machine):
        self.counts = machine.counts

    def step(self, now_s):
        return math.inf


class Mix(Simulation):
    """Feeds and looks as it goes. Like the real one, its vision knows only where control thinks the belt is."""

    def __init__(self, folder, seed, boards):
        self.random = rng = random.Random(seed)
        path = write_line(
            folder,
            line={"speed_mm_s": rng.choice([200, 300, 600])},
            drive=rng.choice(list(DRIVE_KEYS.values())[:4]),
            encoder=COUNTED_BY_IT if boards and seed % 2 else rng.choice(list(ENCODER_KEYS.values())),
            outlet=TWO_BOARDS if boards else {"profile": rng.choice(["coils", "icpdas-m7000"])},
            bus=BUS if boards else {},
        )
        tables = panel(rng.choice(["level", "on-off", "none"]), CHUTE_MM + 30)
        path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | tables))
        self._feeder = Feeder([FeedItem(5, None), FeedItem(5, "reject")], 0.2, VIEW.width_mm, seed)
        self.troubles, self.story, self.inspected, self.waiting = set(), [], set(), []
        self.since_s, self.unnoticed = {}, []
        self.helpless = []
        """From when to when nothing could be ejected."""
        self.may_move, self.told_to_stop_s = False, 0.0
        self._drop_s = self._look_s = 0.0
        self._frontier_mm = -math.inf
        self._totals = None
        super().__init__(load_line(path))

    def switch(self, trouble, on):
        if on == (trouble in self.troubles):
            return
        if trouble == "encoder" and not self._could_be_noticed(on):
            return
        self.story.append((round(self.now_s, 3), trouble, on))
        self.since_s[trouble] = self.now_s
        if on and trouble in LATE_S:
            self.unnoticed.append((self.now_s, self.now_s + LATE_S[trouble]))
        was_helpless = bool(self.troubles & NO_VALVES)
        self.troubles ^= {trouble}
        if trouble in ON_THE_RIG:
            ON_THE_RIG[trouble](self.rig, on, self.now_s)
        elif trouble == "control" and on:
            self.machine, self._orphaned_at_mm = Dead(self.machine), self.belt_mm
            self._halted()
        elif trouble == "control":
            counts = replace(self.machine.counts, on_the_way=0)
            counts.leaked_mm += self.belt_mm - self._orphaned_at_mm  # The supervisor estimates this.
            counts.lost += self.machine.counts.on_the_way
            self.machine = Machine(self._config, load_profiles(self._config), VIEW, self.ports, counts)
            self._frontier_mm = -math.inf
        if self.troubles & NO_VALVES and not was_helpless:
            self.helpless.append([self.now_s, math.inf])
        elif was_helpless and not self.troubles & NO_VALVES:
            self.helpless[-1][1] = self.now_s

    def _could_be_noticed(self, on):
        """An encoder that skips a poll or two, or fails and returns in a ramp, cannot be told from the belt itself."""
        if on:
            self._died_at_mm = self.belt_mm
            sorting = self.may_move and self.rig.driven and not self.troubles
            self._died_at_speed = sorting and self.speed_mm_s > 0.9 * self.aimed_mm_s
            return self._died_at_speed or not (self.rig.driven or self.speed_mm_s or self.may_move)
        if self.may_move:
            return self._died_at_speed and self.rig.driven and self.now_s > self.since_s["encoder"] + 0.08
        return self.belt_mm == self._died_at_mm or ("control" not in self.troubles and "jam" in self.codes)

    @property
    def aimed_mm_s(self):
        return self.machine.conveyor.allowed_mm_s

    def command(self, verb):
        if "control" in self.troubles:
            return
        self.story.append((round(self.now_s, 3), verb))
        if verb == "stop":
            self.machine.stop(self.now_s)
        elif verb == "reset":
            self.machine.reset()
        elif verb == "speed":
            self.machine.conveyor.set_speed(self.random.uniform(150, 600))
        elif not self.machine.start(State.DRAINING if verb == "drain" else State.RUNNING):
            self.may_move = True

    def _halted(self):
        if self.may_move:
            self.may_move, self.told_to_stop_s, self._died_at_speed = False, self.now_s, False

    @property
    def feed_share(self):
        return self.rig.feed_share * (
            self.rig.drive.enabled if self._config.feeder else self.rig.driven and self.may_move
        )

    def _look(self):
        """The simulation calls this at every step."""
        if self.now_s >= self._drop_s:
            self._drop_s = self.now_s + self._feeder.wait_s(RATE_HZ)
            supplied = self._config.feeder or getattr(self.machine, "state", None) is State.RUNNING
            fed = supplied and self.random.random() < self.feed_share
            if fed and (piece := self._feeder.drop(self.belt_mm + CHUTE_MM)):
                self.rig.put(piece)
                self.pieces.append(piece)
                self.waiting.append(piece)
        if "control" not in self.troubles:
            if self.machine.phase not in (Phase.STARTING, Phase.RUNNING):
                self._halted()
            if self.now_s >= self._look_s:
                self._look_s = self.now_s + (1.0 if "slow vision" in self.troubles else 0.1)
                self._check()
                if "blind" not in self.troubles and self.machine.track.knows(self.now_s):
                    self._inspect()

    def _inspect(self):
        believed_mm = self.machine.track.at(self.now_s).belt_mm
        off_mm = believed_mm - self.belt_mm
        from_mm, to_mm = max(self._frontier_mm, believed_mm - VIEW.length_mm / 2), believed_mm + VIEW.length_mm / 2 - 20
        if to_mm < from_mm + 10:
            return
        # An item is found if half of it is new.
        due = [piece for piece in self.waiting if from_mm - 5 <= piece.belt_mm + off_mm < to_mm]
        self.waiting = [piece for piece in self.waiting if piece.belt_mm + off_mm >= to_mm]
        self.inspected |= set(map(id, due))
        self._frontier_mm = to_mm
        verdicts = [Verdict(Place(p.belt_mm + off_mm, p.across_mm, 10, 10), p.belongs_in, "") for p in due]
        self.machine.inspected(GradedStretch(from_mm, to_mm, verdicts), self.now_s)

    def _check(self):
        counts = self.machine.counts
        totals = (counts.seen, counts.accepted, counts.ejected["reject"], counts.missed, counts.lost, counts.leaked_mm)
        assert all(now >= before for now, before in zip(totals, self._totals or totals, strict=True)), repr(self.story)
        self._totals = totals
        if not self.may_move and self.now_s > self.told_to_stop_s + 1.6:
            assert not self.rig.driven and not self.feed_share, repr(self.story)

    def was_helpless(self, time_s):
        return any(from_s <= time_s <= to_s + 0.15 for from_s, to_s in self.helpless)

    def was_noticed(self, time_s):
        return not any(from_s <= time_s <= to_s for from_s, to_s in self.unnoticed)

    def calm_down(self):
        for trouble in sorted(self.troubles - {"control", "encoder"}):
            self.switch(trouble, False)
        if "control" in self.troubles:
            self.run(2)  # As long as the supervisor takes.
            self.switch("control", False)
        self.switch("encoder", False)
        while "encoder" in self.troubles:
            self.command("reset" if self.machine.fault else "start")
            self.run(0.3)
            self.switch("encoder", False)

    def get_going(self):
        for _ in range(40):
            self.command("reset" if self.machine.fault else "start")
            self.run(0.3)
            if self.machine.state is State.RUNNING:
                return
        pytest.fail(f"It did not recover: {self.codes}, after {self.story}")


MIXES = int(os.environ.get("SORTER_MIXES", "12"))


@pytest.mark.parametrize(
    ("seed", "boards"), [*((seed, False) for seed in range(MIXES)), *((seed, True) for seed in range(MIXES // 3))]
)
def test_under_any_mix_nothing_passes_unseen_every_item_is_counted_and_the_line_ends_safe(tmp_path, seed, boards):
    line = Mix(tmp_path, seed, boards)
    rng = line.random
    for _ in range(2):
        line.get_going()
        line.run(rng.uniform(0.2, 3))
        for _ in range(rng.randint(1, 5)):
            if rng.random() < 0.3:
                line.command(rng.choice(COMMANDS))
            elif ending := sorted(line.troubles - {"control"}) * (rng.random() < 0.4):
                line.switch(rng.choice(ending), False)
            else:
                line.switch(rng.choice(TROUBLES), True)
            line.run(rng.choice([0.02, 0.2, 1, 3]) * rng.uniform(0.5, 1.5))
        if line.troubles - {"noise", "slow vision", "trip"} and rng.random() < 0.5:
            line.run(12, until=lambda: not line.rig.driven and not line.speed_mm_s)
            assert not line.speed_mm_s, repr(line.story)
        line.calm_down()

    line.get_going()
    fed_before = len(line.pieces)
    line.run(1)
    line.command("drain")
    line.run(30, until=lambda: line.machine.at_rest)
    counts, story = line.machine.counts, (line.story, line.codes)
    assert line.machine.state is State.STOPPED and len(line.pieces) > fed_before, repr(story)
    assert not (line.rig.driven or line.speed_mm_s or line.feed_share or line.air_is_on), repr(story)
    assert counts.seen == len(line.inspected) and counts.on_the_way == 0 and all(p.passed for p in line.pieces), repr(
        story
    )

    rode_on = [piece for piece in line.pieces if not piece.landed_in]
    unseen = [piece for piece in rode_on if id(piece) not in line.inspected]
    assert all(line.was_helpless(piece.passed_s) for piece in unseen), repr(story)
    assert counts.leaked_mm or not any(line.was_noticed(piece.passed_s) for piece in unseen), repr(story)
    let_through = [p for p in rode_on if p.belongs_in and id(p) in line.inspected and line.was_noticed(p.passed_s)]
    assert len(let_through) <= counts.missed + counts.lost, repr(story)
