"""From the totals of a lot, or the sum of many, to the figures of a report.

`items` is accepted + each outlet's + `missed` + `lost`, without whatever lay on purged or leaked belt. An outlet's
`commanded` were acknowledged in time, and its `confirmed` were seen by its sensor, which may be just after a change of
lot. Downtime is all but running and draining. The time that the daemon was off is known only by a synchronised clock.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sorter.store.distribution import MEASURED, MEASURED_ACCEPTED, distributions
from sorter.store.totals import ALARMS, CRASHES, FAULTED_S, RESTARTS, SPENT_S

Sheet = defaultdict[str, dict[str, Any]]
"""Totals by counter, and then by part. A counter with no parts has the one part ""."""
Figures = dict[str, Any]

ACCEPT = "accept"
OFF = "off"
"""The state of a line whose daemon is not running."""
_SORTING = ("running", "draining")


def complete(sheet: Sheet, item_g: float | None, off_s: float | None) -> None:
    """Adds what must be worked out for each lot, before lots can be summed."""
    ejected = sheet["ejected"]
    sheet["watched"] = {outlet: ejected.get(outlet, 0) for outlet in sheet["confirmed"]}
    if off_s:
        sheet[SPENT_S][OFF] = off_s
    if item_g:
        _weigh(sheet, item_g)
    elif sheet["labels"]:
        sheet["unweighed"] = {"": 1}


def _weigh(sheet: Sheet, item_g: float) -> None:
    """The mean accepted item weighs `item_g`, and every other in proportion to its volume."""
    accepted, accepted_mm3 = sheet["accepted"].get("", 0), sheet["accepted_mm3"].get("", 0)
    aimed_mm3, ejected, missed = sheet["ejected_mm3"], sheet["ejected"], sheet["missed_at"]
    usual, usual_mm3 = (
        (accepted, accepted_mm3) if accepted else (sum(sheet["labels"].values()), sum(aimed_mm3.values()))
    )
    kg_mm3 = item_g / 1000 * usual / usual_mm3 if usual_mm3 else 0
    sheet["kg"] = {"": kg_mm3 * (accepted_mm3 + sum(aimed_mm3.values())), ACCEPT: kg_mm3 * accepted_mm3}
    for outlet, volume_mm3 in aimed_mm3.items():
        if items := ejected.get(outlet):
            sheet["kg"][outlet] = kg_mm3 * volume_mm3 * items / (items + missed.get(outlet, 0))


def summed(sheets: Iterable[Sheet]) -> Sheet:
    whole: Sheet = defaultdict(dict)
    for sheet in sheets:
        for counter, parts in sheet.items():
            totals = whole[counter]
            for part, total in parts.items():
                totals[part] = totals.get(part, 0) + total
    return whole


def usual_item_g(recipes: Sequence[Mapping[str, Any]]) -> float | None:
    """By the last version of each recipe that a lot used, if they agree."""
    grams = set({recipe["recipe"]: recipe["item_g"] for recipe in recipes}.values())
    return grams.pop() if len(grams) == 1 else None


def figures(sheet: Sheet) -> Figures:
    on_the_way, accepted = sheet["on_the_way"].get("", 0), sheet["accepted"].get("", 0)
    items, spent_s, let_through = sheet["seen"].get("", 0) - on_the_way, sheet[SPENT_S], sheet["accepted_labels"]
    kg = None if sheet["unweighed"] or not sheet["kg"] else sheet["kg"]
    running_s = sum([spent_s.get(state, 0) for state in _SORTING])
    return {
        "items": items,
        "accepted": accepted,
        "missed": sheet["missed"].get("", 0),
        "lost": sheet["lost"].get("", 0),
        "on_the_way": on_the_way,
        "yield_percent": percent(accepted, items),
        "weight_kg": kg and round(kg[""], 4),
        "accepted_kg": kg and round(kg[ACCEPT], 4),
        "yield_by_weight_percent": kg and percent(kg[ACCEPT], kg[""]),
        "outlets": {
            name: {
                "commanded": commanded,
                "confirmed": (confirmed := sheet["confirmed"].get(name)),
                "unconfirmed": None if confirmed is None else max(sheet["watched"][name] - confirmed, 0),
                "missed": sheet["missed_at"].get(name, 0),
                "kg": kg and round(kg.get(name, 0), 4),
            }
            for name, commanded in sheet["ejected"].items()
        },
        "classes": {
            name: {"items": number, "accepted": let_through.get(name, 0)} for name, number in sheet["labels"].items()
        },
        "distribution": distributions(sheet[MEASURED], sheet[MEASURED_ACCEPTED]),
        "purged_mm": round(sheet["purged_mm"].get("", 0), 1),
        "leaked_mm": round(sheet["leaked_mm"].get("", 0), 1),
        "running_s": round(running_s, 1),
        "downtime_s": round(sum(spent_s.values()) - running_s, 1),
        "states_s": {state: round(total, 1) for state, total in spent_s.items()},
        "faults_s": {code: round(total, 1) for code, total in sheet[FAULTED_S].items()},
        "alarms": sheet[ALARMS],
        "restarts": sheet[RESTARTS].get("", 0),
        "crashes": sheet[CRASHES].get("", 0),
    }


def percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 3) if whole else None
