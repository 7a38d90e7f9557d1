"""`show`: the model at a glance, or the tables of some variables. The model may be incomplete."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.report import each
from bayesdsl.diagnostics import error
from bayesdsl.interpreter.commands import Action
from bayesdsl.interpreter.context import Context
from bayesdsl.model.deferred import Deferred
from bayesdsl.model.hybrid import Hybrid
from bayesdsl.model.references import Lagged, Step, declared_name, step_number
from bayesdsl.results.overview import Overview, VariableSummary
from bayesdsl.results.tables import Tables, VariableTable
from bayesdsl.runtime.counts import findings_of
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text


def prepare(context: Context) -> Action:
    context.clauses()
    found = each(lambda node: _names(context, node), context.command.arguments)
    names = list(dict.fromkeys(name for names in found for name in names))
    if not names:
        return lambda state: overview(state.program)
    return lambda state: _tables(state.program.draft, names)


def overview(program: Program) -> Overview:
    draft = program.draft
    scope, by_name = draft.scope, _tables_by_name(draft)

    def entry(name: str) -> VariableSummary:
        tables = by_name[name]
        parents = dict.fromkeys(parent for table in tables for parent in _parents(draft, table))
        is_whole = all(table in draft.conditionals and table not in draft.gaps for table in tables)
        count = sum(draft.conditionals[t].free_parameters for t in tables) if is_whole else None
        if name in scope.varying and Lagged(name) not in draft.gaps:
            parents, count = dict.fromkeys(sorted(scope.varying[name].parents)), 0
        variable = scope.variables.get(name) or scope.sequences[name]
        keyword = scope.keyword_of(name)
        if keyword == "decision" and name in draft.conditionals:
            count = 0
        return VariableSummary(variable, name in scope.sequences, tuple(parents), count, keyword)

    facts = dict.fromkeys(place for places in draft.assumed.values() for place in places)
    texts = tuple(place.text for place in sorted(facts, key=lambda place: place.start))
    return Overview(
        tuple(map(entry, by_name)),
        tuple(scope.lets.items()),
        tuple(draft.gaps.values()),
        tuple(filter(None, map(scope.definition_text, (*scope.lists, *scope.functions)))),
        {plate: scope.plate_text(plate) for plate in scope.plates},
        facts=texts,
        findings=tuple(findings_of(draft, program.definitions)),
    )


def _tables(draft: Draft, names: Iterable[str]) -> Tables:
    """Each name is that of a variable, a sequence, a step such as `rain[3]`, or a `let`."""
    scope, by_name = draft.scope, _tables_by_name(draft)
    lets, tables, definitions = [], [], []
    for name in names:
        if name in scope.lets:
            lets.append((name, scope.lets[name]))
        elif text := scope.definition_text(name):
            definitions.append(text)
        elif name in by_name:
            tables += by_name[name]
        else:
            sequence = declared_name(name)
            is_own = name in by_name[sequence] or sequence in scope.varying
            tables.append(name if is_own else Lagged(sequence))
    return Tables(
        tuple(_table(draft, table) for table in dict.fromkeys(tables)),
        tuple(lets),
        tuple(definitions),
    )


def _names(context: Context, node: ast.Expression) -> list[str]:
    # Not `context.lowering()`, which would insist on complete tables.
    scope, references = context.scope, Lowering(context.scope).references
    match node:
        case ast.Symbol(_, "*"):
            return scope.declared_names
        case ast.Name(_, "utility") if scope.utilities and "utility" not in scope.places:
            return scope.utilities
        case ast.Name(_, name) if scope.defines(name) or scope.definition_text(name):
            return [name]
        case ast.Indexed(_, name, position) if references.counter_in(position):
            return [Lagged(references.sequence(name).name)]
        case ast.Name() | ast.Indexed():
            return [references.variable(part).name for part in references.spelt_out(node)]
    inner = ast.names_in(node)
    name = next((text for text in inner if scope.declared(text)), "")
    hint = f"for a table, write  show {name}" if name else "for the whole model, write  show"
    message = f"show takes variables, and {expression_text(node)} names none"
    raise error("wrong-kind", message, node.span, hint)


def _tables_by_name(draft: Draft) -> dict[str, list[str]]:
    """For a sequence: the tables of single steps in order, then that of all the others."""
    scope = draft.scope
    tables = {name: [name] for name in scope.variables}
    tables.update((name, []) for name in scope.sequences)
    known = {*draft.conditionals, *draft.statements, *draft.gaps} - scope.variables.keys()
    for table in sorted(known, key=lambda table: step_number(table) or float("inf")):
        tables.get(declared_name(table), []).append(table)
    return {name: found or [Lagged(name)] for name, found in tables.items()}


def _parents(draft: Draft, table: str) -> tuple[str, ...]:
    if table in draft.assumed:
        return ()
    if table in draft.conditionals:
        return draft.conditionals[table].parents
    stated = {} if isinstance(table, Step) else draft.stated_parents
    return tuple(draft.parents.get(table) or stated.get(declared_name(table), ()))


def _table(draft: Draft, table: str) -> VariableTable:
    if facts := tuple(place.text for place in draft.assumed.get(table, ())):
        return VariableTable(draft.scope.variable(table), (), None, facts=facts)
    statements = draft.statements.get(table, ())
    formulas = (s.formula for s in statements if isinstance(s, ast.Declaration) and s.formula)
    conditional = draft.conditionals.get(table)
    steps = draft.scope.varying.get(declared_name(table))
    if steps and isinstance(table, Step) and Lagged(table.name) not in draft.gaps:
        variable, conditional, *_ = steps.step(table.number)
        parents = tuple(map(draft.scope.variable, conditional.parents))
        return VariableTable(
            variable, parents, conditional, next(map(expression_text, formulas), None), (), None
        )
    if steps:
        lines = tuple(line for each in statements for line in each.span.text.split("\n"))
        variable = replace(draft.scope.sequences[steps.name], name=table, is_open=True)
        return VariableTable(variable, (), None, None, lines, draft.gaps.get(table))
    is_built = conditional and not isinstance(conditional, Deferred | Hybrid)
    written = [] if is_built else [s.span.text for s in statements]
    return VariableTable(
        draft.scope.variable(table),
        tuple(map(draft.scope.variable, _parents(draft, table))),
        conditional,
        next(map(expression_text, formulas), None),
        tuple(line for text in written for line in text.split("\n")),
        draft.gaps.get(table),
        is_utility=table in draft.scope.utilities,
    )
