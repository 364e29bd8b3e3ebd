"""Each thing that real belts do must show in the frames, and in where items land."""

import numpy as np
import pytest

from sorter.core.errors import InputError
from sorter.virtual.belt import Belt
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.carrier_plan import example_carriage
from sorter.virtual.effects import CLEAN, HARSH, MILD, Effects, parse_effects
from sorter.virtual.product.feeder import Feeder, FeedItem
from sorter.virtual.product.flaws import CarriedItem
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.rig import Rig
from tests.lines import make_line

SMALL = Optics(320, 240, noise=0, lap_mm=None, vignette=0)
BLACK_SQUARE = np.full((40, 40, 4), (0, 0, 0, 255), np.uint8)


def frames(effects, positions_mm, item_mm=None, seed=0):
    imager, shown = Imager(SMALL, seed, effects), np.empty((len(positions_mm), 240, 320), np.uint8)
    if item_mm:
        imager.put(BLACK_SQUARE, item_mm, 32)
    for belt_mm, frame in zip(positions_mm, shown, strict=True):
        imager.expose(belt_mm, 0, frame)
    return shown


def centre(frame):
    """Of the black square, as row and column."""
    return np.argwhere(frame < 20).mean(axis=0) + 0.5


def fed(effects, defect_share=0.0):
    feeder = Feeder([FeedItem(5, None), FeedItem(5, "reject")], defect_share, 288, 0, effects)
    return [piece for number in range(2000) if (piece := feeder.drop(3.0 * number))]


def test_an_item_casts_a_shadow_of_the_given_darkness():
    clean, shaded = (frames(effects, [100], 100)[0] for effects in (CLEAN, Effects(shadows=0.5)))
    ratios = shaded[clean > 0] / clean[clean > 0]
    assert np.count_nonzero(ratios < 0.8) > 400 and 0.48 < ratios.min() < 0.6
    assert centre(shaded) == pytest.approx(centre(clean))


def test_a_glint_is_a_white_spot_on_its_item():
    for seed in range(5):
        white = np.argwhere(frames(Effects(glints=1), [100], 100, seed)[0] > 160)
        assert 8 < len(white) < 140 and np.abs(white - (120, 160)).max() < 20


def test_film_and_weave_travel_with_the_belt():
    for effects in (Effects(film=0.3), Effects(texture=0.1)):
        before, after = frames(effects, [100, 110])
        change = before.astype(int) - frames(CLEAN, [100])[0]
        assert np.abs(change).mean() > 5 and np.ptp(change) > 10 and (after[50:] == before[:-50]).all()


def test_flicker_changes_the_brightness_from_frame_to_frame():
    levels = frames(Effects(flicker=0.1), [100] * 40).mean(axis=(1, 2)) / frames(CLEAN, [100]).mean()
    assert (levels.min(), levels.max()) == pytest.approx((0.9, 1.1), abs=0.01)


def test_some_items_slip_through_the_view_and_come_to_rest_at_their_place():
    strays_px = []
    for seed in range(30):
        early, late = frames(Effects(slip_mm=4), [88, 112], 100, seed)
        strays_px.append([np.hypot(*(centre(early) - (60, 160))), np.hypot(*(centre(late) - (180, 160)))])
    slipping = [each for each in strays_px if each[0] > 1]
    assert 1 <= len(slipping) <= 8
    np.testing.assert_allclose(slipping, [[15, 5]] * len(slipping), atol=1)


def test_a_wandering_belt_takes_its_items_aside_under_the_camera_and_at_the_nozzles(tmp_path):
    effects = Effects(wander_mm=4)
    assert centre(frames(effects, [750], 750)[0]) == pytest.approx((120, 180))
    belt = Belt(ramp_mm_s2=1e9, slip=0, effects=effects)
    belt.drive(0, 100)
    rig, piece = Rig(make_line(tmp_path), 288, belt), Piece(350, 7, 5, "reject")
    rig.put(piece)
    rig.wires["valves"].devices[1].write_coils(1, [True], 0)
    rig.advance(10)
    assert piece.landed_in == "reject" and not piece.purged


def test_items_overlap_but_none_is_wholly_hidden():
    places = np.array([(piece.belt_mm, piece.across_mm) for piece in fed(Effects(overlap=0.2))])
    apart_mm = np.linalg.norm(places[:, None] - places, axis=2)[np.triu_indices(len(places), 1)]
    assert np.count_nonzero(apart_mm < 10) / len(places) == pytest.approx(0.2, abs=0.07) and apart_mm.min() >= 5


def test_the_sides_of_the_view_cut_items_whose_centres_stay_in_it():
    inside_mm = np.array([144 - abs(piece.across_mm - 144) for piece in fed(Effects(edges=0.1, wander_mm=1))])
    assert np.mean(inside_mm < 5) == pytest.approx(0.1, abs=0.03) and inside_mm.min() > 1


def test_stones_are_grey_rejects_of_6_to_9_mm():
    rejects = [piece for piece in fed(Effects(stones=0.5), defect_share=0.2) if piece.belongs_in == "reject"]
    stones = [picture_of(piece, [], 0.2) for piece in rejects if piece.cutout is None]
    assert len(stones) / len(rejects) == pytest.approx(0.5, abs=0.1)
    colours = np.array([rgba[rgba[..., 3] > 127, :3].mean(axis=0) for rgba in stones])
    assert np.ptp(colours, axis=1).max() < 26 and colours.mean(axis=1).max() < 0.8 * 135
    assert all(5.4 <= 0.2 * max(rgba.shape) <= 9.6 for rgba in stones)


@pytest.mark.parametrize("kind", ["trays", "rollers"])
@pytest.mark.parametrize(
    ("effects", "sign"), [(Effects(shadows=0.5), -1), (Effects(glints=1), 1), (Effects(film=0.3), 1)]
)
def test_carriers_show_shadows_glints_and_film(kind, effects, sign):
    carriage, optics = example_carriage(kind), OPTICS[kind]
    shown = np.empty((2, optics.height_px, optics.width_px), np.uint8)
    for frame, each in zip(shown, (CLEAN, effects), strict=True):
        imager = CarrierImager(optics, carriage, 0, each)
        imager.lay(
            Piece(carriage.centre_mm(1), optics.width_mm / carriage.lanes / 2, 30, None, load=CarriedItem(1, ()))
        )
        imager.expose(carriage.centre_mm(1), 0, frame)
    change = sign * (shown[1].astype(int) - shown[0])
    assert change.max() > 15 and change.min() >= -1


@pytest.mark.parametrize(
    ("text", "effects"),
    [
        ("none", CLEAN),
        ("Mild", MILD),
        ("glints, wander=2", Effects(glints=HARSH.glints, wander_mm=2)),
        ("harsh,none,stones=0.25", Effects(stones=0.25)),
    ],
)
def test_effects_are_chosen_by_mix_by_name_and_by_amount(text, effects):
    assert parse_effects(text) == effects


@pytest.mark.parametrize(
    ("text", "message"),
    [("shadow", 'mean "shadows"'), ("film=2", "0 to 1"), ("slip=nan", "0 to 20"), ("film=", "0 to 1")],
)
def test_a_wrong_effect_is_refused_with_its_remedy(text, message):
    with pytest.raises(InputError, match=message):
        parse_effects(text)
