"""What `train`, `prune` and `quantize` say while they work, and of the model that they leave."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sorter.cli.evaluate import table
from sorter.cli.output import progress_bar

if TYPE_CHECKING:
    from sorter.training.dataset.photos import Dataset
    from sorter.training.plan import TrainingPlan, TrainingProgress
    from sorter.training.trainer import Report, TrainingResult

_KINDS = {
    "items": "Its boxes name whole items. If they mark defects on items, train again with --boxes parts.",
    "parts": "Its boxes mark defects on items. If they name whole items, train again with --boxes items.",
}


@contextmanager
def reporting(what: str) -> Iterator["Report"]:
    """A bar on a terminal, and elsewhere a line for each tenth."""
    with progress_bar() as bar:
        task, tenths = bar.add_task("Reading the photographs", total=1), None

        def report(progress: "TrainingProgress", loss: float) -> None:
            nonlocal tenths
            if tenths is None and progress.step > 1:
                print(f"Continuing from step {progress.step - 1}.", file=sys.stderr)
            scores = [row.map50 for row in progress.rows if row.map50 is not None]
            state = f"step {progress.step}, loss {loss:.2f}" + (f", mAP50 {scores[-1]:.3f}" if scores else "")
            bar.update(task, completed=progress.done, description=f"{what}, {state}")
            if bar.disable and tenths is not None and int(progress.done * 10) > tenths:
                print(f"{what}: {progress.done:.0%}, {state}", file=sys.stderr)
            tenths = int(progress.done * 10)

        yield report


def described(outcome: "TrainingResult") -> tuple[dict[str, Any], list[str]]:
    document: dict[str, Any] = asdict(outcome) | {"model": str(outcome.model)}
    early = ", stopping early because the score had ceased to rise" if outcome.stopped_early else ""
    lines = [
        *table(outcome.evaluation),
        *([_KINDS[outcome.kind]] if outcome.kind else []),
        f"Wrote {outcome.model} after {outcome.steps} steps{early}.",
    ]
    return document.pop("evaluation") | document, lines


def for_the_line(
    model: Path, data: "Dataset", plan: "TrainingPlan", inherited: str | None = None
) -> tuple[dict[str, Any], str]:
    """Leaves a recipe beside the model where it can. Returns what the command's output says of that."""
    from sorter.training.starter_recipe import leave_recipe

    recipe = leave_recipe(model, data.names, inherited)
    return {"recipe": recipe and str(recipe), "blur_px": plan.blur_px, "notes": data.notes}, next_step(model)


def next_step(model: Path) -> str:
    from sorter.training.starter_recipe import recipe_beside, sorts_with

    recipe = recipe_beside(model)
    if not recipe.exists():
        return 'Next, write a recipe that sends each class to "accept" or to an outlet.'
    if sorts_with(recipe, model):
        return f"Its recipe is {recipe}."
    return f'To sort with it, write model = "{model.name}" in {recipe}.'
