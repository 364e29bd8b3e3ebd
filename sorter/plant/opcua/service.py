"""Keeps the server up in a thread of its own, and says why if it cannot be."""

import asyncio
import os
import threading
from importlib.util import find_spec

from sorter.config.line import LineFile
from sorter.config.plant import OpcUaOptions
from sorter.core.alarms import NO_OPCUA, NO_OPCUA_EXTRA, NO_PLANT_PORT, Alarm
from sorter.core.errors import InputError
from sorter.plant.line_access import Command, Latest

_RETRY_S = 10.0


class OpcUaService:
    def __init__(self, config: LineFile, options: OpcUaOptions, latest: Latest, command: Command) -> None:
        self._config, self._options, self._latest, self._command = config, options, latest, command
        self._alarms: list[Alarm] = [] if find_spec("asyncua") else [NO_OPCUA_EXTRA]
        self._closed = threading.Event()
        if not self._alarms:
            threading.Thread(target=self._run, name="opcua", daemon=True).start()

    def alarms(self) -> list[Alarm]:
        return self._alarms

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        address, port = self._options.address, self._options.port
        while not self._closed.is_set():
            try:
                asyncio.run(self._serve())
            except OSError as error:
                problem = os.strerror(error.errno or 0)
                self._alarms = [NO_PLANT_PORT(table="opcua", address=address, port=port, problem=problem)]
            except Exception as error:  # Whatever goes wrong, this thread must go on trying.
                self._alarms = [NO_OPCUA(problem=error if isinstance(error, InputError) else f"{error!r}.")]
            self._closed.wait(_RETRY_S)

    async def _serve(self) -> None:
        from sorter.plant.opcua.server import serving  # It takes seconds to load, and the console must not wait.

        async with serving(self._config, self._options, self._command) as refresh:
            self._alarms = []
            while not self._closed.is_set():
                await refresh(self._latest())
                await asyncio.sleep(0.25)
