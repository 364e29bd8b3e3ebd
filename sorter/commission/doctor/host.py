"""The computer: its JetPack, power, clocks and heat, and what this user may do on it."""

import os
import pwd
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from sorter.commission.doctor.check import Check, of_alarm, of_message
from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.core.host import Disk, Heat
from sorter.engine.onnx_library import need_every_core
from sorter.engine.tensorrt.missing import dla_remedy
from sorter.ipc.process import take_real_time_priority

ROOT = Path("/")

_LEAST_L4T = (36, 4)
_ZEROES_SERIAL_L4T = (36, 5)
_GPU_NODES = ("dev/nvmap", "dev/nvhost-gpu", "dev/nvgpu/igpu0/ctrl", "dev/nvidiactl")
_PIN_CLOCKS = "Run `sudo jetson_clocks`, as the service does before each start."
ZEROED_BYTES_FIX = "Use a USB adapter, or a device-tree overlay that takes DMA away from serial@3100000."


def computer(config: LineFile, root: Path = ROOT) -> Iterator[Check]:
    """What is the same for every process."""
    if release := re.search(r"R(\d+) \(release\), REVISION: (\d+)", _read(root / "etc/nv_tegra_release")):
        yield _jetpack(config, (int(release[1]), int(release[2])))
        yield _tensorrt()
        yield _power_mode(root)
    else:
        detail = "This computer is no Jetson, so its JetPack, TensorRT and power mode were not checked."
        yield Check("JetPack", "warn", detail, "None is needed, as long as the timing holds.")
    try:
        need_every_core(root)  # Guard: doctor names cores that are off.
    except Fault as fault:
        yield of_message("cores", "fail", fault)
    yield _clocks(root)
    yield _heat(root)
    yield _disk(config)


def as_this_user(config: LineFile, root: Path = ROOT) -> Iterator[Check]:
    """What a daemon would meet if this user ran it."""
    user, data = _user(os.geteuid()), _nearest(config.resolve(config.line.data_dir))
    nodes = [root / name for name in _GPU_NODES]
    barred = [node for node in nodes if node.exists() and not os.access(node, os.R_OK | os.W_OK)]
    if not (data.is_dir() and os.access(data, os.W_OK | os.X_OK)):
        detail = f"{user} cannot write to {data}, which must hold the daemon's socket."
        yield Check("permissions", "fail", detail, "Join the group that owns it, or choose another line.data_dir.")
    elif barred:
        detail = f"{user} may not open the GPU at {barred[0]}, so the model would run on the CPU."
        yield Check("permissions", "warn", detail, 'Add this user to the groups "video" and "render".')
    else:
        yield may_save(config, os.geteuid(), os.access(config.source.path.parent, os.W_OK))
    with ThreadPoolExecutor(1) as thread:  # Linux gives a priority to one thread, and this one then ends.
        yield real_time(thread.submit(take_real_time_priority, 1).result(), "This user")


def may_save(config: LineFile, uid: int, saves: bool) -> Check:
    folder = config.source.path.parent.absolute()
    if saves:
        return Check("permissions", "ok", f"{_user(uid)} may write to {folder}.")
    fix = "Make it writable. For the service, keep the line in /etc/sorter, or add the folder to ReadWritePaths."
    return Check("permissions", "warn", f"{_user(uid)} cannot write to {folder}, so no recipe can be saved.", fix)


def real_time(granted: bool, who: str) -> Check:
    if granted:
        return Check("real-time priority", "ok", f"{who} has it.")
    fix = "Run the daemon as the service, or give its user CAP_SYS_NICE."
    return Check("real-time priority", "warn", f"{who} is refused it, so a busy computer can delay pulses.", fix)


def _jetpack(config: LineFile, l4t: tuple[int, int]) -> Check:
    has = f"This Jetson has Jetson Linux {l4t[0]}.{l4t[1]}"
    if l4t < _LEAST_L4T:
        return Check("JetPack", "warn", f"{has}, whose TensorRT is too old.", "Flash JetPack 6.1 (36.4) or later.")
    header = [bus.port for bus in config.buses.values() if config.resolve(bus.port).resolve().name.startswith("ttyTHS")]
    if l4t == _ZEROES_SERIAL_L4T and header:  # Guard: doctor names the JetPack that zeroes serial bytes.
        detail = f"{has} (JetPack 6.2.2), which is known to zero the bytes that {header[0]} receives."
        return Check("JetPack", "warn", detail, ZEROED_BYTES_FIX)
    return Check("JetPack", "ok", f"{has}.")


def _tensorrt() -> Check:
    try:
        version = str(import_module("sorter.engine.tensorrt.library").VERSION)
    except ImportError as error:
        fix = f"{dla_remedy(error) or 'Install nvidia-jetpack, and run deploy/install again'}."
        return Check("TensorRT", "warn", f"It cannot be loaded ({error}), so the GPU is not used.", fix)
    except Fault as too_old:
        return of_message("TensorRT", "warn", too_old)
    return Check("TensorRT", "ok", f"Version {version}.")


def _power_mode(root: Path) -> Check:
    """A mode's number differs between modules, so the best is found by name."""
    modes = dict(re.findall(r"^<\s*POWER_MODEL\s+ID=(\d+)\s+NAME=([^\s>]+)", _read(root / "etc/nvpmodel.conf"), re.M))
    now = re.search(r"pmode:0*(\d+)", _read(root / "var/lib/nvpmodel/status"))
    if not now or now[1] not in modes:
        return Check("power mode", "warn", "It could not be read.", "Look at it with `sudo nvpmodel -q`.")

    def power(number: str) -> tuple[bool, bool, int]:
        name = modes[number]
        watts = re.search(r"(\d+)W", name)
        return "MAXN" in name, "SUPER" in name, int(watts[1]) if watts else 0

    best = max(modes, key=power)
    if power(now[1]) == power(best):
        return Check("power mode", "ok", f"{modes[now[1]]}, the highest.")
    fix = f"If the supply and the cooling allow it, run `sudo nvpmodel -m {best}` and restart the computer."
    return Check("power mode", "warn", f"It is {modes[now[1]]}, which is slower than {modes[best]}.", fix)


def _clocks(root: Path) -> Check:
    cpus = sorted(root.glob("sys/devices/system/cpu/cpufreq/policy*"))
    gpus = [each for each in sorted(root.glob("sys/class/devfreq/*")) if re.search(r"gpu|ga10b", each.name)]
    loose = {
        "CPU": any(
            _read(each / "scaling_governor") != "performance"
            and _read(each / "scaling_min_freq") != _read(each / "scaling_max_freq")
            for each in cpus
        ),
        "GPU": any(_read(each / "min_freq") != _read(each / "max_freq") for each in gpus),
    }
    if names := [name for name, slows in loose.items() if slows]:
        detail = f"The {' and the '.join(names)} may slow down between frames, which makes the next verdict late."
        return Check("clocks", "warn", detail, _PIN_CLOCKS if gpus else 'Set the CPU\'s governor to "performance".')
    return Check("clocks", "ok", "They are pinned." if cpus or gpus else "This system does not vary them.")


def _heat(root: Path) -> Check:
    heat = Heat(root / "sys/class/thermal")
    if hot := heat.alarms():
        return of_alarm("heat", "warn", hot[0])
    readings = heat.readings()
    if not readings:
        return Check("heat", "warn", "This computer shows no temperature.", "Watch its cooling yourself.")
    spare_c, now_c, _ = min(readings)
    return Check("heat", "ok", f"{now_c:.0f} °C, which is {spare_c:.0f} °C below its limit.")


def _disk(config: LineFile) -> Check:
    folder = config.resolve(config.line.data_dir).absolute()
    if low := Disk(folder, config.store.min_free_mb * 1e6).alarms():
        return of_alarm("disk", "warn", low[0])
    return Check("disk", "ok", f"{shutil.disk_usage(_nearest(folder)).free / 1e9:.1f} GB are free.")


def _nearest(folder: Path) -> Path:
    """The folder, or the one in which the daemon would make it."""
    return next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(each))


def _user(uid: int) -> str:
    with suppress(KeyError):
        return f'User "{pwd.getpwuid(uid).pw_name}"'
    return f"User {uid}"


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
