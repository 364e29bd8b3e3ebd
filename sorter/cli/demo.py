"""`sorter demo`."""

import signal
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.control import count_line
from sorter.cli.model_options import number
from sorter.cli.output import Json, progress_bar, share, show
from sorter.core.errors import Fault, InputError
from sorter.virtual.effects import NAMES, parse_effects
from sorter.virtual.faults.injections import FAULTS, find_fault
from sorter.virtual.product.flaws import CARRIED

if TYPE_CHECKING:
    from sorter.virtual.demo import DemoResult
    from sorter.virtual.line import VirtualLine
    from sorter.virtual.plan import RunPlan
    from sorter.virtual.product.stock import Stock


class LineKind(str, Enum):
    belt = "belt"
    chute = "chute"
    trays = "trays"
    rollers = "rollers"


class FeederKind(str, Enum):
    level = "level"
    on_off = "on-off"
    none = "none"


Kind = Annotated[LineKind, typer.Option("--line", case_sensitive=False, help="The kind of machine.")]


def _find_wiring(name: Path) -> Path:
    example = Path(__file__).parents[2] / "deploy" / f"{name}.toml"
    return example if not name.is_file() and example.is_file() else name


def demo(
    line: Kind = LineKind.belt,
    items: Annotated[Path | None, typer.Option(help="Feed items cut from this data set's valid split.")] = None,
    recipe: Annotated[Path | None, typer.Option(help="By default, the shipped one with the items' classes.")] = None,
    wiring: Annotated[
        Path | None,
        typer.Option(metavar="LINE", help="Build the buses and devices of this line file, or of this one in deploy/."),
    ] = None,
    speed_mm_s: Annotated[
        float | None, number(10, 5000, "By default 300, 3500 on a chute, or 10 carriers a second.")
    ] = None,
    rate: Annotated[float | None, number(0.1, 5000, "Items a second: 100, 2000 on a chute, or most carriers.")] = None,
    line_scan: Annotated[
        bool, typer.Option("--line-scan", help="Give the belt or the chute line-scan cameras.")
    ] = False,
    bad_triggers: Annotated[float, number(0, 1, "The share of tray or cup pulses that go wrong.")] = 0,
    defects: Annotated[float, number(0, 1, "The share of rejects.")] = 0.1,
    spot_mm2: Annotated[
        float | None, number(0.1, 1000, "The rejects are good items with a dark spot of this size, for a colour rule.")
    ] = None,
    effects: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="What real belts do: mild, harsh or none, or any of these, each with an =AMOUNT if you wish: "
            f"{', '.join(NAMES)}. By default mild, or none with --practice.",
        ),
    ] = None,
    seconds: Annotated[float, number(0.1, 3600, "How long to feed.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the items and their places.")] = 0,
    fault: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Inject one of these half-way, and recover.\n\n\b\n" + "\n".join(FAULTS)),
    ] = None,
    feeder: Annotated[
        FeederKind | None,
        typer.Option(case_sensitive=False, help="How the daemon can turn the feed down. By default, by its level."),
    ] = None,
    stay: Annotated[
        bool, typer.Option("--stay", help="Keep running for a look at the console, until Ctrl-C or for an hour.")
    ] = False,
    practice: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Run only the hardware, until Ctrl-C, and write an uncalibrated line file here."
        ),
    ] = None,
    calibrated: Annotated[bool, typer.Option("--calibrated", help="With --practice, write the true values.")] = False,
    picture: Annotated[Path | None, typer.Option(help="Where to save the annotated frame.")] = None,
    as_json: Json = False,
) -> None:
    """Run the real daemon against a virtual line, and score where items land.

    Example: sorter demo --line trays --seconds 5
    \f
    `--items` serves a belt or a chute. A pixel of a photograph becomes a pixel of the camera, unless items are over
    400 px, when all are shrunk. Items at a photograph's edge or in a heap are left out. Trays and rollers show only the
    effects `shadows`, `glints`, `film` and `flicker`, and a chute only `glints` and `stones`.

    `--json` scores by where the items truly landed:

    - `items`, `defects`: items that passed the outlets, and the rejects among them.
    - `defects_ejected`: rejects that reached their own outlet.
    - `stones`, `stones_ejected`: the same two counts for the grey stones, which are among the rejects.
    - `one_sided`, `one_sided_ejected`: the same for the rejects on a chute whose defect only one camera sees.
    - `good_ejected`: good items that went to any outlet.
    - `good_lost`: those, by reason: the verdict's `label`, `purged`, or `neighbour` if air for another item took them.
    - `uninspected_passed`: items that rode to the belt's end with no verdict's box over them, or without being whole in
      a lit frame.
    - `overlooked`: other items that rode to the end with no verdict of their own, hidden against a neighbour.
    - `at_risk`: both of those, and items that rode to the end although their verdict named an outlet. A good item that
      was also accepted does not count.
    - `counted_once`, `phantoms`: items with exactly one verdict, and verdicts on nothing at all.
    - `stain_verdicts`: verdicts on the belt's stain, which gets air unless it is mapped.
    - `pulses`, `pulses_within_1_mm`, `pulse_error_p90_mm`: how well the air was centred on the rejects that it hit.
    - `effects`: the amount of each effect.
    - `picture`: an annotated frame. Green was accepted, red was ejected, and blue landed in the wrong bin.
    - `daemon`: the daemon's last [status](api.md#the-status).

    `--fault` adds:

    - `reported`: the daemon's `missed`, `lost` and `leaked_mm`, as stored in the lot.
    - `stopped_s`, `safe_s`, `started_by_itself`: the time until the belt stood, and until the feeder and the air were
      off too, and whether it then started again unasked.
    - `peak_load`, `settling`: how high vision's load went, and how the feed and the speed settled.
    - `alarms`: every code that the status showed.
    - `recovery`, `recovered`, `items_after`: the commands that it took to sort again, and what came of them.
    - `counts_add_up`, `miscounts`: whether every status added up, and the store agreed.
    """
    from sorter.core.images import check_image_name, write_image
    from sorter.virtual.carrier_plan import carrier_plan, example_carriage
    from sorter.virtual.chute_plan import chute_plan, on_a_chute
    from sorter.virtual.demo import run_demo
    from sorter.virtual.plan import RunPlan
    from sorter.virtual.product.spots import load_spotted
    from sorter.virtual.product.stock import load_stock
    from sorter.virtual.unscored import run_unscored

    carried = line.value in CARRIED
    if carried and (items or wiring):
        raise InputError(f"--items and --wiring are for belts. Try your own {line.value} with `sorter replay`.")
    if line is LineKind.chute and (wiring or practice or feeder is FeederKind.none):
        raise InputError(
            "The virtual chute has its own boards and feeder. Leave out --wiring, --practice and --feeder none."
        )
    if line_scan and (carried or practice):
        raise InputError("--line-scan is for a belt or a chute, without --practice. Leave it out.")
    if bad_triggers and not carried:
        raise InputError("A belt has no tray or cup sensor. Leave out --bad-triggers, or add --line trays.")
    injection = None if fault is None else find_fault(fault)
    shown = parse_effects(effects or ("none" if practice else "mild"))
    if feeder and wiring:
        raise InputError("With --wiring, the feeder is that file's [feeder]. Leave out --feeder.")
    if stay and (fault or picture):
        raise InputError("With --stay nothing is scored. Leave out --fault and --picture.")
    if practice and (stay or fault or picture):
        raise InputError("With --practice no daemon runs. Leave out --stay, --fault and --picture.")
    if calibrated and not practice:
        raise InputError("--calibrated is for the practice rig. Add --practice DIR, or leave it out.")
    if picture:
        check_image_name(picture)
    if spot_mm2 and carried:
        raise InputError("--spot-mm2 is for loose product. Leave it out, or leave out --line.")
    if spot_mm2:
        stock = load_spotted(items, recipe, seed, spot_mm2, RunPlan().optics.mm_per_px)
    else:
        stock = load_stock(items, recipe, seed, line.value)
    if line is LineKind.chute:
        plan, shown = chute_plan(speed_mm_s, rate), on_a_chute(shown)
    elif not carried:
        plan = RunPlan(speed_mm_s or 300, rate or 100, wiring=_find_wiring(wiring) if wiring else None)
    else:
        carriage = replace(example_carriage(line.value, stock.recipe), bad_triggers=bad_triggers)
        plan = carrier_plan(carriage, speed_mm_s, rate)
    plan = replace(plan, defect_share=defects, seconds=seconds, seed=seed, fault=injection, effects=shown)
    plan = (plan.line_scanned() if line_scan else plan).exposed_briefly()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no process of the daemon stays frozen.
    plan = replace(plan, feeder=feeder.value) if feeder else plan
    if practice:
        _practise(practice, plan, stock, calibrated, as_json)
        return
    pace = f"{plan.rate_hz:.4g} a second at {plan.speed_mm_s:g} mm/s"
    length = "until Ctrl-C" if stay else f"for {seconds:g} s"
    print(f"Sorting {stock.origin}: {pace}, {length}.", file=sys.stderr)
    if stay:
        with _progress(None) as watch:
            last = run_unscored(plan, stock, watch)
        show(as_json, {"daemon": last}, [count_line(last["counts"])])
        return
    with _progress(plan.rate_hz * seconds) as watch:
        outcome = run_demo(plan, stock, watch)
    picture = picture or Path(tempfile.mkdtemp(prefix="sorter-demo-")) / "frame.jpg"
    write_image(picture, outcome.picture)
    for entry in outcome.warnings:
        print(entry, file=sys.stderr)
    document = asdict(outcome.score) | (asdict(outcome.fault) if outcome.fault else {})
    document |= {"good_lost": outcome.good_lost, "effects": asdict(shown), "picture": str(picture)}
    show(as_json, document | {"daemon": outcome.daemon}, [*_lines(outcome), f"Annotated frame       {picture}"])
    if outcome.daemon["fault"] and not injection:
        raise Fault("The line faulted before the run was over.")


def _practise(folder: Path, plan: "RunPlan", stock: "Stock", calibrated: bool, as_json: bool) -> None:
    """The result is printed as soon as the rig is up."""
    from sorter.virtual.practice.practice import PracticeRig

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        rig = PracticeRig(stack, folder, plan, stock, calibrated)
        written = "as it was" if rig.kept else "with the true values" if calibrated else "with values that are wrong"
        lines = [
            "The practice rig is running. Ctrl-C ends it.",
            f"Its line file is {rig.line}, {written}.",
            f"In another terminal: sorter calibrate {rig.line}",
            "Your hands and eyes: sorter practice --help",
        ]
        show(as_json, {"line": str(rig.line), "kept": rig.kept}, lines)
        sys.stdout.flush()
        rig.hardware.wait()


@contextmanager
def _progress(items: float | None) -> Iterator[Callable[["VirtualLine"], None]]:
    with progress_bar() as bar:
        task, told = bar.add_task("Starting", total=items), None

        def watch(line: "VirtualLine") -> None:
            nonlocal told
            bar.update(task, completed=line.now.sorted, description=f"{line.now.fed} fed, {line.state or 'no answer'}")
            if line.status and line.status["console"] not in (None, told):
                told = line.status["console"]
                print(f"The console is at {told}{' (--stay keeps it up)' if items else ''}", file=sys.stderr)
                if not items:
                    print(f"For commands: export SORTER_LINE={line.config.source.path}", file=sys.stderr)

        yield watch


def _lines(outcome: "DemoResult") -> Iterator[str]:
    score, report = outcome.score, outcome.fault
    yield f"Rejects removed       {share(score.defects_ejected, score.defects)}"
    if score.one_sided:
        yield f"  on one side only    {share(score.one_sided_ejected, score.one_sided)}"
    if score.stones:
        yield f"  of them stones      {share(score.stones_ejected, score.stones)}"
    yield f"Good product lost     {share(score.good_ejected, score.items - score.defects)}"
    yield from (f"  {reason:<19} {count}" for reason, count in outcome.good_lost.items())
    yield f"Counted exactly once  {share(score.counted_once, score.items)}"
    yield f"Pulses within 1 mm    {share(score.pulses_within_1_mm, score.pulses)}"
    yield f"Passed uninspected    {score.uninspected_passed}"
    yield f"Overlooked in a clump {score.overlooked}"
    if report:
        yield f"Fault                 {report.fault}: {FAULTS[report.fault].does}"
        yield f"Outputs               {report.outputs}"
        yield f"Alarms                {', '.join(report.alarms) or 'none'}"
        yield f"Items at risk         {score.at_risk}; the daemon reported {report.admitted}"
        yield f"Recovery              {report.steps}; {report.items_after} items came after"
        yield f"Counts                {'; '.join(report.miscounts) or 'add up'}"
