"""Recordings of a line with several cameras: a folder for each, under its name."""

import math
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from sorter.camera.notes import INDEX
from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.items import GradedStretch
from sorter.recording.flight.journal import Journal
from sorter.recording.replay import Replay
from sorter.schedule.merge import Merger


class Side(NamedTuple):
    """One camera's recording, and the line as that camera sees it."""

    config: LineFile
    path: Path
    journal: Journal | None


def sides_of(config: LineFile, path: Path, camera: str | None) -> list[Side]:
    """Of one camera if it is named, or if `path` is its folder. Otherwise of all that have frames."""
    if len(config.cameras) == 1 or camera:
        chosen = config.chosen(camera)
        inside = path / (chosen.camera.name or "")
        found = [(chosen, inside if inside.is_dir() else path)]
    else:
        found = [(each, path / name) for each, name in zip(config.each_camera, config.recording_folders, strict=True)]
        found = [(each, folder) for each, folder in found if (folder / INDEX).is_file()]
        found = found or [(each, path) for each in config.each_camera if each.camera.name == path.absolute().name]
    if not found:
        names = ", ".join(config.recording_folders)
        raise InputError(f"{path}: has no recording in a folder for each camera ({names}). Say whose it is: --camera.")
    return [Side(each, folder, Journal.of(folder)) for each, folder in found]


def merged(sides: Sequence[Side], outcomes: Sequence[Replay]) -> Replay:
    """One verdict for each item. The daemon's recordings start and end apart, so only their shared belt counts."""
    if len(outcomes) == 1:
        return outcomes[0]
    merger = Merger([each.span for each in outcomes], sides[0].config.outlets_by_precedence)
    total = Replay(span=outcomes[0].span, as_live=all(each.as_live for each in outcomes))
    from_mm, to_mm, set_aside = -math.inf, math.inf, Counter[str]()
    for camera, (side, outcome) in enumerate(zip(sides, outcomes, strict=True)):
        verdicts = [each._replace(continues=False) for each in outcome.verdicts]
        total.verdicts += [item.verdict for item in merger.add(GradedStretch(0, math.inf, verdicts, camera=camera))]
        total.measured |= outcome.measured
        total.first_pieces |= outcome.first_pieces
        total.warnings += map(side.config.about_camera, outcome.warnings)
        total.frames += outcome.frames
        total.looks += outcome.looks
        total.shown_mm = max(total.shown_mm, outcome.shown_mm)
        set_aside.update(outcome.set_aside)
        if side.journal:
            from_mm, to_mm = max(from_mm, outcome.inspected_mm[0]), min(to_mm, outcome.inspected_mm[1])
    total.verdicts = sorted(
        (each for each in total.verdicts if from_mm <= each.place.belt_mm <= to_mm), key=attrgetter("place")
    )
    total.set_aside = dict(set_aside)
    for low_mm, high_mm in sorted(gap for each in outcomes for gap in each.uninspected_mm):
        if total.uninspected_mm and low_mm <= total.uninspected_mm[-1][1]:
            low_mm, high_mm = total.uninspected_mm[-1][0], max(high_mm, total.uninspected_mm.pop()[1])
        total.uninspected_mm.append((low_mm, high_mm))
    return total
