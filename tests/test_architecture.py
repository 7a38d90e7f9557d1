"""Imports point one way, no modules import each other, and only the front ends print."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "bayesdsl"
LAYERS = [
    {"caching", "diagnostics", "extras", "files", "forking", "grammars"}
    | {"cluster", "collector", "progress"},
    {"model"},
    {"syntax", "inference", "data", "text"},
    {"checker", "formats", "learning"},
    {"render", "results", "tooling"},
    {"runtime"},
    {"analysis"},
    {"interpreter"},
    {"api"},
    {"frontends", "estimator", "__init__", "__main__"},
]
RANKS = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports_of(tree):
    """Those inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in names:
            if name.startswith("bayesdsl."):
                name = name.removeprefix("bayesdsl.")
                yield name if name in TREES else name.rpartition(".")[0] or "__init__"


IMPORTS = {module: set(imports_of(tree)) for module, tree in TREES.items()}


def part_of(module):
    return module.partition(".")[0]


def test_imports_point_down():
    upward = [
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if RANKS[part_of(other)] > RANKS[part_of(module)]
        or (part_of(module), part_of(other)) == ("inference", "syntax")
    ]
    assert upward == []


def test_no_modules_import_each_other():
    assert set(TopologicalSorter(IMPORTS).static_order()) == set(TREES)


def test_no_packages_import_each_other():
    packages = {part_of(module): set() for module in TREES}
    for module, others in IMPORTS.items():
        packages[part_of(module)] |= set(map(part_of, others)) - {part_of(module)}
    assert set(TopologicalSorter(packages).static_order()) == set(packages)


def test_no_name_stands_for_two_classes():
    """The nodes of the syntax tree are always written with their module: `ast.Name`."""
    names = Counter(
        node.name
        for module, tree in TREES.items()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and node.name[0] != "_" and module != "syntax.ast"
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_only_front_ends_print():
    printing = {
        part_of(module)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "print"
    }
    assert printing == {"frontends"}
