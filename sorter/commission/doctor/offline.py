"""The offline checks, with no daemon. They take the ports and the camera for a few seconds."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

from sorter.commission.doctor import engine, host, missing
from sorter.commission.doctor.buses import examine_bus
from sorter.commission.doctor.camera import CameraChecks
from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.checked_device import checked_devices
from sorter.commission.doctor.picture import calibrated_picture_checks
from sorter.commission.doctor.readiness import of_camera, readiness, timing
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.devices.profiles import Profiles
from sorter.engine.interface import Unbuilt
from sorter.grade.library import Library
from sorter.pipeline.budget.timing import measure_view
from sorter.pipeline.product import Product, route_choice

SEARCH_S = 18.0
"""From the start until the search for a missing device gives up."""


class BusChecks:
    """The buses are examined at once, while nothing else here could lengthen their round trips. The search for what
    is missing goes on in the background, until `finish`."""

    def __init__(self, config: LineFile, profiles: Profiles, search_s: float = SEARCH_S) -> None:
        self._ends_s = time.monotonic() + search_s
        devices = checked_devices(config, profiles)
        names = [name for name in config.buses if any(each.bus == name for each in devices)]
        self._threads = ThreadPoolExecutor(len(names))
        buses = list(self._threads.map(partial(examine_bus, config, devices), names))
        self._checks = [check for each in buses for check in each.checks]
        self._checks += missing.swapped_or_shared(config, buses)
        self._searches = [self._threads.submit(missing.search_for, config, each, self._out_of_time) for each in buses]

    def _out_of_time(self) -> bool:
        return time.monotonic() > self._ends_s

    def finish(self) -> list[Check]:
        return self._checks + [check for search in self._searches for check in search.result()]

    def close(self) -> None:
        self._ends_s = 0
        self._threads.shutdown()


def offline_checks(config: LineFile, profiles: Profiles, search_s: float = SEARCH_S) -> list[Check]:
    checks = [*host.computer(config), *host.as_this_user(config)]
    with closing(BusChecks(config, profiles, search_s)) as wiring:
        of_cameras, of_engine = examine_vision(config, profiles)
        return checks + of_cameras + wiring.finish() + of_engine + readiness(config)


def examine_vision(config: LineFile, profiles: Profiles) -> tuple[list[Check], list[Check]]:
    """The camera's checks, and those of the engine and the timing."""
    product: Product | None = None
    checks: list[Check] = []
    name = "recipe"
    try:
        model, routed = route_choice(config, Library(config).chosen())
        name, config = "engine", routed.config
        product = engine.open_product(model, routed)
        checks += [engine.trusted(product.engine.description, product.engine.warning), engine.canvas_time(product)]
    except Unbuilt:
        checks.append(engine.unbuilt(config))
    except (InputError, Fault) as error:
        checks.append(of_message(name, "fail", error))
    of_cameras, views = [], []
    for each in config.each_camera:
        camera = CameraChecks(each)
        view = camera.view
        if view and camera.grid and product:
            try:
                view = replace(view, whole_frame_s=measure_view(camera.grid, product.engine, 0).whole_frame_s)
            except (Unbuilt, Fault) as error:  # A very large frame takes an engine of its own.
                checks[0] = of_message("engine", "fail", error) if isinstance(error, Fault) else engine.unbuilt(config)
                product = None
        recognise = partial(engine.good_product, product) if product else None
        pictured = calibrated_picture_checks(each, camera.frame, recognise) if camera.frame else []
        of_cameras += of_camera(each, camera.checks + pictured)
        views.append(view)
    return of_cameras, checks + timing(config, profiles, views)
