"""The virtual line left running, for someone at its console. Nothing is scored, since they may change anything."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from sorter.config.line import load_line
from sorter.config.starter import GOOD_NAMES
from sorter.core.line_status import LineStatus, TeachingJson
from sorter.pipeline.product import load_routed_model
from sorter.virtual.line import VirtualLine
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import FeedOnly, RunPlan
from sorter.virtual.product.stock import Stock

LONGEST_S = 3600


def run_unscored(plan: RunPlan, stock: Stock, watch: Callable[[VirtualLine], None]) -> LineStatus:
    """Until Ctrl-C, or for `LONGEST_S`, as the plant remembers every item. Returns the daemon's last status."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sorter-")))
        config = load_line(write_line(folder, plan := replace(plan, seconds=LONGEST_S), stock))
        load_routed_model(config)
        line, poured = VirtualLine(stack, config, plan, stock), None

        def pour() -> None:
            nonlocal poured
            if line.status and (wanted := _lesson_in(line.status)) != poured:
                line.pour(batch_for(poured := wanted, stock))

        line.watchers += [pour, lambda: watch(line)]
        line.daemon.launch("--start")
        with suppress(KeyboardInterrupt):
            line.wait(lambda: not line.daemon.lives, LONGEST_S)
        if not (last := line.daemon.end()):
            raise line.daemon.failure("The daemon failed")
        return last


def _lesson_in(status: LineStatus) -> TeachingJson | None:
    """The belt runs empty between two classes, but a recipe on trial needs the usual mixture."""
    lesson = status["teaching"]
    return None if lesson and not lesson["class"] and status["trial"] else lesson


def batch_for(lesson: TeachingJson | None, stock: Stock) -> FeedOnly:
    """What an operator would pour for that class: the stock's own, or else all that is good or all that is not."""
    if not (lesson and (name := (lesson["class"] or "").casefold())):
        return FeedOnly([] if lesson else None)
    classes = [index for index, each in enumerate(stock.names) if each.casefold() == name] or [
        index for index, outlet in enumerate(stock.belongs_in) if (outlet is None) == (name in GOOD_NAMES)
    ]
    return FeedOnly([index for index, cutout in enumerate(stock.cutouts) if cutout.class_index in classes])
