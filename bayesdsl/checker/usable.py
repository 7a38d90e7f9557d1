"""The part of a draft that can be asked about, and the gaps that stand in the way of the rest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import pairwise

from bayesdsl.checker.draft import Draft
from bayesdsl.diagnostics import Diagnostic
from bayesdsl.model.network import Network, reachable
from bayesdsl.model.references import declared_name


def plain_network(draft: Draft) -> Network:
    unusable = incomplete_tables(draft)
    variables = {name: v for name, v in draft.scope.variables.items() if name not in unusable}
    conditionals = {name: draft.conditionals[name] for name in variables}
    utilities = tuple(name for name in draft.scope.utilities if name in variables)
    return Network(variables, conditionals, {}, draft.facts, utilities)


def incomplete_tables(draft: Draft) -> set[str]:
    """Declared names that lack part of their table, and all that depend on one."""
    scope = draft.scope
    with_tables = set(map(declared_name, draft.conditionals)) | scope.varying.keys()
    lacking = set(scope.declared_names) - with_tables
    lacking.update(map(declared_name, draft.gaps))
    children: dict[str, list[str]] = {}
    for child, parents in declared_parents(draft).items() if lacking else ():
        for parent in parents:
            children.setdefault(parent, []).append(child)
    return reachable(lacking, lambda name: children.get(name, ()))


def gaps_behind(draft: Draft, names: Iterable[str]) -> list[Diagnostic]:
    """Those of these variables, and of all that they depend on."""
    parents = declared_parents(draft)
    needed = reachable(map(declared_name, names), lambda name: parents.get(name, ()))
    return [gap for table, gap in draft.gaps.items() if declared_name(table) in needed]


def declared_parents(draft: Draft) -> Mapping[str, set[str]]:
    built = {table: conditional.parents for table, conditional in draft.conditionals.items()}
    parents: dict[str, set[str]] = {}
    for table, names in (*draft.stated_parents.items(), *draft.parents.items(), *built.items()):
        parents.setdefault(declared_name(table), set()).update(map(declared_name, names))
    # Each policy rests on all the other decisions, and on every utility.
    scope = draft.scope
    for earlier, later in pairwise([*scope.decisions, *scope.decisions[:1]]):
        parents.setdefault(later, set()).add(earlier)
    for first in scope.decisions[:1]:
        parents[first].update(scope.utilities)
    return parents
