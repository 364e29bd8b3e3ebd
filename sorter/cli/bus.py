"""The technician's commands for a Modbus bus, and those of them that read or write one device."""

from contextlib import closing
from enum import Enum
from typing import Annotated

import typer

from sorter.cli.bus_options import Baud, BusName, Parities, Port, number, pointed_at
from sorter.cli.bus_survey import monitor, scan, soak
from sorter.cli.consent import Yes, confirm
from sorter.cli.control import Config
from sorter.cli.output import Json, a_number, folded, show, warn
from sorter.core.errors import Fault, InputError

app = typer.Typer(
    help="Scan, read, write, monitor and soak a Modbus bus.\n\nExample: sorter bus scan", no_args_is_help=True
)
for command in (scan, monitor, soak):
    app.command()(command)


class ModbusTable(str, Enum):
    """In the order of their function codes."""

    coils = "coils"
    inputs = "inputs"
    registers = "registers"
    input_registers = "input-registers"


Device = Annotated[str, typer.Argument(metavar="DEVICE", help='A unit\'s number, "drive", "encoder" or an outlet.')]
Address = Annotated[str, typer.Argument(metavar="ADDRESS", help="From 0, as on the wire: 8448 or 0x2100.")]


@app.command()
def read(
    config: Config,
    device: Device,
    address: Address,
    count: Annotated[int, typer.Option(min=1, max=2000, help="How many, from that address on.")] = 1,
    table: Annotated[
        ModbusTable, typer.Option(metavar="NAME", help=f"{', '.join(ModbusTable)}.")
    ] = ModbusTable.registers,
    bus: BusName = None,
    port: Port = None,
    baud: Baud = None,
    parity: Parities = None,
    as_json: Json = False,
) -> None:
    """Read a device's registers, coils or inputs.

    Example: sorter bus read drive 0x2100 --count 4
    """
    from sorter.devices.decode import Decoder
    from sorter.devices.modbus import rtu
    from sorter.devices.modbus.frames import parse_request
    from sorter.devices.probe import Probe

    target, first = pointed_at(config, bus, port, baud, parity), number(address, "address")
    bus, unit = target.find(device)
    function = 1 + list(ModbusTable).index(table)
    most = min(2000 if function <= rtu.READ_INPUTS else 125, 0x10000 - first)
    if count > most:
        raise InputError(f"--count: one request reaches at most {most} {table.value} from there. Ask for fewer.")
    request = rtu.read(unit, function, first, count)
    with target.hold(), closing(Probe(target.wiring, bus)) as probe:
        outcome = probe.ask(request, tries=3)
    if outcome.problem:
        remedy = "See: sorter bus scan"
        if probe.answered(request):
            remedy = "Check --table. Addresses count from 0, so a manual's 40001 is register 0."
        raise Fault(folded(f"Unit {unit}: {outcome.problem}. {remedy}"))
    asked = parse_request(request.frame)
    assert asked
    values, meaning = asked.unpack(outcome.data), Decoder(target.line).reading(bus, request.frame, outcome.data)
    lines = [
        f"{at:>5}  0x{at:04X}  {value:>5}" + ("" if asked.of_bits else f"  0x{value:04X}  {_signed(value):>6}")
        for at, value in enumerate(values, first)
    ]
    head = f"{'address':>13}  value" + ("" if asked.of_bits else "     hex  signed")
    document = {"bus": bus, "unit": unit, "table": table.value, "address": first, "values": values, "meaning": meaning}
    show(as_json, document, [head, *lines, folded(meaning)] if meaning else [head, *lines])


def _signed(word: int) -> int:
    return word - 0x10000 if word >= 0x8000 else word


@app.command()
def write(
    config: Config,
    device: Device,
    address: Address,
    values: Annotated[list[str], typer.Argument(metavar="VALUE...", help="For that address and those after it.")],
    table: Annotated[ModbusTable, typer.Option(metavar="NAME", help="registers or coils.")] = ModbusTable.registers,
    hold_s: Annotated[float, typer.Option(min=0, max=5, help="How long a line's output stays on.")] = 1,
    bus: BusName = None,
    port: Port = None,
    baud: Baud = None,
    parity: Parities = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Write registers or coils, once. A line's valves, signals and feeder are switched off again.

    Example: sorter bus write drive 0x0903 10
    \f
    A write that could start the line's drive is refused. If the command is killed while an output is on, only the
    daemon or the module's watchdog switches it off. On a port that is not the line file's, nothing is undone.
    """
    from sorter.commission.bus.write import RawWrite, write_of
    from sorter.devices.decode import in_numbers

    if table not in (ModbusTable.coils, ModbusTable.registers):
        raise InputError(f"--table: {table.value} can only be read. Use registers or coils.")
    target, first = pointed_at(config, bus, port, baud, parity), number(address, "address")
    bus, unit = target.find(device)
    words = [number(each, "value", -0x8000) & 0xFFFF for each in values]
    asked = write_of(unit, table is ModbusTable.coils, first, words)
    raw_write = RawWrite(target, bus, asked)
    hold_s = raw_write.hold_s(a_number(hold_s))
    what = f"{in_numbers(asked)} ({raw_write.meaning})" if raw_write.meaning else in_numbers(asked)
    after = "It stays as written, and may start a motor or open a valve."
    done = f"Unit {unit} acknowledged: {what}."
    if raw_write.switches:
        after = f"Keep hands clear. The outputs go off again after {hold_s:g} s."
        done += " Its outputs are off again."
    confirm(config, f'To unit {unit} on "{bus}": {what}. {after}', yes)
    with target.hold():
        warn(raw_write.send(hold_s))
    document = {"bus": bus, "unit": unit, "table": table.value, "address": first, "values": words}
    show(as_json, document | {"meaning": raw_write.meaning, "switched_off": raw_write.switches}, [folded(done)])
