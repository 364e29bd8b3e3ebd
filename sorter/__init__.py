"""A runtime for optical sorting machines. The names of `__all__` are its public API, each loaded when it is used."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sorter.core.colours import ColourArea
    from sorter.core.errors import Fault, InputError
    from sorter.core.items import Finding, Item, Measures, Place, Verdict
    from sorter.pipeline.api import Sorter, SortRun

__all__ = ["ColourArea", "Fault", "Finding", "InputError", "Item", "Measures", "Place", "SortRun", "Sorter", "Verdict"]

# ONNX Runtime reads this as it is imported, and would otherwise report to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if not TYPE_CHECKING:  # Or a misspelt name would pass a type checker.

    def __getattr__(name):
        for module in ("core.colours", "core.errors", "core.items", "pipeline.api") if name in __all__ else ():
            if found := getattr(import_module(f"sorter.{module}"), name, None):
                return found
        raise AttributeError(f"module 'sorter' has no attribute {name!r}")
