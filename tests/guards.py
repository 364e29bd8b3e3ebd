"""Finds each `# Guard: CASE.` in the source, and makes its file's text without that guard."""

import ast
import functools
import re
from pathlib import Path

import tomlkit

ROOT = Path(__file__).parents[1]
CASES = tomlkit.loads((ROOT / "tests/guards.toml").read_text()).unwrap()


@functools.cache
def marks():
    """Each mark as its case, its file, and the line of the statement that it ends or precedes."""
    return [
        (found[2], path, number + (not found[1].strip()))
        for path in sorted((ROOT / "sorter").rglob("*.py"))
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (found := re.match(r"(.*)# Guard: (.*)\.$", line))
    ]


@functools.cache
def files_of_tests():
    files = {}
    for path in sorted((ROOT / "tests").rglob("test_*.py")):
        for name in re.findall(r"^def (test_\w+)", path.read_text(), re.M):
            files.setdefault(name, []).append(path.relative_to(ROOT))
    return files


def node_ids(case):
    test = CASES[case]["test"]
    return [f"{path}::{test}" for path in files_of_tests().get(test.partition("[")[0], [])]


def without(case):
    """The guard's file, and its new text. That is None if the case's edit changes nothing."""
    [(path, number)] = [(path, number) for marked, path, number in marks() if marked == case]
    tree = ast.parse(path.read_text())
    whole, edit = ast.unparse(tree), CASES[case]["without"]
    around = [
        node for node in ast.walk(tree) if isinstance(node, ast.stmt) and node.lineno <= number <= node.end_lineno
    ]
    statement = max(around, key=lambda node: node.lineno)

    class Editor(ast.NodeTransformer):
        def visit(self, node):
            return _edited(node, edit) if node is statement else self.generic_visit(node)

    text = ast.unparse(Editor().visit(tree))
    return path, None if text == whole else text


def _edited(statement, edit):
    if edit == "skip":
        return ast.Pass()
    if isinstance(edit, bool):
        for node in ast.walk(statement):
            if isinstance(node, ast.If | ast.IfExp):
                node.test = ast.Constant(edit)
                break
        return statement
    return ast.parse(re.sub(*edit, ast.unparse(statement), count=1)).body
