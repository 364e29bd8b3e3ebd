"""Asks what only a nameplate can tell: the makes of the devices, and the number of lanes."""

import math
from collections.abc import Iterable, Mapping

import tomlkit

from sorter.commission.technician import Technician
from sorter.config.devices import NONE, Outlet
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.devices.profiles import DriveProfile, EncoderProfile, OutputsProfile, Profile, usable_profiles

_MAINS = {"hz": (50, "Hz"), "rpm": (1500, "rpm")}


def ask_parts(config: LineFile, technician: Technician) -> dict[Key, object]:
    """A drive or an encoder that the file leaves out stays out, and so do an outlet's `modules` and `coils`."""
    values: dict[Key, object] = {}
    if config.drive.profile != NONE:
        values |= _drive(config, technician)
    if config.encoder.profile != NONE:
        values |= _encoder(config, technician)
    modules: dict[tuple[str, int], list[int]] = {}
    for number, outlet in enumerate(config.outlets):
        if not (outlet.modules or outlet.coils):
            modules.setdefault((outlet.bus, outlet.unit), []).append(number)
    for numbers in modules.values():
        first, profiles = config.outlets[numbers[0]], usable_profiles(config, "outputs", OutputsProfile)
        names = " and ".join(f'"{config.outlets[number].name}"' for number in numbers)
        name = technician.pick(f"Which module works outlet {names}?", _titles(profiles), first.profile)
        values |= {("outlet", number, "profile"): name for number in numbers}
        if len(numbers) == 1:
            lanes = _lanes(first, profiles[name], technician)
            values |= {("outlet", numbers[0], key): value for key, value in lanes.items()}
        if profiles[name].queue and name != first.profile:
            values |= _board_bus(config, first.bus)
    return values | _encoder_on_a_board(config, values)


def _board_bus(config: LineFile, bus: str) -> dict[Key, object]:
    """As the firmware is built by default. The search tries other settings too."""
    keys = {} if config.buses[bus].tcp_address else {"baud": 250_000, "parity": "none", "timeout_ms": 20}
    return {("bus", bus, key): value for key, value in keys.items()}


def _encoder_on_a_board(config: LineFile, values: dict[Key, object]) -> dict[Key, object]:
    """An encoder that has just been given an outlet's profile is taken to be wired to its first module."""
    for number, outlet in enumerate(config.outlets):
        first = outlet.spread()[0]
        if values.get(("encoder", "profile")) == values.get(("outlet", number, "profile"), first.profile):
            unit = 1 if ("outlet", number, "modules") in values else first.unit
            return {("encoder", "bus"): first.bus, ("encoder", "unit"): unit}
    return {}


def modules_at(units: Iterable[object]) -> object:
    """On one line of the file."""
    return tomlkit.array(f"[{', '.join(f'{{ unit = {unit} }}' for unit in units)}]")


def _titles(profiles: Mapping[str, Profile]) -> dict[str, str]:
    return {name: profile.title for name, profile in profiles.items()}


def _drive(config: LineFile, technician: Technician) -> dict[Key, object]:
    drive, profiles = config.drive, usable_profiles(config, "drives", DriveProfile)
    question = "Which drive is it? Read its nameplate: the word that stops one make starts another."
    name = technician.pick(question, _titles(profiles), drive.profile)
    if name == drive.profile:
        return {}
    profile, keys = profiles[name], dict[str, object].fromkeys(("mm_s_per_hz", "mm_s_per_rpm", "full_scale"))
    mains, unit = _MAINS[profile.set_in]
    question = f"About how fast is the belt at {mains} {unit}, in mm/s? Calibration corrects it. In doubt, guess high."
    keys[f"mm_s_per_{profile.set_in}"] = round(technician.number(question, 10, 10_000, 1500) / mains, 5)
    if profile.setpoint.full_scale:
        keys["full_scale"] = technician.number(f"What is the drive set to give at 100 %, in {unit}?", 1, 100_000)
    return {("drive", key): value for key, value in ({"profile": name} | keys).items()}


def _encoder(config: LineFile, technician: Technician) -> dict[Key, object]:
    encoder, profiles = config.encoder, usable_profiles(config, "encoders", EncoderProfile)
    name = technician.pick("What counts the belt's travel?", _titles(profiles) | {NONE: "no encoder"}, encoder.profile)
    if name == encoder.profile:
        return {}
    keys: dict[str, object] = {"profile": name, "wraps_at": None}
    if name == NONE:
        keys |= dict.fromkeys(sorted(encoder.model_fields_set - {"profile", "max_age_ms"}))
    elif not profiles[name].wraps_at:
        counts = technician.count("How many counts does it make in a turn? See its nameplate.", 2, 2**16)
        keys["wraps_at"] = counts * technician.count("How many turns does it count?", 1, 2**16)
    return {("encoder", key): value for key, value in keys.items()}


def _lanes(outlet: Outlet, profile: OutputsProfile, technician: Technician) -> dict[str, object]:
    lanes = technician.count(f'How many valves, pushers or gates does "{outlet.name}" have?', 1, 256, outlet.lanes)
    fewest = math.ceil(lanes / max(profile.channels - outlet.first_coil, 1)) if profile.channels else 1
    if lanes == 1:
        return {"lanes": lanes}
    even = [count for count in range(fewest, lanes + 1) if lanes % count == 0]
    while (count := technician.count("On how many modules?", fewest, lanes, even[0])) not in even:
        technician.say("They must have equal shares. For others, write `modules` as docs/devices.md describes.")
    return {"lanes": lanes} | ({"unit": None, "modules": modules_at(range(1, count + 1))} if count > 1 else {})
