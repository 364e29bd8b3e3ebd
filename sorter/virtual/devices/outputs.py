"""The virtual device that each shipped profile of outputs stands for."""

from sorter.virtual.devices.modules import Adam, Coils, EightOutputAdam, IcpDas, Register, Waveshare
from sorter.virtual.devices.valve_board import ValveBoard

MODULES: dict[str, type[Coils]] = {
    "coils": Coils,
    "register": Register,
    "waveshare": Waveshare,
    "waveshare-timed": Waveshare,
    "icpdas-m7000": IcpDas,
    "adam-4000": Adam,
    "adam-4055": EightOutputAdam,
    "adam-4150": EightOutputAdam,
    "valve-board": ValveBoard,
}
