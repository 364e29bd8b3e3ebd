"""Writes what the virtual camera sees as a recording."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.imager import Imager, Optics, Sensor
from sorter.virtual.carrier_plan import example_carriage


def write_recording(
    folder: Path, imager: Sensor, positions_mm: Iterable[float], speed_mm_s: float, prefix: str = ""
) -> None:
    folder.mkdir(parents=True)
    frame = np.empty((imager.optics.height_px, imager.optics.width_px), np.uint8)
    rows = ["file,time_s,belt_mm"]
    for number, belt_mm in enumerate(positions_mm):
        imager.expose(belt_mm, speed_mm_s, frame)
        name = f"{prefix}{number:06}.pgm"
        (folder / name).write_bytes(cv2.imencode(".pgm", frame)[1].tobytes())
        rows.append(f"{name},{belt_mm / speed_mm_s:.4f},{belt_mm:.3f}")
    (folder / "frames.csv").write_text("\n".join(rows) + "\n")


def write_empty_recording(folder: Path, kind: str, prefix: str = "") -> None:
    """The two frames that a recording starts with."""
    if kind not in OPTICS:
        write_recording(folder, Imager(Optics(), seed=0), (0, 10), 300, prefix)
    else:
        carriage = example_carriage(kind)
        imager = CarrierImager(OPTICS[kind], carriage, seed=0)
        write_recording(folder, imager, map(carriage.centre_mm, (0, 1)), 1000, prefix)
