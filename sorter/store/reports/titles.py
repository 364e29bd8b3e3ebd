"""The words for those labels of verdicts that are not a class's name, in reports and on the console."""

from sorter.core.items import COLOUR, REASONS

TITLES = REASONS | {
    COLOUR: "colour",
    "long_mm": "length",
    "short_mm": "width",
    "area_mm2": "area",
    "aspect": "length to width",
}
