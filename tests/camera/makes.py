"""Cameras' features as real GenApi node maps, over registers in memory.

A make maps each name to (kind, default, limits or choices). "Name[Selector]" has a value for each entry.
"""

import struct

from genicam import genapi, gentl

LINES = ("Line0", "Line1", "Line2")
AUTO = ("choice", "Continuous", ("Off", "Once", "Continuous"))
EDGES = ("choice", "RisingEdge", ("RisingEdge", "FallingEdge"))
COMMAND = ("command", 0, None)
DEPTHS = [f"{name}{bits}" for name in ("Mono", "BayerRG", "BayerGR", "BayerGB", "BayerBG") for bits in (8, 10, 12)]
COLOURS = [f"{name}{bits}" for name in ("RGB", "BGR") for bits in (8, 10, 12)]


def choice(*entries):
    return "choice", entries[0], entries


COMMON = {
    "Width": ("integer", 64, (16, 1440)),
    "Height": ("integer", 48, (16, 1080)),
    "OffsetX": ("integer", 0, (0, 1424)),
    "OffsetY": ("integer", 0, (0, 1064)),
    "ExposureAuto": AUTO,
    "ExposureTime": ("float", 5000.0, (15, 1e6)),
    "GainAuto": AUTO,
    "Gain": ("float", 0.0, (0, 17)),
    "BalanceWhiteAuto": AUTO,
    "BalanceRatioSelector": choice("Red", "Green", "Blue"),
    "AcquisitionFrameRateEnable": ("boolean", True, None),
    "AcquisitionFrameRate": ("float", 60.0, (1, 200)),
    "TriggerMode[TriggerSelector]": choice("Off", "On"),
    "TriggerActivation[TriggerSelector]": EDGES,
    "TriggerSoftware": COMMAND,
    "LineSelector": choice(*LINES),
    "LineInverter[LineSelector]": ("boolean", False, None),
    "GevSCPSPacketSize": ("integer", 1500, (220, 9156)),
    "ReverseX": ("boolean", False, None),
    "DeviceReset": COMMAND,
}
SFNC = COMMON | {
    "PixelFormat": choice("BayerRG8", *(name for name in DEPTHS + COLOURS if name != "BayerRG8"), "BayerRG12p"),
    "BalanceRatio[BalanceRatioSelector]": ("float", 1.0, (0.25, 8)),
    "TriggerSelector": choice("FrameBurstStart", "FrameStart"),
    "TriggerSource[TriggerSelector]": choice("Line1", "Line0", "Line2", "Software", "Counter1End", "Encoder0"),
    "LineMode[LineSelector]": choice("Output", "Input"),
    "LineSource[LineSelector]": choice("Off", "ExposureActive"),
    "LineDebouncerTime[LineSelector]": ("float", 0.0, (0, 20_000)),
    "CounterSelector": choice("Counter1"),
    "CounterEventSource": choice("Off", *LINES),
    "CounterEventActivation": EDGES,
    "CounterResetSource": choice("Off", "Counter1End"),
    "CounterDuration": ("integer", 0, (0, 65_535)),
    "CounterValue": ("integer", 0, (0, 2**32)),
    "EncoderSelector": choice("Encoder0"),
    "EncoderSourceA": choice("Off", *LINES),
    "EncoderSourceB": choice("Off", *LINES),
    "EncoderMode": choice("HighResolution", "FourPhase"),
    "EncoderDivider": ("integer", 1, (1, 65_535)),
    "EncoderOutputMode": choice("Off", "DirectionUp", "PositionUp"),
    "TimestampLatch": COMMAND,
    "TimestampLatchValue": ("integer", 0, (0, 2**62)),
}
HIKROBOT = COMMON | {
    "PixelFormat": choice("YUV422Packed", "Mono8", "RGB8Packed", "BayerRG8", "BayerRG12", "BayerRG12Packed"),
    "BalanceRatio[BalanceRatioSelector]": ("integer", 1024, (1, 4095)),
    "TriggerSelector": choice("FrameBurstStart"),
    "TriggerSource[TriggerSelector]": choice("Software", "Line0", "Line2", "Counter0"),
    "TriggerCacheEnable": ("boolean", True, None),
    "AcquisitionBurstFrameCount": ("integer", 5, (1, 1023)),
    "LineMode[LineSelector]": choice("Input", "Strobe"),
    "LineSource[LineSelector]": choice("SoftTriggerActive", "ExposureStartActive"),
    "StrobeEnable[LineSelector]": ("boolean", False, None),
    "LineDebouncerTime[LineSelector]": ("integer", 50, (0, 1_000_000)),
    "CounterSelector": choice("Counter0"),
    "CounterEventSource": choice("Off", "Line0", "Line2"),
    "CounterResetSource": choice("Software", "Off"),
    "CounterValue": ("integer", 1, (1, 1023)),
    "FrameSpecInfoSelector": choice("Timestamp", "Framecounter", "ExtTriggerCount"),
    "FrameSpecInfo[FrameSpecInfoSelector]": ("boolean", True, None),
    "GevTimestampControlLatch": COMMAND,
    "GevTimestampValue": ("integer", 0, (0, 2**62)),
}
_LINE_SCAN = {"DeviceScanType": choice("Linescan"), "TriggerSelector": choice("FrameBurstStart", "LineStart")}
SFNC_LINE_SCAN = SFNC | _LINE_SCAN | {"AcquisitionLineRate": ("float", 1000.0, (100, 80_000))}
HIKROBOT_LINE_SCAN = (HIKROBOT | _LINE_SCAN) | {
    "AcquisitionLineRate": ("integer", 1000, (100, 80_000)),
    "AcquisitionLineRateEnable": ("boolean", False, None),
    "TriggerSource[TriggerSelector]": choice("Line0", "EncoderModuleOut", "FrequencyConverter"),
    "EncoderSelector": choice("Encoder0"),
    "EncoderSourceA": choice(*LINES),
    "EncoderSourceB": choice(*LINES),
    "EncoderTriggerMode": choice("AnyDirection", "ForwardOnly"),
    "InputSource": choice("Line0", "EncoderModuleOut"),
    **dict.fromkeys(("PreDivider", "Multiplier", "PostDivider"), ("integer", 2, (1, 128))),
}


def without(make, *prefixes):
    return {name: feature for name, feature in make.items() if not name.startswith(prefixes)}


class Registers(genapi.AbstractPort):
    """The camera's side. `on_write[name]` is called with each value, and returns the one to keep."""

    def __init__(self, make):
        super().__init__()
        self._features, self._selectors = {}, {}
        for target, feature in make.items():
            name, _, selector = target.rstrip("]").partition("[")
            self._features[name], self._selectors[name] = feature, selector
        self._names = list(self._features)
        self._values, self.on_write, self.written, self.answers = {}, {}, [], True

    def connect(self):
        node_map = genapi.NodeMap()
        node_map.load_xml_from_string(self._xml())
        node_map.connect(self, "Device")
        return node_map

    def lose_power(self):
        self._values.clear()

    def _slot(self, key):
        name, entry = key if isinstance(key, tuple) else (key, None)
        return name, self._features[self._selectors[name]][2].index(entry) if entry else 0

    def __getitem__(self, key):
        name, index = self._slot(key)
        return self._values.get((name, index), self._features[name][1])

    def __setitem__(self, key, value):
        self._values[self._slot(key)] = value

    def _at(self, address):
        if not self.answers:
            raise gentl.IoException("the device does not answer")
        name = self._names[address // 256]
        return name, address % 256 // 8, *self._features[name]

    def read(self, address, length):
        name, index, kind, default, entries = self._at(address)
        value = self._values.get((name, index), default)
        return struct.pack("<d" if kind == "float" else "<q", entries.index(value) if kind == "choice" else value)

    def write(self, address, data):
        name, index, kind, _, entries = self._at(address)
        (value,) = struct.unpack("<d" if kind == "float" else "<q", data)
        value = entries[value] if kind == "choice" else value
        self.written.append(name)
        kept = self.on_write[name](value) if name in self.on_write else value
        if kind != "command":
            self._values[name, index] = kept

    def is_open(self):
        return True

    def get_access_mode(self):
        return genapi.EAccessMode.RW

    def _xml(self):
        features = "".join(f"<pFeature>{name}</pFeature>" for name in self._names)
        guid = "00000000-0000-0000-0000-000000000000"
        return (
            '<RegisterDescription xmlns="http://www.genicam.org/GenApi/Version_1_1" ModelName="M" VendorName="V" '
            'StandardNameSpace="None" SchemaMajorVersion="1" SchemaMinorVersion="1" SchemaSubMinorVersion="0" '
            f'MajorVersion="1" MinorVersion="0" SubMinorVersion="0" ProductGuid="{guid}" VersionGuid="{guid}">'
            f'<Category Name="Root">{features}</Category>{"".join(map(self._node, self._names))}'
            '<Port Name="Device"/></RegisterDescription>'
        )

    def _node(self, name):
        kind, _, extra = self._features[name]
        body, tag = f"<pValue>{name}Reg</pValue>", kind.title()
        if kind == "choice":
            entries = (f'<EnumEntry Name="{each}"><Value>{n}</Value></EnumEntry>' for n, each in enumerate(extra))
            selected = (f"<pSelected>{each}</pSelected>" for each in self._names if self._selectors[each] == name)
            body, tag = "".join([*entries, body, *selected]), "Enumeration"
        elif kind == "command":
            body += "<CommandValue>1</CommandValue>"
        elif extra:
            body += f"<Min>{extra[0]}</Min><Max>{extra[1]}</Max>" + "".join(f"<Inc>{step}</Inc>" for step in extra[2:])
        index = f'<pIndex Offset="8">{self._selectors[name]}Reg</pIndex>' if self._selectors[name] else ""
        register, sign = ("FloatReg", "") if kind == "float" else ("IntReg", "<Sign>Signed</Sign>")
        # Registers are cached, as on real cameras, so a read that trusts the cache sees only what was written.
        return (
            f'<{tag} Name="{name}">{body}</{tag}><{register} Name="{name}Reg">'
            f"<Address>{256 * self._names.index(name)}</Address>{index}<Length>8</Length><AccessMode>RW</AccessMode>"
            f"<pPort>Device</pPort><Cachable>WriteThrough</Cachable>{sign}<Endianess>LittleEndian</Endianess></{register}>"
        )
