"""The command that shows, starts and ends lots."""

from enum import Enum
from typing import Annotated

import typer

from sorter.cli.control import Config, count_line
from sorter.cli.history import store_of
from sorter.cli.output import Json, printable, show, warn
from sorter.cli.report import ItemGrams
from sorter.core.errors import Fault, InputError


class Action(str, Enum):
    SHOW = "show"
    START = "start"
    END = "end"
    SET = "set"
    LIST = "list"


def lot(
    config: Config,
    action: Annotated[Action, typer.Argument(case_sensitive=False, help="What to do.")] = Action.SHOW,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The lot's name.")] = None,
    operator: Annotated[str | None, typer.Option(help="Who runs the lot. By default, whoever starts it.")] = None,
    item_g: ItemGrams = None,
    last: Annotated[int, typer.Option(min=1, max=100_000, help="How many lots to list.")] = 20,
    as_json: Json = False,
) -> None:
    """Show the open lot, start the next, end it, set its details, or list lots. The belt need not stop.

    Example: sorter lot start B-1042 --operator Ana --item-g 0.31
    \f
    A name is one line of up to 100 characters, and may be used again. `--json` gives `lot` as in [the
    status](api.md#the-status), the id of the lot that `ended`, and `saved`.
    """
    from sorter.ipc.client import NoDaemon, ask
    from sorter.store.history import read_history

    if action in (Action.SHOW, Action.LIST) and (name, operator, item_g) != (None, None, None):
        raise InputError(f"`lot {action.value}` takes no name or details. Use `lot set`, or `sorter report NAME`.")
    if action is Action.LIST:
        return _list(config, last, as_json)
    command = "status" if action is Action.SHOW else f"lot-{action.value}"
    try:
        status = ask(config, command, name=name, operator=operator, item_g=item_g)
        found, saved = status["lot"], status["lot_saved"]
    except NoDaemon:
        if action is not Action.SHOW:
            raise
        found, saved = read_history(store_of(config), 0)["lot"], True
    if not saved:
        warn(["The change of lot is in force, but a power cut would undo it. See the alarms in `sorter status`."])
        return show(as_json, {"lot": None, "ended": None, "saved": False}, ["The change of lot is not yet saved."])
    if not found:
        raise Fault("No lot is stored yet. One begins when the daemon first runs: see `sorter status`.")
    ended = found["follows"] if action in (Action.START, Action.END) else None
    lines = [f"Lot no. {ended} has ended. For its report: sorter report --id {ended}"] if ended else []
    lines += ["Nothing had been sorted, so no lot was ended."] if action is Action.END and not ended else []
    run_by = f", run by {found['operator']}" if found["operator"] else ""
    lines += [f"{found['name']} (no. {found['id']}) is open{run_by}.", count_line(found["counts"])]
    return show(as_json, {"lot": found, "ended": ended, "saved": True}, map(printable, lines))


def _list(config: Config, last: int, as_json: bool) -> None:
    from sorter.store.reports.report import LotSelection, read_report
    from sorter.store.reports.tables import as_text, lot_table

    lots = read_report(store_of(config), LotSelection(last=last), "")["lots"]
    show(as_json, {"lots": lots}, map(printable, as_text(lot_table(lots))))
