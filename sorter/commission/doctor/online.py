"""The online checks, beside a daemon. They open no port and no camera, and only read what the daemon shows."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sorter.commission.doctor import engine, host
from sorter.commission.doctor.camera import lost_frames, no_picture
from sorter.commission.doctor.check import Check, of_alarm, of_message
from sorter.commission.doctor.frame import CheckedFrame
from sorter.commission.doctor.picture import picture_checks
from sorter.commission.doctor.readiness import NAMES, of_camera, readiness, timing
from sorter.commission.doctor.traffic import traffic_checks
from sorter.config.line import LineFile, load_line
from sorter.config.recipe import load_recipe
from sorter.control.vitals import TOLD_EVERY_S
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.errors import InputError
from sorter.core.status import View
from sorter.devices.profiles import load_profiles
from sorter.grade.library import model_key
from sorter.ipc.client import StatusReply, ask
from sorter.recording.recent.reader import Live, Recent
from sorter.store.last_line import recall

_STARTS_WITHIN_S = 15.0
_LISTEN_S = 1.5 * TOLD_EVERY_S
_FRESH_S = 5.0
_SAID_ELSEWHERE = {each.code for each in (alarms.HOT, alarms.DISK_FILLING, alarms.DISK_FULL)} | NAMES.keys()
_NO_FRAMES = {each.code for each in (alarms.CAMERA_GONE, alarms.CAMERA_FROZEN)}


def online_checks(line: Path) -> list[Check]:
    """Raises `NoDaemon` if there is none."""
    before = _status(line)
    ends_s = time.monotonic() + _STARTS_WITHIN_S
    while before["state"] == "checking" and time.monotonic() < ends_s:
        time.sleep(0.2)
        before = _status(line)
    config = recall(line) or load_line(line)
    profiles = load_profiles(config)
    rings = [Recent.of(line, camera) for camera in range(max(len(before["cameras"]), 1))]
    after_request = rings[0].newest_traffic
    for ring in rings:
        ring.live()  # Vision then makes pictures, as it does for the console.
    time.sleep(_LISTEN_S)
    traffic = [each for _, each in rings[0].traffic(after_request)]
    lives, now = [ring.live() for ring in rings], _status(line)

    checks = [*host.computer(config), *_daemon(line, config, now), *readiness(config)]
    control = now.get("control")
    if not control:
        detail = "The daemon has not opened them, so the camera, the buses, the engine and the timing were not checked."
        fix = "Run this again once the daemon is ready, or after you have stopped it."
        return [*checks, Check("hardware", "warn", detail, fix)]
    views = [View(**each) for each in control["views"]]
    of_cameras = []
    for each, view, live, then, since in zip(
        config.each_camera, views, lives, before["cameras"], now["cameras"], strict=False
    ):
        of_cameras += of_camera(each, _camera(each, view, then["frames"], since["frames"], live))
    at_speed = replace(config, line=config.line.model_copy(update={"speed_mm_s": now["set_speed_mm_s"]}))
    return [
        *checks,
        host.may_save(config, **now["sandbox"]),
        host.real_time(control["real_time"], "Control"),
        *of_cameras,
        *traffic_checks(at_speed, profiles, traffic, control),
        *_engine(line, max(views, key=lambda view: view.whole_frame_s), now),
        *timing(at_speed, profiles, views),
    ]


def _status(line: Path) -> StatusReply:
    return ask(line, "status", vitals=True)


def _daemon(line: Path, config: LineFile, now: StatusReply) -> Iterator[Check]:
    if now["state"] == "checking":
        yield Check("daemon", "warn", "It is still starting, and may be building an engine.", "Run this again later.")
    elif not now["fault"]:
        yield Check("daemon", "ok", f"It was asked, and the line is {now['state']}.")
    for alarm in (Alarm(**each) for each in now["alarms"] if each["code"] not in _SAID_ELSEWHERE):
        name = "camera" if alarm.code in _NO_FRAMES else f"alarm {alarm.code}"
        if alarm.code in (alarms.BAD_FILE.code, alarms.CANNOT_START.code):
            yield of_message("daemon", "fail", alarm.fact)
        else:
            yield of_alarm(name, "fail" if alarm.stops or alarm.code in _NO_FRAMES else "warn", alarm)
    try:
        if replace(load_line(line), source=config.source) != config:
            detail = f"{line} has changed since the daemon read it. The old one is in force, and was checked."
            yield Check("line file", "warn", detail, "Start the daemon again.")
    except InputError as error:
        yield of_message("line file", "warn", f"The daemon's next start would fail. {error}")


def _camera(
    config: LineFile, view: View, before: dict[str, int], now: dict[str, int], live: Live | None
) -> Iterator[Check]:
    counts = {name: count - before.get(name, 0) for name, count in now.items()}
    lost = counts.get("lost", 0) + counts.get("damaged", 0)
    taken = counts.get("received", 0) + lost
    if taken > 0:
        yield lost_frames(taken, lost)
    if live and live.age_s < _FRESH_S:
        yield from picture_checks(config, CheckedFrame.of_jpeg(live.jpeg, config, view))
    else:
        yield no_picture(config)


def _engine(line: Path, view: View, now: StatusReply) -> Iterator[Check]:
    if not now["engine"]:
        return  # Vision is down, and an alarm says why.
    yield _stale(line) or engine.trusted(now["engine"], now["engine_warning"])
    detail = f"{1000 * view.whole_frame_s:.0f} ms for a whole frame. Vision's load is {now['load']:.0%}."
    yield Check("engine time", "ok", detail)


def _stale(line: Path) -> Check | None:
    """The daemon keeps the engine that it opened, whatever becomes of the model's file."""
    shown, key = ask(line, "recipe-show"), None
    path, recipe = Path(shown["path"]), shown["recipe"]
    with suppress(InputError, OSError):
        key = model_key(load_recipe(path, shown["text"])[0], path.parent)
    if not recipe or key == recipe["model_key"]:
        return None
    what = "has changed since it was opened" if key else "can no longer be read"
    detail = f"The daemon's engine is stale: its model, {recipe['model']}, {what}."
    return Check("engine", "warn", detail, "Start the daemon again, to sort with the model that is there now.")
