"""Lays patches out on canvases, in shelves."""

from collections.abc import Iterator
from dataclasses import dataclass, field

Patch = list[int]
"""Left, top, right and bottom in the frame, and then the patch's number."""


@dataclass(slots=True, eq=False)
class Shelf:
    height_px: int
    room_px: int
    patches: list[Patch] = field(default_factory=list)
    """From left to right, with no gap."""


def shelve(patches: list[Patch], width_px: int, narrowest_px: int) -> list[Shelf]:
    """`patches` come tallest first, and each takes the first shelf that has room. A tenth of the area is wasted."""
    shelves: list[Shelf] = []
    with_room: list[Shelf] = []
    for patch in patches:
        needs_px = patch[2] - patch[0]
        for shelf in with_room:
            if shelf.room_px >= needs_px:
                break
        else:
            shelf = Shelf(patch[3] - patch[1], width_px)
            shelves.append(shelf)
            with_room.append(shelf)
        shelf.patches.append(patch)
        shelf.room_px -= needs_px
        if shelf.room_px < narrowest_px:
            with_room.remove(shelf)
    return shelves


def stack(shelves: list[Shelf], height_px: int) -> Iterator[list[Shelf]]:
    """The shelves of each canvas."""
    first = used_px = 0
    for index, shelf in enumerate(shelves):
        if used_px + shelf.height_px > height_px:
            yield shelves[first:index]
            first, used_px = index, 0
        used_px += shelf.height_px
    if shelves:
        yield shelves[first:]
