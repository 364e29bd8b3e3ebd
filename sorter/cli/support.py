"""`sorter bundle`, `backup` and `restore`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.control import AnyLine, usual_line
from sorter.cli.output import Json, a_number, printable, show, warn
from sorter.core.errors import Fault, InputError

Out = Annotated[Path | None, typer.Option(metavar="PATH", help="The archive, or its folder. By default, this folder.")]


def _wrote(path: Path) -> str:
    return f"Wrote {path}, of {max(path.stat().st_size / 1e6, 0.1):.1f} MB."


def bundle(
    line: AnyLine = None,
    out: Out = None,
    flights_mb: Annotated[
        float, typer.Option(min=0, max=10_000, callback=a_number, help="The room for the latest flights.")
    ] = 100,
    doctor: Annotated[bool, typer.Option(help="Run `sorter doctor`, which moves nothing.")] = True,
    as_json: Json = False,
) -> None:
    """Write one archive for support, with no password, key or comment in it. The line may be running, or broken.

    Example: sorter bundle line.toml --out /media/stick
    """
    from sorter.commission.interruption import interruptible
    from sorter.commission.support.archive import archive_path
    from sorter.commission.support.bundle import write_bundle

    if line and not line.is_file():
        raise InputError(f"{line}: is not a file. Name the line file.")
    path = archive_path(out, "bundle")
    if sys.stderr.isatty():
        print("Gathering. The doctor's checks can take two minutes." if doctor else "Gathering.", file=sys.stderr)
    with interruptible():
        contents = write_bundle(line or usual_line(), path, flights_mb, doctor)
    rows = [_wrote(path), f"It holds {', '.join(contents.files)}."]
    rows += [f"Left out, {name}: {why}" for name, why in contents.left_out.items()]
    show(as_json, {"bundle": str(path), "size_bytes": path.stat().st_size} | vars(contents), map(printable, rows))


def backup(line: AnyLine = None, out: Out = None, as_json: Json = False) -> None:
    """Save all that a spare computer needs to run this line, passwords and keys too. The line may be running.

    Example: sorter backup line.toml --out /media/stick
    \f
    If the database is damaged, the rest is still saved, and it ends with status 1.
    """
    from sorter.commission.interruption import interruptible
    from sorter.commission.support.archive import archive_path
    from sorter.commission.support.backup import write_backup

    path = archive_path(out, "backup")
    with interruptible():
        written = write_backup(line or usual_line(), path)
    warn(map(printable, written.left_out))
    if path.stat().st_mode & 0o077:
        warn([f"This disk keeps no permissions, so anyone who has it can read {path}."])
    rows = [_wrote(path), "It holds the line's passwords and keys, so keep it safe."]
    show(as_json, {"backup": str(path), "size_bytes": path.stat().st_size} | vars(written), rows)
    if written.database_problem:
        raise Fault(f"The backup has all but the lots, counts and alarms. {written.database_problem}")


def restore(
    archive: Annotated[Path, typer.Argument(metavar="ARCHIVE", help="What `sorter backup` wrote.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="By default, the folder of the line of `sorter status`.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Set aside whatever is in the way.")] = False,
    as_json: Json = False,
) -> None:
    """Put a backup in place, once all of it is known to be whole. No daemon may be running there.

    Example: sorter restore sorter-backup.zip /etc/sorter --overwrite
    """
    from sorter.commission.interruption import interruptible
    from sorter.commission.support.backup import open_backup
    from sorter.commission.support.next_steps import next_steps
    from sorter.commission.support.restore import Restoration

    if folder and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Name the one that will hold the line file.")
    with interruptible(), closing((checked := open_backup(archive)).archive):
        line = usual_line()
        if folder:
            line = folder / ("line.toml" if (folder / "line.toml").exists() else checked.line_name)
        done = Restoration(checked, line).run(overwrite)
    steps = [*(f"Not in the backup: {each}" for each in checked.left_out), *next_steps(line)]
    places = {"line": str(line), "data_dir": str(done.data_dir), "set_aside": list(map(str, done.set_aside))}
    rows = [f"Restored {line}, in {done.files} files.", f"It is from {checked.origin}."]
    rows += [f"What was there before is in {each}" for each in done.set_aside]
    rows += ["", "Before it sorts:", *(f"  {step}" for step in steps)]
    show(as_json, places | {"files": done.files, "from": checked.origin, "to_check": steps}, map(printable, rows))
