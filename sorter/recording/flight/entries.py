"""What the frame ring holds. An entry's head is its kind, and then the fields of that kind."""

from typing import Any, NamedTuple

from sorter.camera.notes import Notes

CHECKPOINT, FRAME, CALLS = range(3)
"""A `Checkpoint`; a `FrameHeader`, with the frame as its body; and some `Call`s, each as a plain tuple."""

FrameFields = tuple[int, float, bool, float]


class Checkpoint(NamedTuple):
    """A place from which all that follows can be decided again. Its body is the pipeline's state, if that fits.

    A `run` lasts for as long as vision, the recipe and teaching stay as they are.
    """

    run: str
    joined: bool
    """Whether no call is missing between the last entry and this one."""
    notes: Notes


class LoggedStretch(NamedTuple):
    """What a call reported, with each of its items and their verdicts. `belt_mm` is where the belt was by then."""

    from_mm: float
    to_mm: float
    host_s: float
    belt_mm: float
    new_lots_mm: list[float]
    """Where the belt was at each change of lot since the last stretch."""
    graded: Any
    """Packed in the frame ring, and a list of `GradedItem` when they have been read."""


class Call(NamedTuple):
    """One call of the inspector: `offer` with a frame, `belt_at` with a position, or `finish`."""

    verb: str
    argument: FrameFields | float | None
    speed_mm_s: float
    belt_mm: float | None
    """With the speed, what the inspector had been told of the belt."""
    read: list[FrameFields]
    """The frames whose pixels it asked for."""
    audits_waited: list[bool]
    stretches: list[Any]
    """Plain tuples in the frame ring, and each a `LoggedStretch` when they have been read."""
