from types import SimpleNamespace

from sorter.daemon.supervisor.vision_worker import VisionWorker
from sorter.recipes.messages import RecipeState
from tests.lines import make_line


def state_with(model_key):
    return RecipeState(SimpleNamespace(choice="corn", model_key=model_key), None, None, None)


def test_a_camera_that_cannot_get_the_first_ones_model_is_a_fault(tmp_path):
    worker, sent = VisionWorker(make_line(tmp_path)), []
    worker.child = SimpleNamespace(link=SimpleNamespace(send=sent.append), error=None)
    worker.recipe_state = state_with("newer")
    worker.follow(state_with("older"))
    assert [each.verb for each in sent] == ["recipe-use"] and not worker.child.error
    worker.is_following = False
    worker.follow(state_with("older"))
    assert len(sent) == 1 and "Apply the recipe again" in str(worker.child.error)
