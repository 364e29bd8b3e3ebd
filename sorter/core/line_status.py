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
    accepted: int
    ejected: dict[str, int]
    missed: int
    on_the_way: int
    lost: int
    confirmed: dict[str, int]
    purged_mm: float
    leaked_mm: float
    missed_at: dict[str, int]
    labels: dict[str, int]
    accepted_labels: dict[str, int]
    lanes: dict[str, list[int]]
    accepted_mm3: int
    ejected_mm3: dict[str, int]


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
    fault: AlarmJson | None
    alarms: list[AlarmJson]
    counts: CountsJson
    set_speed_mm_s: float
    moving: bool
    belt_mm: float
    speed_mm_s: float
    limit: str | None
    allowed_speed_mm_s: float | None
    feed_percent: float | None
    load: float
    covered_percent: float
    valves_act: bool
    left_unsafe: list[str]
    timing: TimingJson | None
    stop_s: float
    at_risk_mm: float
    at_risk_mm_s: float


class RecipeFields(TypedDict):
    recipe: ActiveRecipeJson | None
    trial: RecipeJson | None
    teaching: TeachingJson | None
    changing: bool
    changes: list[RecipeChangeJson]


class LineStatus(ControlFields, RecipeFields):
    """The state, alarms, speed, counts, recipe and lot of a line."""

    starting_stages: bool
    warnings: list[str]
    engine: str | None
    frames: dict[str, int]
    set_aside: dict[str, int]
    cameras: list[CameraJson]
    lot: LotJson | None
    lot_saved: bool
    console: str | None
    lent: bool
    last_flight: FlightJson | None
    pids: dict[str, int | None]


def yield_share(counts: CountsJson) -> float | None:
    """The accepted share of the items that have left the belt."""
    items = counts["seen"] - counts["on_the_way"]
    return counts["accepted"] / items if items else None
