"""The pages of docs/reference. Each is a template, whose $names are filled in from the code."""

from pathlib import Path
from string import Template

from tests.reference import alarms, api, commands, keys, plant, python

FOLDER = Path(__file__).parents[2] / "docs/reference"
PAGES = {
    "line-file": keys.of_the_line_file,
    "recipe": keys.of_the_recipe,
    "profile": keys.of_profiles,
    "commands": commands.parts,
    "alarms": alarms.parts,
    "api": api.parts,
    "python": python.parts,
    "plant": plant.parts,
}
_NOTICE = "<!-- Written by bin/reference. Edit the code's docstrings, or tests/reference/templates. -->\n\n"


def page(name):
    template = (Path(__file__).parent / f"templates/{name}.md").read_text(encoding="utf-8")
    return _NOTICE + Template(template).substitute(PAGES[name]())
