"""Keeps the server up in a thread of its own, and says why if it cannot be."""

import asyncio
from importlib.util import find_spec

from sorter.config.line import LineFile
from sorter.config.plant import OpcUaOptions
from sorter.core.alarms import NO_OPCUA, NO_OPCUA_EXTRA
from sorter.core.errors import InputError
from sorter.plant.line_access import Command, Latest
from sorter.plant.port_service import PortService

_RETRY_S = 10.0


class OpcUaService(PortService):
    def __init__(self, config: LineFile, options: OpcUaOptions, latest: Latest, command: Command) -> None:
        super().__init__("opcua", options.address, options.port, _RETRY_S)
        self._config, self._options, self._latest, self._command = config, options, latest, command
        if find_spec("asyncua"):
            self._start()
        else:
            self._alarms = [NO_OPCUA_EXTRA]

    def _serve_until_closed(self) -> None:
        try:
            asyncio.run(self._serve())
        except OSError:
            raise
        except Exception as error:  # Whatever goes wrong, this thread must go on trying.
            self._alarms = [NO_OPCUA(problem=error if isinstance(error, InputError) else f"{error!r}.")]

    async def _serve(self) -> None:
        from sorter.plant.opcua.server import serving  # It takes seconds to load, and the console must not wait.

        async with serving(self._config, self._options, self._command) as refresh:
            self._alarms = []
            while not self._closed.is_set():
                await refresh(self._latest())
                await asyncio.sleep(0.25)
