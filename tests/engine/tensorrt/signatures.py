"""Run under real TensorRT bindings: reads names, and prints what the bindings say of each."""

import functools
import json
import sys

import tensorrt_bindings

sys.modules["tensorrt"] = tensorrt_bindings
from sorter.core.errors import Fault  # noqa: E402
from sorter.engine.tensorrt import library  # noqa: E402


def describe(name):
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), tensorrt_bindings)
    if hasattr(type(found), "__members__"):
        return "member"  # Its number differs between versions.
    if isinstance(found, property):
        return "settable" if found.fset else "property"
    if found is None or isinstance(found, type):
        return found and "class"
    return [line.split("(", 1)[1].rsplit(") ->", 1)[0] for line in found.__doc__.splitlines() if ") -> " in line]


library._Progress(print)
tensorrt_bindings.init_libnvinfer_plugins(library._log, "")  # Its signature says "capsule", and takes a logger.
try:
    library.LoadedEngine(b"")
except Fault as fault:
    without_a_library = str(fault)
names = {name: describe(name) for name in json.load(sys.stdin)}
json.dump({"version": library.VERSION, "names": names, "without_a_library": without_a_library}, sys.stdout)
