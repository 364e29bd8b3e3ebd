"""Every alarm, under the title of the file that defines it."""

from sorter.config.descriptions import docstrings
from sorter.core import alarms
from tests.reference.markdown import blocks, prose, table

_HEAD = ["Code", "Kind", "Message", "The line", "Likely cause", "What to do"]


def parts():
    topics = (alarms.machine, alarms.camera, alarms.vision, alarms.computer, alarms.services)
    found = {topic: {n: a for n, a in vars(topic).items() if isinstance(a, alarms.Alarm)} for topic in topics}
    assert {each for named in found.values() for each in named.values()} == set(alarms.TABLE), "Add its file above."
    sections = []
    for topic, named in found.items():
        rows = [_row(alarm.as_listed(), docstrings(topic).get(name)) for name, alarm in named.items()]
        sections += [f"## {topic.__doc__.removesuffix('.')}", table(_HEAD, rows)]
    return {"alarms": blocks(*sections)}


def _row(alarm, effect):
    kind, usual = ("fault", "Stops.") if alarm.stops else ("warning", "Sorts on.")
    words = (prose(each, f"The alarm {alarm.code}") for each in (alarm.fact, effect or usual, alarm.cause, alarm.step))
    return f"`{alarm.code}`", kind, *words
