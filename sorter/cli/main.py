"""Lists the commands, loads the one that is asked for, and turns errors into messages and exit statuses."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

from sorter.cli.output import show, tell
from sorter.core.errors import NO_ROOM, Fault, InputError, choose_from

# A row is the command, the function or the Typer of subcommands under sorter.cli, and up to 64 characters about it.
COMMANDS = {
    "For a first look": [
        ("demo", "demo.demo", "Run the daemon against a virtual line, and score it."),
        ("practice", "practice.app", "Handle the rig that `demo --practice DIR` leaves running."),
        ("detect", "detect.detect", "Detect in images, folders or videos."),
    ],
    "For the operator": [
        ("status", "control.status", "Show the line's state, alarms, speed and counts."),
        ("start", "control.start", "Start the belt and the feeder."),
        ("stop", "control.stop", "Stop the feeder and the belt."),
        ("drain", "control.drain", "Stop the feeder, sort what is on the belt, and stop."),
        ("clean", "control.clean", "Run the belt with no feed and no sorting."),
        ("reset", "control.reset", "Clear a fault, and check every device again."),
        ("speed", "control.speed", "Show or set the belt's speed."),
        ("recipe", "recipe.app", "Choose, preview and undo recipes."),
        ("lot", "lot.lot", "Show, start, end or list lots."),
        ("report", "report.report", "Report on a lot, or on some days."),
        ("history", "history.history", "Show the latest alarms and changes."),
        ("alarms", "control.alarms", "List every alarm, or explain one."),
    ],
    "For the technician who sets a line up": [
        ("init", "line.init", "Write a commented line file and recipe."),
        ("setup", "calibrate.setup", "Find the ports, devices and camera, and write them there."),
        ("check", "line.check", "Validate a line, and say whether it can keep up."),
        ("camera", "camera.app", "Find, inspect and try cameras."),
        ("bus", "bus.app", "Scan, read, write, monitor and soak a Modbus bus."),
        ("jog", "outlet.jog", "Move the belt a little, with no sorting."),
        ("outlet", "outlet.app", "Fire an outlet's lanes, one at a time."),
        ("calibrate", "calibrate.calibrate", "Measure the machine, and write the values into its line file."),
        ("bench", "bench.bench", "Time each stage, and say what this computer can hold."),
        ("user", "user.app", "Say who may log in at the console."),
        ("language", "language.app", "List the console's languages, or add one."),
        ("run", "line.run", "Run the daemon."),
    ],
    "For the technician at a line in trouble": [
        ("doctor", "doctor.doctor", "Name what is wrong with a line, and its fix."),
        ("safe", "line.safe", "Stop the belt and close every valve, with no daemon."),
        ("record", "record.record", "Save frames with their positions."),
        ("flight", "flight.app", "Save, list and read the daemon's last seconds."),
        ("replay", "replay.replay", "Decide on saved frames, and compare recipes or models."),
        ("why", "why.why", "Say why one item went where it did."),
        ("bundle", "support.bundle", "Write one archive for support, without secrets."),
        ("backup", "support.backup", "Save all that a spare computer needs."),
        ("restore", "support.restore", "Put a backup in place."),
    ],
    "For whoever makes the models": [
        ("teach", "teach.teach", "Teach a product from folders of pictures, in seconds."),
        ("model", "model.app", "Train, prune, evaluate, quantise, inspect and build."),
    ],
}
_PLACES = {name: place for rows in COMMANDS.values() for name, place, _ in rows}


class _Commands(TyperGroup):
    """Imports only the command that runs. Typer's own types for these methods differ from release to release."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if args[:1] == ["--version"]:  # As an option of typer's, it would make `--help` load pydantic.
            from importlib.metadata import version

            show("--json" in args, {"version": version("sorter")}, [f"sorter {version('sorter')}"])
            ctx.exit()
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _PLACES:
            ctx.fail(f'There is no command "{cmd_name}". {choose_from(cmd_name, _PLACES)}')
        module, _, attribute = _PLACES[cmd_name].rpartition(".")
        found = getattr(import_module(f"sorter.cli.{module}"), attribute)
        holder = typer.Typer(rich_markup_mode=None)
        if isinstance(found, typer.Typer):
            holder.add_typer(found, name=cmd_name)
        else:
            holder.command(cmd_name)(found)
        return typer.main.get_group(holder).commands[cmd_name]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _PLACES))
        for users, rows in COMMANDS.items():
            with formatter.section(users):
                formatter.write_dl([(name.ljust(width), about) for name, _, about in rows])


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


@app.callback()
def _sorter() -> None:
    """Runs optical sorting machines. Each command has --json, and an example in its --help. `sorter --version`
    names the release.

    Example: sorter demo
    """


def main() -> None:
    # No matrix here is large enough for BLAS's threads, which would only spin beside the control loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # Collecting the libraries' objects at exit takes a quarter of a short command's time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sorter")
    except (InputError, Fault) as error:
        tell(error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        remedy = "Free some space" if error.errno in NO_ROOM else "Check the path and its permissions"
        tell(f"{error.filename or 'sorter'}: {error.strerror}. {remedy}.")
        sys.exit(2)
