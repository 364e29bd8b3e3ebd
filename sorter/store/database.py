"""Opening the database: to read, which changes nothing, or to write, once it is known to be ours and whole."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sorter.core.alarms import STORE_DAMAGED, STORE_NEWER, Alarm
from sorter.core.errors import Fault
from sorter.store.schema import APPLICATION_ID, MIGRATIONS, migrate, version

_LOG_PAGES, _LOG_BYTES = 100, 8 << 20


class Unusable(Fault):
    """The database must be left as it is."""

    def __init__(self, alarm: Alarm) -> None:
        super().__init__(alarm)
        self.alarm = alarm


def store_folder(data_dir: Path) -> Path:
    return data_dir / "store"


def database_path(folder: Path) -> Path:
    return folder / "store.db"


@contextmanager
def noticing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError:  # The disk's trouble, and not the file's.
        raise
    except sqlite3.DatabaseError as error:
        raise Unusable(STORE_DAMAGED(path=path, problem=error)) from None


@contextmanager
def _unchanged(path: Path, before_ns: int) -> Iterator[None]:
    """An immutable file is read with no lock, so a daemon that starts meanwhile could mix two states into one view."""
    try:
        yield
    finally:
        if path.stat().st_mtime_ns != before_ns:  # Guard: a read does not mix two states of the store.
            raise Fault(f"{path}: the daemon began to write to it while it was being read. Try again.") from None


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One consistent view, with or without a writer."""
    path = database_path(folder).absolute()
    written_ns = path.stat().st_mtime_ns
    # With nothing logged, the file is all there is. SQLite would still want room, and the right to write, for an index.
    try:
        logged_bytes = Path(f"{path}-wal").stat().st_size
    except FileNotFoundError:
        logged_bytes = 0
    mode = "mode=ro" if logged_bytes else "immutable=1"
    with (
        nullcontext() if logged_bytes else _unchanged(path, written_ns),
        noticing_damage(path),
        closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as database,
    ):
        database.row_factory = sqlite3.Row
        database.execute("BEGIN")
        pages, tables, owner = database.execute(
            "SELECT page_count, (SELECT count(*) FROM sqlite_master), application_id "
            "FROM pragma_page_count, pragma_application_id"
        ).fetchone()
        if (tables and owner != APPLICATION_ID) or (not pages and path.stat().st_size):
            raise sqlite3.DatabaseError("it is not a sorter database")
        if (found := version(database)) > len(MIGRATIONS):
            raise Unusable(STORE_NEWER(path=path, found=found, known=len(MIGRATIONS)))
        yield database


def open_to_write(folder: Path) -> sqlite3.Connection:
    path = database_path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if path.exists():
        with reading(folder) as database:
            if (finding := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(finding.splitlines()[-1])
    database = sqlite3.connect(path, timeout=1, isolation_level=None)
    try:
        database.row_factory = sqlite3.Row
        # A commit is then one append and one sync. With less than FULL, a power cut would undo minutes of them.
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_mode = WAL")
        # A short log is soon written over in place, which spares the file system a commit of its own each time.
        database.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
        database.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        migrate(database)
    except BaseException:
        database.close()
        raise
    return database
