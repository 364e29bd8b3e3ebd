import ast
import collections
import functools
import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lines import sorter

PACKAGE = Path(__file__).parents[1] / "sorter"
FLOW = [
    "core",
    "config ipc",
    "engine schedule",
    "camera store devices",
    "vision grade control",
    "pipeline",
    "recording",
    "recipes training",
    "console",
    "plant",
    "daemon",
    "virtual",
    "commission",
    "cli",
]
"""Each may import only from the rows above its own."""


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("sorter.cli.main", {"numpy", "pydantic"}),
        ("sorter.daemon.console_process", {"numpy", "asyncua", "paho", "prometheus_client"}),
        ("sorter.daemon.control_process", {"numpy"}),
        ("sorter.daemon.flight_process", {"numpy", "pydantic"}),
        ("sorter.recipes.client", {"numpy"}),
        ("sorter.recipes.crops", {"numpy"}),
        ("sorter.daemon.store_process", {"numpy", "pydantic"}),
        ("sorter.daemon.supervisor.loop", {"numpy"}),
        ("sorter.daemon.vision_process", {"torch"}),
    ],
)
def test_a_process_loads_only_what_it_needs(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert module in loaded and not heavy & set(loaded)


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    environment = {key: value for key, value in os.environ.items() if key not in ("ORT_DISABLE_TELEMETRY", "CI")}
    sorter("model", "info", "drawn-corn", env=environment | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)})
    assert not list(tmp_path.iterdir())


@functools.cache
def imports(folder=PACKAGE):
    """Each module under the folder, with all that it imports, in functions and for types too."""
    found = {}
    for path in sorted(folder.rglob("*.py")):
        names = found[".".join(path.relative_to(folder.parent).with_suffix("").parts)] = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                names.update(f"{node.module}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
    return found


def own_imports():
    """Pairs of an importing and an imported module, each as the list of its name's parts."""
    for module, names in imports().items():
        for name in sorted(names):
            imported = name if name in imports() else name.rpartition(".")[0]
            if imported not in imports():
                package = name if f"{name}.__init__" in imports() else imported
                imported = f"{package}.__init__"
            if imported in imports():
                yield module.split("."), imported.split(".")


def test_imports_run_one_way():
    rank = {stage: number for number, stages in enumerate(FLOW) for stage in stages.split()}
    upstream = {
        f"{'.'.join(module)} imports {'.'.join(other)}"
        for module, other in own_imports()
        if module[1] != other[1] and {module[1], other[1]} <= set(rank) and rank[other[1]] >= rank[module[1]]
    }
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(rank)
    assert not upstream, "\n".join(sorted(upstream))


def test_no_folders_or_modules_import_each_other_at_any_depth():
    siblings = collections.defaultdict(set)
    for module, other in own_imports():
        if module != other:
            depth = next(depth for depth in range(len(module) + 1) if module[:depth] != other[:depth])
            siblings[".".join(module[:depth])].add(".".join(other[:depth]))
    graphlib.TopologicalSorter(siblings).prepare()


def test_only_the_command_line_and_the_virtual_line_import_the_daemon():
    importers = {".".join(module) for module, other in own_imports() if other[1] == "daemon"}
    assert not {each for each in importers if each.split(".")[1] not in ("daemon", "cli", "virtual")}


def test_no_test_imports_a_benchmark():
    tests = imports(PACKAGE.with_name("tests"))
    assert not [module for module, names in tests.items() if any(name.startswith("benchmarks") for name in names)]


def test_each_public_class_has_a_name_of_its_own():
    texts = (path.read_text() for path in PACKAGE.rglob("*.py"))
    names = collections.Counter(name for text in texts for name in re.findall(r"^class ([A-Z]\w*)", text, re.M))
    assert not [name for name, count in names.items() if count > 1]


def test_every_module_of_the_runtime_loads_without_torch():
    """And without ONNX Runtime, whose import can abort the process, so that it must wait for a check."""
    apart = r"sorter\.(training\.(?!dataset|teach)|engine\.tensorrt|plant\.opcua\.(?!service))|.*__"
    code = "\n".join(f"import {name}" for name in imports() if not re.match(apart, name))
    absent = "import sys; sys.modules['torch'] = sys.modules['onnxruntime'] = None"
    subprocess.run([sys.executable, "-c", f"{absent}\n{code}"], check=True)
