"""Puts a checked backup in a line's place. It writes only in that folder, and in this computer's own data folder."""

import io
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sorter.camera.notes import STORED_VIEWS
from sorter.commission.support.archive import scratch_in, stamp
from sorter.commission.support.backup import Backup, digest_of
from sorter.commission.support.inventory import DATA, LINE, files_in
from sorter.commission.support.line_folder import DATA_DIR, PROFILES
from sorter.commission.support.statements import texts_in
from sorter.config.editing import with_values
from sorter.core.errors import Fault, InputError
from sorter.core.files import resolved
from sorter.grade.choice_file import CHOICE_FILE
from sorter.ipc.address import INSTALLED_DATA, INSTALLED_LINE, LOCK, data_folder
from sorter.ipc.client import NoDaemon, ask_at
from sorter.ipc.command_socket import take_lock
from sorter.store.database import store_folder
from sorter.store.last_line import LAST_LINE

_MOST_LISTED = 8


@dataclass(frozen=True)
class Restored:
    line: Path
    data_dir: Path
    files: int
    set_aside: list[Path]
    """The folders that hold what was there before."""


class Restoration:
    def __init__(self, backup: Backup, line: Path) -> None:
        self._backup, self._line, self._folder = backup, line, line.parent
        own_name = f"{LINE}/{backup.line_name}"
        self._line_bytes = backup.archive.read(own_name)
        text = self._line_bytes.decode("utf-8-sig", "replace").replace("\r\n", "\n")
        texts = texts_in(text)
        before = texts.get(DATA_DIR, "data")
        data_name = self._data_name(before)
        if data_name != before:
            self._line_bytes = with_values(Path(own_name), text, {DATA_DIR: data_name}).encode()
        self._data_dir = resolved(data_name, self._folder)
        self._profiles = self._folder / texts.get(PROFILES, "profiles")
        self._roots = {LINE: self._folder, DATA: self._data_dir}
        self._wanted = {self._place(name): name for name in backup.digests if name != own_name}
        """Each member by its place. The line file has none, and comes last."""
        self._wanted.pop(line, None)
        self._wanted[line] = ""

    def _data_name(self, before: str) -> str:
        """A path from the archive is never trusted to lead anywhere but into the line's folder."""
        if self._line.exists():
            found = data_folder(self._line)
            if found == resolved(before, self._folder):
                return before
            return str(found.relative_to(self._folder) if found.is_relative_to(self._folder) else found)
        if self._line.absolute() == INSTALLED_LINE:
            return str(INSTALLED_DATA)
        return before if _is_inside(resolved(before, self._folder), self._folder) else "data"

    def _place(self, name: str) -> Path:
        root, _, rest = name.partition("/")
        path = self._roots[root] / rest
        if not _is_inside(path.parent, self._roots[root]):
            raise InputError(f"{path.parent}: is a link that leaves {self._roots[root]}. Remove it, and restore again.")
        if path.is_dir() or any(os.path.lexists(each) and not each.is_dir() for each in path.parents):
            raise InputError(f"{path}: a folder stands where a file must, or a file where a folder must. Move it away.")
        return path

    def _open(self, name: str) -> IO[bytes]:
        return self._backup.archive.open(name) if name else io.BytesIO(self._line_bytes)

    def _is_there(self, path: Path, name: str) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return digest_of(file) == self._backup.digests[name] if name else file.read() == self._line_bytes

    def _leftovers(self) -> Iterator[Path]:
        """What the backup does not replace, but would change how the restored line sorts or damage its database."""
        found = list(files_in(store_folder(self._data_dir)))
        found += [path for name in (CHOICE_FILE, LAST_LINE) for path in files_in(self._data_dir / name)]
        found += self._data_dir.glob(STORED_VIEWS)
        found += self._profiles.glob("*/*.toml") if _is_inside(self._profiles, self._folder) else []
        return (path for path in found if path not in self._wanted and _is_inside(path.parent, self._root_of(path)))

    def run(self, overwrite: bool) -> Restored:
        self._refuse_if_daemon_runs()
        new = {path: name for path, name in self._wanted.items() if not self._is_there(path, name)}
        in_the_way = [*(path for path in reversed(new) if os.path.lexists(path)), *self._leftovers()]
        if in_the_way and not overwrite:
            rows = ["Nothing was restored, since these would be replaced:"]
            rows += [f"  {path}" for path in in_the_way[:_MOST_LISTED]]
            if len(in_the_way) > _MOST_LISTED:
                rows.append(f"  and {len(in_the_way) - _MOST_LISTED} more")
            raise InputError("\n".join([*rows, "Add --overwrite, which sets them aside, or name an empty folder."]))
        self._check_room(new)
        self._folder.mkdir(0o755, parents=True, exist_ok=True)
        self._make_folder(self._data_dir)
        with ExitStack() as stack:
            lock = stack.enter_context((self._data_dir / LOCK).open("ab"))
            take_lock(lock.fileno(), self._data_dir, self._line)
            self._set_owner(self._data_dir / LOCK)
            asides = {root: self._new_aside(root) for root in dict.fromkeys(map(self._root_of, in_the_way))}
            moves = []
            for path in in_the_way:
                root = self._root_of(path)
                moves.append((path, asides[root] / path.relative_to(root)))
            scratches = {root: stack.enter_context(scratch_in(root)) for root in self._roots.values()}
            for number, (path, name) in enumerate(new.items()):
                moves.append((self._unpack(name, scratches[self._root_of(path)] / str(number)), path))
            self._move_all(moves)
        os.sync()  # One wait for thousands of files.
        return Restored(self._line, self._data_dir, len(self._wanted), list(asides.values()))

    def _refuse_if_daemon_runs(self) -> None:
        with suppress(NoDaemon, InputError):
            ask_at(self._data_dir, self._line, "status")
            how = "Run `sudo systemctl stop sorter`" if self._line.absolute() == INSTALLED_LINE else "End it"
            raise Fault(f"A daemon is running for {self._line}, so nothing was restored. {how} first.")

    def _root_of(self, path: Path) -> Path:
        return self._data_dir if path.is_relative_to(self._data_dir) else self._folder

    def _check_room(self, new: dict[Path, str]) -> None:
        for root in self._roots.values():
            names = [name for path, name in new.items() if name and self._root_of(path) == root]
            needed_bytes = sum(self._backup.archive.getinfo(name).file_size for name in names)
            if needed_bytes > shutil.disk_usage(next(each for each in (root, *root.parents) if each.exists())).free:
                needed_mb = math.ceil(needed_bytes / 1e6)
                raise InputError(f"{root}: has no room for {needed_mb} MB. Free some, and restore again.")

    def _new_aside(self, root: Path) -> Path:
        aside = Path(tempfile.mkdtemp(prefix=f"before-restore-{stamp()}-", dir=root))
        self._set_owner(aside)
        return aside

    def _unpack(self, name: str, path: Path) -> Path:
        with self._open(name) as member, path.open("wb") as file:
            shutil.copyfileobj(member, file)
        self._set_owner(path)
        return path

    def _move_all(self, moves: list[tuple[Path, Path]]) -> None:
        """All or none."""
        with ExitStack() as undo:
            for source, target in moves:
                self._make_folder(target.parent)
                source.rename(target)
                undo.callback(target.rename, source)
            undo.pop_all()

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir()
            self._set_owner(folder)

    def _set_owner(self, path: Path) -> None:
        """To whoever owns the line's folder, and to its group only if that may write there, as the service's may."""
        like = self._folder.stat()
        mode = like.st_mode & 0o2770 if like.st_mode & 0o020 else 0o700
        with suppress(PermissionError):
            os.chown(path, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
            path.chmod(mode if path.is_dir() else mode & 0o660)


def _is_inside(path: Path, root: Path) -> bool:
    return path.resolve().is_relative_to(root.resolve())
