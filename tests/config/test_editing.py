import codecs
import io
import os
import select
from types import SimpleNamespace

import pytest

from sorter.commission.session import CalibrationSession, Options
from sorter.commission.technician import PROMPT, Technician
from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.core.errors import Fault

VALUES = {("camera", "mm_per_px"): 0.21, ("outlet", 0, "distance_mm"): 1234.5, ("outlet", 0, "reversed"): True}


def session_at(path, answers="\n\n\n"):
    return CalibrationSession(load_line(path), Technician(io.StringIO(), io.StringIO(answers)), Options())


@pytest.fixture
def path(tmp_path):
    (tmp_path / "line.toml").write_text(example_line("belt"))
    return tmp_path / "line.toml"


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda text: text.encode(),
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("[camera]", "[Camera]").replace("distance_mm", "Distance_MM").encode(),
    ],
)
def test_only_the_values_change_and_their_comments_keep_their_column(path, as_saved):
    path.write_bytes(before := as_saved(text := example_line("belt")))
    (session := session_at(path)).save(VALUES)
    text = text.replace("mm_per_px = 0.2\n", "mm_per_px = 0.21\n").replace("= 400   ", "= 1234.5")
    assert path.read_bytes() == as_saved(f"{text}reversed = true\n")
    assert session.backup.read_bytes() == before and session.config.outlets[0].distance_mm == 1234.5
    assert session.changes[1] == ("outlet.reject.distance_mm", 400, 1234.5)


def test_a_private_file_behind_a_link_stays_so_and_one_backup_holds_it_as_it_first_was(path):
    path.chmod(0o640)
    (link := path.with_name("link.toml")).symlink_to(path)
    (session := session_at(link)).save(VALUES)
    session.save({("outlet", 0, "reversed"): None})
    (backup,) = path.parent.glob("*.bak")
    assert link.is_symlink() and "reversed" not in path.read_text() and backup.read_text() == example_line("belt")
    assert {each.stat().st_mode & 0o777 for each in (path, backup)} == {0o640}


@pytest.mark.parametrize(
    ("values", "answers", "message"),
    [
        ({("outlet", 0, "distance_mm"): -3}, "yes\n", "would not load"),
        (VALUES, "no\n", "not saved"),
        (VALUES, "", "ended"),
    ],
)
def test_what_would_not_load_or_was_not_agreed_to_is_not_written(path, values, answers, message):
    with pytest.raises(Fault, match=message):
        session_at(path, answers).save(values)
    assert path.read_text() == example_line("belt") and list(path.parent.iterdir()) == [path]


def test_an_edit_by_somebody_else_is_never_lost(path):
    session = session_at(path)
    path.write_text(f"# Before the step was over.\n{path.read_text()}")
    session.save(VALUES)
    assert path.read_text().startswith("# Before")
    session.save(
        {("camera", "mm_per_px"): 0.3}, first=lambda: path.write_text(f"# During the question.\n{path.read_text()}")
    )
    assert path.read_text().startswith("# During") and load_line(path).camera.mm_per_px == 0.3


@pytest.mark.parametrize(
    "rewritten",
    [
        lambda text: text.rstrip(),
        lambda text: f"{text}[camera.features]\nGamma = 1\n",
        lambda text: text.replace("unit = 1\n", "") + "[[outlet.modules]]\nunit = 1\n[[outlet.modules]]\nunit = 2\n",
        lambda text: f'{text}\n# The page.\n[console]\ntitle = "Line # 2"  # As on its door.\n',
    ],
)
def test_values_land_in_their_tables_however_the_file_is_laid_out(path, rewritten):
    path.write_text(text := rewritten(example_line("belt")))
    session_at(path).save(VALUES | {("camera", "lens", "size_px"): [1440, 1080]})
    config, lines = load_line(path), path.read_text().splitlines()
    assert (config.camera.mm_per_px, config.camera.lens.size_px, config.outlets[0].reversed) == (
        0.21,
        [1440, 1080],
        True,
    )
    assert len([each for each in text.splitlines() if each not in lines]) == 2


def test_an_enter_that_was_typed_too_soon_starts_nothing():
    keyboard, terminal = os.openpty()
    with os.fdopen(terminal) as answers:
        os.write(keyboard, b"\n")
        select.select([answers], [], [])
        hears = SimpleNamespace(write=lambda text: PROMPT in text and os.write(keyboard, b"\x04"), flush=lambda: None)
        with pytest.raises(Fault, match="ended"):
            Technician(hears, answers).wait_to_move("Stand clear.")
    os.close(keyboard)


def test_an_answer_that_makes_no_sense_is_asked_for_again():
    technician = Technician(heard := io.StringIO(), io.StringIO("\nmaybe\n Y \r\nnan\n101\n99,5\n"))
    assert technician.agrees("Clear?") and technician.number("How much?", 0, 100) == 99.5
    assert heard.getvalue().count("That is not an answer") == 4
