"""The real daemon, in real time, on a recording and the virtual line's devices."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest

from sorter.core.errors import Fault
from sorter.ipc.client import ask
from sorter.virtual.belt import Belt
from sorter.virtual.camera.imager import Imager
from sorter.virtual.recordings import write_recording
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.terminals import Terminals
from tests.lines import make_line, sorter
from tests.vision.scenes import Scene


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    scene, folder = Scene(), tmp_path_factory.mktemp("belt") / "recording"
    scene.strew(80, 450, 40, apart_mm=18)
    imager = Imager(scene.optics, seed=0)
    for sprite in scene.sprites:
        imager.put(*sprite)
    write_recording(folder, imager, np.arange(0, 1500, 20), 150)
    return folder, scene


class Line:
    def __init__(self, folder, recorded, cameras=None):
        self.config = make_line(
            folder,
            line={"speed_mm_s": 150},
            camera=cameras or {"path": str(recorded[0])},
            drive={"stop_s": 0.5},
            outlet={"distance_mm": 150, "lanes": 16, "pulse_share": 1.5},
        )
        self.rig = Rig(self.config, recorded[1].optics.width_mm, Belt())
        self.terminals = Terminals(self.config, self.rig)

    @contextmanager
    def daemon(self, *options):
        command = [sys.executable, "-m", "sorter", "run", self.config.source.path, "--json", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as self.process:
            try:
                yield self.process
            finally:
                if self.process.poll() is None:
                    os.killpg(self.process.pid, signal.SIGKILL)

    def serve(self, until, limit_s=40):
        deadline_s = time.monotonic() + limit_s
        while not until():
            assert self.terminals.serve(time.monotonic() + 0.01) < deadline_s

    def run_to(self, belt_mm):
        self.serve(lambda: self.rig.belt.at(time.monotonic())[0] > belt_mm or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.stderr.read()

    def finish(self):
        self.serve(lambda: self.process.poll() is not None)
        output, errors = self.process.communicate()
        assert "Traceback" not in errors
        return output, errors

    @property
    def safe(self):
        standing = self.rig.belt.at(time.monotonic())[1] == 0
        return standing and not self.rig.drive.running and not self.rig.nozzles["reject"].air

    def command(self, *arguments, status=0):
        """Runs `sorter ... --config LINE` while the devices answer."""
        path = self.config.source.path
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(sorter, *arguments, status=status, env=os.environ | {"SORTER_LINE": str(path)})
            self.serve(result.done)
        return result.result()

    def status(self, until=lambda status: True):
        """Waits for the daemon to be up, and for `until`."""

        def poll():
            while self.process.poll() is None and time.monotonic() < deadline_s:
                with suppress(Fault):
                    if until(status := ask(self.config.source.path, "status")):
                        return status
                time.sleep(0.05)
            raise AssertionError(self.process.poll() is not None and self.process.stderr.read())

        deadline_s = time.monotonic() + 38
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(poll)
            self.serve(result.done)
        return result.result()

    def wait(self, seconds):
        until_s = time.monotonic() + seconds
        self.serve(lambda: time.monotonic() > until_s)

    @property
    def belt_mm(self):
        return self.rig.belt.at(time.monotonic())[0]


@pytest.fixture
def line(tmp_path, recorded):
    line = Line(tmp_path, recorded)
    with closing(line.terminals):
        yield line
