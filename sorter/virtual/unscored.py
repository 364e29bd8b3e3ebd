"""The virtual line left running, for someone at its console. Nothing is scored, since they may change anything."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from sorter.config.starter import is_good_name
from sorter.core.line_status import LineStatus
from sorter.virtual.line import VirtualLine, open_line
from sorter.virtual.plan import FeedOnly, RunPlan
from sorter.virtual.product.stock import Stock

LONGEST_S = 3600


def run_unscored(plan: RunPlan, stock: Stock, watch: Callable[[VirtualLine], None]) -> LineStatus:
    """Until Ctrl-C, or for `LONGEST_S`, as the rig remembers every item. Returns the daemon's last status."""
    with ExitStack() as stack:
        line, poured = open_line(stack, replace(plan, seconds=LONGEST_S), stock, watch), FeedOnly(None)

        def pour() -> None:
            nonlocal poured
            batch = _batch_for(line.status, stock) if line.status else poured
            if batch != poured:
                line.tell_rig(batch)
                poured = batch

        line.watchers.append(pour)
        with suppress(KeyboardInterrupt):
            line.wait(lambda: not line.daemon.lives, LONGEST_S)
        last = line.daemon.end()
        if not last:
            raise line.daemon.failure("The daemon failed")
        return last


def _batch_for(status: LineStatus, stock: Stock) -> FeedOnly:
    """What an operator would pour for the class being taught: the stock's own, or else all good or all bad."""
    teaching = status["teaching"]
    if not teaching:
        return FeedOnly(None)
    name = (teaching["class"] or "").casefold()
    if not name:  # The belt runs empty between two classes, but a recipe on trial needs the usual mixture.
        return FeedOnly(None if status["trial"] else [])
    classes = [index for index, each in enumerate(stock.names) if each.casefold() == name]
    if not classes:
        classes = [index for index, outlet in enumerate(stock.belongs_in) if (outlet is None) == is_good_name(name)]
    cutouts = [index for index, cutout in enumerate(stock.cutouts) if cutout.class_index in classes]
    return FeedOnly(cutouts, not is_good_name(name))
