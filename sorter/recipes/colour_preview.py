"""Gives recent items the colours that the line was not looking for as they passed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sorter.core.colours import ColourArea, ColourRange
from sorter.recording.recent.reader import Recent, RecentItem

if TYPE_CHECKING:
    from sorter.recipes.item_picture import ItemPicture

MOST_PICTURES = 1000


def picture_of(recent: Recent, number: int) -> "ItemPicture | None":
    """None if it is no longer kept, or the item was not measured."""
    from sorter.recipes.item_picture import ItemPicture  # Other previews are spared numpy.

    patch = recent.picture(number)
    return ItemPicture(patch) if patch and patch.outline else None


def colours_of(
    recent: Recent, items: Sequence[RecentItem], colours: Sequence[ColourRange], most: int = MOST_PICTURES
) -> dict[int, tuple[ColourArea, ...]]:
    """By number, the newest first, for each item that can be judged. What the line measured stands, and the rest is
    read from at most so many pictures."""
    found: dict[int, tuple[ColourArea, ...]] = {}
    titles = {colour: colour.title for colour in colours}
    oldest_accepted, pictures = 0, 0
    for number, (item, verdict, _), _ in sorted(items, key=lambda each: -each.number):
        measured = {area.colour for area in item.colours}
        missing = [colour for colour, title in titles.items() if title not in measured]
        picture = picture_of(recent, number) if missing else None
        if picture or not missing:
            found[number] = (*item.colours, *(picture.areas(missing) if picture else ()))
            oldest_accepted = oldest_accepted if verdict.outlet else number
        pictures += bool(picture)
        if pictures == most:
            break
    # The pictures of rejects are kept longer, and would be too many.
    return {number: areas for number, areas in found.items() if number >= oldest_accepted or not pictures}
