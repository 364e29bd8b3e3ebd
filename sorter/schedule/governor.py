"""Fits the feed, and failing that the belt's speed, to what vision can handle."""

import math

_WINDOW_S = 1.0
MOST_LOAD = 0.85
_AIM, _CALM, _URGENT = 0.8, 0.65, 1.5  # Of what is allowed.
_LARGEST_RISE = 1.5
_CALM_FOR_S = (3.0, 60.0)
_RELAPSE_S = 10.0
_LEAST_FEED = 0.05
MOST_CLUMPED, _ITEMS_FOR_CLUMPS = 0.15, 200
_FEW_ITEMS = 9
_HELPED = 0.25  # Of the relief that a cut in the feed would give if items were all the work.


class Governor:
    """`load` is vision's work for a millimetre of belt, times the speed. Unlike the share of time that vision is
    busy, it goes on past 1, so that one step is the right size. A step is judged only on belt that was fed after it.

    A slower belt crowds the same items closer. So the feed goes down first, and goes down with the belt too.
    """

    def __init__(self, has_feeder: bool, feeder_mm: float, crowded: float) -> None:
        self._has_feeder, self._feeder_mm, self._crowded = has_feeder, feeder_mm, crowded
        self._density = 1.0
        self.pace = 1.0
        """The share of its speed at which the belt may run."""
        self.load = self.covered = self.clumped = 0.0
        """`clumped` is the share of the product that goes out in clumps."""
        self._items = math.inf
        """In the last look."""
        self._calm_for_s, self._rose_s = _CALM_FOR_S[0], -math.inf
        self._before_cut: tuple[float, float] | None = None
        """The density and the load, while a cut in the feed is on trial."""
        self.resume(-math.inf)

    @property
    def feed(self) -> float:
        """The share of its full rate at which the feeder may run."""
        return self._density * self.pace if self._has_feeder else 1.0

    @property
    def crowded(self) -> bool:
        return self.covered > self._crowded

    @property
    def clumps(self) -> bool:
        return self.clumped > MOST_CLUMPED

    def resume(self, belt_mm: float) -> None:
        """Forgets the belt that lies past the feeder now."""
        self._heeded_from_mm = belt_mm + self._feeder_mm
        self._length_mm = self._work_s = self._covered_mm = 0.0
        self._clumps_mm = self._product_mm = self._product_items = 0.0
        self._clumps_are_known = False
        self._warned, self._calm_since_s = False, math.inf

    def looked(
        self,
        from_mm: float,
        to_mm: float,
        work_s: float,
        covered_mm: float,
        items: float = math.inf,
        clumps_mm: float = 0,
    ) -> None:
        """`covered_mm` is the length of belt that its items would cover from side to side, and `clumps_mm` is the part
        of it that is in clumps."""
        if (from_mm + to_mm) / 2 >= self._heeded_from_mm:
            if work_s >= _WINDOW_S:  # It says enough by itself, and quick looks before it would understate the load.
                self._length_mm = self._work_s = self._covered_mm = 0.0
            self._length_mm += max(to_mm - from_mm, 0)
            self._work_s += work_s
            self._covered_mm += covered_mm
            self._count_clumps(covered_mm, clumps_mm, items)
            self._items = items if work_s else self._items

    def _count_clumps(self, covered_mm: float, clumps_mm: float, items: float) -> None:
        self._clumps_mm += clumps_mm
        self._product_mm += covered_mm
        self._product_items += items
        if self._product_items >= _ITEMS_FOR_CLUMPS and self._product_mm:
            self.clumped = self._clumps_mm / self._product_mm
            self._clumps_mm = self._product_mm = self._product_items = 0.0
            self._clumps_are_known = True

    def step(self, now_s: float, belt_mm: float, full_mm_s: float, least_mm_s: float) -> None:
        speed_mm_s = full_mm_s * self.pace
        if not self._length_mm or max(self._length_mm / speed_mm_s, self._work_s) < _WINDOW_S:
            return
        self.load, self.covered = speed_mm_s * self._work_s / self._length_mm, self._covered_mm / self._length_mm
        self._length_mm = self._work_s = self._covered_mm = 0.0
        before = self._density, self.pace
        self._judge(now_s, min(least_mm_s / full_mm_s, 1))
        if before != (self._density, self.pace):
            self.resume(belt_mm)

    def _judge(self, now_s: float, least_pace: float) -> None:
        # Clumps go with the feed, as the cover does. Those from before the last step are no reason for another.
        clumping = self.clumped / MOST_CLUMPED if self._clumps_are_known else min(self.clumped / MOST_CLUMPED, 1)
        work = self.load / MOST_LOAD
        crowding = max(self.covered / self._crowded, clumping) if self._has_feeder else 0
        strain = max(work, crowding)
        before_cut, self._before_cut = self._before_cut, None
        warned, self._warned = self._warned, strain > 1
        self._calm_since_s = min(self._calm_since_s, now_s) if strain < _CALM else math.inf
        if strain > 1 and (warned or before_cut or strain > _URGENT):
            if now_s - self._rose_s < _RELAPSE_S:
                self._calm_for_s, self._rose_s = min(2 * self._calm_for_s, _CALM_FOR_S[1]), -math.inf
            self._cut(work, crowding, before_cut, least_pace)
        elif now_s - self._calm_since_s >= self._calm_for_s:
            self._rise(now_s, work, strain)

    def _cut(self, work: float, crowding: float, before_cut: tuple[float, float] | None, least_pace: float) -> None:
        if before_cut and crowding <= 1:
            density, load = before_cut
            relief, cut = 1 - self.load / load, 1 - self._density / density
            if relief < _HELPED * cut:  # The work is the belt's, not the items'.
                self._density, self.pace = density, max(self.pace * _AIM * MOST_LOAD / load, least_pace)
                return
        if self._has_feeder and self._density > _LEAST_FEED:
            self._before_cut = (self._density, self.load) if work > 1 else None
            self._density = max(self._density * self._fitting(work, max(work, crowding)), _LEAST_FEED)
        elif work > 1 and not self.crowded:
            self.pace = max(self.pace * _AIM / work, least_pace)

    def _fitting(self, work: float, strain: float) -> float:
        """The density's factor. Items come at random, so the fewer a look holds, the more it must have to spare."""
        factor = _AIM / max(strain, 1e-9)
        scatter = 1 / math.sqrt(max(self._items * factor, _FEW_ITEMS))
        return min(factor, _AIM / max(work * (1 + 2 * scatter), 1e-9))

    def _rise(self, now_s: float, work: float, strain: float) -> None:
        if self.pace < 1:
            self.pace, self._rose_s = min(self.pace * min(_AIM / max(strain, 1e-9), _LARGEST_RISE), 1), now_s
        elif self._density < 1:
            factor = min(self._fitting(work, strain), _LARGEST_RISE)
            if factor >= _AIM / _CALM:
                self._density, self._rose_s = min(self._density * factor, 1), now_s
        elif now_s - self._rose_s > _CALM_FOR_S[1]:
            self._calm_for_s = _CALM_FOR_S[0]
