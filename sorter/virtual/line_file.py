"""The line file that the demo's daemon is given."""

from pathlib import Path
from typing import Any

import tomlkit

from sorter.config.devices import NONE
from sorter.config.editing import realigned
from sorter.config.line import LineFile, load_line
from sorter.config.templates import example_line
from sorter.config.toml_file import Section
from sorter.core.errors import InputError
from sorter.devices.profiles import load_profiles, own_profiles
from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import CameraMount, RunPlan
from sorter.virtual.product.chute_feeder import SPEED_SPREAD
from sorter.virtual.product.feeder import SCATTER_MM
from sorter.virtual.product.stock import Stock
from sorter.virtual.rig.rig import Rig, belt_for
from sorter.virtual.rig.terminals import free_address

_OUTLET_SPACING_MM, _OUTLET_SPACING_PITCHES = 100, 5
_CHUTE_OUTLET_MM, _CHUTE_VERDICT_MS = 500, 110
_FEEDER_STOPS_S, _AUDIT_EVERY_S = 0.1, 30
_PANEL = {"profile": "coils", "bus": "motion", "unit": 4}
_LEVEL = {"unit": 5, "address": 0, "full": 10_000}


def panel(feeder: str, feeder_mm: float) -> dict[str, Any]:
    """The tables that a module on the motion bus adds to the example line."""
    tables: dict[str, Any] = {
        "input": [_PANEL | {"name": "air pressure", "channel": 0, "means": "air"}],
        "signal": [_PANEL | {"shows": "permit", "coil": 0}, _PANEL | {"shows": "heartbeat", "coil": 1}],
    }
    if feeder != "none":
        level = {"level": _LEVEL} if feeder == "level" else {}
        tables["feeder"] = _PANEL | {"coil": 2, "distance_mm": feeder_mm} | level
    return tables


def write_line(folder: Path, plan: RunPlan, stock: Stock) -> Path:
    path = folder / "line.toml"
    path.write_text(tomlkit.dumps(describe_line(plan, stock, ".")), encoding="utf-8")
    return path


def commented(line: dict[str, Any]) -> str:
    """With the comments of the example of its kind."""

    def fill(table: Any, values: dict[str, Any]) -> None:
        for key in table.keys() - values.keys():
            del table[key]
        for key, value in values.items():
            if isinstance(value, dict) and key in table:
                fill(table[key], value)
            elif key == "outlet" and len(table[key]) == len(value):
                for outlet, own in zip(table[key], value, strict=True):
                    fill(outlet, own)
            elif table.get(key) != value:
                table[key] = value

    example = example_line(line["line"]["kind"])
    document = tomlkit.parse(example)
    fill(document, line)
    return realigned(tomlkit.dumps(document), example)


def describe_line(plan: RunPlan, stock: Stock, rig: str) -> dict[str, Any]:
    """The example line, with the plan's wiring or an outlet for each in the recipe, wired to the folder `rig`."""
    line = tomlkit.parse(example_line(plan.kind)).unwrap()
    line["line"].update(speed_mm_s=plan.speed_mm_s, recipe=str(stock.recipe.resolve()))
    line["camera"].update(source="virtual", path=rig, mm_per_px=plan.optics.mm_per_px, travel=plan.optics.travel)
    if plan.optics.scan == "line":
        line["camera"]["scan"] = "line"
        if plan.channels:  # A chute has no encoder.
            line["camera"]["line_rate_hz"] = plan.speed_mm_s / plan.optics.mm_per_px
    line["console"] = {"title": "Virtual line", "port": 0}  # The usual port is left to a real line.
    feeder_mm = round(plan.optics.chute_mm(stock.largest_px) + SCATTER_MM)
    if len(plan.mounts) > 1:
        line["camera"] = [_mounted(line["camera"], mount, plan.optics, rig) for mount in plan.mounts]
    if plan.channels:
        feeder_mm = line["feeder"]["distance_mm"]
        line["line"]["speed_spread_percent"] = 100 * SPEED_SPREAD
        line["outlet"][0]["distance_mm"] = _CHUTE_OUTLET_MM
        line["vision"] |= {
            "plain_belt": True,
            "verdict_ms": _CHUTE_VERDICT_MS,
            "audit_every_mm": round(_AUDIT_EVERY_S * plan.speed_mm_s),
        }
    if plan.wiring:
        _rewire(line, load_line(plan.wiring), plan, feeder_mm)
    else:
        line |= panel(plan.feeder, feeder_mm)
        if plan.channels:
            line["feeder"]["stop_s"] = _FEEDER_STOPS_S
        last, names = line["outlet"][-1], {each["name"] for each in line["outlet"]}
        key, step = ("pitches", _OUTLET_SPACING_PITCHES) if plan.carriage else ("distance_mm", _OUTLET_SPACING_MM)
        for number, name in enumerate(sorted({name for name in stock.belongs_in if name} - names), 1):
            line["outlet"].append(last | {"name": name, "unit": last["unit"] + number, key: last[key] + number * step})
        if plan.fault and plan.fault.needs == "board" and last["profile"] != "valve-board":
            _fit_boards(line, plan)
    if plan.whole_frames:
        line.setdefault("vision", {})["mode"] = "whole"
    if plan.fault and plan.fault.hooked:
        line["engine"] = {"backend": "onnxruntime"}
    if plan.fault and plan.fault.scan_ms:
        line["outlet"] = [each | {"scan_ms": plan.fault.scan_ms} for each in line["outlet"]]
    for number, (name, bus) in enumerate(line["bus"].items()):
        terminal = Path(rig, f"{number if plan.wiring else name}.tty")
        bus["port"] = free_address() if "://" in bus["port"] else str(terminal)
    return line


def _fit_boards(line: dict[str, Any], plan: RunPlan) -> None:
    """Two for each outlet of the example belt."""
    if plan.carriage:
        raise InputError("Pushers and gates have no valve board. Choose another fault, or another line.")
    line["bus"]["valves"] |= {"baud": 250_000}
    for number, outlet in enumerate(line["outlet"]):
        del outlet["unit"]
        outlet |= {"profile": "valve-board", "modules": [{"unit": 2 * number + 1}, {"unit": 2 * number + 2}]}


def _mounted(camera: dict[str, Any], mount: CameraMount, optics: Optics, rig: str) -> dict[str, Any]:
    camera = {"name": mount.name} | camera | {"path": str(Path(rig, mount.name)), "mirrored": mount.from_back}
    left_px, right_px = (2 * round(share * optics.width_px / 2) for share in mount.across)
    if right_px - left_px < optics.width_px:
        camera["offset_mm"] = round(left_px * optics.mm_per_px, 3)
        camera["region"] = {"x_px": left_px, "width_px": right_px - left_px, "height_px": optics.height_px}
    return camera


def _rewire(line: dict[str, Any], wiring: LineFile, plan: RunPlan, feeder_mm: float) -> None:
    """Its mistakes are found here, where they can name the user's own file."""
    load_profiles(wiring)
    rig = Rig(wiring, 1, belt_for(wiring))
    if wiring.drive.profile == NONE and not any(signal.shows == "running" for signal in wiring.signals):
        message = 'nothing would start the virtual belt. Add a [[signal]] that shows "running", to work its contactor.'
        raise wiring.source.error(("drive", "profile"), message)
    fault = plan.fault
    has = {"board": bool(rig.boards), "encoder": wiring.encoder.profile != NONE, "drive": wiring.drive.profile != NONE}
    if fault and fault.needs and not has[fault.needs]:
        raise InputError(f"{plan.wiring}: has no {fault.needs}, so {fault.name} cannot happen. Choose another fault.")

    def keys(table: Section) -> dict[str, Any]:
        return table.model_dump(exclude_unset=True, exclude={"direction"})  # A pseudo-terminal has no RTS.

    line["bus"] = {name: keys(bus) for name, bus in wiring.buses.items()}
    line["encoder"], line["drive"] = keys(wiring.encoder), keys(wiring.drive)
    for name, tables in (("outlet", wiring.outlets), ("input", wiring.inputs), ("signal", wiring.signals)):
        line[name] = [keys(table) for table in tables]
    if wiring.feeder:
        line["feeder"] = keys(wiring.feeder) | {"distance_mm": feeder_mm}
    line["line"]["reject_outlet"] = wiring.reject_outlet
    line.setdefault("vision", {})["verdict_ms"] = wiring.vision.verdict_ms  # It goes with the outlets' distances.
    if own_profiles(wiring).is_dir():
        line["line"]["profiles"] = str(own_profiles(wiring).resolve())
