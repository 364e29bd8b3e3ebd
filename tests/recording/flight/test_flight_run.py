import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.camera.recording import Recording
from sorter.core.errors import InputError
from sorter.grade.library import Library
from sorter.pipeline.product import load_product
from sorter.recording.compare import compare
from sorter.recording.flight.journal import Journal
from sorter.recording.flight.packed_state import as_npz, pack_state
from sorter.recording.flight.state import load_state
from sorter.recording.replay import live_verdicts, replay
from sorter.virtual.product import drawn
from sorter.vision.view.stored_view import StoredView, view_path
from tests import carriers
from tests.lines import make_line
from tests.recording.flight.bench import Bench
from tests.vision.scenes import Scene


def belt(length_mm=1500, items=110):
    scene = Scene()
    scene.strew(60, length_mm, items, apart_mm=14)
    scene.positions_mm = np.arange(0, length_mm, 11.3)
    return scene


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flown")
    bench = Bench(make_line(folder), belt(), memory_mb=5)
    bench.run()
    return bench, bench.save(folder / "flight")


def test_a_flight_gives_the_live_verdicts_though_its_start_has_been_overwritten(flown):
    bench, folder = flown
    outcome = bench.replay(folder)
    assert 20 < len(outcome.verdicts) < len(bench.verdicts) - 20 and bench.ends_as(outcome)
    assert 3 < outcome.looks <= outcome.frames and not outcome.warnings and not outcome.uninspected_mm


def test_product_in_a_recordings_first_frames_is_not_taken_for_belt(flown):
    bench, folder = flown
    recording = Recording(folder, bench.config.camera)
    assert not any(frame.known_empty for frame in recording.frames())
    live = live_verdicts(Journal.of(folder)).verdicts
    found = compare(live, replay(bench.config, bench.product, recording).verdicts)
    assert min(live).place.belt_mm < recording.positions_mm[0] and found.same == len(live)


def test_another_recipe_changes_only_what_it_routes_otherwise(flown):
    bench, folder = flown
    choice, before = Library(bench.config).chosen(), bench.replay(folder)
    rule = '\n[[rule]]\nname = "long"\nmin_size_mm = 10\noutlet = "reject"\n'
    after = bench.replay(folder, product=load_product(bench.config, choice=choice._replace(text=choice.text + rule)))
    found = compare(before.verdicts, after.verdicts)
    long = [each for each in before.verdicts if not each.outlet and max(each.place[2:]) >= 10]
    assert long and [was for was, _ in found.changed] == long and not after.as_live
    assert (
        all(now.reason.startswith('rule "long"') for _, now in found.changed)
        and not found.only_first + found.only_second
    )


def test_another_model_sees_the_same_belt(flown):
    bench, folder = flown
    routed = bench.product.routed
    other = replace(bench.product, routed=replace(routed, summary=routed.summary._replace(model_key="other")))
    before, after = bench.replay(folder), bench.replay(folder, product=other)
    assert compare(before.verdicts, after.verdicts).same == len(before.verdicts) == len(after.verdicts)
    assert not after.as_live and not after.uninspected_mm and not after.warnings


def test_a_changed_line_file_is_named_and_nothing_learned_is_used(flown, tmp_path):
    bench, folder = flown
    outcome = bench.replay(folder, make_line(tmp_path, vision={"contrast": 0.12}))
    assert "vision.contrast was 0.1" in outcome.warnings[0] and outcome.verdicts and not outcome.as_live


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state["inspector"].update(glances=state["inspector"].pop("belt")),
        lambda state: state.update(allowance={"room": "much"}),
    ],
)
def test_a_state_that_is_not_this_versions_is_not_used(flown, tmp_path, spoil):
    bench, folder = flown[0], flown[0].save(tmp_path / "flight")
    spoil(state := load_state(folder / "state-0.npz"))
    pack_state(packed := io.BytesIO(), state)
    (folder / "state-0.npz").write_bytes(as_npz(packed.getvalue()))
    outcome = bench.replay(folder)
    assert "Another version" in outcome.warnings[0] and outcome.verdicts and not outcome.as_live


def test_a_journal_cut_by_a_power_cut_is_used_and_a_damaged_one_is_named(flown, tmp_path):
    bench, folder = flown[0], flown[0].save(tmp_path / "flight")
    whole = (calls := folder / "calls.jsonl").read_bytes()
    calls.write_bytes(whole[:-40])
    assert bench.replay(folder).as_live
    calls.write_bytes(whole.replace(b"offer", b"o", 1))
    with pytest.raises(InputError, match=r"calls\.jsonl:2: is damaged"):
        bench.replay(folder)
    calls.write_bytes(whole)
    (folder / "state-0.npz").write_bytes((folder / "state-0.npz").read_bytes()[:-100])
    with pytest.raises(InputError, match="--afresh"):
        bench.replay(folder)


def test_a_score_that_differs_is_not_called_identical(flown, tmp_path):
    bench, folder = flown[0], flown[0].save(tmp_path / "flight")
    calls = [json.loads(line) for line in (folder / "calls.jsonl").read_text().splitlines()]
    next(each for call in calls for stretch in call.get("stretches", ()) for each in stretch["graded"])[1][0] += 1e-9
    (folder / "calls.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    assert not bench.replay(folder).as_live


def test_a_fade_that_was_followed_before_the_flight_began_is_known_in_it(tmp_path):
    scene = belt(1950, 100)
    scene.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=1 - frame.belt_mm / 6000)
    bench = Bench(make_line(tmp_path), scene, memory_mb=4)
    bench.run()
    outcome = bench.replay(folder := bench.save(tmp_path / "flight"))
    assert bench.ends_as(outcome) and "The light is at" in outcome.warnings[0]
    assert not replay(bench.config, bench.product, Recording(folder, bench.config.camera)).warnings


def test_the_lots_allowance_and_a_change_of_lot_are_carried(tmp_path):
    config, minor = make_line(tmp_path), json.dumps(drawn.NAMES[5:])
    choice = Library(config).chosen()
    text = f"{choice.text}\n[allowance]\npercent = 20\nmargin_percent = 0\nclasses = {minor}\n"
    bench = Bench(config, belt(1300, 150), 5, load_product(config, choice=choice._replace(text=text)))
    bench.run(1000)
    bench.pipeline.recipe.new_lot(1000)
    bench.recorder.new_lot(1000)
    bench.run()
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    reasons = {each.reason.rpartition(", ")[2] for each in outcome.verdicts}
    assert bench.ends_as(outcome) and {"within the lot's allowance", "over the lot's allowance"} <= reasons


def test_the_stored_view_that_corrected_the_colours_is_carried(tmp_path):
    scene, config = Scene(cast=(1.2, 1, 0.75)), make_line(tmp_path)
    scene.strew(120, 350, 15)
    scene.positions_mm = np.arange(0, 400, 11.3)
    gains = np.full((4, 4, 3), (1 / 1.2, 1, 1 / 0.75), np.float32)
    StoredView(scene.format, scene.pixels(next(scene.frames())), gains, np.zeros(3), 0).save(view_path(config))
    bench = Bench(config, scene)
    bench.run()
    folder = bench.save(tmp_path / "flight")
    view_path(config).unlink()
    assert bench.ends_as(outcome := bench.replay(folder)) and len(outcome.verdicts) > 10
    (folder / "empty-view.npz").unlink()
    assert "empty-view.npz is not in" in bench.replay(folder).warnings[0]


@pytest.mark.parametrize("pixel_format", ["RGB8", "BGR8"])
def test_colour_frames_keep_their_colours(tmp_path, pixel_format):
    scene = belt(400, 25)
    scene.convert(pixel_format, "left")
    bench = Bench(make_line(tmp_path, camera={"travel": "left"}), scene, memory_mb=12)
    bench.run()
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    assert len(outcome.verdicts) > 10 and bench.ends_as(outcome)


def test_a_blind_camera_and_a_standing_belt_do_not_push_out_what_came_before(tmp_path):
    scene = belt(900, 60)
    scene.spoil = lambda frame, raw: raw // 20 if 300 < frame.belt_mm < 700 else raw
    scene.positions_mm = [*np.arange(0, 800, 11.3), *[800] * 2500, *np.arange(800, 900, 11.3)]
    bench = Bench(make_line(tmp_path), scene)
    bench.run()
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    assert outcome.as_live and len(outcome.verdicts) == len(bench.verdicts) and outcome.frames < 20
    ((from_mm, to_mm),) = outcome.uninspected_mm
    assert from_mm < 350 and to_mm > 640 and "dark" in outcome.warnings[0]


def test_a_copier_that_falls_behind_goes_on_exactly_after_a_gap(tmp_path):
    bench = Bench(make_line(tmp_path), belt(), memory_mb=3)
    copier = bench.copier(tmp_path / "recording", 1)
    for to_mm in (200, 1300, 1500):
        bench.run(to_mm)
        copier.copy()
    outcome = bench.replay(tmp_path / "recording")
    assert copier.gaps == len(outcome.uninspected_mm) == 1 and outcome.as_live
    assert len(outcome.verdicts) > 20 and set(outcome.verdicts) < set(bench.verdicts)


def test_a_change_of_recipe_ends_a_recording_and_begins_the_next_flight(tmp_path):
    bench = Bench(make_line(tmp_path), belt(700, 50))
    copier = bench.copier(tmp_path / "recording", 1)
    bench.run(300)
    before = len(bench.verdicts)
    bench.pipeline.recipe.adopt(replace(bench.product.routed))
    bench.run()
    copier.copy()
    assert copier.run_is_over and len(bench.replay(tmp_path / "recording").verdicts) == before
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    assert bench.ends_as(outcome) and len(outcome.verdicts) == len(bench.verdicts) - before


def test_a_state_too_large_to_keep_leaves_the_frames(tmp_path):
    bench = Bench(make_line(tmp_path, vision={"smallest_item_mm": 1}), belt(300, 15), memory_mb=3)
    bench.run()
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    assert "flight_memory_mb" in outcome.warnings[0] and outcome.verdicts and not outcome.as_live


@pytest.mark.parametrize(("kind", "flaw"), [("trays", ("mould", 50)), ("rollers", ("rot", 25))])
def test_trays_and_rollers_are_replayed_from_the_middle_of_a_run(tmp_path, kind, flaw):
    config = carriers.carrier_line(tmp_path, kind)
    pieces = [carriers.piece(kind, n, *[flaw] * (n % 2)) for n in range(2, 6)]
    bench = Bench(
        config,
        carriers.Film(kind, pieces, carriers.pulses(kind, 0, 6 if kind == "trays" else 9), empty=2),
        40,
        carriers.product(config),
    )
    bench.run(pieces[1].belt_mm)
    before, copier = len(bench.verdicts), bench.copier(tmp_path / "recording", bench.frame_ring.last + 1)
    bench.recorder.checkpoint_soon()
    bench.run()
    copier.copy()
    outcome = bench.replay(tmp_path / "recording")
    assert bench.ends_as(outcome) and len(outcome.verdicts) == len(pieces) - before >= 2
    assert len({each.outlet for each in outcome.verdicts}) > 1
