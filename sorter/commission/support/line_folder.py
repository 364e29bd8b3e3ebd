"""Where a line keeps its files, found even if its line file does not load."""

from contextlib import suppress
from pathlib import Path

from sorter.commission.support.statements import Keys, text_of, texts_in
from sorter.core.errors import InputError
from sorter.core.files import resolved
from sorter.ipc.address import data_folder

RECIPE, PROFILES, DATA_DIR = ("line", "recipe"), ("line", "profiles"), ("line", "data_dir")


class LineFolder:
    def __init__(self, line: Path, text: str) -> None:
        self.line, self.folder, self.data_dir = line, line.parent, data_folder(line)
        self.texts = texts_in(text)
        if not self.data_dir.exists():  # The line file may be too broken for a daemon to find it.
            self.data_dir = self.path(DATA_DIR) or self.data_dir

    def path(self, keys: Keys) -> Path | None:
        """The one that this key of the line file names."""
        return resolved(self.texts[keys], self.folder) if self.texts.get(keys) else None

    @property
    def profiles(self) -> Path:
        return self.path(PROFILES) or self.folder / "profiles"

    def recipes(self) -> list[Path]:
        """The line's own, and those beside the line file."""
        own = self.path(RECIPE)
        found = [own] if own and own.is_file() else []
        for path in sorted(self.folder.iterdir()):
            if path.suffix.lower() == ".toml" and path.is_file() and path != self.line and path not in found:
                with suppress(InputError):
                    if not path.name.startswith(".") and ("model",) in texts_in(text_of(path)):
                        found.append(path)
        return found
