"""The tables, as the steps that build them. The schema version is the number of steps taken.

Table      A row is
runs       One run of the daemon. `closed` is 0 after a crash or a power cut. `totals` and `entries` are the last that
           were saved, so that nothing that is sent again is counted twice
lots       A lot. `named` is 0 if nobody has named it
counts     One total of a lot. `counter` is such as seen, labels, lanes or spent_s, and `part` is an outlet, a label,
           outlet/lane, a state, an alarm's code, or empty
recipes    A recipe that a lot began to use. Its hash begins the SHA-256 of its text, with Unix line ends. The model's
           covers its file and what the recipe states of it
alarms     An alarm. One that `stops` is a fault. `cleared_at_s` is null if it was still up when its run ended
changes    A change or a command, and who gave it
states     A state that the line entered
samples    The picture samples/<id // 1000>/<id>.jpg
gaps       How many events and samples could not be kept

An `id` gives the order. `synchronised` is whether the kernel held `wall_s` to be right, or null if it is unknown.
"""

import sqlite3

APPLICATION_ID = int.from_bytes(b"sort", "big")

# `at_s` is the store's own clock: the seconds that the daemon has been up, over all its runs. It never steps.
_STAMP = """
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run INTEGER NOT NULL,
    lot INTEGER NOT NULL,
    at_s REAL NOT NULL,
    wall_s REAL NOT NULL,
    synchronised INTEGER"""

# A step that has been released is never edited: add another.
MIGRATIONS = [
    f"""
    PRAGMA application_id = {APPLICATION_ID};
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        token TEXT NOT NULL UNIQUE,
        at_s REAL NOT NULL,
        wall_s REAL NOT NULL,
        synchronised INTEGER,
        lasted_s REAL NOT NULL DEFAULT 0,
        last_wall_s REAL,
        last_synchronised INTEGER,
        closed INTEGER NOT NULL DEFAULT 0,
        entries INTEGER NOT NULL DEFAULT 0,
        totals TEXT NOT NULL DEFAULT '[]'
    );
    CREATE TABLE lots (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        named INTEGER NOT NULL DEFAULT 0,
        operator TEXT,
        item_g REAL,
        at_s REAL NOT NULL,
        wall_s REAL NOT NULL,
        synchronised INTEGER,
        ended_at_s REAL,
        ended_wall_s REAL,
        ended_synchronised INTEGER
    );
    CREATE UNIQUE INDEX one_open_lot ON lots (ended_at_s IS NULL) WHERE ended_at_s IS NULL;
    CREATE TABLE counts (
        lot INTEGER NOT NULL,
        counter TEXT NOT NULL,
        part TEXT NOT NULL,
        total NUMERIC NOT NULL,
        PRIMARY KEY (lot, counter, part)
    ) WITHOUT ROWID;
    CREATE TABLE alarms ({_STAMP}, code TEXT NOT NULL, stops INTEGER NOT NULL, fact TEXT NOT NULL, cleared_at_s REAL);
    CREATE INDEX uncleared_alarms ON alarms (run, code) WHERE cleared_at_s IS NULL;
    CREATE TABLE changes ({_STAMP}, who TEXT, what TEXT, old, new);
    CREATE TABLE states ({_STAMP}, state TEXT NOT NULL);
    CREATE TABLE gaps ({_STAMP}, events INTEGER NOT NULL, samples INTEGER NOT NULL);
    CREATE TABLE samples (
        {_STAMP}, kind TEXT, belt_mm REAL, across_mm REAL, outlet TEXT, reason TEXT, size_bytes INTEGER NOT NULL
    );
    CREATE TABLE recipes ({_STAMP}, recipe TEXT, recipe_hash TEXT, model TEXT, model_hash TEXT, item_g REAL);
    CREATE INDEX recipes_of_lot ON recipes (lot);
    CREATE INDEX alarms_of_lot ON alarms (lot);
    CREATE INDEX changes_of_lot ON changes (lot);
    CREATE INDEX states_of_lot ON states (lot);
    """,
]


def version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def migrate(database: sqlite3.Connection) -> None:
    """Takes all the missing steps, or none."""
    if steps := MIGRATIONS[version(database) :]:
        with database:
            database.executescript(f"BEGIN IMMEDIATE; {';'.join(steps)}; PRAGMA user_version = {len(MIGRATIONS)};")
