"""The arrows of a model whose tables are not written, for the commands that need no more."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from bayesdsl.checker.draft import Draft
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.network import Network, Template
from bayesdsl.model.references import Lagged, Step
from bayesdsl.syntax import ast

_GRAPH_COMMANDS = ("identify", "draw", "compare")


@dataclass(frozen=True, eq=False)
class Arrows(Conditional):
    """Stands where a table is lacking, and has only its parents."""

    @property
    def free_parameters(self) -> int:
        return 0


def needs_only_graph(command: ast.Statement) -> bool:
    match command:
        case ast.Command(_, "query" | "assert", claims):
            return all(map(_is_about_independence, claims))
        case ast.Command(_, keyword) | ast.Broken(_, (keyword, *_)):
            return keyword in _GRAPH_COMMANDS
    return False


def _is_about_independence(claim: ast.Expression) -> bool:
    match claim:
        case ast.Logic(_, "and", parts) | ast.Enclosed(_, "(", parts):
            return all(map(_is_about_independence, parts))
        case ast.Unary(_, "not", operand):
            return _is_about_independence(operand)
    return isinstance(claim, ast.Call) and claim.name.text == "independent"


def asks_only_about_graph(statements: Iterable[ast.Statement]) -> bool:
    """Whether a program has commands, and none of them needs a table."""
    commands = [s for s in statements if not ast.is_definition(s) or needs_only_graph(s)]
    return bool(commands) and all(map(needs_only_graph, commands))


def bare_network(draft: Draft) -> Network:
    """Every variable of a draft, with `Arrows` for each table that is lacking."""
    scope = draft.scope

    def arrows(parents: Iterable[str]) -> Arrows:
        names = tuple(dict.fromkeys(parents))
        return Arrows(names, tuple(len(scope.variable(name).states) for name in names))

    def conditional(table: str, declared: str) -> Conditional:
        parents = draft.parents.get(table, draft.stated_parents.get(declared, ()))
        return draft.conditionals.get(table) or arrows(parents)

    def template(name: str) -> Template:
        if name in scope.varying:
            return Template(scope.sequences[name], {}, None, scope.varying[name])
        general = conditional(Lagged(name), name)
        depth = max((p.lag for p in general.parents if isinstance(p, Lagged)), default=0)
        fixed: dict[int, Conditional] = {
            number: arrows(
                p.seen_from(Step(name, number)) if isinstance(p, Lagged) else p
                for p in general.parents
                if not isinstance(p, Lagged) or p.lag < number
            )
            for number in range(1, depth + 1)
        }
        for table in (*draft.parents, *draft.conditionals):
            if isinstance(table, Step) and table.name == name:
                fixed[table.number] = conditional(table, name)
        return Template(scope.sequences[name], fixed, general)

    conditionals = {name: conditional(name, name) for name in scope.variables}
    sequences = {name: template(name) for name in scope.sequences}
    return Network(scope.variables, conditionals, sequences, draft.facts, tuple(scope.utilities))
