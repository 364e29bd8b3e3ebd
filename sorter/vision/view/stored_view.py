"""The file in which `sorter calibrate` keeps the empty view, and the gains that make its light white and even."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sorter.camera.frames import Format
from sorter.camera.notes import STORED_VIEW, STORED_VIEWS
from sorter.camera.raw import shape_of, usable_format
from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.files import write_whole
from sorter.core.images import Floats, Image

_VERSION = 1
_LIMIT_MB = 256
GAIN_RANGE = (0.25, 4.0)


def view_path(config: LineFile) -> Path:
    name = STORED_VIEW if len(config.cameras) == 1 else STORED_VIEWS.replace("*", f"-{config.camera.name}")
    return config.resolve(config.line.data_dir) / name


def colour_settings(config: LineFile) -> Floats:
    """The camera's own gains of red, green and blue. Zeros if the line file leaves them alone."""
    return np.array(config.camera.white_balance or [0.0] * 3)


@dataclass(frozen=True)
class StoredView:
    """`raw` is as the camera gave it. `gains` are of red, green and blue, in a small picture that spans the image."""

    format: Format
    raw: Image
    gains: Floats
    white_balance: Floats
    exposure_us: float
    """Zero if the line file leaves it alone."""
    marks: Image | None = None
    """The map that `Marks` takes, if the belt has any."""
    guides_mm: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    """From where to where across the view each strip lies that shows no moving belt."""

    def save(self, path: Path) -> None:
        arrays = {name: value for name, value in vars(self).items() if name != "format" and value is not None}
        content = io.BytesIO()
        np.savez(content, version=_VERSION, pixels=self.format.pixels, **arrays)
        write_whole(path, content.getvalue())


def load_view(config: LineFile) -> StoredView | None:
    """A file that cannot be read is refused, since the model may need the colours that it corrects."""
    path = view_path(config)
    if not (path).exists():
        return None
    remedy = "Run `sorter calibrate LINE belt`, or remove the file."
    try:
        with np.load(path) as arrays:
            if sum(each.file_size for each in arrays.zip.infolist()) > _LIMIT_MB * 2**20:
                raise ValueError
            version = int(arrays["version"])
            if version != _VERSION:
                raise InputError(f"{path}: has format {version}, and this release reads {_VERSION}. {remedy}")
            raw, gains, pixels = arrays["raw"], arrays["gains"], usable_format(str(arrays["pixels"]))
            if pixels is None or raw.dtype != np.uint8 or gains.shape[2:] != (3,):
                raise ValueError
            format = Format(pixels, raw.shape[1], raw.shape[0])
            if raw.shape != shape_of(format) or not GAIN_RANGE[0] <= gains.min() <= gains.max() <= GAIN_RANGE[1]:
                raise ValueError
            marks, guides_mm = arrays.get("marks"), arrays.get("guides_mm", np.zeros(0)).reshape(-1, 2)
            if marks is not None and (marks.dtype != np.uint8 or marks.ndim != 2):
                raise ValueError
            exposure_us = float(arrays["exposure_us"])
            return StoredView(format, raw, gains, arrays["white_balance"], exposure_us, marks, guides_mm)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. {remedy}") from None
    except Exception:  # What numpy and zipfile raise for a damaged header shares no narrower base.
        raise InputError(f"{path}: is damaged. {remedy}") from None
