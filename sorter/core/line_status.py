"""The daemon's status as JSON: what `--json` prints, the HTTP API serves, and the plant's services are told."""

from typing import Literal

from typing_extensions import TypedDict  # Before Python 3.12, pydantic makes no schema of the one in `typing`.

StateName = Literal["checking", "stopped", "starting", "running", "draining", "cleaning", "stopping", "faulted"]


class AlarmJson(TypedDict):
    """One that `stops` is a fault."""

    code: str
    stops: bool
    fact: str
    cause: str
    step: str


class CountsJson(TypedDict):
    """seen = accepted + each outlet's ejected + missed + on_the_way + lost."""

    seen: int
    """All items. It is `accepted` + each outlet's `ejected` + `missed` + `on_the_way` + `lost`."""
    accepted: int
    """Items that were accepted."""
    ejected: dict[str, int]
    """Ejections that the device acknowledged in time, by outlet."""
    missed: int
    """Rejects that passed their outlet with no pulse that could remove them."""
    on_the_way: int
    """Items between the camera and their outlets."""
    lost: int
    """Items whose place was forgotten at a restart or an encoder jump. Their belt is purged."""
    confirmed: dict[str, int]
    """Ejections that a sensor saw, by outlet."""
    purged_mm: float
    """Belt that was ejected unseen."""
    leaked_mm: float
    """Belt that passed unsorted."""
    missed_at: dict[str, int]
    """Missed rejects, by outlet."""
    labels: dict[str, int]
    """Items that have reached their outlet or the belt's end, by the class or the reason that decided."""
    accepted_labels: dict[str, int]
    """The accepted ones among those."""
    lanes: dict[str, list[int]]
    """Each outlet's items, by lane."""
    accepted_mm3: int
    """The estimated volume of the accepted items."""
    ejected_mm3: dict[str, int]
    """The estimated volume of the ejected items, by outlet."""


class TimingJson(TypedDict):
    """From a frame's exposure until control has its verdicts, and from then until the first write could be due."""

    looks: int
    verdict_p99_ms: float
    verdict_max_ms: float
    margin_p1_ms: float
    margin_min_ms: float


class LotJson(TypedDict):
    """The open lot as last saved. `follows` is the id of the lot that ended as it began, if one did."""

    id: int
    name: str
    named: bool
    operator: str | None
    item_g: float | None
    time: str
    synchronised: bool | None
    follows: int | None
    counts: CountsJson


class RecipeJson(TypedDict):
    name: str
    version: str
    model: str
    model_key: str
    classes: list[str]
    usual_confidence: float
    taught: bool
    whole_items: bool


class ActiveRecipeJson(RecipeJson):
    """`from_mm` is where on the belt it came into force, or null if it has graded all that vision saw."""

    from_mm: float | None


TeachingJson = TypedDict("TeachingJson", {"set": str | None, "class": str | None})


class RecipeChangeJson(TypedDict):
    """What came of a command to change the recipe."""

    number: int
    refusal: str
    bad_input: bool
    warnings: list[str]
    speed_mm_s: float | None


class CameraJson(TypedDict):
    """`across_mm` is from where to where it sees, or null while its vision is not ready."""

    name: str | None
    across_mm: list[float] | None
    frames: dict[str, int]
    set_aside: dict[str, int]


class FlightJson(TypedDict):
    number: int
    folder: str | None
    frames: int
    problem: str


class ControlFields(TypedDict):
    state: StateName
    """What the line is doing."""
    fault: AlarmJson | None
    """The fault that waits for its reset, or null."""
    alarms: list[AlarmJson]
    """Every alarm that is up. One that `stops` is a fault."""
    counts: CountsJson
    """The counts since the daemon started."""
    set_speed_mm_s: float
    """The speed that was asked for."""
    moving: bool
    """Whether the belt is driven, or still coming to rest."""
    belt_mm: float
    """The belt's position."""
    speed_mm_s: float
    """The belt's speed."""
    limit: str | None
    """The name of the limit that holds the belt below its set speed, or null."""
    allowed_speed_mm_s: float | None
    """The speed that the limits allow."""
    feed_percent: float | None
    """How far the feeder is turned up, or null with no feeder."""
    load: float
    """How busy vision is, where 1 is all that it can do."""
    covered_percent: float
    """How much of the belt items cover."""
    valves_act: bool
    """False from the start of cleaning until the next start."""
    left_unsafe: list[str]
    """What could not be done as the line stopped, such as `stop the belt`."""
    timing: TimingJson | None
    """Null until a running belt has been inspected. `verdict_` is the time from an exposure to its verdicts. `margin_`
    is the time then left until a valve could be due, and is negative if they came late. Percentiles are of the last
    1,000 inspections, and the worst are since the last reset."""
    stop_s: float
    """The time that the belt is given to stop."""
    at_risk_mm: float
    """The belt that could pass unsorted if the computer failed now."""
    at_risk_mm_s: float
    """How much more would pass each second after that, if nothing stops the belt."""


class RecipeFields(TypedDict):
    recipe: ActiveRecipeJson | None
    """The recipe in force, or null. `from_mm` is where on the belt it came into force."""
    trial: RecipeJson | None
    """The recipe on trial, which fires nothing, or null."""
    teaching: TeachingJson | None
    """What is being recorded in teach mode, or null."""
    changing: bool
    """Whether a change of recipe is under way."""
    changes: list[RecipeChangeJson]
    """What came of the latest changes of recipe."""


class LineStatus(ControlFields, RecipeFields):
    """The state, alarms, speed, counts, recipe and lot of a line."""

    starting_stages: bool
    """Whether the daemon's processes are still starting."""
    warnings: list[str]
    """Warnings about the set-up."""
    engine: str | None
    """What runs the model."""
    frames: dict[str, int]
    """The tally of frames and their faults, over all cameras."""
    set_aside: dict[str, int]
    """How many `specks`, `stains` and `marks` vision has taken for no item, over all cameras."""
    cameras: list[CameraJson]
    """Each camera. `across_mm` is from where to where it sees."""
    lot: LotJson | None
    """The open lot as last saved, or null. `follows` is the id of the lot that ended as it began."""
    lot_saved: bool
    """False while a change of lot is not yet on the disk."""
    console: str | None
    """The console's address, or null while it is not served."""
    lent: bool
    """Whether a tool has the ports and the camera. `moving` and the speed then say nothing of the belt."""
    last_flight: FlightJson | None
    """The last flight that was saved, or null."""
    pids: dict[str, int | None]
    """The id of each of the daemon's processes."""


def yield_share(counts: CountsJson) -> float | None:
    """The accepted share of the items that have left the belt."""
    items = counts["seen"] - counts["on_the_way"]
    return counts["accepted"] / items if items else None
