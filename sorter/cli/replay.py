"""The command that decides on saved frames, and compares one recipe or model with another."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.line import CameraName, LinePath
from sorter.cli.output import Json, printable, show_rows, warn
from sorter.core.errors import Fault, InputError
from sorter.core.items import REASONS

if TYPE_CHECKING:
    from sorter.config.line import LineFile
    from sorter.core.items import GradedStretch
    from sorter.grade.library import RecipeChoice
    from sorter.recording.flight.journal import Journal
    from sorter.recording.replay import Replay
    from sorter.recording.sides import Side
    from sorter.vision.inspector import Inspector

Document = dict[str, Any]
RecordingPath = Annotated[Path, typer.Argument(metavar="RECORDING", help="A recording, a flight or a video.")]

_MOST_LISTED = 20
_RECORDED = "recorded"


def replay(
    line: LinePath,
    recording: RecordingPath,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", metavar="RECIPE", help=f'A name, a file, or "{_RECORDED}". Default: the line\'s.'),
    ] = None,
    model: Annotated[str | None, typer.Option("--model", metavar="MODEL", help="In place of the recipe's.")] = None,
    against: Annotated[str | None, typer.Option(metavar="RECIPE", help="Say what this would send elsewhere.")] = None,
    against_model: Annotated[str | None, typer.Option(metavar="MODEL", help="The same, for another model.")] = None,
    afresh: Annotated[bool, typer.Option("--afresh", help="Use nothing that the daemon had learned.")] = False,
    items: Annotated[bool, typer.Option("--items", help="List every item, and every difference.")] = False,
    annotate: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each look, with its outlines.")] = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Decide on saved frames as fast as possible, with no hardware opened.

    What the daemon recorded is also compared with what it decided then. It
    exits 1 if most of the belt could not be inspected.

    Example: sorter replay line.toml monday --against strict.toml
    \f
    `--annotate` outlines accepted items in green and ejected ones in red, each with its reason. All that is not belt
    has a thin white line, and shadows a blue one. `--json` gives:

    - `items`: `{id, belt_mm, across_mm, length_mm, width_mm, outlet, reason, label, measures, colours}`, in order of
      `belt_mm`. `outlet` is null for an accepted item. `label` is the class, the measure or the reason that decided.
      `measures` holds [all of them](recipe.md#measures), or null. `colours` has `{colour, spot_mm2, share_percent}` for
      each colour rule.
    - `set_aside`: how many `specks`, `stains` and `marks` were taken for no item.
    - `uninspected_mm`: pairs of positions between which no frame could be used. A live line would eject that belt.
    - `frames`, `looks`, `warnings`: how many frames there were, how many were inspected, and what went wrong.
    - `against`: null, or `same` (a count), `changed` (each item as it `was` and is `now`), `gone` and `new`.
    - `live`: null, or for a recording of the daemon the same against the live run. `identical` is true only if every
      place, score and verdict is equal to the last bit.
    """
    from sorter.config.line import load_line
    from sorter.pipeline.product import route_choice
    from sorter.recording.replay import live_verdicts
    from sorter.recording.sides import merged, sides_of

    config = load_line(line)
    sides = sides_of(config, recording, camera)
    journal = sides[0].journal
    choices = [_choose(config, journal, recipe, model)]
    if against or against_model:
        choices.append(
            _choose(config, journal, against, against_model) if against else _with(choices[0], against_model)
        )
        route_choice(config, choices[1])  # Its mistakes must not wait for the first replay's end.
    outcomes = [_decide(side, choices[0], afresh, as_json or bool(annotate), annotate) for side in sides]
    first = merged(sides, outcomes)
    others = [merged(sides, [_decide(side, choice, afresh, as_json, None) for side in sides]) for choice in choices[1:]]
    if 1 < len(config.cameras) > len(sides):
        first.warnings.append(
            f"Only these cameras have a say here: {', '.join(str(each.config.camera.name) for each in sides)}."
        )
    warn(dict.fromkeys(warning for outcome in (first, *others) for warning in outcome.warnings))
    document: Document = {
        key: getattr(first, key) for key in ("uninspected_mm", "warnings", "frames", "looks", "set_aside")
    }
    document["live"] = None
    if journal and first.as_live:
        document["live"] = {"identical": True, "same": len(first.verdicts), "changed": [], "gone": [], "new": []}
    elif all(side.journal for side in sides):
        live = [
            live_verdicts(side.journal, now.span) for side, now in zip(sides, outcomes, strict=True) if side.journal
        ]
        document["live"] = {"identical": False, **_compared(merged(sides, live), first)}
    document["against"] = _compared(first, others[0]) if others else None
    if as_json:
        show_rows("items", map(first.record, first.verdicts), document)
    else:
        for text in _describe(first, document, items):
            print(f"{printable(text):.79}")
    if first.mostly_uninspected:
        raise Fault("Most of the belt could not be inspected, so a line would have ejected it.")


def _save_look(folder: Path, inspector: "Inspector", items: object, stretch: "GradedStretch") -> None:
    import cv2

    from sorter.core.files import write_whole
    from sorter.vision.annotation import annotated

    if view := inspector.in_view:
        picture = annotated(inspector.grid, view, stretch.verdicts, inspector.traced, inspector.masks)
        path = folder / f"{inspector.inspections:05}-{view[0]:.0f}mm.jpg"
        write_whole(path, cv2.imencode(".jpg", picture)[1].tobytes())


def _choose(config: "LineFile", journal: "Journal | None", recipe: str | None, model: str | None) -> "RecipeChoice":
    from sorter.grade.library import Library, RecipeChoice

    if recipe is None or recipe.lower() != _RECORDED:
        choice = Library(config).named(recipe)
    elif journal:
        name, path, text = (journal.notes["recipe"][key] for key in ("name", "path", "text"))
        # On another computer, its model is looked for from the line file's folder.
        choice = RecipeChoice(name, Path(path) if Path(path).parent.is_dir() else config.resolve(Path(path).name), text)
    else:
        raise InputError("The daemon did not make this recording, so it holds no recipe. Name a recipe or its file.")
    return _with(choice, model)


def _with(choice: "RecipeChoice", model: str | None) -> "RecipeChoice":
    from sorter.config.recipe import NO_MODEL, load_recipe
    from sorter.engine.shipped import model_path
    from sorter.grade.library import with_model

    if model is None:
        return choice
    load_recipe(choice.path, choice.text)  # Its own mistakes come first.
    if model.lower() == NO_MODEL:
        raise InputError(f'"{NO_MODEL}" has no classes, so it needs a recipe of its own. Give that with --recipe.')
    return choice._replace(text=with_model(choice.text, str(model_path(model, Path()).absolute())))


def _decide(side: "Side", choice: "RecipeChoice", afresh: bool, measure: bool, annotate: Path | None) -> "Replay":
    from sorter.camera.line_scan import StitchedFrames
    from sorter.camera.recording import Recording
    from sorter.camera.sources import open_stored
    from sorter.pipeline.product import load_product
    from sorter.recording.replay import replay

    product = load_product(side.config, choice=choice)
    config = product.routed.config
    listener = partial(_save_look, annotate / config.recording_folders[config.camera_index]) if annotate else None
    with closing(open_stored(side.path, config.camera, config.line)) as stored:
        files = stored.blocks if isinstance(stored, StitchedFrames) else stored
        if isinstance(files, Recording):
            files.read_ahead()
        outcome = replay(config, product, stored, None if afresh else side.journal, listener, measure)
    outcome.warnings[:0] = stored.warnings
    return outcome


def _compared(first: "Replay", second: "Replay") -> Document:
    from sorter.recording.compare import compare

    comparison = compare(first.verdicts, second.verdicts)
    return {
        "same": comparison.same,
        "changed": [{"was": first.record(was), "now": second.record(now)} for was, now in comparison.changed],
        "gone": list(map(first.record, comparison.only_first)),
        "new": list(map(second.record, comparison.only_second)),
    }


def _verdict(item: Document) -> str:
    return f"{item['outlet'] or 'accept'}: {item['reason']}"


def _describe(outcome: "Replay", document: Document, every_item: bool) -> Iterator[str]:
    verdicts, live = outcome.verdicts, document["live"]
    yield f"{len(verdicts)} items, from looks at {document['looks']} of {document['frames']} frames."
    for name, number in Counter(verdict.outlet or "accepted" for verdict in verdicts).most_common():
        yield f"  {name}: {number}"
    for label, number in Counter(verdict.label for verdict in verdicts if verdict.label in REASONS).most_common():
        yield f"    {REASONS[label]}: {number}"
    if outcome.set_aside:
        yield f"Set aside: {', '.join(f'{number} {kind}' for kind, number in outcome.set_aside.items())}."
    yield from (f"Uninspected, so ejected: {low:.0f} to {high:.0f} mm." for low, high in document["uninspected_mm"])
    yield from (f"{item['id']:<17} {_verdict(item)}" for item in map(outcome.record, verdicts if every_item else []))
    if live and live["identical"]:
        yield "Every position, score and verdict is just as it was in the live run."
    elif live:
        yield from _differences("Against the live run", live, every_item)
    if document["against"]:
        yield from _differences("With the other recipe or model", document["against"], every_item)


def _differences(title: str, compared: Document, every_item: bool) -> Iterator[str]:
    changed, gone, new = compared["changed"], compared["gone"], compared["new"]
    yield f"{title}, {compared['same']} items keep their outlet."
    moves = Counter((each["was"]["outlet"] or "accept", each["now"]["outlet"] or "accept") for each in changed)
    yield from (f"  {was} to {now}: {number}" for (was, now), number in moves.most_common())
    yield from (f"  {name}: {len(found)}" for name, found in (("no longer found", gone), ("newly found", new)) if found)
    rows = [(each["was"]["id"], _verdict(each["was"]), _verdict(each["now"])) for each in changed]
    rows += [(each["id"], _verdict(each), "not found") for each in gone]
    rows += [(each["id"], "not found", _verdict(each)) for each in new]
    for id, was, now in rows if every_item else rows[:_MOST_LISTED]:
        yield f"{id:<17} was {was}"
        yield f"{'':<17} now {now}"
    if len(rows) > _MOST_LISTED and not every_item:
        yield f"--items lists the other {len(rows) - _MOST_LISTED}."
