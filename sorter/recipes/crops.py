"""Pictures of items, taught or marked, as sets of class folders that `sorter teach` and `sorter model train` take.

Beside NUMBER.png lie NUMBER.views, with what a classifier sees of it, and an empty NUMBER.marked if it is a correction.
"""

import shutil
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.items import CLUMP, REASONS
from sorter.core.names import checked_name, spelling
from sorter.recording.recent.reader import Recent, RecentItem

MOST_OF_A_CLASS = 2000
ROOM_MB = 300
VIEWS, MARKED = ".views", ".marked"

_PARTS = (VIEWS, MARKED, ".png")  # The picture comes last, since a crop is there once that is.


class Crops:
    """A crop is known by its set, its class and its item's number."""

    def __init__(self, config: LineFile) -> None:
        self._root = config.resolve(config.line.data_dir) / "crops"

    def folder(self, set_name: str, class_name: str | None = None) -> Path:
        """It need not exist yet."""
        folder = _inside(self._root, checked_name(set_name, "set"))
        if class_name is None:
            return folder
        if (name := checked_name(class_name, "class")).casefold() == "images":
            raise InputError('A folder called "images" is not taken for a class. Choose another name.')
        return _inside(folder, name)

    def sets(self) -> dict[str, dict[str, int]]:
        """How many crops each class of each set has."""
        return {
            folder.name: {name: len(numbers) for name, numbers in classes_in(folder).items()}
            for folder in _folders(self._root)
        }

    def numbers(self, set_name: str, class_name: str) -> list[int]:
        return _numbers(self.folder(set_name, class_name))

    def png(self, set_name: str, class_name: str, number: int) -> bytes | None:
        try:
            return (self.folder(set_name, class_name) / f"{number:d}.png").read_bytes()
        except FileNotFoundError:
            return None

    def outlined_png(self, set_name: str, class_name: str, number: int) -> bytes | None:
        """The plain picture, if no item is found in it."""
        from sorter.recipes.item_views import outlined_png, read_views  # They load numpy.

        path = self.folder(set_name, class_name) / f"{number:d}.png"
        views = read_views(path, path.with_suffix(VIEWS))
        return outlined_png(views) if views else self.png(set_name, class_name, number)

    def marks(self, set_name: str) -> dict[int, str]:
        """The class of each crop that is a correction."""
        classes = _folders(self.folder(set_name))
        return {number: each.name for each in classes for number in _numbers(each, MARKED)}

    def move(self, set_name: str, class_name: str, number: int, to: str) -> None:
        source, target = self.folder(set_name, class_name), self.folder(set_name, to)
        if not (source / f"{number:d}.png").exists():
            raise InputError("That picture is no longer in this class.")
        _check_count(target, len(_numbers(target)))
        target.mkdir(exist_ok=True)
        for suffix in _PARTS:
            with suppress(FileNotFoundError):
                (source / f"{number:d}{suffix}").replace(target / f"{number:d}{suffix}")

    def remove(self, set_name: str, class_name: str | None = None, number: int | None = None) -> None:
        """One crop, a class, or a whole set."""
        folder = self.folder(set_name, class_name)
        if number is not None:
            _remove(folder, number)
        elif folder.is_dir():
            shutil.rmtree(folder)

    def mark(self, recent: Recent, number: int, set_name: str, class_name: str) -> None:
        """Says which class an item truly is. A second mark takes the place of the first."""
        if not ((recent_item := recent.item(number)) and recent.picture(number)):
            raise InputError("That item's picture is no longer kept. Stop the belt to mark items at leisure.")
        if not (batch := self.batch(set_name, class_name)).add(recent, recent_item):
            raise InputError("Only one whole item can be taught, and this picture does not show that.")
        (batch.folder / f"{number:d}{MARKED}").touch()
        for other in _folders(batch.folder.parent):
            if other != batch.folder:
                _remove(other, number)

    def batch(self, set_name: str, class_name: str) -> "ClassWriter":
        used = sum(path.stat().st_size for path in self._root.glob("*/*/[!.]*"))
        return ClassWriter(self.folder(set_name, class_name), ROOM_MB * 10**6 - used)

    def examples(self, classes: Sequence[str], count: int) -> list[Path]:
        """Spread over the set that has these classes and was added to last."""
        wanted = set(map(str.casefold, classes))
        alike = [name for name, has in self.sets().items() if {c.casefold() for c in has if has[c]} == wanted]
        sets = (sorted((self._root / name).glob("*/*.png")) for name in alike)
        paths = max(sets, key=lambda paths: max(path.stat().st_mtime for path in paths), default=[])
        return paths[:: max(len(paths) // count, 1)][:count]

    def export(self, set_name: str, archive: BinaryIO) -> int:
        """Writes a ZIP file of the set's folder. Returns the number of crops."""
        if not (paths := sorted(self.folder(set_name).glob("*/*.png"))):
            raise InputError(f'The set "{set_name}" has no crops. Teach or mark some items first.')
        with zipfile.ZipFile(archive, "w", strict_timestamps=False) as zipped:
            for path in paths:
                zipped.write(path, path.relative_to(self._root))
        return len(paths)


class ClassWriter:
    """Adds to one class, within the bounds."""

    def __init__(self, folder: Path, room: int) -> None:
        self.folder, self._room, self._count = folder, room, len(_numbers(folder))
        self._check_room()

    def _check_room(self) -> None:
        _check_count(self.folder, self._count)
        if self._room <= 0:
            raise InputError(f"The crops fill their {ROOM_MB} MB. Export a set that is done with, and remove it.")

    def add(self, recent: Recent, recent_item: RecentItem) -> bool:
        """False for an item that cannot be taught."""
        from sorter.recipes.item_views import as_text, png_of, views_in  # They load numpy.

        picture, item = recent.picture(recent_item.number), recent_item.graded.item
        if not picture or not item.seen_whole or item.continues or item.doubt == REASONS[CLUMP]:
            return False
        views = views_in(picture)
        if not views and (picture.step > 1 or picture.mark):
            return False
        self._check_room()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write(f"{recent_item.number}{VIEWS}", as_text(views).encode())
        self._write(f"{recent_item.number}.png", png_of(views[len(views) // 2].rgb) if views else picture.png())
        self._count += 1
        return True

    def _write(self, name: str, content: bytes) -> None:
        partial = self.folder / f".{name}.partial"  # Readers pass over hidden files.
        try:
            self._room -= partial.write_bytes(content)
            partial.replace(self.folder / name)
        finally:
            partial.unlink(missing_ok=True)


def classes_in(folder: Path) -> dict[str, list[int]]:
    """The numbers of each class's crops in a set."""
    return {each.name: _numbers(each) for each in _folders(folder)}


def _check_count(folder: Path, count: int) -> None:
    if count >= MOST_OF_A_CLASS:
        raise InputError(f'The class "{folder.name}" has {MOST_OF_A_CLASS} crops, which is enough.')


def _remove(folder: Path, number: int) -> None:
    for suffix in _PARTS:
        (folder / f"{number:d}{suffix}").unlink(missing_ok=True)


def _folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.iterdir() if path.is_dir()) if parent.is_dir() else []


def _inside(parent: Path, name: str) -> Path:
    return parent / spelling(name, (path.name for path in _folders(parent)))


def _numbers(folder: Path, suffix: str = ".png") -> list[int]:
    return sorted(int(path.stem) for path in folder.glob(f"*{suffix}") if path.stem.isdecimal())
