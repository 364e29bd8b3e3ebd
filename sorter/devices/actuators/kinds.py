"""Chooses an actuator by its outlet and its module's profile."""

from sorter.devices.actuators.base import ActuatorParts
from sorter.devices.actuators.board import BoardActuator
from sorter.devices.actuators.coils import CoilActuator
from sorter.devices.actuators.interface import Actuator
from sorter.devices.actuators.pushers import PusherActuator
from sorter.devices.actuators.timed import TimedActuator


def make_actuator(parts: ActuatorParts) -> Actuator:
    if parts.outlet.stroke_ms:
        return PusherActuator(parts)
    if parts.image.profile.queue:
        return BoardActuator(parts)
    if parts.image.profile.timer:
        return TimedActuator(parts)
    return CoilActuator(parts)
