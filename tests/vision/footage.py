"""Real belts and real rice, replayed with no model. The places of the eggs and the packets are model-labelled."""

import tempfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import tomlkit

from sorter.camera.frames import Format, Frame
from sorter.camera.sources import open_stored
from sorter.config.line import load_line
from sorter.config.templates import example_line
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay

EGGS = [
    *((538, 28), (598, 164), (439, 298), (471, 335), (483, 362), (454, 347), (435, 363), (394, 297), (349, 299)),
    *((265, 25), (257, 62), (240, 21), (225, 16), (209, 12), (193, 19), (220, 61), (206, 75), (192, 92), (223, 127)),
    *((197, 128), (210, 161), (200, 190), (162, 196), (201, 235), (201, 275), (189, 304), (174, 322), (259, 302)),
    *((240, 300), (242, 336), (246, 373), (196, 336), (209, 356), (218, 392), (191, 378), (202, 400), (230, 420)),
    (185, 419),
]
"""The frame in which each crosses the centre line, and its millimetres across."""
PACKETS = [(711, 60), (1370, 99), (2231, 57)]
PEANUT_PX, FLAKE_PX = 1500, 40


class Frames:
    """Pictures in blue, green and red, each with its position."""

    def __init__(self, pictures, step_mm):
        self._pictures, self._step_mm = pictures, step_mm
        self.format = Format("BGR8", *pictures[0].shape[1::-1])

    def frames(self):
        return (Frame(number, number * self._step_mm) for number in range(len(self._pictures)))

    def pixels(self, frame):
        return self._pictures[frame.number]

    def release(self, frame):
        pass


def sort(source, mm_per_px, travel, speed_mm_s=300, smallest_mm=3, scan="area"):
    """`source` is the path of a video or a recording, or frames."""
    line = tomlkit.parse(example_line("belt")).unwrap()
    line["line"] |= {"speed_mm_s": speed_mm_s, "recipe": "none.toml"}
    line["camera"] = {"source": "video", "path": "given.mp4", "mm_per_px": mm_per_px, "travel": travel, "scan": scan}
    line["vision"] = {"smallest_item_mm": smallest_mm}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "none.toml").write_text('model = "none"\n')
        Path(folder, "line.toml").write_text(tomlkit.dumps(line))
        config = load_line(Path(folder, "line.toml"))
        if isinstance(source, Frames):
            return replay(config, load_product(config), source)
        with closing(open_stored(source, config.camera, config.line)) as stored:
            return replay(config, load_product(config), stored)


def paired(distances, most):
    """How many rows and columns can be paired, the nearest first."""
    rows, columns = set(), set()
    for row, column in zip(*np.unravel_index(np.argsort(distances, None), distances.shape), strict=True):
        if distances[row, column] > most:
            break
        if row not in rows and column not in columns:
            rows.add(row)
            columns.add(column)
    return len(rows)


def places_of(outcome):
    return np.array([verdict.place for verdict in outcome.verdicts])


def peanuts(data, blocks=20, smallest_mm=4, scan="area"):
    """Items, those with a verdict of their own, and verdicts on nothing that has a peanut's colour. A smaller patch of
    that colour is a piece of peanut or of skin, which is neither."""
    paths = sorted((data / "footage/peanut-sorter").absolute().iterdir())[:blocks]
    strip = np.vstack([cv2.imread(str(path)) for path in paths])
    with tempfile.TemporaryDirectory() as folder:
        source = Frames([strip[y : y + 1000] for y in range(0, len(strip) - 999, 200)], 40)
        if scan == "line":
            source = Path(folder)
            rows = (f"{path},{200 * number}\n" for number, path in enumerate(paths))
            (source / "frames.csv").write_text("file,belt_mm\n" + "".join(rows))
        places = places_of(sort(source, 0.2, "up", smallest_mm=smallest_mm, scan=scan))
    boxes = (places + np.array([100, 0, 0, 0])) / 0.2
    is_peanut = strip[..., 2] > np.float32(0.8) * strip[..., 0]
    _, _, sizes, centres = cv2.connectedComponentsWithStats(is_peanut.view(np.uint8))
    whole = np.flatnonzero(sizes[:, 4] >= PEANUT_PX)[1:]
    apart = (np.abs(centres[whole, None, ::-1] - boxes[:, :2]) / (sizes[whole][:, None, [3, 2]] / 2 + 5)).max(axis=2)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2]).clip(0).astype(int)
    phantoms = sum(is_peanut[top:low, left:right].sum() < FLAKE_PX for top, left, low, right in corners)
    return len(whole), paired(apart, 1), int(phantoms)


def packets(data):
    places = places_of(sort(data / "footage/green-belt.mp4", 1.5, "left", 212, 20))
    found = paired(np.linalg.norm(np.array(PACKETS)[:, None] - places[:, :2], axis=2), 25)
    return len(PACKETS), found, len(places) - found


def eggs(data):
    """The camera is held by hand and the belt's speed varies, so places along it count for less."""
    places = places_of(sort(data / "footage/perforated-belt.mp4", 0.55, "right", 68, 25))
    truth = np.array(EGGS) * (68 / 30, 1)
    found = paired(np.linalg.norm((truth[:, None] - places[:, :2]) * (0.6, 1), axis=2), 24)
    return len(EGGS), found, len(places) - found


def rice(data, count, zoom, belt=(0, 0, 0)):
    """Grains at random angles, made smaller by `zoom`: each one's true length, and what was measured, in pixels."""
    paths = sorted((data / "rice/valid").glob("*/*"))
    rng, side = np.random.default_rng(0), round(260 * zoom)
    strip = np.empty(((count // 6 + 9) * side, 6 * side, 3), np.uint8)
    strip[:], lengths = belt, []
    for number, path in enumerate(paths[:: len(paths) // count][:count]):
        picture = cv2.copyMakeBorder(cv2.imread(str(path)), 5, 5, 5, 5, cv2.BORDER_CONSTANT)
        outline = max(cv2.findContours(cv2.inRange(picture, (60,) * 3, (255,) * 3), 0, 1)[0], key=len)
        hull = cv2.convexHull(outline).reshape(-1, 2)
        lengths.append((np.linalg.norm(hull[:, None] - hull, axis=2).max() + 0.5) * side / 260)
        inside = cv2.drawContours(np.zeros((260, 260, 1), np.uint8), [outline], 0, 1, cv2.FILLED)
        turn = cv2.getRotationMatrix2D((130, 130), rng.uniform(0, 360), 1)
        turned = cv2.warpAffine(np.where(inside, picture, np.uint8(belt)), turn, (260, 260), borderValue=belt)
        top, left = (number // 6 + 4) * side, number % 6 * side
        strip[top : top + side, left : left + side] = cv2.resize(turned, (side, side), interpolation=cv2.INTER_AREA)
    mm_per_px = 0.03 / zoom
    views = [strip[y : y + 4 * side] for y in range(0, len(strip) - 4 * side + 1, side)]
    outcome = sort(Frames(views, side * mm_per_px), mm_per_px, "up", smallest_mm=2)
    measured = {}
    for item in map(outcome.record, outcome.verdicts):
        row, column = item["belt_mm"] / mm_per_px // side - 2, item["across_mm"] / mm_per_px // side
        measured.setdefault(int(6 * row + column), []).append(item["measures"]["long_mm"] / mm_per_px)
    return np.array(lengths), np.array([each[0] if len(each := measured.get(n, [])) == 1 else 0 for n in range(count)])
