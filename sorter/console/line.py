"""The line as the console's process knows it: its files, its latest status, and the way to command it."""

from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sorter.config.line import LineFile
from sorter.console.thumbnails import ThumbnailCache
from sorter.console.training_job import TrainingJob
from sorter.console.trends import Trends
from sorter.console.watch import StatusPoller
from sorter.core.errors import Fault
from sorter.ipc.address import data_folder
from sorter.ipc.client import StatusReply, ask_at
from sorter.recipes.client import Recipes
from sorter.recording.recent.ring import Ring
from sorter.store.database import store_folder


class ConsoleLine:
    def __init__(self, path: Path, config: LineFile | None) -> None:
        self.path, self.file_if_sound = path, config
        self.data_dir = config.resolve(config.line.data_dir) if config else data_folder(path)
        self._ask = partial(ask_at, self.data_dir, path)
        self.watch = StatusPoller(lambda: self._ask("status"))
        self.trends, self.workshop = Trends(), TrainingJob()
        self.watch.listeners += [self.trends.note, self.workshop.give_way]
        self.stops = 0
        """How often Stop has been pressed."""

    @property
    def config(self) -> LineFile:
        if not self.file_if_sound:
            raise Fault("The line file cannot be read. The alarm says why.")
        return self.file_if_sound

    @property
    def title(self) -> str:
        """As a report names the machine."""
        console = self.config.console
        return console.title if "title" in console.model_fields_set else str(self.path.resolve())

    @property
    def store_folder(self) -> Path:
        return store_folder(self.config.resolve(self.config.line.data_dir))

    @cached_property
    def album(self) -> ThumbnailCache:
        """The first use waits for the daemon."""
        return ThumbnailCache(Ring(self._ask("recent")["descriptor"]))

    @property
    def has_album(self) -> bool:
        return "album" in vars(self)

    def recipes(self, who: str) -> Recipes:
        return Recipes(self.config, lambda path, command, **arguments: self.command(who, command, **arguments))

    def command(self, who: str, command: str, **arguments: Any) -> StatusReply:
        """It waits for the daemon, which records `who`. A refusal is raised."""
        status = self._ask(command, **arguments, **{"for": who})
        self.watch.hurry()
        return status
