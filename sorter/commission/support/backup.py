"""Writes a backup, and checks one. docs/formats.md describes the format."""

import hashlib
import io
import json
import platform
import sqlite3
import tempfile
import zlib
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from sorter.commission.support.archive import MANIFEST, new_archive, scratch_in
from sorter.commission.support.inventory import DATA, LINE, Inventory
from sorter.core.errors import Fault, InputError
from sorter.store.database import database_path, reading, store_folder

FORMAT = 1
LIMIT_MB, MOST_FILES = 4000, 200_000
DATABASE = str(database_path(store_folder(Path(DATA))))

_LARGEST_MANIFEST_MB = 64
_ONLY_OWNER = 0o600


@dataclass(frozen=True)
class WrittenBackup:
    files: int
    left_out: list[str]
    database_problem: str


def write_backup(line: Path, path: Path) -> WrittenBackup:
    """A database that cannot be read must not keep the rest from being saved."""
    inventory, problem = Inventory(line), ""
    files = inventory.files
    with scratch_in(path.parent) as scratch:
        store = store_folder(inventory.own.data_dir)
        if database_path(store).exists():
            try:
                with reading(store) as source, closing(sqlite3.connect(database_path(scratch))) as copy:
                    source.backup(copy)
                check_database(scratch)
                files[DATABASE] = database_path(scratch)
            except (Fault, sqlite3.Error) as error:
                problem = f"{database_path(store)} could not be copied: {error}"
        sizes = [len(each) if isinstance(each, bytes) else each.stat().st_size for each in files.values()]
        _check_size(f"{line}: its files", sizes, "Remove old models, or sets of pictures")
        if unsafe := [name for name in files if not _is_safe(name)]:
            raise InputError(f"{unsafe[0]!r}: a backup cannot hold a file of this name. Rename it.")
        with new_archive(path, _ONLY_OWNER) as archive:
            manifest = {
                "kind": "backup",
                "format": FORMAT,
                "sorter": version("sorter"),
                "made": datetime.now().astimezone().isoformat(timespec="seconds"),
                "computer": platform.node(),
                "line": line.name,
                "left_out": [*inventory.left_out, problem] if problem else inventory.left_out,
                "files": {name: _store(archive, name, each) for name, each in files.items()},
            }
            archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
    return WrittenBackup(len(files), inventory.left_out, problem)


def _store(archive: ZipFile, name: str, content: Path | bytes) -> str:
    with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:  # noqa: SIM117
        with archive.open(name, "w", force_zip64=True) as member:
            return digest_of(source, member)


def digest_of(source: IO[bytes], copy: IO[bytes] | None = None) -> str:
    digest = hashlib.sha256()
    while part := source.read(1 << 20):
        digest.update(part)
        if copy:
            copy.write(part)
    return digest.hexdigest()


def check_database(folder: Path) -> None:
    with reading(folder) as database:
        finding = database.execute("PRAGMA quick_check(1)").fetchone()[0]
        if finding != "ok":
            raise sqlite3.DatabaseError(finding.splitlines()[-1])


def _check_size(what: str, sizes: list[int], remedy: str) -> None:
    if sum(sizes) > LIMIT_MB * 1e6 or len(sizes) > MOST_FILES:
        raise InputError(f"{what} are over a backup's limit of {LIMIT_MB} MB in {MOST_FILES} files. {remedy}.")


def _is_safe(name: str) -> bool:
    path = PurePosixPath(name)
    plain = str(path) == name and ".." not in path.parts and name.isprintable()
    return plain and len(path.parts) > 1 and path.parts[0] in (LINE, DATA)


@dataclass(frozen=True)
class Backup:
    """One whose every file has been read and found whole."""

    archive: ZipFile
    line_name: str
    digests: dict[str, str]
    origin: str
    left_out: list[str]


def open_backup(path: Path) -> Backup:
    """The caller closes its `archive`."""
    other = "Use another backup"
    _check_size(f"{path}: its contents", [path.stat().st_size], "Check that it is the right file")
    try:
        archive = ZipFile(path)
        members = {each.filename: each.file_size for each in archive.infolist()}
        if members.pop(MANIFEST) > _LARGEST_MANIFEST_MB * 1e6:
            raise ValueError
        manifest = json.loads(archive.read(MANIFEST))
        if manifest["kind"] != "backup":
            raise InputError(f"{path}: is a bundle for support, and no backup. Make one with `sorter backup`.")
        if manifest["format"] != FORMAT:
            raise InputError(f"{path}: is of a format that this release does not know. Upgrade sorter first.")
        _check_size(f"{path}: its contents", list(members.values()), other)
        line_name, digests = manifest["line"], dict(manifest["files"])
        if unsafe := [name for name in (*members, *digests) if not _is_safe(name)]:
            raise InputError(f"{path}: holds {unsafe[0]!r}, which would leave the line's folder. {other}.")
        folders = {str(folder) for name in members for folder in PurePosixPath(name).parents}
        if members.keys() != digests.keys() or folders & members.keys() or "/" in line_name:
            raise ValueError
        archive.getinfo(f"{LINE}/{line_name}")
        _check_members(path, archive, digests)
        origin = f"{manifest['computer']}, {manifest['made']}, sorter {manifest['sorter']}"
        return Backup(archive, line_name, digests, origin, [str(each) for each in manifest["left_out"]])
    except (BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, RuntimeError):
        raise InputError(f"{path}: is not a sorter backup, or is damaged. Copy it again, or use another.") from None


def _check_members(path: Path, archive: ZipFile, digests: dict[str, str]) -> None:
    for name, digest in digests.items():
        with archive.open(name) as member:
            if digest_of(member) != digest:
                raise InputError(f"{path}: its {name} has been damaged or changed. Use another backup.")
    if DATABASE in digests:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check_database(Path(archive.extract(DATABASE, scratch)).parent)
            except Fault as error:
                raise InputError(f"{path}: {str(error).replace(f'{scratch}/', '')}") from None
