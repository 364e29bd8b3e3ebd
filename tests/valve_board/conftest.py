import shutil
from pathlib import Path

import pytest

from tests.valve_board.firmware import Firmware


@pytest.fixture(scope="session")
def toolchain():
    if not (shutil.which("avr-gcc") and shutil.which("cppcheck") and Path("/usr/include/simavr").is_dir()):
        pytest.skip("run .ci/peers/valve-board.sh to install avr-gcc, simavr and cppcheck")


@pytest.fixture(scope="session")
def built(toolchain, tmp_path_factory):
    return Firmware(tmp_path_factory.mktemp("firmware"))


@pytest.fixture(params=["model", "firmware"])
def firmware(request):
    """Each test that takes it is run on the virtual line's board, for which it is None, and on the real binary."""
    return request.getfixturevalue("built") if request.param == "firmware" else None
