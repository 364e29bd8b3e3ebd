"""A line's virtual devices on its ports, served by a thread."""

import threading
import time
from contextlib import closing, contextmanager

from sorter.virtual.belt import Belt
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.terminals import Terminals


@contextmanager
def plugged_in(config, rig=None):
    rig, done = rig or Rig(config, 288, Belt()), threading.Event()
    with closing(Terminals(config, rig)) as terminals:

        def serve():
            while not done.is_set():
                terminals.serve(time.monotonic() + 0.02)

        server = threading.Thread(target=serve)
        server.start()
        try:
            yield rig
        finally:
            done.set()
            server.join()
    for bus in config.buses.values():
        config.resolve(bus.port).unlink(missing_ok=True)
