"""The virtual line's devices, which a throw-away computer reaches on /dev/ttyUSB0 and /dev/ttyUSB1."""

import threading
import time
from contextlib import contextmanager

import numpy as np

from sorter.ipc.process import take_real_time_priority
from sorter.virtual.belt import Belt
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.recordings import write_recording
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.terminals import Terminals
from tests.lines import make_line


class Plant:
    def __init__(self, folder):
        self.config = make_line(
            folder,
            line={"speed_mm_s": 100, "data_dir": "/var/lib/sorter"},
            camera={"path": "belt"},
            drive={"stop_s": 1},
            outlet={"lanes": 8},
        )
        optics = Optics()
        write_recording(folder / "belt", Imager(optics, seed=0), np.arange(0, 2000, 50), 100)
        self.rig = Rig(self.config, optics.width_mm, Belt())
        self._terminals = Terminals(self.config, self.rig)
        self.ports = [self.config.resolve(bus.port).resolve() for bus in self.config.buses.values()]
        self.line_text = self.config.source.path.read_text()
        for number, bus in enumerate(self.config.buses.values()):
            self.line_text = self.line_text.replace(bus.port, f"/dev/ttyUSB{number}")

    @contextmanager
    def answering(self):
        def serve():
            take_real_time_priority(45)
            while not ended.is_set():
                self._terminals.serve(time.monotonic() + 0.01)

        ended, thread = threading.Event(), threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def open_valves(self):
        self.rig.modules["valves", 1].write_coils(0, [True] * 8, time.monotonic())

    @property
    def belt_mm(self):
        return self.rig.belt.at(time.monotonic())[0]

    @property
    def safe(self):
        standing = self.rig.belt.at(time.monotonic())[1] == 0
        return standing and not self.rig.drive.running and not self.rig.nozzles["reject"].air

    def close(self):
        self._terminals.close()
