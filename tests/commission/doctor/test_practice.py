"""Faults that are planted by name in the practice rig's own processes."""

from contextlib import ExitStack
from dataclasses import asdict

import pytest

from sorter.commission.doctor.camera import CameraChecks
from sorter.commission.doctor.picture import picture_checks
from sorter.core.errors import InputError
from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import RunPlan
from sorter.virtual.practice.practice import PracticeRig
from sorter.virtual.product.stock import load_stock
from tests.commission.doctor.causes import named
from tests.commission.doctor.rigs import wiring_checks


def test_a_planted_fault_is_found_and_the_next_takes_its_place(tmp_path_factory):
    with ExitStack() as stack:
        plan = RunPlan(optics=Optics(320, 240), frame_rate_hz=100)
        rig = PracticeRig(stack, tmp_path_factory.mktemp("rig"), plan, load_stock(None, None, 0), calibrated=True)
        config = rig.hardware.config
        with pytest.raises(InputError, match='Did you mean "wrong-unit"'):
            rig.plant("wrong-units")
        rig.plant("uneven-light")
        rig.hardware.wait(seconds=0.3)
        assert named([asdict(each) for each in picture_checks(config, CameraChecks(config).frame)]) == {"uneven-light"}
        assert rig.plant("wrong-drive-profile") and "wrong-drive-profile" in named(wiring_checks(config))
        assert rig.plant(None) == {"planted": None} and rig.mend()["mended"] and not rig.mend()["mended"]
