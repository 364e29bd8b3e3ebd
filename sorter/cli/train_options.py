"""The options that `train` and `prune` share, and opening what they name."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from sorter.cli.model_options import ALL_CORES, Threads, need, number
from sorter.cli.output import warn
from sorter.core.errors import InputError

if TYPE_CHECKING:
    from sorter.training.checkpoint import TrainedNetwork
    from sorter.training.dataset.photos import Dataset
    from sorter.training.plan import TrainingPlan

_MOST_BLUR_PX = 100


class BoxKind(str, Enum):
    auto = "auto"
    items = "items"
    parts = "parts"


class TrainingPrecision(str, Enum):
    auto = "auto"
    fp32 = "fp32"
    bf16 = "bf16"
    fp16 = "fp16"


Out = Annotated[Path, Option(metavar="DIR", help="Where model.onnx goes. An unfinished run there is continued.")]


@dataclass(frozen=True)
class TrainingOptions:
    minutes: Annotated[float | None, number(0.01, 100_000, "How long the whole command takes. By default, 20.")] = None
    steps: Annotated[int | None, Option(min=1, help="Train for this many batches instead, which repeats exactly.")] = (
        None
    )
    seed: Annotated[int, Option(min=0, max=2**32, help="Chooses all that is random.")] = 0
    threads: Threads = ALL_CORES
    batch: Annotated[int, Option(min=1, max=1024, help="Images in a batch, for each process.")] = 12
    learning_rate: Annotated[float | None, number(1e-7, 1, "At its peak.")] = None
    precision: Annotated[
        TrainingPrecision, Option(case_sensitive=False, help="auto is the fastest that the hardware has.")
    ] = TrainingPrecision.auto
    check_every: Annotated[int, Option(min=1, metavar="STEPS", help="How often the valid split is scored.")] = 1000
    patience: Annotated[int, Option(min=0, help="Stop after this many checks without a better score. 0 is never.")] = 20
    boxes: Annotated[
        BoxKind, Option(case_sensitive=False, help="Boxes are around loose items, or around parts of items.")
    ] = BoxKind.auto
    line: Annotated[Path | None, Option(metavar="FILE", help="A line file, for its motion blur and pixel format.")] = (
        None
    )
    blur_px: Annotated[float | None, number(0, _MOST_BLUR_PX, "Motion blur, in place of the line's.")] = None
    foreign: Annotated[
        list[Path] | None, Option(metavar="DATASET", help="Photographs of other things, never to be named. Repeatable.")
    ] = None
    resume: Annotated[bool, Option("--resume", help="Continue the run in DIR, and succeed if it has finished.")] = False
    overwrite: Annotated[bool, Option("--overwrite", help="Start again, and replace what is in DIR.")] = False

    def check(self) -> None:
        if self.resume and self.overwrite:
            raise InputError("--resume continues a run, and --overwrite starts it again. Give one of them.")
        need("torch", "torch_pruning", "safetensors", "huggingface_hub", "faster_coco_eval", "matplotlib")

    def open(self, dataset: Path, mm_per_px: float | None = None) -> tuple["Dataset", "TrainingPlan"]:
        """Reads every label, and says what was made of them."""
        from sorter.training.dataset.formats import open_dataset
        from sorter.training.plan import TrainingPlan

        data = open_dataset(dataset, self.line)
        photos = data.photos("train")
        data.photos(data.held_out)
        is_blurred = 2 * sum(bool(photo.traced and photo.traced.is_frame) for photo in photos) > len(photos)
        blur_px = self.blur_px
        if blur_px is None:
            blur_px = _blur_px(self.line) if self.line and not is_blurred else 0
        warn(data.notes)
        given: dict[str, Any] = vars(self) | {"precision": self.precision.value, "boxes": self.boxes.value}
        del given["line"], given["blur_px"], given["foreign"]
        return data, TrainingPlan(**given, blur_px=blur_px, foreign=tuple(self.foreign or ()), mm_per_px=mm_per_px)


def with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer each field of `TrainingOptions`, in place of the command's first parameter, which then gets them."""
    shared = signature(TrainingOptions).parameters
    _, *own, as_json = signature(command).parameters.values()
    parameters = [*own, *shared.values(), as_json]

    @wraps(command)
    def run(**given: Any) -> None:
        options = TrainingOptions(**{name: given.pop(name) for name in shared})
        command(options, **given)

    vars(run)["__signature__"] = Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def first_model(name: str, out: Path) -> "TrainedNetwork":
    from sorter.training.checkpoint import WEIGHTS, find_weights, load_weights

    path = find_weights(name)
    if path.resolve() == (out / WEIGHTS).resolve():
        raise InputError(f"{out}: holds the model to start from, which would be lost. Give another --out.")
    return load_weights(path)


def _blur_px(line: Path) -> float:
    from sorter.config.line import load_line
    from sorter.training.dataset.blur import blur_length_px

    config = load_line(line)
    if config.camera.exposure_us is None:
        raise InputError(f"{line}: has no camera.exposure_us, so its blur is unknown. Add it, or give --blur-px.")
    blur_px = blur_length_px(config.line.speed_mm_s, config.camera.exposure_us / 1e6, config.camera.mm_per_px)
    if blur_px > _MOST_BLUR_PX:
        message = f"the belt moves {blur_px:.0f} px in that time, over the limit of {_MOST_BLUR_PX}. Shorten it."
        raise config.source.error(("camera", "exposure_us"), message)
    return blur_px
