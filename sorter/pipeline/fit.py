"""Checks a recipe against a line, as far as that needs no engine."""

from collections.abc import Sequence

from sorter.config.line import LineFile
from sorter.config.recipe import Recipe, Routes, check_searched_items, check_whole_items, route
from sorter.config.toml_file import KeyLocations
from sorter.control.limits import least_speed_mm_s, speed_limits, speed_refusal
from sorter.devices.profiles import load_profiles


def fit_to_line(
    recipe: Recipe, source: KeyLocations, names: Sequence[str], confidence: float, config: LineFile, taught: bool
) -> Routes:
    if config.has_carriers and not taught:
        check_searched_items(recipe, source)
    else:
        check_whole_items(recipe, source)
    if config.carriers.empty and recipe.exposure_us not in (None, config.camera.exposure_us):
        message = "carriers.empty was recorded at the line file's exposure. Remove one of the two keys."
        raise source.error(("exposure_us",), message)
    if recipe.speed_mm_s and recipe.speed_mm_s != config.line.speed_mm_s:
        profiles = load_profiles(config)
        limits = speed_limits(config, profiles, None)
        if refusal := speed_refusal(recipe.speed_mm_s, least_speed_mm_s(config, profiles), limits):
            raise source.error(("speed_mm_s",), refusal)
    outlets = [outlet.name for outlet in config.outlets]
    return route(recipe, source, names, confidence, outlets, config.reject_outlet, taught)
