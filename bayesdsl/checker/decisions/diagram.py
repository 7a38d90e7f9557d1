"""Sorts out what is written about decisions and utilities, and checks the diagram as a whole."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bayesdsl.checker.decisions.choices import define_decision, forbid, order_steps
from bayesdsl.checker.decisions.utilities import define_utility
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.rows import subject_of
from bayesdsl.checker.sequences import usable_network
from bayesdsl.diagnostics import BayesError, Diagnostic, Related, Span, error, misspelt
from bayesdsl.model.decisions import check_diagram
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import Network
from bayesdsl.model.terms import Term
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text
from bayesdsl.syntax.rewriting import drawn_rows

_Written = ast.Row | ast.TableBlock


def define_diagram(draft: Draft, statements: Iterable[ast.Statement]) -> list[ast.Statement]:
    """Makes the decisions and the utilities, and gives the statements about all else."""
    scope, rows = draft.scope, dict[str, list[_Written]]()
    conditions, places = dict[str, Term](), dict[str, Span]()
    rest = list(_others(draft, statements, rows))
    for name in (*scope.decisions, *scope.utilities):
        if name not in draft.imported:
            [line] = draft.statements[name]
            assert isinstance(line, ast.Declaration)
            draft.statements[name] = [*rows.get(name, ())] or [line]
            with draft.report.attempt(line.span):
                if name in scope.decisions:
                    if condition := define_decision(draft, name, line):
                        conditions[name] = condition
                        places[name] = line.where[0].span.to(line.where[-1].span)
                else:
                    define_utility(draft, name, line, rows.get(name, []))
    for name, span in places.items():
        with draft.report.attempt(span):
            forbid(draft, name, conditions, span)
    return rest


def _others(
    draft: Draft, statements: Iterable[ast.Statement], rows: dict[str, list[_Written]]
) -> Iterator[ast.Statement]:
    own = {*draft.scope.decisions, *draft.scope.utilities}
    for statement in statements:
        written = [statement] if isinstance(statement, _Written) else drawn_rows(statement)
        taken = [row for row in written if _is_utility_row(row) or _subject(row) in own]
        if not taken:
            yield statement
        for row in taken:
            with draft.report.attempt(row.span) as attempt:
                rows.setdefault(_utility_of(draft, row), []).append(row)
            if attempt.failed:
                named = (n for each in written for n in ast.names_in(each.head.arguments[0]))
                draft.excused.update(named if row.head.arguments else ())
                draft.excused.update(draft.scope.utilities if _is_utility_row(row) else ())


def _is_utility_row(row: _Written) -> bool:
    return row.head.name.text in ("U", "u")


def _subject(row: _Written) -> str | None:
    subject = subject_of(row.head)
    return subject.text if isinstance(subject, ast.Name) else None


def _utility_of(draft: Draft, row: _Written) -> str:
    """The utility whose row this is. Anything else is a mistake."""
    scope, head, name = draft.scope, row.head, _subject(row) or ""
    spelt, is_named = spell_variable(name), head.arguments == (subject_of(head),)
    if name in scope.utilities and is_named:
        line = draft.statements.get(name, [None])[0]
        if not isinstance(line, ast.Declaration) or line.formula:
            source = "its formula" if line else "an imported model"
            related = (Related(scope.places[name], "defined here"),)
            message = f"{spelt} already has its values from {source}"
            hint = "remove this row, or add it as a utility of its own"
            raise BayesError(Diagnostic("overlapping-rows", message, head.span, hint, related))
        if getattr(row, "is_drawn", False):
            hint = f"name the draw, and use that name:  amount ~ ...; utility {spelt} = amount"
            raise error("bad-diagram", "a utility is one number in each case", row.span, hint)
        if head.name.text != "U":
            message = f"{spelt} is a utility, so its rows start with U("
            raise misspelt("bad-row", message, head.name.span, "write", "U")
        return name
    if not _is_utility_row(row) and name in scope.decisions:
        hint = f"remove this; to force a choice, ask with  do({scope.variable(name).event_text(0)})"
        hint += f"\nif it is left to chance, declare it with  var {spelt}"
        if isinstance(row, ast.Row) and row.value.span.text == "0":
            case = " and ".join(map(expression_text, (*head.arguments, *head.given)))
            hint = f"to rule that choice out, end its decision line with  where not ({case})"
        message = f"{spelt} is a decision, so it is chosen and has no probabilities"
        raise error("bad-diagram", message, head.span, hint)
    if is_named and name and not scope.defines(name):
        [unknown] = scope.unknown_variable(name, head.arguments[0].span).diagnostics or [None]
        if unknown and not unknown.fix and name not in scope.plates:
            unknown = unknown._replace(hint=f"declare it:  utility {spelt}")
        raise BayesError(*filter(None, [unknown]))
    if is_named and isinstance(step := head.arguments[0], ast.Indexed):
        name = step.name.text
        if name not in scope.sequences:
            Lowering(scope).references.variable(step)
    raise _not_a_utility(draft, row, name)


def _not_a_utility(draft: Draft, row: _Written, name: str) -> BayesError:
    """For `U(drill, oil = dry) = -70` as textbooks have it, or `U( )` in the place of `P( )`."""
    scope, head = draft.scope, row.head
    with_rows = [
        each
        for each in scope.utilities
        if not getattr(draft.statements.get(each, [0])[0], "formula", 1)
    ]
    is_own = name in scope.utilities
    meant = name if is_own else with_rows[0] if with_rows else "payoff"
    given = list_text([*head.arguments[is_own:], *head.given])
    fixed = f"U({spell_variable(meant)}{' | ' * bool(given)}{given})"
    hint = f"write  {fixed}" + "\nand declare it:  utility payoff" * (meant not in scope.utilities)
    if is_own or not name:
        return error("bad-row", "only a utility's name stands before the bar", head.span, hint)
    if name not in scope.decisions and len(head.arguments) == 1 and head.given:
        as_chance = expression_text(head._replace(name=head.name._replace(text="P")))
        hint = f"for its probability, write  {as_chance}"
        hint += f"\nif it is a utility, declare it with  utility {spell_variable(name)}"
    message = f"U( ) starts with the name of a utility, and {spell_variable(name)} is none"
    return error("bad-row", message, head.span, hint)


def checked_network(draft: Draft) -> Network:
    """A session may still add a utility, or a row that orders the decisions, so those are gaps."""
    order_steps(draft)
    scope, network = draft.scope, usable_network(draft)
    if draft.report.has_errors:
        return network
    if scope.decisions and not scope.utilities:
        first = scope.decisions[0]
        message = f"there is no utility, so no choice of {spell_variable(first)} is the best"
        event = scope.variables[first].event_text(0)
        hint = f"say what outcomes are worth:  utility gain = cases({event}: 10, otherwise: 0)"
        draft.gaps[first] = Diagnostic("bad-diagram", message, scope.places[first], hint)
        return usable_network(draft)
    with draft.report.attempt(None):
        try:
            check_diagram(network, scope.places)
        except BayesError as failure:
            if failure.diagnostics[0].code != "decision-order":
                raise
            draft.gaps[scope.decisions[0]] = failure.diagnostics[0]
            return usable_network(draft)
    return network
