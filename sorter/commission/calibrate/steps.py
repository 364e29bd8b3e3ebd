"""The steps, in their order: each rests on what those before it have saved."""

from collections.abc import Sequence

from sorter.commission.calibrate.belt import BELT
from sorter.commission.calibrate.motion import MOTION
from sorter.commission.calibrate.outlets.step import OUTLETS
from sorter.commission.calibrate.scale import SCALE
from sorter.commission.session import Step
from sorter.config.line import LineFile
from sorter.core.errors import InputError, choose_from

STEPS: list[Step] = [SCALE, MOTION, BELT, OUTLETS]


def chosen(names: Sequence[str], config: LineFile, steps: Sequence[Step]) -> list[Step]:
    known, wanted = [step.name for step in steps], [name.lower() for name in names]
    for name in wanted:
        if name not in known:
            raise InputError(f"{name[:40]!r} is not a step. {choose_from(name, known)}")
    return [step for step in steps if (step.name in wanted if wanted else step.applies(config))]
