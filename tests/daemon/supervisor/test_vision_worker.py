from types import SimpleNamespace
from unittest.mock import Mock

from sorter.daemon.supervisor.vision_worker import VisionWorker
from sorter.recipes.messages import RecipeState
from tests.lines import make_line


def state_with(model_key):
    return RecipeState(SimpleNamespace(choice="corn", model_key=model_key), None, None, None)


def test_a_restart_that_has_its_engine_to_build_again_gets_ever_more_time(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.daemon.supervisor.vision_worker.spawn", lambda *_: (Mock(), Mock()))
    worker, allowed_s = VisionWorker(make_line(tmp_path)), []
    for speaks in (True, False, False, True, False):
        worker.start()
        allowed_s.append(round(worker.child.due_s - worker.child.started_s))
        if speaks:
            worker.heard(SimpleNamespace(view=SimpleNamespace(whole_frame_s=0.02)), worker.child.started_s + 2)
        worker.kill(worker.child.due_s + 1)
    assert allowed_s == [3600, 30, 120, 480, 30]


def test_a_camera_that_cannot_get_the_first_ones_model_is_a_fault(tmp_path):
    worker, sent = VisionWorker(make_line(tmp_path)), []
    worker.child = SimpleNamespace(link=SimpleNamespace(send=sent.append), error=None)
    worker.recipe_state = state_with("newer")
    worker.follow(state_with("older"))
    assert [each.verb for each in sent] == ["recipe-use"] and not worker.child.error
    worker.is_following = False
    worker.follow(state_with("older"))
    assert len(sent) == 1 and "Apply the recipe again" in str(worker.child.error)
