import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from sorter.core.errors import Fault
from sorter.ipc.client import ask
from sorter.recipes.client import Recipes
from sorter.recipes.messages import BUSY
from sorter.recording.recent.reader import Recent
from tests.lines import make_line

WHITE = 'model = "drawn-corn"\nkeep_only = "white-waxy"\nspeed_mm_s = 90\n'


def call(line, function, *arguments):
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(function, *arguments)
        line.serve(result.done)
    return result.result()


def stopped(status):
    return status["state"] == "stopped"


def test_a_choice_is_recorded_outlasts_vision_and_the_daemon_and_can_be_undone(line, tmp_path):
    (tmp_path / "white.toml").write_text(WHITE)
    with line.daemon() as daemon:
        vision = line.status(stopped)["pids"]["vision"]
        assert 'The recipe is "white"' in line.command("recipe", "use", "White").stdout
        line.status(lambda status: status["set_speed_mm_s"] == 90)
        (tmp_path / "white.toml").write_text("half edited")
        os.kill(vision, signal.SIGKILL)
        status = line.status(lambda status: status["engine"] and status["pids"]["vision"] != vision)
        assert status["recipe"]["name"] == "white" and call(line, Recipes(line.config).text) == WHITE
        daemon.terminate()
        line.finish()
    changes = json.loads(line.command("history", "--json").stdout)["changes"]
    assert ("recipe", "corn", "white") in [(each["what"], each["old"], each["new"]) for each in changes]

    (tmp_path / "white.toml").write_text(WHITE)
    with line.daemon("--start"):
        status = line.status(lambda status: status["counts"]["seen"] > 5)
        assert (status["recipe"]["name"], status["set_speed_mm_s"]) == ("white", 90)
        recent = call(line, Recent.of, line.config.source.path)
        assert recent.png(recent.newest).startswith(b"\x89PNG")
        found = json.loads(line.command("recipe", "preview", "corn", "--json").stdout)
        assert found["more_ejected_percent"] < 0 and {each["outlet"] for each in found["changed"]} == {None}
        assert call(line, Recipes(line.config).undo)["recipe"]["name"] == "corn"
        line.status(lambda status: status["set_speed_mm_s"] == 150)


def test_a_change_from_a_stale_view_is_refused_and_an_undo_goes_back_to_the_speed_that_was_set(line):
    recipes = Recipes(line.config)
    with line.daemon():
        first = line.status(stopped)["recipe"]["version"]
        line.command("speed", "120")
        line.status(lambda status: status["set_speed_mm_s"] == 120)
        second = call(line, recipes.use, "corn", WHITE, first)["recipe"]["version"]
        line.status(lambda status: status["set_speed_mm_s"] == 90)
        for stale in ((recipes.use, "corn", f"{WHITE}confidence = 0.9", first), (recipes.undo, first)):
            with pytest.raises(Fault, match="changed from elsewhere"):
                call(line, *stale)
        assert call(line, recipes.text) == WHITE
        assert call(line, recipes.undo, second)["recipe"]["version"] == first
        assert line.status(lambda status: status["set_speed_mm_s"] != 90)["set_speed_mm_s"] == 120


def test_a_line_that_cannot_eject_everything_is_taught_as_it_is_cleaned(line):
    path, recipes = line.config.source.path, Recipes(line.config)
    path.write_text(path.read_text().replace("[line]", "[line]\nmost_open_valves = 4"))
    with line.daemon():
        line.status(stopped)
        assert call(line, recipes.teach, "beans", "good")["teaching"] == {"set": "beans", "class": "good"}
        line.status(lambda status: any("reaches the good bin" in alarm["fact"] for alarm in status["alarms"]))
        with pytest.raises(Fault, match="Take the good bin away"):
            call(line, ask, path, "start")
        call(line, ask, path, "clean")
        line.serve(lambda: any((path.parent / "data/crops/beans/good").glob("*.png")))
        assert line.status()["counts"]["seen"] == 0


def test_a_change_that_follows_another_at_once_waits_for_its_turn(tmp_path):
    replies = [Fault(BUSY), Fault(BUSY), {"change": 2, "changes": [{"number": 2, "refusal": "", "warnings": []}]}]

    def daemon(line, verb):
        if isinstance(reply := replies.pop(0), Fault):
            raise reply
        return reply

    assert Recipes(make_line(tmp_path), daemon).end_trial()["change"] == 2
