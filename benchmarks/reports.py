"""A store that holds a year of lots, for the benchmarks that read one."""

import random

from sorter.core import alarms
from sorter.store.distribution import EDGES, OF_MEASURES, part_of
from sorter.store.events import Changed, Cleared, Entered, Raised
from tests.store.reports.shift import NOON_S, Shift, used

DAYS, LOTS_A_DAY, LANES, BINS = 365, 10, 32, 12
GOOD, DEFECTS = ("white", "yellow", "chipped"), ("mouldy", "broken", "insect", "sprouted", "foreign", "unknown")
TROUBLES = [alarm.as_listed() for alarm in alarms.TABLE]


def store_a_year(folder, days=DAYS):
    """The daemon is started again each week, and every fifth time after a power cut."""
    chance, wall_s = random.Random(0), NOON_S
    for week, first_day in enumerate(range(0, days, 7)):
        shift = Shift(folder, f"week {week}", wall_s)
        for number in range(LOTS_A_DAY * min(7, days - first_day)):
            run_a_lot(shift, f"B-{week:02}{number:02}", chance)
        shift.save(closed=week % 5 > 0)
        wall_s = shift.wall_s + 90


def run_a_lot(shift, name, chance):
    counts, left_s = shift.counts, 86_400 / LOTS_A_DAY
    shift.begin(name, chance.choice(("Ana", "Bo", "Chen")))
    shift.record(*(used("corn", 0.31, str(chance.randrange(20))) for _ in range(2)), Changed("Ana", "speed_mm_s", 3, 2))
    for alarm in chance.sample(TROUBLES, 8):
        shift.record(Raised(alarm), Cleared(alarm.code))
        shift.add(("alarms", alarm.code), 1)
        shift.add(("faulted_s", alarm.code), 20 * alarm.stops)
    for _ in range(3):
        shift.record(Changed("Ana", "start"), Changed("Ana", "stop"))
        for state in ("checking", "stopped", "starting", "running", "draining", "stopping", "faulted"):
            shift.record(Entered(state))
            shift.add_time(state, seconds := chance.uniform(1, 60))
            left_s -= seconds
    shift.add_time("running", left_s)
    for label in GOOD:
        shift.sort(label, chance.randrange(2_000_000))
    for label in DEFECTS:
        shift.sort(label, chance.randrange(50_000), "foreign" if label == "foreign" else "reject", 70, 2)
    for measure in EDGES:
        for index in range(4, 4 + BINS):
            for counter in OF_MEASURES:
                shift.add((counter, part_of(measure, index)), chance.randrange(20_000))
    counts.purged_mm += chance.uniform(400, 2000)
    counts.confirmed["reject"] = counts.ejected["reject"] * 99 // 100
    counts.lanes = {outlet: [total // LANES] * LANES for outlet, total in counts.ejected.items()}
