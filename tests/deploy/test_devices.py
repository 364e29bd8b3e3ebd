"""udev's own rule engine and the start-up script, on a made-up /sys and /proc/sys."""

import gzip

import pytest

HUB = "devices/pci0000:00/0000:00:14.0/usb1"
USB3_VISION, WEBCAM = "ef0500", "0e0100"


class Sysfs:
    """An attribute that udev writes starts empty, as udev does not truncate."""

    def __init__(self, computer):
        self._computer, self.folder = computer, computer.shared / "sys"
        self._add("devices/pci0000:00/0000:00:14.0", "bus/pci")
        self._add(HUB, "bus/usb", "DEVTYPE=usb_device")
        computer.run("cp /mnt/source/deploy/*.rules /etc/udev/rules.d")

    def _add(self, path, subsystem, uevent="", driver=None, attributes=None):
        for name, value in {"uevent": uevent.replace(" ", "\n") + "\n", **(attributes or {})}.items():
            (config := self.folder / path / name).parent.mkdir(parents=True, exist_ok=True)
            config.write_bytes(value if isinstance(value, bytes) else value.encode())
        (self.folder / path / "subsystem").symlink_to(f"/sys/{subsystem}")
        if driver:
            (self.folder / path / "driver").symlink_to(f"/sys/{subsystem}/drivers/{driver}")

    def plug_in(self, socket, interface, serial="0001"):
        descriptors = bytes([18, 1, *bytes(16), 9, 4, 0, 0, 2, *bytes.fromhex(interface), 0, *bytes(9)])
        attributes = {"idVendor": "0403", "idProduct": "6001", "serial": serial, "descriptors": descriptors}
        uevent = f"DEVTYPE=usb_device MAJOR=189 MINOR={socket} DEVNAME=bus/usb/001/00{socket}"
        self._add(f"{HUB}/1-{socket}", "bus/usb", uevent, "usb", attributes | {"power/control": ""})
        self._computer.run(f"mkdir -p /dev/bus/usb/001; mknod /dev/bus/usb/001/00{socket} c 189 {socket}")
        self._tell_udev(f"{HUB}/1-{socket}")
        return self.folder / HUB / f"1-{socket}"

    def plug_in_adapter(self, socket, number, serial="0001"):
        self.plug_in(socket, "ffffff", serial)
        interface, name = f"{HUB}/1-{socket}/1-{socket}:1.0", f"ttyUSB{number}"
        attributes = {"bInterfaceNumber": "00", "bInterfaceClass": "ff"}
        self._add(interface, "bus/usb", "DEVTYPE=usb_interface", "ftdi_sio", attributes)
        port = f"{interface}/{name}"
        self._add(port, "bus/usb-serial", "", "ftdi_sio", {"port_number": "0", "latency_timer": ""})
        self._add(f"{port}/tty/{name}", "class/tty", f"MAJOR=188 MINOR={number} DEVNAME={name}")
        self._computer.run(f"mknod /dev/{name} c 188 {number}")
        return self.folder / port, self._tell_udev(port) + self._tell_udev(f"{port}/tty/{name}")

    def unplug_all(self):
        self._computer.run(f"rm -rf /mnt/sys/{HUB}/1-* /dev/{{ttyUSB*,serial,sorter,bus,char}} /run/udev")

    def _tell_udev(self, path):
        test = f"mount --bind /mnt/sys /sys && SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test /sys/{path}"
        return self._computer.run(f"unshare --mount sh -c '{test}'")


def test_an_adapter_is_made_quick_and_kept_from_modem_manager(clean):
    port, told = Sysfs(clean).plug_in_adapter(socket=2, number=0)
    assert (port / "latency_timer").read_text().strip() == "1" and "\nID_MM_DEVICE_IGNORE=1" in told


def test_a_usb3_camera_goes_to_the_daemon_and_a_webcam_does_not(clean):
    clean.run("systemd-sysusers /mnt/source/systemd/sysusers.conf")
    sysfs = Sysfs(clean)
    camera, webcam = sysfs.plug_in(2, USB3_VISION), sysfs.plug_in(3, WEBCAM)
    assert clean.run("stat -c '%G %a' /dev/bus/usb/001/*").splitlines() == ["sorter 660", "root 664"]
    assert [(each / "power/control").read_text().strip() for each in (camera, webcam)] == ["on", ""]


def test_a_name_stays_with_its_socket_or_its_serial_number_when_the_kernels_numbers_swap(clean):
    sysfs = Sysfs(clean)
    sysfs.plug_in_adapter(socket=2, number=0)
    sysfs.plug_in_adapter(socket=3, number=1, serial="B7")
    clean.run("/mnt/source/deploy/install name-port valves /dev/ttyUSB0")
    clean.run("/mnt/source/deploy/install name-port motion /dev/serial/by-id/*B7*")
    sysfs.unplug_all()
    sysfs.plug_in_adapter(socket=2, number=1)
    sysfs.plug_in_adapter(socket=4, number=0, serial="B7")
    assert clean.run("realpath /dev/sorter/{valves,motion}").split() == ["/dev/ttyUSB1", "/dev/ttyUSB0"]
    assert "also /dev/sorter/valves" in clean.run("/mnt/source/deploy/install name-port spare /dev/ttyUSB1")


SETTINGS = {
    "sys/module/usbcore/parameters/usbfs_memory_mb": ("16", "1000"),
    "proc/sys/net/core/rmem_max": ("99999999", "99999999"),
    "proc/sys/net/core/rmem_default": ("212992", "8388608"),
    "proc/sys/kernel/sched_rt_runtime_us": ("950000", "-1"),
}
GOVERNOR = "sys/devices/system/cpu/cpufreq/policy0/scaling_governor"


@pytest.mark.parametrize(
    ("jetson", "pin", "governor"), [(False, "", "performance"), (True, "", "schedutil"), (True, "no", "schedutil")]
)
def test_buffers_are_only_raised_and_clocks_are_pinned(clean, jetson, pin, governor):
    kernel, settings = clean.shared / "kernel", SETTINGS | {GOVERNOR: ("schedutil", governor)}
    for path, (before, _) in settings.items():
        (kernel / path).parent.mkdir(parents=True, exist_ok=True)
        (kernel / path).write_text(before)
    (kernel / "config.gz").write_bytes(gzip.compress(b"CONFIG_RT_GROUP_SCHED=y\n"))
    clean.run("systemd-sysusers /mnt/source/systemd/sysusers.conf")
    clean.run("mount --bind /mnt/kernel/sys /sys; mount --bind /mnt/kernel/proc/sys /proc/sys")
    clean.write("/usr/local/bin/zgrep", 'exec /usr/bin/zgrep "$1" "$2" /mnt/kernel/config.gz')
    if jetson:
        clean.write("/usr/local/bin/jetson_clocks", "echo pinned")
    said = clean.run(f"chmod +x /usr/local/bin/*; SORTER_PIN_CLOCKS={pin} /mnt/source/deploy/prepare-host")
    assert {path: (kernel / path).read_text().strip() for path in settings} == {
        path: after for path, (_, after) in settings.items()
    }
    assert ("pinned" in said) == (jetson and not pin)
