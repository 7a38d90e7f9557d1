"""Resolves `var` and `let` lines, in whatever order they stand."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from bayesdsl.checker.domains import declared_variable, determined_variable, with_options
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.references import Counter
from bayesdsl.checker.report import each
from bayesdsl.checker.scope import NotYetResolved, Scope
from bayesdsl.checker.step_survey import StepSurvey
from bayesdsl.diagnostics import BayesError, Diagnostic, Span, error, listing, nearest
from bayesdsl.files import source_of
from bayesdsl.model.decisions import decisions_of
from bayesdsl.model.names import spell_name, spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.numbers import Number
from bayesdsl.model.references import Lagged, parse_step
from bayesdsl.model.validation import cycle_text, defined_twice
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.parser import parse_expression
from bayesdsl.syntax.rewriting import drawn_rows
from bayesdsl.syntax.statements import DECLARING, meant_keyword

if TYPE_CHECKING:
    from bayesdsl.checker.recurrences import Recurrences

_NO_SUBJECTS = ("P", "p", "U", "not", "NOT")
Parameter = Number | str
"""The value of a `let` from outside. A string for a numeric `let` is read as arithmetic."""


class Declarations:
    """Formulas are resolved last, because they may use the variables of imports and data."""

    def __init__(
        self, draft: Draft, statements: Iterable[ast.Statement], parameters: Mapping[str, Parameter]
    ) -> None:
        self._draft, self._scope, self._parameters = draft, draft.scope, parameters
        self._claimed: list[str] = []
        self._definitions: dict[str, tuple[ast.Declaration | ast.Let, ast.Name | ast.Indexed]] = {}
        self._drawn: dict[str, list[ast.Row]] = {}
        statements = list(statements)
        self._survey = StepSurvey(statements, {*draft.scope.lists, *draft.scope.plates})
        self._recurrences: Recurrences | None = None
        if self._survey.definitions:
            from bayesdsl.checker import recurrences

            self._recurrences = recurrences.Recurrences(draft, self._survey)
        declared = {
            ast.name_of(node).text
            for statement in statements
            if isinstance(statement, ast.Declaration) and not statement.distribution
            for node in statement.names
        }
        for statement in statements:
            if isinstance(statement, ast.Declaration) and statement.distribution:
                self._claim_drawn(statement, declared)
            elif isinstance(statement, ast.Declaration | ast.Let):
                for node in [statement.name] if isinstance(statement, ast.Let) else statement.names:
                    name = ast.name_of(node)
                    if self._is_further_step(statement, node):
                        continue
                    if self._claim(name.text, name.span):
                        self._definitions[name.text] = statement, node
            elif isinstance(statement, ast.Broken):
                self._excuse(statement)
        self._scope.pending.update(self._definitions)

    def _is_further_step(self, statement: ast.Statement, node: ast.Name | ast.Indexed) -> bool:
        """`var x[t] = ...` declares nothing beside `var x[1] = ...` or `var x[]: 0..10`."""
        name, survey = ast.name_of(node).text, self._survey
        is_formula = isinstance(node, ast.Indexed) and getattr(statement, "formula", None)
        return bool(is_formula and name in survey.recurrences) and (
            name in survey.declared
            or isinstance(self._definitions.get(name, (0, 0))[1], ast.Indexed)
        )

    def _claim_drawn(self, statement: ast.Declaration, declared: set[str]) -> None:
        """A `~` is only a row where a `var` line, or the `~` of another step, declares its name."""
        for node, row in zip(statement.names, drawn_rows(statement), strict=True):
            name = ast.name_of(node)
            earlier = self._drawn.get(name.text)
            if earlier and type(earlier[0].head.arguments[0]) is type(node):
                self._drawn[name.text].append(row)
            elif name.text not in declared and self._claim(name.text, name.span):
                self._definitions[name.text], self._drawn[name.text] = (statement, node), [row]

    def resolve_plain(self) -> None:
        plain = [n for n, (s, _) in self._definitions.items() if not getattr(s, "formula", None)]
        self._resolve_all(name for name in plain if name not in self._drawn)

    def set_aside_empty_categories(self) -> None:
        """A `var x: category` that no `learn` has filled is a gap, like a table that is lacking."""
        for group in (self._scope.variables, self._scope.sequences):
            for name in [name for name, variable in group.items() if variable.awaits_states]:
                del group[name], self._definitions[name]
                message = f"{spell_name(name)} is a category, and no learn has a column for it"
                hint = f"learn it from data, or list its states:  var {spell_name(name)}: {{a, b}}"
                place = self._scope.places.pop(name)
                self._scope.hints[name] = f"it has no states yet; {hint}"
                if not self._scope.lacks_a_file:
                    self._draft.gaps[name] = Diagnostic("bad-states", message, place, hint)

    def resolve_formulas(self) -> None:
        self._resolve_all(list(self._definitions))
        scope = self._scope
        for group in (scope.variables, scope.sequences):
            in_order = {name: group.pop(name) for name in self._claimed if name in group}
            group.update(in_order)
        for names in (scope.decisions, scope.utilities):
            names[:] = filter(set(names).__contains__, scope.variables) if names else ()
        for name, (statement, _) in self._definitions.items():
            if (
                isinstance(statement, ast.Declaration)
                and statement.parents
                and name not in scope.broken
            ):
                with self._draft.report.attempt(statement.span) as attempt:
                    self._state_parents(name, statement.parents)
                if attempt.failed:
                    self._draft.excused.add(name)
        if self._recurrences:
            self._recurrences.check()

    def adopt_variables(self, variables: Iterable[Variable], place: Span) -> None:
        for variable in variables:
            if self._claim(variable.name, place):
                self._scope.variables[variable.name] = variable

    def adopt_network(self, network: Network, place: Span) -> None:
        self.adopt_variables(network.variables.values(), place)
        self._draft.conditionals.update(network.tables)
        self._draft.imported.update(network.variables, network.sequences)
        self._scope.decisions += decisions_of(network)
        self._scope.utilities += network.utilities
        for name, sequence in network.sequences.items():
            if self._claim(name, place):
                self._scope.sequences[name] = sequence.variable

    def _claim(self, name: str, place: Span) -> bool:
        places = self._scope.places
        if name not in places:
            places[name] = place
            self._claimed.append(name)
            return True
        first, second = places[name], place
        if first.source is second.source and first.start > second.start:
            first, second = second, first
        self._draft.report.add(defined_twice(name, second, first))
        self._draft.excused.add(name)
        return False

    def _excuse(self, statement: ast.Broken) -> None:
        """What a statement that did not parse may have defined is not missed."""
        first, *rest = statement.words or ("",)
        keyword, text = meant_keyword(first), statement.span.text
        if keyword in ("import", "learn"):
            self._scope.lacks_a_file = True
        elif keyword in (*DECLARING, "let"):
            self._scope.broken.update(rest, text.replace(",", " ").replace(":", " ").split())
        elif keyword in (None, "table"):
            self._draft.excused.add(first)
            self._draft.excused.update([w for w in rest if w not in _NO_SUBJECTS][:1])
        if "=" in text and "(" not in text.partition("=")[0]:
            self._scope.broken.add(first)

    def _resolve_all(self, names: Iterable[str]) -> None:
        for name in names:
            waiting = {name: None} if name in self._scope.pending else {}
            while waiting:
                current = next(reversed(waiting))
                statement, node = self._definitions[current]
                try:
                    with self._draft.report.attempt(statement.span) as attempt:
                        self._resolve(current, statement, node)
                except NotYetResolved as needed:
                    if needed.args[0] not in waiting:
                        waiting[needed.args[0]] = None
                        continue
                    self._report_cycle(list(waiting), needed.args[0])
                    attempt.failed = True
                waiting.popitem()
                self._scope.pending.discard(current)
                if attempt.failed:
                    self._scope.broken.add(current)
                else:
                    self._scope.broken.discard(current)

    def _report_cycle(self, waiting: list[str], start: str) -> None:
        cycle = waiting[waiting.index(start) :][::-1]
        message = f"these definitions go round in a circle: {cycle_text(cycle)}"
        hint = (
            "define one of them without the others" if cycle[1:] else "define it from other names"
        )
        statement, _ = self._definitions[cycle[0]]
        self._draft.report.add(Diagnostic("cycle", message, statement.span, hint))

    def _resolve(
        self, name: str, statement: ast.Declaration | ast.Let, node: ast.Name | ast.Indexed
    ) -> None:
        lowering = Lowering(self._scope)
        if isinstance(statement, ast.Let):
            self._scope.lets[name] = self._let_value(name, lowering.value(statement.value))
            return
        step = parse_step(name)
        if step and isinstance(self._definitions.get(step.name, (0, 0))[1], ast.Indexed):
            message = f"{name} is already a step of the sequence {step.name}"
            raise error("duplicate-variable", message, node.span, "give it another name")
        if statement.keyword != "var":
            self._resolve_in_diagram(name, statement, node)
            return
        if self._recurrences and self._recurrences.defines(name) and isinstance(node, ast.Indexed):
            self._recurrences.resolve(name)
            return
        if name in self._drawn:
            group = (
                self._scope.sequences if isinstance(node, ast.Indexed) else self._scope.variables
            )
            from bayesdsl.checker.drawn_states import drawn_variable

            variable = _lenient(drawn_variable(self._scope, name, self._drawn[name]), self._scope)
            group[name] = with_options(variable, statement.options)
            return
        table = name
        if isinstance(node, ast.Indexed):
            lowering.references.counter = self._counter(lowering, node, statement)
            table = Lagged(name)
        if statement.formula is None:
            variable = declared_variable(lowering, name, statement.domain)
        else:
            variable, conditional = determined_variable(lowering, name, statement.formula)
            variable, mentioned = _lenient(variable, self._scope), lowering.references.mentioned
            self._draft.conditionals[table] = conditional
            self._draft.statements[table] = [statement]
            self._draft.parents[table] = {p: mentioned[p].span for p in conditional.parents}
        (self._scope.sequences if isinstance(node, ast.Indexed) else self._scope.variables)[
            name
        ] = with_options(variable, statement.options)

    def _resolve_in_diagram(
        self, name: str, statement: ast.Declaration, node: ast.Name | ast.Indexed
    ) -> None:
        """A utility has the one value 0 until `decisions/utilities.py` has read its rows."""
        word, spelt, scope = statement.keyword, spell_variable(name), self._scope
        if isinstance(node, ast.Indexed):
            message = f"a {word} needs a fixed number of steps"
            raise error("bad-index", message, node.span, f"write it like  {spelt}[t in 1..3]")
        if word == "utility":
            if statement.domain or statement.distribution or statement.options:
                hint = f"write  utility {spelt} = ...\nor  utility {spelt}  and rows for U({spelt})"
                message = "a utility is a number that a formula or U( ) rows give"
                raise error("bad-diagram", message, statement.span, hint)
            variable = Variable(name, ("0",))
        else:
            variable = declared_variable(Lowering(scope), name, statement.domain)
            if statement.formula or not variable.states:
                hint = (
                    f"list them like  decision {spelt}: {{low, high}}  or  decision {spelt}: 0..30"
                )
                raise error("bad-diagram", "a decision has a list of choices", statement.span, hint)
        scope.variables[name], self._draft.statements[name] = variable, [statement]
        (scope.utilities if word == "utility" else scope.decisions).append(name)

    def _counter(
        self, lowering: Lowering, node: ast.Indexed, statement: ast.Declaration
    ) -> Counter | None:
        counter = lowering.references.counter_in(node.position)
        name = spell_name(node.name.text)
        if statement.formula and not counter:
            hint = f"write  var {name}[t] = ...\n"
            hint += f"or, for one step, a row:  P({node.span.text} = ...) = 1"
            raise error(
                "bad-index", "the formula of a sequence holds for every step t", node.span, hint
            )
        if node.position and not counter:
            hint = f"write  var {name}[]"
            raise error("bad-index", "a sequence is declared without a length", node.span, hint)
        return counter

    def _let_value(self, name: str, written: Number | str) -> Number | str:
        value = self._parameters.get(name, written)
        if isinstance(value, str) and not isinstance(written, str):
            source = source_of(f"the value given for {name}", value)
            node = parse_expression(Span(source, 0, len(source.text)))
            if isinstance(node, ast.Name) and not self._scope.defines(node.text):
                raise error("wrong-kind", f"{name} is a number, and {node.text} is not", node.span)
            return Lowering(self._scope).constant(node)
        if isinstance(written, str) and not isinstance(value, str):
            raise error("wrong-kind", f"{name} is a string, and the value given for it is a number")
        return value

    def _state_parents(self, name: str, nodes: tuple[ast.Expression, ...]) -> None:
        references = Lowering(self._scope).references
        if name in self._scope.sequences:
            positions = [n.position for n in nodes if isinstance(n, ast.Indexed)]
            counter = next(filter(None, map(references.counter_in, positions)), None)
            references.counter = counter and Counter(counter.name)
        parts = [part for node in nodes for part in references.spelt_out(node)]
        for variable, part in zip(each(references.variable, parts), parts, strict=True):
            if variable.kind == "text":
                message = f"{variable.name} is {variable.kind}, so nothing can depend on it"
                raise error("real-parent", message, part.span)
        self._draft.stated_parents[name] = {p: n.span for p, n in references.mentioned.items()}


def _lenient(variable: Variable, scope: Scope) -> Variable:
    """A start may be compared with numbers that only later steps reach."""
    is_start = scope.is_step_zero(variable.name) and variable.values
    return replace(variable, is_open=True) if is_start else variable


def refuse_unknown_parameters(parameters: Iterable[str], lets: Iterable[str]) -> None:
    known = list(lets)

    def check(name: str) -> None:
        if name not in known:
            similar = nearest(name, known)
            hint = (
                f"did you mean  {similar}"
                if similar
                else f"the program has {listing(known) or 'none'}"
            )
            raise BayesError(
                Diagnostic("unknown-parameter", f"there is no let named {name} to set", None, hint)
            )

    each(check, parameters)
