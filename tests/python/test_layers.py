"""Includes and imports point down the floors of docs/architecture.md, and make no circle."""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE, PACKAGE = ROOT / "cpp" / "src", ROOT / "python" / "sparsecode"

# From the top. Those on one floor may not use each other.
CORE_FLOORS = [
    "dispatch",
    "convolutional",
    "learners regression vision restore",
    "coders",
    "batch",
    "solvers/duality",
    "solvers/table",
    "solvers/lasso solvers/groups solvers/pursuit solvers/linear",
    "solvers/proximal",
    "solvers/active_set",
    "solvers solvers/optimality",
    "design",
    "linalg",
    "runtime",
]
PACKAGE_FLOORS = [
    "__main__",
    "cli",
    "plot",
    "vision restore graph classifiers convolutional",
    "learners regression datasets",
    "estimator io",
    "encoding",
    "coders parallel",
    "_validation _core",
    "_frames",
    "_labels _text",
]


def includes():
    """Return the files of the core that each one includes. Public headers are under every floor."""
    return {
        file.relative_to(CORE).as_posix(): {
            name
            for name in re.findall(r'^#include "(.*)"', file.read_text("utf-8"), re.MULTILINE)
            if not name.startswith("sparsecode/")
        }
        for file in CORE.rglob("*.?pp")
    }


def imports():
    """Return the modules that each one imports, inside functions too.

    The package's own __init__ is left out: it only loads public names when they are asked for.
    """
    trees = {
        file.relative_to(PACKAGE).with_suffix("").as_posix().removesuffix("/__init__"): ast.parse(
            file.read_text("utf-8")
        )
        for file in PACKAGE.rglob("*.py*")
        if file.suffix != ".pyc" and file != PACKAGE / "__init__.py"
    }

    def modules_named(node):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else []:
            assert not getattr(node, "level", 0), "imports must be absolute"
            name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            package, *parts = name.split(".")
            paths = ["/".join(parts[:count]) for count in (len(parts), len(parts) - 1)]
            yield from [path for path in paths if package == "sparsecode" and path in trees][:1]

    return {
        name: {used for node in ast.walk(tree) for used in modules_named(node)}
        for name, tree in trees.items()
    }


def faults(uses, floors):
    depths = {room: depth for depth, floor in enumerate(floors) for room in floor.split()}

    def room_of(name):
        rooms = [room for room in depths if f"{name}/".startswith(f"{room}/")]
        assert rooms, f"{name} is on no floor"
        return max(rooms, key=len)

    found = [
        f"{user} uses {used}"
        for user, all_used in uses.items()
        for used in all_used
        if room_of(user) != room_of(used) and depths[room_of(user)] >= depths[room_of(used)]
    ]
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        found.append(f"a circle: {sorted(set(error.args[1]))}")
    return found


@pytest.mark.parametrize(
    ("read", "floors", "example"),
    [
        (includes, CORE_FLOORS, ("coders/lasso.cpp", "coders/definition.hpp")),
        (imports, PACKAGE_FLOORS, ("encoding", "encoding/lazy")),
    ],
    ids=["core", "package"],
)
def test_everything_points_down(read, floors, example):
    uses = read()
    assert example[1] in uses[example[0]]
    assert faults(uses, floors) == []


def test_each_kind_of_fault_is_found():
    floors = ["top", "left right"]
    assert faults({"top/a": {"left/b"}, "left/b": {"left/c"}}, floors) == []
    assert faults({"left/b": {"top/a"}}, floors) == ["left/b uses top/a"]
    assert faults({"left/b": {"right/c"}}, floors) == ["left/b uses right/c"]
    assert faults({"top/a": {"top/b"}, "top/b": {"top/a"}}, floors) == [
        "a circle: ['top/a', 'top/b']"
    ]
