"""What the installer refuses on a clean computer, before it has changed anything."""

import subprocess

import pytest

from tests.deploy.computer import REPOSITORY

INSTALL = "/mnt/source/deploy/install"
TEGRA = "echo '# R{} (release), REVISION: {}, GCID: 1, BOARD: generic' >/etc/nv_tegra_release; " + INSTALL
HALF_OFF = "echo 0-3 >/mnt/on; echo 0-7 >/mnt/all; cd /sys/devices/system/cpu; "
HALF_OFF += "mount --bind /mnt/on online; mount --bind /mnt/all present; "
KIT = "cd /mnt/source; echo '{}' >platform; sha256sum platform >SHA256SUMS; {} deploy/install"
HERE = "debian bookworm on '$(uname -m)'"


@pytest.mark.parametrize(
    ("script", "status", "says"),
    [
        (f"setpriv --reuid nobody {INSTALL}", 2, "sudo"),
        (f"{INSTALL} upgrade", 2, "Example:"),
        (TEGRA.format(36, "3.0"), 2, "Jetson Linux 36.3. Flash JetPack 6.1"),
        (TEGRA.format(35, "6.0"), 2, "Jetson Linux 35.6. Flash JetPack 6.1"),
        (HALF_OFF + TEGRA.format(36, "4.3"), 2, "keeps them all on: sudo nvpmodel"),
        (INSTALL, 1, "install from a kit"),
        (f"flock /run/sorter-install.lock {INSTALL}", 1, "Another installer"),
        (f"{INSTALL} rollback", 1, "no earlier release"),
        (f"{INSTALL} kit /etc", 2, "not an empty folder"),
        (f"{INSTALL} name-port ../x /dev/null", 2, "cannot name a port"),
        (f"{INSTALL} name-port valves /dev/ttyUSB7", 2, "does not exist"),
        (f"{INSTALL} name-port valves /dev/null", 2, "not a USB serial adapter"),
        (KIT.format("ubuntu jammy on aarch64", ""), 2, "This kit is for ubuntu jammy"),
        (KIT.format(HERE, "echo >>platform;"), 2, "is damaged"),
        (KIT.format(HERE, ""), 1, "sudo apt-get install python3"),
    ],
)
def test_a_refusal_gives_the_remedy_and_leaves_nothing_behind(clean, script, status, says):
    clean.run("echo 'Acquire::Retries 0;' >/etc/apt/apt.conf.d/no-retries")
    assert says in clean.run(script, status)
    assert clean.run("find /opt /etc /var/lib /tmp -name '*sorter*' -o -name 'tmp.*'; grep sorter /etc/passwd", 1) == ""


def test_the_scripts_pass_shellcheck(debian):
    scripts = [REPOSITORY / "deploy" / name for name in ("install", "prepare-host", "sorter")]
    subprocess.run(["shellcheck", "--external-sources", "--check-sourced", *scripts], check=True)


@pytest.mark.parametrize(
    ("on_import", "fetched"),
    [("", ""), ("ImportError: libnvdla_compiler.so: cannot open shared object file", "nvidia-l4t-dla-compiler\n")],
)
def test_the_dla_compiler_is_fetched_where_tensorrt_misses_it(on_import, fetched):
    stand_ins = 'python=fake; fake() { echo "$on_import" >&2; }; tensorrt_folder() { echo /usr; }; ldconfig() { :; }'
    script = (
        f'source deploy/steps/platform.sh; {stand_ins}; need_packages() {{ echo "$@"; }}; on_import=$0 need_tensorrt'
    )
    assert subprocess.check_output(["bash", "-c", script, on_import], cwd=REPOSITORY, text=True) == fetched
