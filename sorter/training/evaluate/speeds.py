"""The whole evaluation: boxes and grading, on the photographs as they are and as a moving belt would smear them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sorter.config.recipe import Routes
from sorter.engine.interface import Engine
from sorter.training.dataset.blur import blur_length_px, motion_blur
from sorter.training.dataset.photos import Photo
from sorter.training.evaluate.detection import DetectionTable, Evaluation
from sorter.training.evaluate.matching import LabelMatch, PhotoInspector, match_labels
from sorter.training.evaluate.sorting import SortingScore, confusion, curve, sort, suggest


@dataclass(frozen=True, slots=True)
class MotionBlur:
    speeds_mm_s: Sequence[float]
    exposure_us: float
    mm_per_px: float
    sideways: bool

    def blur_px(self, speed_mm_s: float) -> float:
        return blur_length_px(speed_mm_s, self.exposure_us / 1e6, self.mm_per_px)


@dataclass(frozen=True, slots=True)
class AtSpeed:
    speed_mm_s: float
    blur_px: float
    map50: float
    map50_95: float
    outcome: SortingScore


@dataclass(frozen=True, slots=True)
class SortingEvaluation:
    evaluation: Evaluation
    routes: Routes
    motion: MotionBlur
    graded: list[LabelMatch]
    """All but what a photograph's edge cuts, as a line waits until it sees an item whole."""
    outcome_with_cut: SortingScore
    curve: list[SortingScore]
    confusion: list[list[int]]
    speeds: list[AtSpeed]

    @property
    def outcome(self) -> SortingScore:
        return self.speeds[0].outcome

    @property
    def suggested(self) -> SortingScore | None:
        return suggest(self.curve, self.routes.confidence)


def evaluate_sorting(
    engine: Engine,
    photos: Sequence[Photo],
    split: str,
    routes: Routes,
    motion: MotionBlur,
    report: Callable[[float], None] = lambda done: None,
) -> SortingEvaluation:
    inspector, speeds_mm_s = PhotoInspector(engine), sorted({0.0, *motion.speeds_mm_s})
    # Photographs of one item each are cropped to it, so one that reaches their edge is whole all the same.
    cropped = sum(len(photo.classes) == 1 for photo in photos) >= 0.9 * sum(len(photo.classes) > 0 for photo in photos)

    def one_pass(number: int) -> tuple[Evaluation, list[LabelMatch]]:
        detections, matches = DetectionTable(engine), list[LabelMatch]()
        for done, photo in enumerate(photos):
            report((number + done / len(photos)) / len(speeds_mm_s))
            scene = photo.load()
            scene = replace(scene, image=motion_blur(scene.image, motion.blur_px(speeds_mm_s[number]), motion.sideways))
            detections.add(photo, scene)
            matches += match_labels(photo, scene, inspector.inspect(scene.image))
        return detections.score(split, routes.confidence), matches

    def whole(matches: list[LabelMatch]) -> list[LabelMatch]:
        every_item = cropped or all(each.cut for each in matches if each.label is not None)
        return [each for each in matches if not each.cut or (every_item and each.label is not None)]

    still = evaluation, matches = one_pass(0)
    speeds = []
    for number, speed_mm_s in enumerate(speeds_mm_s):
        blur_px = motion.blur_px(speed_mm_s)
        scores, seen = one_pass(number) if blur_px > 1 else still
        speeds.append(AtSpeed(speed_mm_s, blur_px, scores.map50, scores.map50_95, sort(whole(seen), routes)))
    graded = whole(matches)
    with_cut, table = sort(matches, routes), confusion(matches, len(routes.names))
    return SortingEvaluation(evaluation, routes, motion, graded, with_cut, curve(graded, routes), table, speeds)
