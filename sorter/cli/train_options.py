"""The options that `train` and `prune` share, and opening what they name."""

from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.model_options import need
from sorter.cli.output import a_number, warn
from sorter.core.errors import InputError

if TYPE_CHECKING:
    from sorter.training.checkpoint import TrainedNetwork
    from sorter.training.dataset.photos import Dataset
    from sorter.training.plan import TrainingPlan

_MOST_BLUR_PX = 100


class Around(str, Enum):
    auto = "auto"
    items = "items"
    parts = "parts"


class TrainingPrecision(str, Enum):
    auto = "auto"
    fp32 = "fp32"
    bf16 = "bf16"
    fp16 = "fp16"


Out = Annotated[Path, typer.Option(metavar="DIR", help="Where model.onnx goes. An unfinished run there is continued.")]
Minutes = Annotated[
    float | None,
    typer.Option(min=0.01, max=100_000, callback=a_number, help="How long the whole command takes. By default, 20."),
]
Steps = Annotated[int | None, typer.Option(min=1, help="Train for this many batches instead, which repeats exactly.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="Chooses all that is random.")]
Batch = Annotated[int, typer.Option(min=1, max=1024, help="Images in a batch, for each process.")]
LearningRate = Annotated[float | None, typer.Option(min=1e-7, max=1, callback=a_number, help="At its peak.")]
Numbers = Annotated[
    TrainingPrecision, typer.Option(case_sensitive=False, help="auto is the fastest that the hardware has.")
]
CheckEvery = Annotated[int, typer.Option(min=1, metavar="STEPS", help="How often the valid split is scored.")]
Patience = Annotated[int, typer.Option(min=0, help="Stop after this many checks without a better score. 0 is never.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in DIR, and succeed if it has finished.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Start again, and replace what is in DIR.")]
Boxes = Annotated[
    Around, typer.Option(case_sensitive=False, help="Boxes are around loose items, or around parts of items.")
]
Line = Annotated[Path | None, typer.Option(metavar="FILE", help="A line file, for its motion blur and pixel format.")]
BlurPx = Annotated[
    float | None, typer.Option(min=0, max=_MOST_BLUR_PX, callback=a_number, help="Motion blur, in place of the line's.")
]
MmPerPx = Annotated[
    float | None,
    typer.Option(min=0.001, max=100, callback=a_number, help="The photographs' scale, which the model then states."),
]


def need_training(resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise InputError("--resume continues a run, and --overwrite starts it again. Give one of them.")
    need("torch", "torch_pruning", "safetensors", "huggingface_hub", "faster_coco_eval", "matplotlib")


def first_model(name: str, out: Path) -> "TrainedNetwork":
    from sorter.training.checkpoint import WEIGHTS, find_weights, load_weights

    if (path := find_weights(name)).resolve() == (out / WEIGHTS).resolve():
        raise InputError(f"{out}: holds the model to start from, which would be lost. Give another --out.")
    return load_weights(path)


def open_to_train(
    dataset: Path, plan: "TrainingPlan", boxes: Around, line: Path | None, blur_px: float | None
) -> tuple["Dataset", "TrainingPlan"]:
    """Reads every label, and says what was made of them."""
    from sorter.training.dataset.formats import open_dataset

    data = open_dataset(dataset, line)
    photos = data.photos("train")
    data.photos(data.held_out)
    is_blurred = 2 * sum(bool(photo.traced and photo.traced.is_frame) for photo in photos) > len(photos)
    if blur_px is None:
        blur_px = _blur_px(line) if line and not is_blurred else 0
    warn(data.notes)
    return data, replace(plan, boxes=boxes.value, blur_px=blur_px)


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
