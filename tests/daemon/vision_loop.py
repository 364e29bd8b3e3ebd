"""Vision's real loop and threads on a drawn belt that moves only as the test says."""

import threading
import time
from contextlib import contextmanager
from queue import SimpleQueue

from sorter.core.items import GradedStretch
from sorter.core.status import View
from sorter.daemon.vision_process import VisionLoop
from sorter.devices.profiles import load_profiles
from sorter.ipc.link import Link
from sorter.pipeline.product import load_product
from sorter.recipes.messages import Handover, RecipeReply, RecipeState
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import Ring
from tests.vision.scenes import Scene

_STEP_MM = 20


def wait_for(condition):
    deadline_s = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return found


class Belt(Scene):
    def __init__(self, length_mm, count):
        super().__init__()
        self.strew(120, length_mm - 150, count, apart_mm=18)
        self.positions_mm, self.known_empty = [0, *range(0, length_mm, _STEP_MM)], 2


class Vision:
    """The camera and both peers of the loop, whose `take` is where the test gets its turn."""

    def __init__(self, config, belt, camera=None):
        self.config, self.belt, self.format, self._frames = config, belt, belt.format, belt.frames()
        self.pixels, self.release, self.exhausted = belt.pixels, belt.release, False
        self.tally = self.expose = None
        self.ring, self.stretches, self.recipe_state = Ring.create(1000), [], None
        self.recent = Recent(self.ring)
        (self.supervisor, self._supervisor), (self.control, self._control) = Link.pair(), Link.pair()
        self._outcomes, self._reached = SimpleQueue(), threading.Event()
        self._belt_mm, self._to_mm = -1, None
        self.camera, self.alarms = camera(self) if camera else self, []

    def take(self, track, now_s):
        self.stretches += [each for each in self.control.receive() if isinstance(each, GradedStretch)]
        for message in self.supervisor.receive():
            if isinstance(message, RecipeState):
                self.recipe_state = message
            elif isinstance(message, RecipeReply):
                self._outcomes.put(message)
            self.alarms = getattr(message, "alarms", self.alarms)
        if self._to_mm is None:
            return None
        if self._belt_mm < self._to_mm and (frame := next(self._frames, None)):
            self._belt_mm = frame.belt_mm
            return frame
        self._to_mm = None
        self._reached.set()
        return None

    @contextmanager
    def running(self):
        def run():
            product, handover = load_product(self.config, lambda text: None), Handover(self.ring, None, None)
            peers = self._supervisor, self._control, self.config, load_profiles(self.config)
            VisionLoop(*peers, handover, self.camera, product, View(128, 96), None).run()

        (thread := threading.Thread(target=run, daemon=True)).start()
        try:
            yield self
        finally:
            self._control.open = False
            thread.join()

    def run_to(self, belt_mm):
        self._reached.clear()
        self._to_mm = belt_mm
        assert self._reached.wait(60)

    def outcome(self):
        return self._outcomes.get(timeout=60)

    def request(self, request):
        self.supervisor.send(request)
        return self.outcome()

    @property
    def verdicts(self):
        return sorted(verdict for stretch in self.stretches for verdict in stretch.verdicts)
