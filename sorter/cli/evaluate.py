"""`sorter model eval`."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.model_options import (
    USEFUL_CORES,
    ClassNames,
    DatasetPath,
    LayoutName,
    ModelName,
    Threads,
    engine_options,
    need,
    number,
    open_model,
)
from sorter.cli.output import Json, a_number, progress_bar, share, show, warn
from sorter.core.errors import InputError
from sorter.core.files import resolved

if TYPE_CHECKING:
    from sorter.config.line import LineFile
    from sorter.training.evaluate.detection import Evaluation
    from sorter.training.evaluate.speeds import MotionBlur, SortingEvaluation


_SPEED_MM_S, _EXPOSURE_US, _MM_PER_PX = 300, 1000, 0.2
_TIMES_THE_SPEED = (1, 2, 3, 5)
_MOST_BLUR_PX = 1000


def table(evaluation: "Evaluation") -> list[str]:
    width = max(5, *(len(each.name) for each in evaluation.classes))
    rows = [(c.name, c.items, c.precision, c.recall, c.f1, c.ap50, c.ap50_95) for c in evaluation.classes]
    means = evaluation.precision, evaluation.recall, evaluation.f1, evaluation.map50, evaluation.map50_95
    rows.append(("all", sum(row[1] for row in rows), *means))
    return [
        f"{evaluation.images} images of the {evaluation.split} split, at confidence {evaluation.confidence:g}",
        f"{'class':{width}}   items precision    recall        F1     mAP50  mAP50-95",
        *(f"{name:{width}} {items:7}" + "".join(f"{x:10.3f}" for x in scores) for name, items, *scores in rows),
    ]


def evaluate_model(
    model: ModelName,
    dataset: DatasetPath,
    split: Annotated[str | None, typer.Option(help="train, valid or test. By default, valid.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTML report. By default, beside the model.")
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Which classes are defects. By default, the one beside the model."),
    ] = None,
    confidence: Annotated[float | None, number(0.05, 0.999, "In place of the recipe's.", "N")] = None,
    line: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A line file, for its recipe, speed, exposure and scale.")
    ] = None,
    speed_mm_s: Annotated[
        list[float] | None,
        typer.Option(
            min=0,
            max=50_000,
            metavar="N",
            help=f"Repeat for several. By default, 1, 2, 3 and 5 times the line's, or {_SPEED_MM_S}. 0 skips them.",
        ),
    ] = None,
    exposure_us: Annotated[
        float | None, number(1, 1_000_000, f"By default, the line's, or {_EXPOSURE_US}.", "N")
    ] = None,
    mm_per_px: Annotated[float | None, number(0.005, 10, f"By default, the line's, or {_MM_PER_PX}.", "N")] = None,
    layout: LayoutName = None,
    names: ClassNames = None,
    threads: Threads = USEFUL_CORES,
    as_json: Json = False,
) -> None:
    """Measure how well a model sorts. A report shows its worst mistakes.

    Example: sorter model eval runs/beans/model.onnx beans --line line.toml
    \f
    mAP follows COCO's method, but takes 300 detections an image, or three for each label, where COCO stops at 100 of a
    class. Items that a photograph's edge cuts are left out of the sorting figures, since a line waits to see them
    whole. The report warns of pictures that the model was trained on, unless they were saved anew. `--json` gives:

    - `accuracy`: the share graded right.
    - `sorting`, `sorting_with_cut_items`, `suggested`: `{confidence, items, graded_right, defects, defects_removed,
      good, good_lost}`, and `graded_right_share`, `defects_removed_share` and `good_lost_share`. A share of nothing is
      null, and so is `suggested` unless the split has both defects and good product.
    - `thresholds`: the same for each confidence from 0.05 to 0.99.
    - `speeds`: the same for each speed, with `speed_mm_s`, `blur_px`, `map50` and `map50_95`.
    - `map50`, `map50_95`, `precision`, `recall`, `f1`: means over `classes`, each of which has `{name, items,
      precision, recall, f1, ap50, ap50_95}`.
    - `sizes`: `{name, items, ap50, ap50_95}` for `small`, `medium` and `large`.
    - `confusion`: `names`, and a `matrix` with a row for each label. A last row holds findings on nothing labelled, and
      a last column items with no class.
    - `mistakes`: `{kind, count, worst: [{file, box, label, outlet, reason}]}`.
    - `recipe`, `routes`, `unknown`, `notes`, `report`: what was assumed, the warnings, and the report's path.
    """
    from sorter.config.line import load_line
    from sorter.training.dataset.formats import open_dataset

    config = load_line(line) if line else None
    loaded = open_model(model, layout, names)
    data = open_dataset(dataset, line, one_class=bool(loaded.crops))
    split = {"val": "valid"}.get(split.lower(), split.lower()) if split else data.held_out
    out = out or _report_path(resolved(model), dataset, split)
    if loaded.crops:
        from sorter.cli.evaluate_classifier import evaluate_classifier, routes_for

        evaluate_classifier(loaded, data, split, routes_for(loaded, recipe, config, confidence), out, threads, as_json)
        return

    need("faster_coco_eval", "jinja2", "matplotlib")
    from sorter.engine.backends import open_engine
    from sorter.training.evaluate.detection import photos_for
    from sorter.training.evaluate.mistakes import find_mistakes
    from sorter.training.evaluate.report import write_report
    from sorter.training.evaluate.report_path import check_report_path
    from sorter.training.evaluate.routing import choose_routes
    from sorter.training.evaluate.speeds import evaluate_sorting
    from sorter.training.evaluate.summary import summarise

    motion = _motion(config, speed_mm_s, exposure_us, mm_per_px)
    photos = photos_for(loaded, data, split)
    routes, recipe = choose_routes(loaded, photos, recipe, config)
    routes = replace(routes, confidence=confidence or routes.confidence)
    check_report_path(out)

    engine = open_engine(loaded, engine_options(threads), routes.confidence)
    with progress_bar() as bar:
        task = bar.add_task("Evaluating", total=1)
        result = evaluate_sorting(engine, photos, split, routes, motion, lambda done: bar.update(task, completed=done))
    mistakes = find_mistakes(result.graded, routes)
    summary = summarise(result, mistakes, loaded, data, recipe)
    write_report(out, summary, mistakes)
    show(as_json, summary | {"report": str(out)}, [*_lines(result), f"\nWrote {out}."])
    warn(summary["notes"])


def _motion(
    config: "LineFile | None", speeds_mm_s: list[float] | None, exposure_us: float | None, mm_per_px: float | None
) -> "MotionBlur":
    from sorter.training.evaluate.speeds import MotionBlur

    speed_mm_s = config.line.speed_mm_s if config else _SPEED_MM_S
    motion = MotionBlur(
        [a_number(each) for each in speeds_mm_s or [times * speed_mm_s for times in _TIMES_THE_SPEED]],
        exposure_us or (config.camera.exposure_us if config else None) or _EXPOSURE_US,
        mm_per_px or (config.camera.mm_per_px if config else _MM_PER_PX),
        sideways=config is not None and config.camera.sideways,
    )
    fastest = max(motion.speeds_mm_s)
    blur_px = motion.blur_px(fastest)
    if blur_px > _MOST_BLUR_PX:
        raise InputError(
            f"At {fastest:g} mm/s the belt moves {blur_px:.0f} px in one exposure, over the limit of {_MOST_BLUR_PX}. "
            "Check --speed-mm-s, --exposure-us and --mm-per-px."
        )
    return motion


def _report_path(model: Path, dataset: Path, split: str) -> Path:
    """Beside the model's file. For a shipped model, or a folder that cannot be written to, in the current one."""
    folder = model.parent if os.access(model.parent, os.W_OK) else Path()
    data = dataset.resolve().parent if dataset.is_file() else dataset.resolve()
    return folder / f"{model.stem}-on-{data.name}-{split}.html"


def _lines(result: "SortingEvaluation") -> Iterator[str]:
    routes = zip(result.routes.names, result.routes.outlets, strict=True)
    yield f"Defects: {', '.join(f'{name} to {outlet}' for name, outlet in routes if outlet) or 'none'}\n"
    for heading, outcome in (("Now", result.outcome), ("Suggested", result.suggested)):
        if outcome:
            yield f"{heading}: confidence = {outcome.confidence:g}"
            yield f"  Graded right       {share(outcome.graded_right, outcome.items)}"
            yield f"  Defects removed    {share(outcome.defects_removed, outcome.defects)}"
            yield f"  Good product lost  {share(outcome.good_lost, outcome.good)}\n"
    yield from table(result.evaluation)
    sizes = [f"{each.name} {each.ap50_95:.3f}" for each in result.evaluation.sizes if each.ap50_95 is not None]
    yield f"mAP50-95 by size: {', '.join(sizes)}"
    if len(result.speeds) > 1:
        yield f"\nBy belt speed, exposed {result.motion.exposure_us:g} us at {result.motion.mm_per_px:g} mm a pixel"
        yield "   mm/s  blur px   mAP50  graded right  defects removed  good lost"
        for each in result.speeds:
            right, removed, lost = ("-" if part is None else f"{part:.1%}" for part in each.outcome.shares.values())
            yield f"{each.speed_mm_s:7g} {each.blur_px:8.1f} {each.map50:7.3f} {right:>13} {removed:>16} {lost:>10}"
