"""The metrics, the MQTT topics, the PLC's registers and the OPC UA nodes, as a sample status gives them."""

from sorter.config.descriptions import docstrings
from sorter.config.plant import PLANT_COMMANDS
from sorter.core import alarms
from sorter.plant import registers, topics
from sorter.plant.metrics import Metrics
from sorter.plant.opcua import server
from sorter.plant.plc_commands import ExceptionCode
from sorter.plant.points import command_points, line_points
from tests.plant.bench import status_of
from tests.reference.markdown import names, prose, table

_STATUS = status_of(alarms=[alarms.MISSED])


def parts():
    outlets = [f"OUTLET{number}" for number in range(1, 65)]
    points = [each for each in line_points(outlets, ()) if each.register or each.folder != "Outlets"]
    points += command_points(None)
    exceptions = [(each.value, prose(docstrings(ExceptionCode).get(each.name), each.name)) for each in ExceptionCode]
    return {
        "metrics": table(["Metric", "Type", "Labels", "Meaning"], map(_metric, Metrics(lambda: _STATUS).collect())),
        "topics": table(["Topic", "Fields", "Meaning"], map(_topic, topics.updates_of(_STATUS))),
        "points": table(["Register", "Form", "OPC UA node", "Type", "Meaning"], _points(points)),
        "register_count": registers.REGISTERS,
        "exceptions": table(["Exception", "Means"], exceptions),
        "namespace": server.NAMESPACE,
        "results": prose(server._Nodes._give.__doc__, "_give").partition("\n\n")[2],
    }


def _metric(family):
    sample = family.samples[0]
    return f"`{sample.name}`", family.type, names(sample.labels), prose(family.documentation, sample.name)


def _topic(update):
    fields = "" if isinstance(update.document, bool) else names(update.document)
    return f"`{update.topic}`", fields, prose(docstrings(topics).get(update.topic.upper()), f"The topic {update.topic}")


def _points(points):
    commands = ", ".join(f"{number} {verb}" for number, verb in enumerate(("none", *PLANT_COMMANDS)))
    rows = [
        (0, "16 bits", "", "", f"The map's version, which is {registers.MAP_VERSION}."),
        (registers.COMMAND, "16 bits", "", "", f"{docstrings(registers)['COMMAND']} They are {commands}."),
        (registers.RECIPE, "16 bits", "", "", docstrings(registers)["RECIPE"]),
    ]
    for point in points:
        node = f"`{point.folder}.{point.name}`"
        place = ("", "") if point.register is None else (point.register, _form(point))
        rows.append((*place, node, server._TYPES[point.kind].name, prose(point.meaning, node)))
    return sorted(rows, key=lambda row: registers.REGISTERS if row[0] == "" else row[0])


def _form(point):
    if point.kind is bool:
        return f"bit {point.bit}"
    if point.kind is str:
        return f"text in {point.words} registers"
    return f"{16 * point.words} bits" + (f", times {point.scale}" if point.scale != 1 else "")
