"""From statements to a checked model. `_checked` reads top to bottom as the pipeline."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from types import MappingProxyType
from typing import Any, NamedTuple

from bayesdsl.checker.bare_graph import asks_only_about_graph
from bayesdsl.checker.declarations import Declarations, Parameter, refuse_unknown_parameters
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.model import check_tables
from bayesdsl.checker.named_formulas import sorted_formulas
from bayesdsl.checker.report import Report
from bayesdsl.checker.scope import Scope
from bayesdsl.checker.sequences import usable_network
from bayesdsl.checker.usable import gaps_behind
from bayesdsl.collector import collector_paused
from bayesdsl.diagnostics import BayesError, Source, Span
from bayesdsl.model.network import Network
from bayesdsl.model.references import declared_name
from bayesdsl.runtime.imports import Imports
from bayesdsl.runtime.settings import Settings
from bayesdsl.runtime.workspace import Workspace
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import Parsed
from bayesdsl.syntax.rewriting import needs_expansion


class Inputs(NamedTuple):
    """All that a model is made from. `base` is a network that was built or learned in Python."""

    parsed: Parsed
    workspace: Workspace
    parameters: Mapping[str, Parameter] = MappingProxyType({})
    base: Network | None = None


class Program(NamedTuple):
    """`network` lacks the variables whose tables, or whose ancestors' tables, are incomplete.

    `definitions` include those of imported programs. `trainings` has one for each `learn`.
    """

    inputs: Inputs
    definitions: Sequence[ast.Statement]
    draft: Draft
    network: Network
    trainings: Sequence[Any]

    @property
    def scope(self) -> Scope:
        return self.draft.scope

    def report(self, *, gaps: bool = True) -> Report:
        """A fresh report of the definitions, to which that of commands can be added."""
        return Report([*self.draft.report.diagnostics, *(self.draft.gaps.values() if gaps else ())])

    def report_for_commands(self) -> Report:
        """Like `report`, but no table is missed if the program's commands need only the graph."""
        gaps = list(self.draft.gaps.values())
        if gaps and asks_only_about_graph(self.inputs.parsed.statements):
            gaps = [gap for gap in gaps if gap.code != "missing-table"]
        return Report([*self.draft.report.diagnostics, *gaps])

    def refuse_gaps(self, names: Iterable[str]) -> None:
        """Names the missing rows of these variables, and of all that they depend on."""
        if self.draft.gaps:
            declared = set(map(declared_name, names))
            if not declared <= {*self.network.variables, *self.network.sequences}:
                # What is to be learned has no gap of its own, but its fit waits for all others.
                raise BayesError(*(gaps_behind(self.draft, declared) or self.draft.gaps.values()))

    def with_parameters(self, parameters: Mapping[str, Parameter], settings: Settings) -> Program:
        """The same text with other values for some `let`s. Raises if that makes it wrong."""
        inputs = self.inputs._replace(parameters={**self.inputs.parameters, **parameters})
        program = check_program(inputs, settings)
        program.report(gaps=False).raise_errors()
        return program


def check_program(inputs: Inputs, settings: Settings, *, fit: bool = True) -> Program:
    """Never raises: see `Program.report`. Without `fit`, `learn` only looks at its columns."""
    draft = Draft(Report(inputs.parsed.diagnostics))
    imports = Imports(draft, inputs.workspace, inputs.parameters)
    imports.follow(inputs.parsed.statements)
    with nullcontext() if has_learn(imports.definitions) else collector_paused():
        return _checked(inputs, draft, imports, settings, fit)


def has_learn(statements: Iterable[ast.Statement]) -> bool:
    return any(isinstance(each, ast.Command) and each.keyword == "learn" for each in statements)


def _checked(
    inputs: Inputs, draft: Draft, imports: Imports, settings: Settings, fit: bool
) -> Program:
    def read_column(let: ast.Let, scope: Scope) -> ast.Enclosed:
        from bayesdsl.runtime.columns import column_list

        return column_list(let, scope, inputs.workspace, draft.report)

    networks = filter(None, (inputs.base, *(network for network, _ in imports.networks)))
    names = [name for network in networks for name in (*network.variables, *network.sequences)]
    definitions, times = sorted_formulas(imports.definitions, names)
    if definitions is not imports.definitions or any(map(needs_expansion, definitions)):
        from bayesdsl.checker.definitions import plain_definitions

        parameters = inputs.parameters
        definitions = plain_definitions(draft, definitions, parameters, read_column, names, times)

    declarations = Declarations(draft, definitions, inputs.parameters)
    if inputs.base:
        declarations.adopt_network(inputs.base, Span(Source("<python>", ""), 0, 0))
    for network, place in imports.networks:
        declarations.adopt_network(network, place)
    declarations.resolve_plain()
    with draft.report.attempt(None):
        lets = [statement.name.text for statement in definitions if isinstance(statement, ast.Let)]
        refuse_unknown_parameters(inputs.parameters.keys() - draft.scope.broken, lets)

    trainings: Sequence[Any] = ()
    learns = [d for d in definitions if isinstance(d, ast.Command) and d.keyword == "learn"]
    if learns:
        from bayesdsl.runtime import learning

        trainings = learning.survey(learns, draft, declarations, inputs.workspace, settings)
    declarations.set_aside_empty_categories()
    declarations.resolve_formulas()
    if facts := [d for d in definitions if isinstance(d, ast.Command) and d.keyword == "assume"]:
        from bayesdsl.checker.assumptions import check_facts

        check_facts(draft, facts)
    is_diagram = draft.scope.decisions or draft.scope.utilities or any(map(_is_u_row, definitions))
    if is_diagram:
        from bayesdsl.checker.decisions import diagram

        definitions = diagram.define_diagram(draft, definitions)
    check_tables(draft, definitions)
    if draft.report.has_errors:
        from bayesdsl.checker.fact_hints import offer_facts

        offer_facts(draft, definitions)
    if learns:
        learning.fit_tables(trainings, draft, settings, fit=fit)
        trainings = learning.update_tables(trainings, imports.definitions, draft, settings)

    network = diagram.checked_network(draft) if is_diagram else usable_network(draft)
    return Program(inputs, imports.definitions, draft, network, trainings)


def _is_u_row(statement: ast.Statement) -> bool:
    return isinstance(statement, (ast.Row, ast.TableBlock)) and statement.head.name.text == "U"
