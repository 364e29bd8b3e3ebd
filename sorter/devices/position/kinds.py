"""Chooses a line's position source."""

from collections.abc import Callable

from sorter.config.line import LineFile
from sorter.devices.position.constant_speed import ConstantSpeed
from sorter.devices.position.drive_speed import DriveSpeedPosition
from sorter.devices.position.encoder import EncoderPosition
from sorter.devices.position.interface import PositionSource
from sorter.devices.profiles import Profiles
from sorter.schedule.position import Track


def position_source(config: LineFile, profiles: Profiles, track: Track, on_jump: Callable[[], None]) -> PositionSource:
    if config.is_chute:
        return ConstantSpeed(config, track)
    if profiles.encoder:
        return EncoderPosition(config, profiles.encoder, track, on_jump)
    assert profiles.drive and profiles.drive.speed
    return DriveSpeedPosition(config, profiles.drive.speed, track, on_jump)
