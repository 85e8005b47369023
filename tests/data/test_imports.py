"""The parts of the data layer import one another in one direction only."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def imports():
    """Yield (module, a module of the package that it imports), also from inside functions."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in ROOT.glob("datasets_scripts/**/*.py")
    }
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                named = {source, *(f"{source}.{alias.name}" for alias in node.names)}
                yield from ((module, other) for other in named & paths.keys())


@pytest.mark.parametrize("depth", [2, 3], ids=["folders", "files"])
def test_there_is_no_import_cycle(depth):
    needs = defaultdict(set)
    for pair in imports():
        part, other = (".".join(name.split(".")[1:depth]) for name in pair)
        needs[part] |= {other} - {part}
    order = list(TopologicalSorter(needs).static_order())  # It raises on a cycle.
    assert order.index("errors") < order.index("graph") < order.index("loading")
