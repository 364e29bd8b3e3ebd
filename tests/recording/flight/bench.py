"""Vision's recorder on drawn frames, called as the daemon's loop calls it."""

import math
from contextlib import closing

from sorter.camera.recording import Recording
from sorter.camera.recording_writer import RecordingWriter
from sorter.core.items import Inspected
from sorter.pipeline.pipeline import Pipeline
from sorter.pipeline.product import load_product
from sorter.recording.flight.copier import Copier, first_of_last_run
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.flight.journal import Journal
from sorter.recording.flight.recorder import Recorder
from sorter.recording.recent.entries import pack_graded
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import Ring
from sorter.recording.replay import replay


class Bench:
    def __init__(self, config, source, memory_mb=8, product=None):
        self.config, self.product = config, product or load_product(config)
        self.frame_ring, self.pipeline = (
            FrameRing.create(round(memory_mb * 1e6)),
            Pipeline(config, self.product, source),
        )
        self.recorder = Recorder(self.frame_ring, self.pipeline)
        self.verdicts, self._frames = [], source.frames()

    def run(self, to_mm=math.inf):
        for frame in self._frames:
            self.report(self.pipeline.offer(frame))
            self.report(self.pipeline.belt_at(frame.belt_mm + 3))
            if frame.belt_mm >= to_mm:
                break

    def report(self, results):
        for result in results:
            if isinstance(result, Inspected):
                stretch = self.pipeline.recipe.grade(result)
                self.recorder.graded(stretch, pack_graded(result.items, stretch.verdicts, ""), 0.0)
                self.verdicts += stretch.verdicts

    def copier(self, folder, first, room_bytes=lambda: math.inf):
        return Copier(self.frame_ring, Recent(Ring.create(0)), RecordingWriter(folder, room_bytes), first, 0)

    def save(self, folder):
        self.copier(folder, first_of_last_run(self.frame_ring, self.frame_ring.last)).copy()
        return folder

    def replay(self, folder, config=None, product=None):
        with closing(Recording(folder, (config or self.config).camera)) as recording:
            return replay(config or self.config, product or self.product, recording, Journal.of(folder))

    def ends_as(self, outcome):
        """Whether its verdicts are the last live ones, and no others."""
        return outcome.as_live and outcome.verdicts == sorted(self.verdicts[-len(outcome.verdicts) :])
