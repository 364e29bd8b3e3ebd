"""Sets a camera up to take one frame, or one line, for each trigger, from software, a line or an encoder."""

from dataclasses import dataclass
from typing import Literal

from sorter.camera.features import Features
from sorter.camera.refusal import Refused, asked_by
from sorter.config.camera import CameraSettings

_SELECTORS = {"area": ("FrameStart", "FrameBurstStart", "AcquisitionStart"), "line": ("LineStart",)}


@dataclass(frozen=True)
class Trigger:
    """A trigger that is set up. `source` is None for a camera that runs free."""

    source: str | None = None
    selector: str | None = None
    counted_by: Literal["counter", "watermark"] | None = None
    """Where the camera counts its triggers, with those that it ignores."""

    def switch(self, features: Features, on: bool) -> None:
        if self.source:
            if self.selector:
                features.set("TriggerSelector", self.selector)
            features.set("TriggerMode", "On" if on else "Off")


def disarm(features: Features) -> None:
    """Each selector has a mode of its own, and any that is on holds frames back."""
    for selector in features.choices("TriggerSelector"):
        features.set("TriggerSelector", selector)
        features.prefer("TriggerMode", "Off")
    features.prefer("TriggerMode", "Off")


def limit_rate(features: Features, on: bool) -> None:
    """Without its switch, a camera takes a frame rate and ignores it, or ignores the triggers that come faster."""
    features.prefer("AcquisitionFrameRateEnable", on)
    features.prefer("AcquisitionFrameRateMode", "On" if on else "Off")  # Daheng's.
    features.prefer("AcquisitionFrameRateEnabled", on)  # This and the next are older FLIR cameras'.
    features.prefer("AcquisitionFrameRateAuto", "Off")


def set_up_trigger(features: Features, settings: CameraSettings) -> Trigger:
    if settings.trigger == "free":
        return Trigger()
    selectors = _SELECTORS[settings.scan]
    selector = next((each for each in selectors if each in features.choices("TriggerSelector")), None)
    if selector or features.has("TriggerSelector") or settings.scan == "line":
        features.set("TriggerSelector", selector or selectors[0])
    if not features.writable("TriggerSource"):  # Some cameras take a source only while on, others only while off.
        features.set("TriggerMode", "On")
    source, line = "Software", None
    if settings.trigger != "software":
        with asked_by("trigger_line"):
            source = line = _set_up_input(features, settings.trigger_line, settings.debounce_us)
        if settings.pulses_per_frame > 1 or settings.encoder_b_line:
            with asked_by("encoder_pulses_per_mm"):
                encoder = _quadrature(features, settings, line) or _encoder_module(features, settings, line)
                source = encoder or _divider(features, settings, line)
    with asked_by("trigger_line" if source == line else "trigger"):
        features.set("TriggerSource", source)
    features.set("TriggerMode", "On")
    if source == line and (features.has("TriggerActivation") or settings.trigger_edge != "rising"):
        with asked_by("trigger_edge"):
            features.set("TriggerActivation", _edge(settings))
    elif line:
        features.prefer("TriggerActivation", "RisingEdge")
    limit_rate(features, False)
    features.prefer("AcquisitionLineRateEnable", False)
    features.prefer("AcquisitionBurstFrameCount", 1)
    if selector == "AcquisitionStart":
        features.prefer("AcquisitionFrameCount", 1)
    features.prefer("TriggerCacheEnable", False)  # A stored trigger would take its frame late.
    counted_by = _count_triggers(features, settings, line) if line and settings.pitch_mm is None else None
    return Trigger(source, selector, counted_by)


def _edge(settings: CameraSettings) -> str:
    return f"{settings.trigger_edge.title()}Edge"


def _set_up_input(features: Features, line: str, debounce_us: int | None) -> str:
    """Returns the line's name as the camera spells it."""
    if features.has("LineSelector"):
        line = str(features.set("LineSelector", line))
        if features.has("LineMode"):
            features.set("LineMode", "Input")
    if debounce_us is not None:
        with asked_by("debounce_us"):
            features.set(features.first("LineDebouncerTime", "LineDebouncerTimeAbs", "BslInputFilterTime"), debounce_us)
    return line


def _quadrature(features: Features, settings: CameraSettings, line: str) -> str | None:
    """SFNC's encoder interface, which stays silent while the belt makes up a roll-back."""
    encoders = [each for each in features.choices("EncoderSelector") if each in features.choices("TriggerSource")]
    if not (settings.encoder_b_line and encoders):
        return None
    features.set("EncoderSelector", encoders[0])
    _connect_encoder(features, settings, line)
    features.set("EncoderMode", "FourPhase")
    features.set("EncoderDivider", settings.pulses_per_frame)
    features.set("EncoderOutputMode", "PositionUp")
    return encoders[0]


def _encoder_module(features: Features, settings: CameraSettings, line: str) -> str | None:
    """Hikrobot's line-scan cameras. Their encoder module gives each pulse, and their frequency converter divides."""
    if not (settings.encoder_b_line and "EncoderModuleOut" in features.choices("TriggerSource")):
        return None
    _connect_encoder(features, settings, line)
    features.prefer("EncoderTriggerMode", "ForwardOnly")
    if settings.pulses_per_frame == 1:
        return "EncoderModuleOut"
    features.set("InputSource", "EncoderModuleOut")
    for name, value in (("PreDivider", settings.pulses_per_frame), ("Multiplier", 1), ("PostDivider", 1)):
        features.set(name, value)
    return "FrequencyConverter"


def _connect_encoder(features: Features, settings: CameraSettings, line: str) -> None:
    assert settings.encoder_b_line
    features.set("EncoderSourceA", line)
    with asked_by("encoder_b_line"):
        features.set("EncoderSourceB", _set_up_input(features, settings.encoder_b_line, settings.debounce_us))


def _divider(features: Features, settings: CameraSettings, line: str) -> str:
    """A counter that fires at every nth pulse of one channel."""
    if settings.pulses_per_frame == 1:
        return line
    sources = features.choices("TriggerSource")
    for counter in features.choices("CounterSelector"):
        end = f"{counter}End"
        if (end in sources or counter in sources) and _count_pulses(features, settings, counter, line):
            if end not in sources:  # Hikrobot's counter is a source itself, and its value is the divisor.
                features.set("CounterValue", settings.pulses_per_frame)
                return counter
            features.set("CounterDuration", settings.pulses_per_frame)
            restarts = "CounterResetSource" if end in features.choices("CounterResetSource") else "CounterTriggerSource"
            features.set(restarts, end)
            features.prefer("CounterReset", True)
            return end
    raise Refused(
        f"The camera has no encoder input or counter that can divide the pulses on {line}. "
        f"Divide them by {settings.pulses_per_frame} before the camera, and remove this key."
    )


def _count_pulses(features: Features, settings: CameraSettings, counter: str, line: str) -> bool:
    features.set("CounterSelector", counter)
    if line not in features.choices("CounterEventSource"):
        return False
    features.set("CounterEventSource", line)
    features.prefer("CounterEventActivation", _edge(settings))
    features.prefer("CounterResetSource", "Off")
    features.prefer("CounterTriggerSource", "Off")
    return True


def _count_triggers(features: Features, settings: CameraSettings, line: str) -> Literal["counter", "watermark"] | None:
    """An ignored trigger leaves no gap in the frame ids, so only a count of the triggers shows it."""
    fields = features.choices("FrameSpecInfoSelector")
    if "ExtTriggerCount" in fields:
        for field in fields:  # Fields are packed from the first pixel on, so this must be the only one.
            features.set("FrameSpecInfoSelector", field)
            features.set("FrameSpecInfo", field == "ExtTriggerCount")
        return "watermark"
    if any(_count_pulses(features, settings, counter, line) for counter in features.choices("CounterSelector")):
        features.prefer("CounterReset", True)
        return "counter" if features.has("CounterValue") else None
    return None
