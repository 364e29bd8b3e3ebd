"""Running totals: seen = accepted + each outlet's + missed + on the way + lost."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Counts:
    seen: int = 0
    accepted: int = 0
    ejected: dict[str, int] = field(default_factory=dict)
    missed: int = 0
    on_the_way: int = 0
    lost: int = 0
    """Items whose place was lost, at an encoder jump or a restart. Their belt is purged."""
    confirmed: dict[str, int] = field(default_factory=dict)
    """Of each outlet's, those that a sensor saw go. Only outlets with a sensor are listed."""
    purged_mm: float = 0.0
    leaked_mm: float = 0.0
    """Belt that passed unsorted, because it could not be purged."""
    missed_at: dict[str, int] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    """The accepted, ejected and missed items, by their verdicts' labels."""
    accepted_labels: dict[str, int] = field(default_factory=dict)
    lanes: dict[str, list[int]] = field(default_factory=dict)
    """Each outlet's ejected and missed items, by the lane under their centres."""
    accepted_mm3: int = 0
    ejected_mm3: dict[str, int] = field(default_factory=dict)
    """With the missed items. Each is taken for an ellipsoid that is as high as its shorter side."""

    def passed(self, outlet: str, hit: bool) -> None:
        """An item has reached the outlet that it was meant for."""
        self.on_the_way -= 1
        if hit:
            self.ejected[outlet] += 1
        else:
            self.missed += 1
            self.missed_at[outlet] = self.missed_at.get(outlet, 0) + 1
