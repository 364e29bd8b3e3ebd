import os
import shutil
from contextlib import closing

import pytest

from tests.deploy.computer import boot
from tests.deploy.plant import Plant

# Laid out as Hikrobot's is, with a producer for another processor beside the right one.
SDK = """
mkdir -p /opt/MVS/lib/{64,32}
cp /mnt/gentl/libVirtualFG.so /opt/MVS/lib/64
cp /mnt/gentl/TLSimu.cti /opt/MVS/lib/64/MvProducerU3V.cti
{ printf '\\177ELF\\1'; tail -c +6 /mnt/gentl/TLSimu.cti; } >/opt/MVS/lib/32/MvProducerU3V.cti
"""


@pytest.fixture(scope="session")
def debian(peers):
    if os.geteuid() or not (peers / "debian").is_dir():
        pytest.skip("run .ci/peers/debian.sh, and then these tests, as root")
    return peers / "debian"


@pytest.fixture
def clean(debian, tmp_path):
    """A computer with nothing installed, and the sources in /mnt/source."""
    with boot(debian, tmp_path) as computer:
        computer.check_out("source")
        yield computer


@pytest.fixture(scope="session")
def plant(debian, tmp_path_factory):
    with closing(Plant(tmp_path_factory.mktemp("line"))) as plant:
        yield plant


@pytest.fixture(scope="session")
def first_install(debian, peers, plant, tmp_path_factory):
    """A clean computer with a camera maker's SDK, after the one command. And what that printed."""
    with boot(debian, tmp_path_factory.mktemp("computer"), plant.ports) as computer:
        computer.check_out("source")
        shutil.copytree(peers / "gentl", computer.shared / "gentl")
        shutil.copytree(
            plant.config.source.path.parent, computer.shared / "line", ignore=shutil.ignore_patterns("*.tty")
        )
        computer.run(SDK + "useradd technician")
        computer.lend_kernels()
        said = computer.run("umask 077; SUDO_USER=technician /mnt/source/deploy/install", online=True)
        yield computer, said + computer.run("cp /etc/sorter/line.toml /srv/example.toml; sorter status", status=None)


@pytest.fixture(scope="module")
def commissioned(first_install, plant):
    computer = first_install[0]
    computer.run("systemctl stop sorter; cp -r /mnt/line/{corn.toml,belt} /etc/sorter")
    with plant.answering():
        yield computer
        computer.run("systemctl stop sorter")


@pytest.fixture
def computer(commissioned, plant):
    """The service is ready on the virtual line."""
    commissioned.write("/etc/sorter/line.toml", plant.line_text)
    if commissioned.status().get("state") != "stopped":
        commissioned.run("systemctl restart sorter")
        assert commissioned.status()["state"] == "stopped", commissioned.run("sorter status", status=None)
    commissioned.run("journalctl --rotate --vacuum-time=1us")
    yield commissioned
    commissioned.run("rm -rf /run/systemd/system/sorter.service.d; systemctl daemon-reload")
