"""Chooses the evidence that a model gives."""

from sorter.engine.interface import Engine
from sorter.vision.evidence.audit import Audit
from sorter.vision.evidence.classifier import Classifier
from sorter.vision.evidence.detector import Detector
from sorter.vision.evidence.interface import Evidence, MeasuresAlone
from sorter.vision.evidence.matching import Matching
from sorter.vision.grid import Grid


def open_evidence(engine: Engine, grid: Grid, matching: Matching, audit: Audit | None = None) -> Evidence:
    """It makes all its buffers now, in any thread. Only a belt has an `audit`."""
    if engine.model.crops:
        return Classifier(engine, grid, matching)
    return Detector(engine, grid, audit) if engine.model.names else MeasuresAlone()
