"""Photographs of real apples, which ride through the example roller line."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.frames import Format, Frame
from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.core.images import Image, read_image
from sorter.core.items import UNSEEN, Verdict
from sorter.engine.shipped import shipped_models
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.training.dataset.cutouts import paste

VIEWS = 5
BACKDROPS = {"white": (235, 235, 235), "blue": (40, 80, 170), "black": (30, 30, 32)}
_PITCH_MM, _MM_PER_PX, _SIDE_PX = 95, 0.35, 200
_FIRST_CUP = 5


def one_turn(folder: Path) -> list[Image]:
    """RGBA, with the axle across. A file is named for its series and its place in the turn, as r0_144_100.jpg is."""
    series: dict[str, dict[int, Path]] = {}
    for path in sorted(folder.iterdir()):
        *name, place, _ = path.stem.split("_")
        series.setdefault("".join(name), {})[int(place)] = path
    paths = [path for _, path in sorted(series[min(series)].items())]
    views = []
    for view in range(VIEWS):
        rgb = cv2.resize(read_image(paths[view * len(paths) // VIEWS]), (_SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)
        alpha = cv2.erode((rgb.min(axis=2) < 235).astype(np.uint8) * 255, np.ones((3, 3), np.uint8))
        views.append(np.ascontiguousarray(np.rot90(np.dstack([rgb, alpha]))))
    return views


class _Cups:
    """Two lanes of fruit, with a frame for each cup."""

    format = Format("RGB8", 640, 1440)

    def __init__(self, fruit: list[list[Image]], backdrop: tuple[int, int, int]) -> None:
        self._fruit, self._empty = fruit, np.full((1440, 640, 3), backdrop, np.uint8)

    def frames(self) -> Iterator[Frame]:
        return (Frame(n, n * _PITCH_MM, n < 2) for n in range(_FIRST_CUP + len(self._fruit) // 2 + VIEWS))

    def pixels(self, frame: Frame) -> Image:
        image = self._empty.copy()
        for index, views in enumerate(self._fruit):
            if abs(past := frame.number - _FIRST_CUP - index // 2) <= VIEWS // 2:
                top = round(720 + past * _PITCH_MM / _MM_PER_PX - _SIDE_PX / 2)
                paste(image, views[past + VIEWS // 2], index % 2 * 320 + 60, top)
        return image

    def release(self, frame: Frame) -> None: ...

    def close(self) -> None: ...


def grade(fruit: list[list[Image]], backdrop: str) -> list[list[Verdict]]:
    """For each fruit, the verdicts in its cup."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "line.toml").write_text(example_line("rollers"))
        path.with_name("apples.toml").write_text((shipped_models()["drawn-apples"] / "recipe.toml").read_text())
        config = load_line(path)
        outcome = replay(config, load_product(config, lambda text: None), _Cups(fruit, BACKDROPS[backdrop]))
    cups: list[list[Verdict]] = [[] for _ in fruit]
    for verdict in outcome.verdicts:
        lane = int(verdict.place.across_mm / _MM_PER_PX / 320)
        cups[2 * (round(verdict.place.belt_mm / _PITCH_MM) - _FIRST_CUP) + lane].append(verdict)
    return cups


def is_graded(verdict: Verdict) -> bool:
    return verdict.label != UNSEEN and verdict.reason != "unknown object"
