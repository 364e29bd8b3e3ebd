"""The line as the console's process knows it: its files, its latest status, and the way to command it."""

from functools import partial
from pathlib import Path
from typing import Any

from sorter.config.line import LineFile
from sorter.console.status_poller import StatusPoller
from sorter.console.thumbnails import ThumbnailCache
from sorter.console.training_job import TrainingJob
from sorter.console.trends import Trends
from sorter.core.errors import Fault
from sorter.ipc.address import data_folder
from sorter.ipc.client import StatusReply, ask_at
from sorter.recipes.client import Recipes
from sorter.recording.recent.ring import NUMBERS_A_CAMERA, Ring
from sorter.store.database import store_folder


class ConsoleLine:
    def __init__(self, path: Path, config: LineFile | None) -> None:
        self.path, self.config_if_valid = path, config
        self.data_dir = config.resolve(config.line.data_dir) if config else data_folder(path)
        self._ask = partial(ask_at, self.data_dir, path)
        self.poller = StatusPoller(lambda: self._ask("status"))
        self.trends, self.training = Trends(), TrainingJob()
        self.poller.listeners += [self.trends.note, self.training.cancel_if_sorting]
        self.opened_thumbnails: dict[int, ThumbnailCache] = {}
        self.stops = 0
        """How often Stop has been pressed."""

    @property
    def config(self) -> LineFile:
        if not self.config_if_valid:
            raise Fault("The line file cannot be read. The alarm says why.")
        return self.config_if_valid

    @property
    def title(self) -> str:
        """As a report names the machine."""
        console = self.config.console
        return console.title if "title" in console.model_fields_set else str(self.path.resolve())

    @property
    def store_folder(self) -> Path:
        return store_folder(self.config.resolve(self.config.line.data_dir))

    def thumbnails(self, camera: int = 0) -> ThumbnailCache:
        """The first use waits for the daemon."""
        if camera not in self.opened_thumbnails:
            ring = Ring(self._ask("recent", camera=camera)["descriptor"])
            self.opened_thumbnails.setdefault(camera, ThumbnailCache(ring))
        return self.opened_thumbnails[camera]

    def thumbnails_with(self, number: int) -> ThumbnailCache:
        """Of the camera that saw this item."""
        camera = number // NUMBERS_A_CAMERA
        return self.thumbnails(camera if camera < len(self.camera_names) else 0)

    @property
    def camera_names(self) -> list[str | None]:
        return [each.name for each in self.config_if_valid.cameras] if self.config_if_valid else [None]

    def recipes(self, who: str) -> Recipes:
        return Recipes(self.config, lambda path, command, **arguments: self.command(who, command, **arguments))

    def command(self, who: str, command: str, **arguments: Any) -> StatusReply:
        """It waits for the daemon, which records `who`. A refusal is raised."""
        status = self._ask(command, **arguments, **{"for": who})
        self.poller.poll_soon()
        return status
