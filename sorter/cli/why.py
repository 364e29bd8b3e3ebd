"""The command that explains one item."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.line import CameraName, LinePath
from sorter.cli.output import Json, folded, show, warn
from sorter.cli.replay import RecordingPath
from sorter.core.errors import InputError

if TYPE_CHECKING:
    from sorter.control.traffic import Traffic
    from sorter.recording.valve_activity import ValveActivity
    from sorter.recording.why import ItemRecord

Document = dict[str, Any]

_MOST_SCORES = 6
_MET = {
    "pulse": ("its pulse came", "it met another item's pulse, and was probably ejected"),
    "purge": ("it was ejected in a purge", "it was ejected in a purge of uninspected belt"),
    "nothing": ("MISSED, as they were not open", "they were shut as it passed"),
    "unconfirmed": ("MISSED, perhaps: their opening was not confirmed", "their opening was not confirmed"),
    "no-air": ("MISSED, as they opened with the air off", "they were open, with the air off"),
    "unknown": ("the recording does not hold the moment at which it passed",) * 2,
}
"""For an item that was meant for this outlet, and for one that was not."""


def why(
    line: LinePath,
    recording: RecordingPath,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="An id, or any place on it: BELT_MM[xACROSS_MM].")],
    picture: Annotated[Path | None, typer.Option(metavar="IMAGE", help="Save its picture under this new name.")] = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Say why one item went where it did: its scores, the rule, its lanes, and the pulse on the wire.

    `replay --items` and the item log give the ids. Put -- before one that starts with a minus.

    Example: sorter why line.toml monday 1250.5x84.2 --picture item.png
    \f
    From a recording of the daemon, it tells what was decided live, and needs no model. `--json` has the fields of
    `replay`'s items, and:

    - `scores`, `findings`: each class's score, or a cob's or a fruit's findings.
    - `rule`, `recipe`, `model`, `lanes`: what decided, and the lanes of the item's outlet.
    - `passages`: for each outlet up to its own, what it `met` on its `lanes`, with the `opening` and the `closing`:
      their bytes, and `from_centre_mm`. `met` is `pulse`, `purge`, `nothing`, `unconfirmed` (no sound reply), `no-air`
      or `unknown` (not in the recording). A reject that met nothing was missed, and a good item that met a pulse went
      with its neighbour.
    - `sides`: with several cameras, what each saw.
    """
    from sorter.camera.sources import open_stored
    from sorter.config.line import load_line
    from sorter.core.images import check_image_name, write_image
    from sorter.recording.flight.conditions import changed_settings
    from sorter.recording.sides import sides_of
    from sorter.recording.valve_activity import lanes_of
    from sorter.recording.why import ItemSearch, deciding_rule, find_item, item_picture, valve_activities

    config = load_line(line)
    sides = sides_of(config, recording, camera)
    ItemSearch(item)  # It refuses what is no place.
    if picture:
        check_image_name(picture)
        if os.path.lexists(picture):
            raise InputError(f"{picture}: exists already, and was left as it is. Give another name.")
    found, width_mm = find_item(sides, item)
    (config, path, journal), span, record = found[0]
    if len(sides) < len(config.cameras):
        warn(
            ["Not every camera's recording is here, so another may have decided otherwise, and the lanes may be wrong."]
        )
    if journal and (changed := changed_settings(config, journal.notes)):
        warn([f"The line file has changed since this was recorded: {changed}. So the lanes may be wrong."])
    if picture:
        with closing(open_stored(path, config.camera, config.line)) as stored:
            write_image(picture, item_picture(span.in_view(record.item.place), config, stored))
    own = [each for each in config.outlets if each.name == record.verdict.outlet]
    document = _document(record) | {
        "rule": deciding_rule(record),
        "lanes": lanes_of(record.item.place, own[0], width_mm)[0] if own else [],
        "passages": [_activity(each, record) for each in valve_activities(record, config, journal, width_mm)]
        if journal
        else [],
        "picture": picture and str(picture),
    }
    if len(config.cameras) > 1:
        document["sides"] = [{"camera": side.config.camera.name, **_document(each)} for side, _, each in found]
    show(as_json, document, (folded(text, hanging=10) for text in _describe(document)))


def _document(record: "ItemRecord") -> Document:
    from sorter.recording.item_log import measures_of, record_of

    item, names = record.item, record.recipe["classes"]
    findings = [
        {"class": names[each.class_index], "score": each.score, "length_mm": each.length_mm, "width_mm": each.width_mm}
        for each in item.findings or ()
    ]
    return record_of(record.verdict) | {
        "scores": dict(zip(names, item.scores, strict=False)),
        "findings": None if item.findings is None else findings,
        **measures_of(item),
        "recipe": record.recipe["name"],
        "model": record.recipe["model"],
        "live": bool(record.live),
        "decided_at_mm": record.live and record.live.belt_mm,
    }


def _activity(activity: "ValveActivity", record: "ItemRecord") -> Document:
    from sorter.recording.valve_activity import acted_mm

    def request(traffic: "Traffic | None") -> Document | None:
        if not (traffic and record.live):
            return None
        return {
            "from_centre_mm": round(acted_mm(traffic) - record.item.place.belt_mm, 2),
            "after_verdict_s": round(traffic.sent_s - record.live.host_s, 4),
            "bus": traffic.bus,
            "request": traffic.request.hex(" "),
            "received": traffic.received.hex(" "),
            "problem": traffic.problem or None,
        }

    found = {"outlet": activity.outlet, "lanes": activity.lanes, "met": activity.state.value}
    return found | {
        "opening": request(activity.opening),
        "closing": request(activity.closing),
        "problem": activity.problem or None,
    }


def _lanes(lanes: list[int]) -> str:
    if len(lanes) > 1:
        return f"lanes {lanes[0]} to {lanes[-1]}"
    return f"lane {lanes[0]}" if lanes else "none of its lanes"


def _describe(found: Document) -> Iterator[str]:
    yield f"Item      {found['id']}, {found['length_mm']:.1f} mm along and {found['width_mm']:.1f} mm across"
    how = f"live, with the belt at {found['decided_at_mm']:.0f} mm" if found["live"] else "by a replay"
    yield f'Decided   {how}, by the recipe "{found["recipe"]}" and the model {found["model"]}'
    if found["findings"] is None:
        scores = sorted(found["scores"].items(), key=lambda each: -each[1])[:_MOST_SCORES]
        yield f"Scores    {', '.join(f'{name} {score:.2f}' for name, score in scores) or 'none'}"
    for each in found["findings"] or ():
        yield f"Finding   {each['class']} {each['score']:.2f}, {each['length_mm']:.1f} by {each['width_mm']:.1f} mm"
    for each in found.get("sides", ()):
        yield f"Camera    {each['camera']}: {each['outlet'] or 'accept'}, {each['reason']}"
    if found["measures"]:
        yield f"Measures  {', '.join(f'{name} {value:.4g}' for name, value in found['measures'].items())}"
    for each in found["colours"]:
        yield f"Colour    {each['colour']}: spot {each['spot_mm2']:.2f} mm², {each['share_percent']:.1f} % of the item"
    yield f"Reason    {found['reason']}"
    yield f"Rule      {found['rule']}"
    yield "Verdict   " + (f'outlet "{found["outlet"]}", {_lanes(found["lanes"])}' if found["outlet"] else "it rides on")
    for each in found["passages"]:
        met = _MET[each["met"]][each["outlet"] != found["outlet"]]
        before = f". Of the request before: {each['problem']}" if each["problem"] else ""
        yield f'Passing   "{each["outlet"]}", {_lanes(each["lanes"])}: {met}{before}'
        for title, request in (("Opened", each["opening"]), ("Closed", each["closing"])):
            if request:
                where = (
                    f"{abs(request['from_centre_mm']):.1f} mm {'after' if request['from_centre_mm'] > 0 else 'before'}"
                )
                by = f"{request['request']} ({request['problem'] or 'answered'})"
                yield f"  {title}  {where} its centre, by {by if request['request'] else 'the valve board, as planned'}"
    yield f"Picture   {found['picture'] or '--picture IMAGE saves it'}"
