"""`sorter model eval`, for a taught model or another classifier. It needs none of the training extras."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from sorter.cli.model_options import engine_options
from sorter.cli.output import printable, share, show, warn
from sorter.config.line import LineFile
from sorter.config.recipe import Routes
from sorter.core.errors import InputError
from sorter.core.taught import USUAL_LOSS_PERCENT, least_good_score
from sorter.engine.backends import open_engine
from sorter.engine.model import Model
from sorter.training.dataset.photos import Dataset
from sorter.training.evaluate.classified import classify_items
from sorter.training.evaluate.classified_report import write_classified_report
from sorter.training.evaluate.report_path import check_report_path
from sorter.training.evaluate.routing import choose_routes
from sorter.training.starter_recipe import recipe_beside
from sorter.training.teach.examples import examples_in

_SHOWN_LOSSES = (0.5, 1, 2, 5, 10, 20)


def routes_for(model: Model, recipe: Path | None, line: LineFile | None, confidence: float | None) -> Routes:
    if model.teaching and confidence:
        raise InputError(f"{model.path}: is a taught model, which has no confidence. Each loss is listed instead.")
    if recipe or line or recipe_beside(model.path).is_file():
        routes = choose_routes(model, (), recipe, line)[0]
        return replace(routes, confidence=confidence or routes.confidence)
    if not model.teaching:
        raise InputError(f"{model.path}: has no recipe to say which classes are defects. Give one with --recipe.")
    outlets = tuple(None if index in model.teaching.good else "reject" for index in range(len(model.names)))
    return Routes(model.names, outlets, "reject", "reject", 0.5, least_good=least_good_score(USUAL_LOSS_PERCENT))


def evaluate_classifier(
    model: Model, data: Dataset, split: str, routes: Routes, out: Path, threads: int, as_json: bool
) -> None:
    check_report_path(out)
    examples = examples_in(data, split)
    if not examples:
        raise InputError(f"{data.path}: no whole item could be cut out of the {split} split.")
    classified = classify_items(open_engine(model, engine_options(threads)), examples, data.names, routes)
    notes = data.notes + ["A model does worse on pictures that it was not taught from."] * (split != "valid")
    summary = {"model": str(model.path), "dataset": str(data.path), "split": split, "notes": notes}
    summary |= classified.summary()
    lines = list(_lines(summary))
    write_classified_report(out, lines, classified)
    show(as_json, summary | {"report": str(out)}, [*lines, f"\nWrote {out}."])
    warn(notes)


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    sorting = summary["sorting"]
    yield f"{sorting['items']} items of the {summary['split']} split"
    yield f"  Defects removed    {share(sorting['defects_removed'], sorting['defects'])}"
    yield f"  Good product lost  {share(sorting['good_lost'], sorting['good'])}\n"
    for each in summary["classes"]:
        name = each["name"] + ("" if each["known"] else ", which the model never saw")
        labels = ", ".join(f"{count} {label}" for label, count in each["labels"].items())
        yield printable(f"{name}: ejected {share(each['ejected'], each['items'])}. Taken for {labels}")
    if summary["thresholds"]:
        yield "\ngood_lost_percent  defects removed  good lost"
    for each in summary["thresholds"]:
        if each["good_lost_percent"] in _SHOWN_LOSSES:
            parts = each["defects_removed_share"], each["good_lost_share"]
            removed, lost = ("-" if part is None else f"{part:.1%}" for part in parts)
            yield f"{each['good_lost_percent']:17g} {removed:>16} {lost:>10}"
