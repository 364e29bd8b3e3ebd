import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sorter.daemon.store_process import StoreBatch, StoreSettings, StoreWriter
from sorter.daemon.supervisor import storage as storage_module
from sorter.store.events import Changed, Described, Stamp
from sorter.store.reserve import Reserve, Unsaved
from sorter.store.totals import AT_RISK_MM, AT_RISK_MM_S, flatten
from sorter.store.writer import RunProgress
from tests.lines import make_line, sorter_json
from tests.store.bench import StoreBench, adds_up, counts_after, history, process_state, sample, wait_until


@pytest.fixture
def open_bench(tmp_path):
    benches = []

    def open_bench(**tables):
        benches.append(StoreBench(make_line(tmp_path, **tables)))
        return benches[-1]

    yield open_bench
    for bench in benches:
        if process_state(bench.storage.pid) != "Z":
            os.kill(bench.storage.pid, signal.SIGKILL)


@pytest.fixture
def bench(open_bench):
    bench = open_bench()
    bench.catch_up()
    return bench


@pytest.fixture
def patient_close(monkeypatch):
    monkeypatch.setattr(storage_module, "_CLOSE_WITHIN_S", 60)


def test_close_saves_a_backlog_and_the_next_run_loses_what_was_on_the_way(open_bench, patient_close):
    first = open_bench()
    for number in range(1000):
        first.storage.record(Changed("test", "speed", None, number))
    first.storage.close(counts_after(5))
    assert process_state(first.storage.pid) == "Z" and len(history(first.folder)["changes"]) == 1000

    second = open_bench()
    second.storage.close(counts_after(1))
    counts = second.storage.lot["counts"]
    assert (counts["seen"], counts["lost"], counts["on_the_way"]) == (66, 3, 3) and adds_up(counts)


def test_a_store_killed_at_random_moments_loses_nothing_and_repeats_nothing(bench):
    chance = random.Random(0)
    for _ in range(8):
        pid = bench.storage.pid
        for _ in range(chance.randrange(1, 30)):
            bench.storage.record(sample())
            bench.step(pause_s=chance.uniform(0, 0.03))
        os.kill(pid, signal.SIGKILL)
        bench.run_until(lambda pid=pid: bench.storage.pid != pid, step_s=0.1)
        assert bench.codes & {"store-lost", "disk-frozen"}
        assert adds_up(history(bench.folder)["lot"]["counts"])
    bench.finish()


def test_a_suspended_store_raises_the_alarm_and_is_replaced(bench):
    pid = bench.storage.pid
    os.kill(pid, signal.SIGSTOP)
    bench.run_until(lambda: bench.codes == {"disk-frozen"}, step_s=0.25)
    assert bench.storage.pid == pid
    bench.run_until(lambda: bench.storage.pid != pid, step_s=0.25)
    bench.catch_up()
    assert bench.codes == {"store-lost"} and process_state(pid) == "Z"
    bench.run_until(lambda: not bench.codes, step_s=0.1)
    bench.finish()


def test_close_replaces_a_suspended_store_to_save_the_last_counts(bench, patient_close):
    os.kill(bench.storage.pid, signal.SIGSTOP)
    bench.run_until(lambda: bench.codes, step_s=0.25)
    bench.storage.close(counts_after(1000))
    assert history(bench.folder)["lot"]["counts"]["seen"] == counts_after(1000).seen


def test_a_stall_of_the_supervisor_is_not_blamed_on_the_disk(bench):
    with bench.suspended():
        bench.step()
        bench.step(step_s=3600)
        assert not bench.codes


@pytest.mark.parametrize("limit_bytes", [0, 100_000])
def test_a_file_size_limit_counts_as_a_full_disk_and_loses_nothing(bench, limit_bytes):
    resource.prlimit(bench.storage.pid, resource.RLIMIT_FSIZE, (limit_bytes, resource.RLIM_INFINITY))
    bench.run_until(lambda: bench.codes)
    assert bench.codes == {"disk-full"}
    resource.prlimit(bench.storage.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    bench.run_until(lambda: not bench.codes)
    bench.finish()


def next_run(open_bench):
    bench = open_bench()
    bench.catch_up()
    return bench, {alarm.code: alarm.fact for alarm in bench.storage.alarms}


def test_after_a_power_cut_the_next_run_owns_up_to_the_belt_that_was_at_risk_once(open_bench, bench, patient_close):
    bench.storage.set_at_risk(600, 0)
    bench.catch_up()
    os.kill(bench.storage.pid, signal.SIGKILL)

    second, facts = next_run(open_bench)
    assert "600 mm of belt may have passed unsorted" in facts["power-cut"]
    os.kill(pid := second.storage.pid, signal.SIGKILL)
    second.run_until(lambda: second.storage.pid != pid, step_s=0.1)
    second.storage.acknowledge()
    second.catch_up()
    assert "power-cut" not in second.codes
    os.kill(second.storage.pid, signal.SIGKILL)

    third, facts = next_run(open_bench)
    assert not facts and third.storage.lot["counts"]["leaked_mm"] == 600


def test_a_lot_that_was_sorted_on_a_full_disk_outlasts_the_daemon(open_bench, bench, patient_close):
    resource.prlimit(bench.storage.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    bench.run_until(lambda: bench.codes)
    for _ in range(300):
        bench.storage.record(sample())
    bench.step()
    bench.storage.begin_lot(counts_after(100))
    bench.storage.record(Described("B-1042"))
    bench.storage.close(counts_after(300))

    second, facts = next_run(open_bench)
    assert list(facts) == ["unsaved-run"] and "missed 300 rejects" in facts["unsaved-run"]
    lot = second.storage.lot
    assert lot["name"] == "B-1042" and 200 <= lot["counts"]["missed"] <= 200 + second.steps and adds_up(lot["counts"])
    assert sum(gap["samples"] for gap in history(bench.folder)["gaps"]) == 300
    assert not Reserve(bench.folder).read()


def test_a_belt_that_nothing_stopped_is_taken_to_have_run_until_the_next_start(tmp_path):
    at_risk = {AT_RISK_MM: 300, AT_RISK_MM_S: 300}
    for token, wall_s, totals in (("first", 1000, at_risk), ("second", 1020, {})):
        keeper = StoreWriter(StoreSettings(tmp_path, token, 0, 1e9, 1))
        report = keeper.take(StoreBatch(RunProgress(Stamp(0, wall_s, True), totals, 0), [], hurry=False), 0)
        keeper.close()
    assert report.lot["counts"]["leaked_mm"] == 6300 and "6300 mm" in report.of_last_run[0].fact


def test_a_power_cut_while_the_reserve_is_written_leaves_what_it_held_before(tmp_path):
    reserve = Reserve(tmp_path)
    reserve.take_room()
    runs = [Unsaved("run", RunProgress(Stamp(n, n, True), flatten(counts_after(n)), 0), []) for n in (1, 2)]
    assert all(reserve.write([run]) for run in runs) and reserve.read() == runs[1:]
    with (tmp_path / "reserve").open("r+b") as file:
        file.seek(40)
        file.write(b"torn")
    assert reserve.read() == runs[:1]


def test_a_damaged_database_is_kept_and_nothing_is_lost_once_it_is_moved_aside(tmp_path, open_bench):
    (tmp_path / "data/store").mkdir(parents=True)
    (tmp_path / "data/store/store.db").write_bytes(b"rubbish" * 1000)
    bench = open_bench()
    bench.run_until(lambda: bench.codes)
    assert bench.codes == {"store-damaged"} and bench.storage.lot is None
    bench.folder.rename(tmp_path / "aside")
    bench.run_until(lambda: not bench.codes)
    bench.finish()
    assert (tmp_path / "aside/store.db").read_bytes() == b"rubbish" * 1000


def test_a_data_folder_that_cannot_be_made_is_named(tmp_path, open_bench):
    (tmp_path / "data").touch()
    bench = open_bench()
    bench.run_until(lambda: bench.codes)
    assert bench.codes == {"cannot-store"} and "Not a directory" in bench.storage.alarms[0].fact
    (tmp_path / "data").unlink()
    bench.catch_up()
    bench.finish()


def test_a_folder_moved_from_under_a_running_store_is_made_anew(bench, tmp_path):
    bench.folder.rename(tmp_path / "aside")
    bench.catch_up()
    bench.catch_up()
    assert history(bench.folder)["lot"]["counts"]["seen"] >= bench.saved_seen


def test_a_step_of_the_wall_clock_is_reported_and_changes_no_order_or_duration(bench, monkeypatch):
    wall_s = storage_module.wall_s
    monkeypatch.setattr(storage_module, "wall_s", lambda: wall_s() - 86_400)
    bench.run_until(lambda: bench.codes)
    assert bench.codes == {"clock-stepped"} and "-86400 s" in bench.storage.alarms[0].fact
    bench.run_until(lambda: not bench.codes, step_s=0.25)
    bench.finish()
    newest, *_, oldest = history(bench.folder)["changes"]
    assert newest["time"] < oldest["time"] and 0 < newest["at_s"] - oldest["at_s"] < 3600


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_suspended_store_does_not_outlive_the_daemon(tmp_path, ending):
    command = [sys.executable, "-m", "tests.store.disks", "daemon", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as daemon:
        pid = int(daemon.stdout.readline())
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: process_state(pid) == "T")
        time.sleep(0.1)
        daemon.send_signal(ending)
        daemon.communicate(timeout=30)
    wait_until(lambda: process_state(pid) == "Z")
    assert adds_up(history(tmp_path / "data/store")["lot"]["counts"])


def keeper_steps(folder, counts_at):
    """Twenty steps a second on a supplied clock. Gives what each report calls saved, and the keeper."""
    keeper, saved_s = StoreWriter(StoreSettings(folder, "run", 0, 1e9, 1)), []
    for step in range(205):
        progress = RunProgress(Stamp(step / 20, 0, True), flatten(counts_at(step)), 0)
        saved_s.append(keeper.take(StoreBatch(progress, [], hurry=False), step / 20).saved.stamp.run_s)
    return saved_s, keeper


def test_counts_are_saved_twice_a_second_and_once_more_when_the_supervisor_is_gone(tmp_path):
    saved_s, keeper = keeper_steps(tmp_path, counts_after)
    assert max(step / 20 - at_s for step, at_s in enumerate(saved_s)) < 0.5 and len(set(saved_s)) == 21
    keeper.close()
    assert history(tmp_path)["lot"]["counts"]["seen"] == counts_after(204).seen


def test_an_idle_line_does_not_wear_the_disk(tmp_path):
    saved_s, keeper = keeper_steps(tmp_path, lambda step: counts_after(1))
    keeper.close()
    assert set(saved_s) == {0}


def test_the_daemon_stores_its_counts_and_who_started_it(line, recorded):
    for piece in recorded[1].pieces:
        line.rig.put(piece)
    with line.daemon("--start") as daemon:
        line.run_to(200)
        line.command("stop")
        status = line.status(lambda now: now["lot"] and now["lot"]["counts"] == now["counts"] and not now["moving"])
        daemon.terminate()
        line.finish()
    found = sorter_json("history", "--config", line.config.source.path)
    assert found["lot"]["counts"] == status["counts"] and status["counts"]["seen"]
    assert [change["what"] for change in found["changes"]] == ["stop", "start"]
    assert "running" in [row["state"] for row in found["states"]]
