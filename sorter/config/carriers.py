"""The line file's [carriers] table, for trays and roller cups."""

from pydantic import Field

from sorter.config.camera import CameraConfig
from sorter.config.devices import Outlet
from sorter.config.toml_file import Key, Section, Text
from sorter.config.wiring import Wiring

CARRIER_KINDS = ("trays", "rollers")
_USUAL_VIEWS = 3


class Carriers(Section):
    pitch_mm: float | None = Field(default=None, ge=10, le=10_000)
    """The distance from one tray or cup to the next. `sorter calibrate` measures it. While it is unknown, all chain
    that no frame shows is purged."""
    views: int = Field(default=1, ge=1, le=16)
    """The number of frames in which a fruit on rollers must be seen whole. Choose enough for a full turn. By default,
    3. Trays do not take this key."""
    empty: Text | None = None
    """The path of a recording of empty carriers, from which their colours are learned. Green or wooden carriers need
    it. A line with several cameras cannot use it."""
    any_colour: bool = False
    """Whether the product may be of any colour. Otherwise it must have more red or green in it than blue. With a
    camera, this needs `empty`, as a monochrome camera does."""


def settle_carriers(
    wiring: Wiring, kind: str, carriers: Carriers, camera: CameraConfig
) -> tuple[Carriers, CameraConfig]:
    """With the defaults that depend on other tables filled in."""
    key = ("carriers",)
    if kind not in CARRIER_KINDS:
        wiring.refuse(key, carriers, f'with kind = "{kind}"', *Carriers.model_fields)
        return carriers, camera
    if camera.scan == "line":
        raise camera.error(("scan",), f"{kind} need an area camera, which sees each carrier at once. Remove this key.")
    if kind == "trays":
        wiring.refuse(key, carriers, "on trays, where an item shows one side only", "views")
    elif "views" not in carriers.model_fields_set:
        carriers = carriers.model_copy(update={"views": _USUAL_VIEWS})
    if camera.trigger == "line" and camera.source != "video":
        if camera.trigger_every_mm is None:
            camera = camera.model_copy(update={"trigger_every_mm": carriers.pitch_mm})
        elif kind == "trays" and carriers.pitch_mm is None:
            carriers = carriers.model_copy(update={"pitch_mm": camera.trigger_every_mm})
    colourless = carriers.any_colour or (camera.pixel_format or "").startswith("Mono")
    if colourless and camera.source != "recording" and not carriers.empty:
        message = "is missing, and colour cannot tell this product from its carriers. Give a recording of empty ones."
        raise wiring.source.error((*key, "empty"), message)
    return carriers, camera


def takes_a_frame_a_pulse(kind: str, carriers: Carriers, camera: CameraConfig) -> bool:
    """Whether each frame stands for one pulse of the tray or cup sensor."""
    if kind not in CARRIER_KINDS or camera.source == "video":
        return False
    if kind == "trays" and camera.source == "recording":
        return True
    return camera.trigger == "line" and camera.trigger_every_mm == carriers.pitch_mm


def settle_outlet(wiring: Wiring, key: Key, outlet: Outlet, pitch_mm: float | None, pulsed: bool) -> Outlet:
    """With its place in millimetres, and the defaults that follow from a stroke and from the carriers' pitch."""
    outlet = _placed(outlet)
    given, filled = outlet.model_fields_set, {}
    for name in ("pitches", "stroke_ms"):
        if name in given and pitch_mm is None:
            message = "needs a line of trays or rollers whose carriers.pitch_mm is given. Add that, or remove this."
            raise wiring.source.error((*key, name), message)
    if not outlet.pitches:
        wiring.need(key, outlet, "distance_mm")
    elif not pulsed:
        message = 'are counted by frames, one for each pulse. Set camera.trigger = "line", or give distance_mm instead.'
        raise wiring.source.error((*key, "pitches"), message)
    if not outlet.stroke_ms:
        wiring.refuse(key, outlet, "without stroke_ms", "reach_mm")
    if pitch_mm is None:
        return outlet
    if outlet.pitches:
        wiring.refuse(key, outlet, "beside `pitches`", "distance_mm")
        filled["distance_mm"] = outlet.pitches * pitch_mm
    if outlet.stroke_ms:
        wiring.refuse(key, outlet, "beside stroke_ms", "min_pulse_ms", "pulse_share", "flight_ms")
        if outlet.reach_mm > pitch_mm:
            message = f"is more than the pitch, so a stroke would take two carriers' items. Give at most {pitch_mm:g}."
            raise wiring.source.error((*key, "reach_mm"), message)
        filled |= {"min_pulse_ms": outlet.stroke_ms, "reach_mm": outlet.reach_mm or pitch_mm / 2}
    return outlet.model_copy(update=filled | ({} if "spacing_mm" in given else {"spacing_mm": pitch_mm}))


def _placed(outlet: Outlet) -> Outlet:
    """A rough place counts only where no other is given."""
    rough = {"distance_mm": outlet.rough_distance_mm, "pitches": outlet.rough_pitches}
    if outlet.distance_mm or outlet.pitches:
        return outlet.model_copy(update={f"rough_{name}": 0 for name, value in rough.items() if value})
    return outlet.model_copy(update={name: value for name, value in rough.items() if value})
