"""The installer, from a clean Debian to an upgrade, a roll-back and its own removal."""

import json

import pytest

from tests.deploy.computer import wait_for

FILES = (
    "find /opt/sorter /etc/{sorter,systemd/system,udev,passwd,group} -not -type l -not -type d -printf '%p %T@ %m\\n'"
)
DATA = "find /etc/sorter /var/lib/sorter -type f -exec sha256sum {} + | sort"


def releases(computer):
    return computer.run("cat /opt/sorter/{current,previous}/release 2>/dev/null", status=None).split()


@pytest.fixture(scope="module")
def kit(first_install):
    """The next version, as a kit on a memory stick that keeps no modes."""
    computer = first_install[0]
    project = computer.check_out("next") / "pyproject.toml"
    project.write_text(project.read_text().replace('\nversion = "', '\nversion = "9'))
    computer.run("/mnt/next/deploy/install kit '/srv/the kit'; chmod -R a-x+X '/srv/the kit'", online=True)
    return "'/srv/the kit'"


def test_one_command_leaves_a_service_that_starts_at_boot_and_asks_for_the_drive(first_install):
    computer, said = first_install
    assert "Camera producers: /opt/MVS/lib/64\n" in said and "drive.profile" in said
    assert {"sorter", "dialout", "video", "render"} <= set(computer.run("id -nG technician").split())
    assert computer.unit("UnitFileState") == "enabled"
    assert json.loads(computer.run("sorter camera list --json 2>/dev/null"))


def test_the_installer_compiles_the_kernels_for_the_daemon(first_install):
    assert first_install[0].run("stat -c %U /var/cache/sorter/kernels/shelves.shelve-*.nbi") == "sorter"


def test_the_example_is_a_sound_line_once_its_drive_and_ports_are_named(computer):
    computer.run("""
        mkdir -p /dev/sorter; ln -sf ../ttyUSB0 /dev/sorter/valves; ln -sf ../ttyUSB1 /dev/sorter/motion
        sed 's/name-your-drive/delta-ms300/; s/^lanes = 32/lanes = 8/' /srv/example.toml >/srv/edited
        chmod 660 /srv/edited; rm /etc/sorter/line.toml; cp /srv/edited /etc/sorter/line.toml
        systemctl stop sorter""")
    assert computer.unit("Result") == "success"
    computer.run("systemctl start sorter")
    assert computer.status()["state"] == "stopped"
    computer.run("systemctl stop sorter")


def test_a_second_run_changes_nothing_and_needs_no_network(computer):
    computer.run("/mnt/source/deploy/install")
    before = computer.run(FILES), computer.unit("MainPID")
    computer.run("SUDO_USER=technician /mnt/source/deploy/install; sorter-install")
    assert (computer.run(FILES), computer.unit("MainPID")) == before


def test_a_running_line_is_left_alone(computer):
    computer.run("sorter start")
    wait_for(lambda: computer.status()["state"] == "running")
    assert "sorter stop" in computer.run("/mnt/source/deploy/install", status=1)
    computer.run("sed -i 's|/var/lib/sorter|elsewhere|' /etc/sorter/line.toml")
    assert "sorter stop" in computer.run("sorter-install uninstall", status=1)
    assert computer.unit("StatusText") == "running"


def test_an_upgrade_from_a_kit_needs_no_network_and_can_be_rolled_back(computer, kit):
    old, *_ = releases(computer)
    computer.run(f"bash {kit}/deploy/install")
    new, previous = releases(computer)
    assert new.startswith("9") and previous == old and computer.status()["state"] == "stopped"
    assert new in computer.run(f"grep -m1 releases /proc/{computer.unit('MainPID')}/maps")
    computer.run("sorter-install rollback")
    assert releases(computer) == [old, new] and computer.status()["state"] == "stopped"
    assert old in computer.run(f"grep -m1 releases /proc/{computer.unit('MainPID')}/maps")


BAD_UPGRADES = {
    "lacks a package": ("find wheels -type f -not -name 'pip-*' -delete; sha256sum wheels/* >SHA256SUMS", "as it was"),
    "refuses the line": ("printf '#!/bin/sh\\nexit 2' >venv/bin/sorter", "refuses the line"),
    "does not start": ("sed -i 's/ --stay/ --stray/' systemd/sorter.service", "Went back"),
    "has a fault": ("sed -i 's/^PrivateDevices=no/PrivateDevices=yes/' systemd/sorter.service", "Went back"),
    "is interrupted": ("sed -i 's/^    activate \"$1\"/&; kill -HUP $$/' deploy/steps/service.sh", "Went back"),
}


@pytest.mark.parametrize("how", BAD_UPGRADES)
def test_a_failed_upgrade_leaves_the_old_release_running(computer, kit, how):
    change, says = BAD_UPGRADES[how]
    state = "cat /etc/systemd/system/sorter.service; readlink /opt/sorter/*; ls /opt/sorter/releases"
    before = computer.run(state, status=None)
    if how == "lacks a package":
        bad, copy = "/srv/bad", f"cp -r {kit}/* ."
    else:  # It is built already, on the current release's environment.
        bad = "/opt/sorter/releases/bad"
        copy = (
            "cp -r /opt/sorter/current/{deploy,systemd} .; mkdir -p venv/bin; cp {/opt/sorter/current/,}venv/bin/sorter"
        )
    assert says in computer.run(f"mkdir {bad}; cd {bad}; {copy}; echo bad >release; {change}; bash deploy/install", 1)
    assert computer.run(state, status=None) == before and computer.status()["state"] == "stopped"


def test_uninstalling_keeps_the_data_and_a_kit_installs_over_it(computer, kit):
    computer.run("systemctl stop sorter")
    data = computer.run(DATA)
    computer.run("sorter-install uninstall; /mnt/source/deploy/install uninstall")
    assert computer.run(DATA) == data and "/var/lib/sorter/" in data
    assert computer.run("find /opt /usr/local /etc/systemd /etc/udev -name '*sorter*'") == ""
    computer.lend_kernels()
    computer.run(f"apt-get purge -y python3-venv python3.11-venv python3-pip-whl; bash {kit}/deploy/install")
    assert computer.status()["state"] == "stopped"
