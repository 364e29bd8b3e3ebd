"""`sorter detect`."""

import json
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.model_options import (
    USEFUL_CORES,
    ClassNames,
    LayoutName,
    ModelName,
    Threads,
    engine_options,
    number,
    open_model,
)
from sorter.cli.output import Json, printable, warn
from sorter.core.errors import InputError

if TYPE_CHECKING:
    from sorter.core.images import Image
    from sorter.engine.detect import Detection

Entry = dict[str, Any]
"""A picture's file, and its frame if that is a video."""

_HELD_BYTES = 4 * 2**20
_COLOURS = ((0, 120, 0), (230, 20, 20), (200, 0, 200), (0, 60, 255), (255, 130, 0), (0, 160, 170))


def detect(
    model: ModelName,
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Images, folders or videos.")],
    layout: LayoutName = None,
    names: ClassNames = None,
    size: Annotated[
        int | None, typer.Option(min=32, max=8192, metavar="PX", help="Scale images to fit this, if the model allows.")
    ] = None,
    confidence: Annotated[float, number(0.0001, 1, "The least score.")] = 0.25,
    annotate: Annotated[Path | None, typer.Option(metavar="DIR", help="Save annotated pictures here.")] = None,
    threads: Threads = USEFUL_CORES,
    as_json: Json = False,
) -> None:
    """Detect in images, folders or videos.

    Example: sorter detect corn-kernels photos --annotate marked
    \f
    `--json` gives a list of `{file, detections: [{class, score, box: [x1, y1, x2, y2]}]}` in the input's pixels, and a
    video adds `frame`. An item that two classes both claim is listed under each. Our own models see an image at its own
    scale, up to 64 megapixels. `--annotate` overwrites no picture.
    """
    from sorter.engine.backends import open_engine
    from sorter.vision.stills.classify import picture_reader

    loaded, files = open_model(model, layout, names), _files(inputs)
    engine = open_engine(loaded.fitted_to(size) if size else loaded, engine_options(threads))
    find, classes = picture_reader(engine)
    pictures = (each for file in files for each in _pictures(file))
    opening, between, ending = ("[", ", ", "]") if as_json else ("", "\n", "")
    # An error leaves nothing on standard output, so results wait, and on disk if they are many.
    with SpooledTemporaryFile(_HELD_BYTES, "w+", encoding="utf-8", newline="") as results:
        for index, (entry, rgb) in enumerate(_read_ahead(pictures) if threads > 1 else pictures):
            try:
                found = find(rgb, confidence)
            except InputError as error:
                raise InputError(f"{entry['file']}: {error}") from None
            results.write(between if index else opening)
            results.write((_as_json if as_json else _for_people)(entry, found, classes))
            if annotate:
                _annotate(annotate, entry, rgb, found, classes)
        results.seek(0)
        shutil.copyfileobj(results, sys.stdout)
    print(ending)


def _as_json(entry: Entry, found: list["Detection"], names: Sequence[str]) -> str:
    import numpy as np

    scores, boxes = np.round([each.score for each in found], 5), np.round([each.box for each in found], 2)
    rows = zip(found, scores.tolist(), boxes.tolist(), strict=True)
    detections = [{"class": names[each.class_index], "score": score, "box": box} for each, score, box in rows]
    return json.dumps(entry | {"detections": detections})


def _for_people(entry: Entry, found: list["Detection"], names: Sequence[str]) -> str:
    counts = Counter(names[each.class_index] for each in found)
    where = entry["file"] + (f" frame {entry['frame']}" if "frame" in entry else "")
    return printable(f"{where}: {', '.join(f'{n} {name}' for name, n in counts.most_common()) or 'nothing'}")


def _annotate(folder: Path, entry: Entry, rgb: "Image", found: list["Detection"], names: Sequence[str]) -> None:
    import numpy as np

    from sorter.core.images import draw_box, write_image

    for index, score, box in found:
        draw_box(rgb, np.array(box), f"{names[index]} {score:.2f}", _COLOURS[index % len(_COLOURS)])
    stem = Path(entry["file"]).stem + (f"-{entry['frame']:06}" if "frame" in entry else "")
    write_image(_unused(folder, stem), rgb)


def _files(inputs: list[str]) -> list[str]:
    from sorter.camera.video import VIDEO_SUFFIXES
    from sorter.core.images import IMAGE_SUFFIXES, files_under

    files = []
    for given in inputs:
        if not Path(given).exists():
            raise InputError(f"{given}: no such file or folder. Check the path.")
        if not Path(given).is_dir():
            files.append(given)
        elif inside := files_under(Path(given), IMAGE_SUFFIXES | VIDEO_SUFFIXES):
            files += [f"{given.rstrip('/')}/{path.relative_to(given)}" for path in inside]
        else:
            raise InputError(f"{given}: holds no image or video. Check the path.")
    return files


def _pictures(file: str) -> Iterator[tuple[Entry, "Image"]]:
    from sorter.camera.video import VIDEO_SUFFIXES, Video
    from sorter.core.images import read_image

    if Path(file).suffix.lower() not in VIDEO_SUFFIXES:
        yield {"file": file}, read_image(Path(file))
        return
    with closing(Video(Path(file))) as video:
        for frame in video.frames():
            rgb = video.format.as_rgb(video.pixels(frame))
            video.release(frame)
            yield {"file": file, "frame": frame.number}, rgb
        warn(video.warnings)


def _read_ahead(pictures: Iterator[tuple[Entry, "Image"]]) -> Iterator[tuple[Entry, "Image"]]:
    """Decoding a picture takes about as long as a small network does, and uses one core."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pictures, None)
        while picture := coming.result():
            coming = reader.submit(next, pictures, None)
            yield picture


def _unused(folder: Path, stem: str) -> Path:
    """Never an input, nor the picture of another input with the same name."""
    path, copies = folder / f"{stem}.jpg", 1
    while path.exists():
        copies += 1
        path = folder / f"{stem}-{copies}.jpg"
    return path
