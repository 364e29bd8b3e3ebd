import io
import json

import numpy as np
import pytest

from sorter.config.line import load_line
from sorter.core.errors import Fault, InputError
from sorter.core.files import write_whole
from sorter.core.images import write_image
from sorter.engine.shipped import shipped_models
from sorter.grade.library import Library
from sorter.grade.models import Models
from sorter.pipeline.product import load_routed_model
from sorter.recipes import upload
from sorter.recipes.client import Recipes
from sorter.recipes.crops import Crops
from tests.lines import make_line, write_line

WHITE = 'model = "drawn-corn"\nkeep_only = "white-waxy"\n'


def test_with_no_daemon_a_choice_is_checked_saved_and_undone_step_by_step(tmp_path):
    recipes = Recipes(config := make_line(tmp_path, outlet={"max_speed_mm_s": 500}))
    first = recipes.text()
    with pytest.raises(InputError, match=r"corn.toml:3: speed_mm_s: The drive and the outlets allow"):
        recipes.use("corn", f"{WHITE}speed_mm_s = 501")
    recipes.use("CORN", f"\ufeff{WHITE}".replace("\n", "\r\n"))
    recipes.use("corn-kernels")
    assert load_routed_model(config)[1].names == ("broken", "whole", "foreign")
    assert sorted(path.name for path in tmp_path.glob("*.toml*")) == ["corn.toml", "corn.toml.bak", "line.toml"]
    for text in (WHITE, first):
        recipes.undo()
        assert recipes.in_force() == ("corn", tmp_path / "corn.toml", text)
    with pytest.raises(InputError, match="no change of recipe to undo"):
        recipes.undo()


@pytest.mark.parametrize("other", ["white", "corn-kernels"])
def test_an_undo_brings_back_the_recipe_that_was_saved_over(tmp_path, other):
    recipes = Recipes(make_line(tmp_path))
    (tmp_path / "white.toml").write_text(WHITE)
    first, before = recipes.text(), recipes.text(other)
    recipes.use(other.upper(), first)
    assert recipes.text(other) == first != before
    recipes.undo()
    assert recipes.in_force().name == "corn" and recipes.text(other) == before


def test_changes_that_an_earlier_release_recorded_can_be_undone(tmp_path):
    recipes = Recipes(make_line(tmp_path))
    record = {"version": 1, "line_recipe": "corn.toml", "name": "corn", "earlier": [["white", WHITE]]}
    write_whole(tmp_path / "data/recipe.json", json.dumps(record).encode())
    recipes.use("corn-kernels")
    assert [recipes.undo()["recipe"]["name"] for _ in range(2)] == ["corn", "white"]


def test_a_recipe_is_removed_unless_the_line_needs_it(tmp_path):
    recipes = Recipes(make_line(tmp_path))
    recipes.use("white", WHITE)
    with pytest.raises(Fault, match="is in force"):
        recipes.remove("White")
    for name in ("corn", "corn-kernels"):
        with pytest.raises(InputError, match="so it stays"):
            recipes.remove(name)
    recipes.use("corn")
    recipes.remove("White")
    assert "white" not in recipes.library.recipes() and (tmp_path / "white.toml.bak").read_text() == WHITE


def test_editing_the_line_file_overrules_the_choice_and_a_lost_choice_is_never_guessed(tmp_path):
    Recipes(config := make_line(tmp_path)).use("white", WHITE)
    (tmp_path / "white.toml").rename(tmp_path / "other.toml")
    with pytest.raises(InputError, match=r'recipe.json: There is no recipe "white"'):
        Library(config).chosen()
    assert Library(load_line(write_line(tmp_path, line={"recipe": "other.toml"}))).chosen().name == "other"
    (tmp_path / "data/recipe.json").write_text('{"version": 2}')
    with pytest.raises(InputError, match="newer version"):
        Library(config).chosen()
    (tmp_path / "data/recipe.json").write_text("{")
    with pytest.raises(InputError, match="is damaged"):
        Library(config).chosen()
    Recipes(config).use("corn")
    assert Library(config).chosen().name == "corn"


def test_a_recipe_that_lies_elsewhere_is_never_written_to(tmp_path):
    (elsewhere := tmp_path / "beans").mkdir()
    (elsewhere / "model.onnx").symlink_to(shipped_models()["drawn-corn"] / "model.onnx")
    (elsewhere / "recipe.toml").write_text(text := WHITE.replace("drawn-corn", "model.onnx"))
    recipes = Recipes(make_line(tmp_path / "line", line={"recipe": "../beans/recipe.toml"}))
    recipes.use("beans", recipes.text() + "confidence = 0.9\n")
    assert (elsewhere / "recipe.toml").read_text() == text and recipes.in_force().path == tmp_path / "line/beans.toml"


def test_a_recipe_with_no_model_is_brought_in_and_edited_like_any_other(tmp_path):
    (elsewhere := tmp_path / "rice.toml").write_text(text := 'model = "none"\n')
    recipes = Recipes(make_line(tmp_path / "line", line={"recipe": "../rice.toml"}))
    assert recipes.text() == text
    assert recipes.bring_in(elsewhere.rename(tmp_path / "basmati.toml")) == ("basmati", text)


@pytest.mark.parametrize(
    "name", ["../up", "a/b", "a\\b", "..", ".hidden", "", " ", "a\0b", "a\nb", "\ud800", "x" * 49, 7]
)
def test_a_name_never_leads_out_of_its_folder(tmp_path, name):
    config = make_line(tmp_path)
    for call in (
        lambda: Library(config).draft(name, WHITE),
        lambda: Crops(config).remove(name),
        lambda: Crops(config).batch("beans", name),
        lambda: upload.install_model(config, str(name) if name != 7 else ".onnx", io.BytesIO()),
    ):
        with pytest.raises(InputError, match="name"):
            call()


def test_a_recipe_does_not_replace_the_line_file(tmp_path):
    with pytest.raises(InputError, match=r"line.toml: is there already, and is no recipe"):
        Recipes(make_line(tmp_path)).use("LINE", WHITE)


def test_an_uploaded_model_is_checked_and_replaces_none(tmp_path, monkeypatch):
    config, content = make_line(tmp_path), (shipped_models()["corn-kernels"] / "model.onnx").read_bytes()
    with pytest.raises(InputError, match=r"^beans.onnx: is not an ONNX model"):
        upload.install_model(config, "beans", io.BytesIO(content[:5000]))
    write_whole(tmp_path / "models/Beans/model.onnx", b"an earlier one")
    for path in ("beans/Broken/1", "beans/whole/2", "beans/foreign/3", "peas/whole/4"):
        write_image(tmp_path / f"data/crops/{path}.png", np.zeros((64, 64, 3), np.uint8))
    installed = upload.install_model(config, "beans.ONNX", io.BytesIO(content))
    assert installed[:2] == ("models/beans-2/model.onnx", ("broken", "whole", "foreign"))
    Recipes(config).use("beans", installed.recipe)
    assert load_routed_model(config)[1].outlets == ("reject",) * 3
    monkeypatch.setattr(upload, "LARGEST_MODEL_MB", 0.1)
    with pytest.raises(InputError, match="over the limit"):
        upload.install_model(config, "large", io.BytesIO(content))
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["Beans", "beans-2"]
    assert len(list((tmp_path / "models/beans-2/check_frames").iterdir())) == 3


def test_a_model_is_removed_only_once_no_recipe_uses_it(tmp_path):
    models, library = Models(config := make_line(tmp_path)), Library(config)
    write_whole(tmp_path / "models/beans/model.onnx", b"")
    for text in (WHITE, f"{WHITE}a mistake"):
        (tmp_path / "white.toml").write_text(text.replace("drawn-corn", "models/beans/model.onnx"))
        with pytest.raises(Fault, match='"white" uses this model'):
            models.remove("models/beans/model.onnx", list(library.recipes().values()))
    library.remove(library.find("white"))
    models.remove("models/beans/model.onnx", list(library.recipes().values()))
    assert not models.all()


def test_a_full_folder_of_models_takes_no_new_one_but_still_gives_one_that_it_has(tmp_path, monkeypatch):
    config = make_line(tmp_path)
    monkeypatch.setattr(upload, "_check_apart", lambda *arguments: (("good", "bad"), None))
    monkeypatch.setattr(upload, "ROOM_MB", 0.002)
    for content in (b"a", b"b", b"a"):
        installed = upload.install_model(config, "beans", io.BytesIO(1000 * content))
    assert installed.model == "models/beans/model.onnx"
    with pytest.raises(InputError, match=r"The models fill their 0.002 MB. Delete .*models"):
        upload.install_model(config, "beans", io.BytesIO(b"c"))
    assert sorted(path.name for path in (tmp_path / "models").iterdir()) == ["beans", "beans-2"]
