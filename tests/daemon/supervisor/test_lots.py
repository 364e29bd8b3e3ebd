import hashlib
import os
import signal
from types import SimpleNamespace

import pytest

from sorter.core.counts import Counts
from sorter.core.errors import Fault, InputError
from sorter.core.status import State, Status
from sorter.daemon.supervisor.lot_commands import LotCommands
from sorter.ipc.client import ask
from sorter.store.events import Used
from sorter.store.reports.report import LotSelection, read_report
from tests.lines import sorter_json
from tests.store.bench import wait_until
from tests.store.reports.shift import used


class LotBench:
    """`LotCommands`, with a store and a caller that only take notes."""

    def __init__(self):
        self.lot, self.unsaved_lot_changes, self.recorded, self.answers = {"id": 7}, 0, [], []
        self.record, self.add_time = self.recorded.append, lambda state, fault: None
        self.lots, self.counts = LotCommands(dict, lambda: self.record("allowance")), Counts()

    def begin_lot(self, counts):
        self.unsaved_lot_changes += 1
        self.record("cut")

    def step(self, now_s=0, seen=0, on_the_way=0, recipe=None):
        self.counts = Counts(seen=seen, on_the_way=on_the_way)
        self.lots.step(self, now_s, Status(State.RUNNING, None, [], self.counts, 0), recipe)

    def ask(self, command, **arguments):
        request = SimpleNamespace(command=command, arguments=arguments, who="ana", answer=self.answers.append)
        self.lots.change(self, request, self.counts)


def test_a_lot_records_only_the_recipes_that_judged_its_items():
    bench = LotBench()
    for seen, on_the_way, name in [(0, 0, "idle"), (10, 10, "a"), (20, 10, "b"), (25, 10, "b"), (28, 10, "c")]:
        bench.step(0, seen, on_the_way, used(name))
    bench.ask("lot-end")
    bench.step(0, 40, 5, used("c"))
    bench.step(0, 40, 0, used("d"))
    bench.ask("lot-end")
    bench.step(0, 41, 1, used("c"))
    told = [each.recipe if isinstance(each, Used) else each for each in bench.recorded if type(each) in (Used, str)]
    assert told == ["a", "b", "c", "cut", "allowance", "b", "c", "cut", "allowance", "c"]


def test_a_command_is_answered_once_it_is_saved_or_the_disk_has_had_its_time():
    bench = LotBench()
    bench.ask("lot-end", lot=7)
    bench.step(1)
    assert not bench.answers
    with pytest.raises(Fault, match="no longer the open one"):
        bench.ask("lot-end", lot=7)
    assert bench.recorded.count("cut") == 1
    bench.step(4)
    assert bench.answers == [{}]


@pytest.mark.parametrize(
    "arguments",
    [
        *({"name": name} for name in (None, " ", 5, "x" * 101, "a\nb", "\udcff")),
        *({"name": "A", "item_g": grams} for grams in (0, -1, float("nan"), "3", True, 10**400)),
        {"name": "A", "operator": ["ana"]},
    ],
)
def test_a_bad_name_or_weight_is_refused_and_the_open_lot_stays(arguments):
    bench = LotBench()
    with pytest.raises(InputError):
        bench.ask("lot-start", **arguments)
    assert not bench.recorded


def test_lots_changed_on_a_running_belt_hold_each_item_once_and_outlast_a_killed_daemon(line, recorded):
    path = line.config.source.path
    for piece in recorded[1].pieces:
        line.rig.put(piece)
    recipe = path.parent / "corn.toml"
    recipe.write_text(f"item_g = 0.5\n{recipe.read_text()}")
    with line.daemon() as daemon:
        line.status(lambda now: now["state"] == "stopped")
        line.command("lot", "start", "First", "--operator", "Ana", "--item-g", "0.3")
        line.status(lambda now: ask(path, "start"))
        line.status(lambda now: now["counts"]["accepted"] >= 3 and ask(path, "lot-start", name="Second")["lot_saved"])
        line.run_to(640)
        line.status(lambda now: ask(path, "stop"))
        counts = line.status(lambda now: not now["moving"])["counts"]
        assert "no. 2 has ended" in line.command("lot", "end").stdout
        os.killpg(daemon.pid, signal.SIGKILL)
        wait_until(lambda: daemon.poll() is not None)
    first, second = read_report(path.parent / "data/store", LotSelection(days=(None, None)), "")["lots"]
    assert first["items"] + second["items"] == counts["seen"] - counts["on_the_way"]
    assert first["accepted"] + second["accepted"] == counts["accepted"]
    for lot in (first, second):
        gone = lot["accepted"] + lot["outlets"]["reject"]["commanded"] + lot["missed"]
        assert 0 < gone == lot["items"] - lot["lost"] == sum(each["items"] for each in lot["classes"].values())
        assert lot["running_s"] > 0 == lot["on_the_way"]
    assert first["operator"] == "Ana" and first["accepted_kg"] == pytest.approx(0.0003 * first["accepted"])
    [only] = second["recipes"]
    assert (only["recipe"], only["model"], second["item_g"]) == ("corn", "drawn-corn", 0.5)
    assert hashlib.sha256(recipe.read_bytes()).hexdigest()[:12] == only["recipe_hash"]
    assert sorter_json("report", "--config", path)["lots"] == [second]
