"""What vision's loop grades by: the recipe in force with its lot's allowance, or nothing while it is being taught."""

from sorter.core.items import TEACHING, GradedStretch, Inspected, verdict_on
from sorter.grade.allowance import Allowance
from sorter.grade.grader import grade_stretch
from sorter.pipeline.product import Routed


class ActiveRecipe:
    def __init__(self, routed: Routed) -> None:
        self.routed, self.allowance = routed, Allowance()
        self.teaching = False
        self.from_mm: float | None = None
        self._graded_to_mm: float | None = None

    @property
    def model_key(self) -> str:
        return "" if self.teaching else self.routed.summary.model_key

    def grade(self, inspected: Inspected) -> GradedStretch:
        self._graded_to_mm = float(inspected.to_mm)
        if not self.teaching:
            return grade_stretch(inspected, self.routed.routes, self.allowance)
        reject, reason = self.routed.routes.unseen, "teaching: nothing is sorted"
        verdicts = [verdict_on(item, reject, reason, TEACHING) for item in inspected.items]
        return GradedStretch(inspected.from_mm, inspected.to_mm, verdicts, camera=inspected.camera)

    def adopt(self, routed: Routed) -> None:
        self.routed, self.from_mm = routed, self._graded_to_mm
        self.allowance.forfeit()

    def new_lot(self, belt_mm: float) -> None:
        config = self.routed.config
        self.allowance.new_lot(belt_mm - max(outlet.distance_mm for outlet in config.outlets) - config.line.runout_mm)
