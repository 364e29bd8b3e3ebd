"""What real belts do that a clean one does not, and how much of each the virtual line shows."""

import math
from dataclasses import dataclass, fields, replace

from sorter.core.errors import InputError, choose_from

_WANDER_PERIOD_MM = 3000.0


@dataclass(frozen=True, slots=True)
class Effects:
    """Trays and rollers show only shadows, glints, film and flicker, and a chute only glints and stones."""

    shadows: float = 0
    """The share of the light that an item's shadow takes away."""
    glints: float = 0
    """The share of items that reflect the lamp."""
    overlap: float = 0
    """The share of items that land partly on another."""
    edges: float = 0
    """The share of items that a side of the view cuts."""
    stones: float = 0
    """The share of the rejects that are grey stones."""
    film: float = 0
    """How much of the belt's colour is hidden where flour lies deepest."""
    texture: float = 0
    """The deviation of the belt's weave, as a share of its brightness."""
    flicker: float = 0
    """The most by which a frame is brighter or darker, as a share."""
    wander_mm: float = 0
    """How far the belt moves to either side."""
    slip_mm: float = 0
    """How far some items slide or roll while they cross the view."""

    def aside_mm(self, belt_mm: float) -> float:
        """How far the whole belt has wandered when it is at this position."""
        return self.wander_mm * math.sin(math.tau * belt_mm / _WANDER_PERIOD_MM)


CLEAN = Effects()
MILD = Effects(
    shadows=0.2,
    glints=0.2,
    overlap=0.02,
    edges=0.005,
    stones=0.1,
    film=0.08,
    texture=0.03,
    flicker=0.02,
    wander_mm=1,
    slip_mm=2,
)
HARSH = Effects(
    shadows=0.5,
    glints=1,
    overlap=0.2,
    edges=0.05,
    stones=0.5,
    film=0.3,
    texture=0.15,
    flicker=0.1,
    wander_mm=3,
    slip_mm=10,
)

_MIXES = {"none": CLEAN, "mild": MILD, "harsh": HARSH}
_FIELDS = {field.name.removesuffix("_mm"): field.name for field in fields(Effects)}
_MOST_MM = 20
NAMES = tuple(_FIELDS)


def parse_effects(text: str) -> Effects:
    """A list such as "mild,stones=0.5,glints", read from a clean belt onwards. An effect with no amount is harsh."""
    effects = CLEAN
    for word in text.casefold().replace(",", " ").split():
        if word in _MIXES:
            effects = _MIXES[word]
            continue
        name, equals, amount = word.partition("=")
        if name not in _FIELDS:
            raise InputError(f'--effects: "{word}" is no effect. {choose_from(name, [*_MIXES, *_FIELDS])}')
        value = _amount(name, amount) if equals else getattr(HARSH, _FIELDS[name])
        effects = replace(effects, **{_FIELDS[name]: value})
    return effects


def _amount(name: str, text: str) -> float:
    most = _MOST_MM if _FIELDS[name].endswith("_mm") else 1
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not 0 <= amount <= most:
        raise InputError(f'--effects: {name} cannot be "{text}". Give a number from 0 to {most}.')
    return amount
