"""The keys of the line file, the recipe and the device profiles."""

import math
from pathlib import Path
from typing import get_args, get_origin

from sorter.config.descriptions import description
from sorter.config.layouts import FAMILIES
from sorter.config.line import Tables
from sorter.config.recipe import Recipe
from sorter.config.toml_file import Section, load_toml
from sorter.core.items import Measures
from sorter.devices import profiles
from tests.reference.markdown import blocks, literal, names, prose, table, takes

_UNITS = {"mm_s": "mm/s", "mm2": "mm²", "us": "µs", "hz": "Hz", "db": "dB", "deg": "°", "percent": "%", "mb": "MB"}
_UNITS |= {each: each for each in ("mm", "ms", "s", "px", "g")}
_PROFILES = {"encoders": profiles.EncoderProfile, "drives": profiles.DriveProfile, "outputs": profiles.OutputsProfile}


def of_the_line_file():
    return {"keys": sections(Tables, {})}


def of_the_recipe():
    measures = [(f"`{name}`", prose(description(Measures, name), name)) for name in Measures._fields]
    measured = table(["Measure", "Meaning"], measures)
    return {"keys": sections(Recipe, {}), "measures": measured, "layouts": names(sorted(FAMILIES))}


def of_profiles():
    seen, shipped = {}, []
    for folder, kind in _PROFILES.items():
        for path in sorted(Path(profiles.__file__).with_suffix("").glob(f"{folder}/*.toml")):
            profile = load_toml(path, kind)[0]
            shipped.append((folder, f"`{path.stem}`", profile.title, "\n".join(profile.unconfirmed)))
    keys = {folder: sections(kind, seen, "###") for folder, kind in _PROFILES.items()}
    return keys | {"shipped": table(["Folder", "Profile", "Device", "Not confirmed"], shipped)}


def sections(section, seen, level="##", path=""):
    """A table of its keys, and then a section for each table within it that has none yet. `seen` has their names."""
    schemas, rows, inner = section.model_json_schema()["properties"], [], []
    for key, field in sorted(section.model_fields.items(), key=lambda each: not each[1].is_required()):
        kind = takes(schemas[key], _unit(key))
        if within := _section_in(field.annotation):
            shape = get_origin(field.annotation)
            name = f"{path}{key}.NAME" if shape is dict else path + key
            if within not in seen:
                seen[within] = name
                about = within.__doc__ and prose(within.__doc__, name)
                inner += [f"{level} `{name}`", about, sections(within, seen, "###", f"{name}.")]
            like = "" if seen[within] == name else f" like `{seen[within]}`"
            kind = f"[{'tables' if shape in (list, tuple, dict) else 'table'}{like}]"
            kind += f"(#{seen[within].replace('.', '').lower()})"
        meaning = prose(description(section, key), f"The key {path}{key}")
        default = "" if "By default" in meaning else _default(field, schemas[key])
        rows.append((f"`{key}`", kind, default, meaning))
    return blocks(table(["Key", "Takes", "Default", "Meaning"], rows), *inner)


def _section_in(kind):
    if not get_args(kind):
        return kind if isinstance(kind, type) and issubclass(kind, Section) else None
    return next(filter(None, map(_section_in, get_args(kind))), None)


def _unit(key):
    return "" if "_per_" in key else next((unit for end, unit in _UNITS.items() if key.endswith(f"_{end}")), "")


def _default(field, schema):
    """One that could not be written in a file only stands for a key that is left out."""
    if field.is_required():
        return "required"
    value = field.default
    if isinstance(value, int | float):
        is_real = value >= schema.get("minimum", -math.inf) and value > schema.get("exclusiveMinimum", -math.inf)
    else:
        is_real = isinstance(value, str | list) and value
    return f"`{literal(value)}`" if is_real else ""
