"""What a person should be told of a taught model, in plain words."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from sorter.core.taught import Teaching

FEWEST_GOOD, FEWEST_OF_A_CLASS = 10, 2
"""With fewer, teaching is refused."""

_ENOUGH_OF_A_CLASS = 30
_WEAK_PERCENT = 70
_CHANCE_LOSS_PERCENT, _NEAR_CHANCE_PERCENT = 20, 40


class Advice(NamedTuple):
    kind: Literal["too few", "alike", "weak", "good only"]
    text: str


def advise(teaching: Teaching, names: Sequence[str], lost_percent: float) -> list[Advice]:
    advice, point = [], teaching.at(lost_percent)
    good = sum(teaching.examples[index] for index in teaching.good)
    needed = round(200 / lost_percent)
    if good < needed:
        text = f"{good} good items are too few to hold the loss to {lost_percent:g} %"
        advice.append(Advice("too few", f"{text}: it may reach {point.lost_high:.1f} %. Show it {needed} or more."))
    for index, (name, count) in enumerate(zip(names, teaching.examples, strict=True)):
        if count < _ENOUGH_OF_A_CLASS and index not in teaching.good:
            advice.append(
                Advice("too few", f'{count} items of "{name}" are too few. Show it {_ENOUGH_OF_A_CLASS} or more.')
            )
    if point.removed is None:
        text = "With good product alone, it finds foreign things, and few fine defects. For those, show it rejects too."
        advice.append(Advice("good only", text))
    elif (teaching.at(_CHANCE_LOSS_PERCENT).removed or 0) < _NEAR_CHANCE_PERCENT:
        text = "It cannot tell the classes apart. Check the classes of the pictures, and that the defect shows."
        advice.append(Advice("alike", text))
    elif point.removed < _WEAK_PERCENT:
        text = f"Good and bad overlap, so it removes only {point.removed:.0f} % at this loss."
        advice.append(Advice("weak", f"{text} Move the pictures that are in the wrong class, or give up more."))
    return advice
