"""From a draft whose names are resolved to its tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from bayesdsl.checker.coarse_ranges import coarse_ranges
from bayesdsl.checker.cycles import report_cycles
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.plain_tables import plain_table
from bayesdsl.checker.rows import child_of, lower_row, subject_of
from bayesdsl.checker.rules import Rule
from bayesdsl.checker.table_blocks import Layout, layout_of, table_rules
from bayesdsl.checker.table_messages import Overlap, missing_table
from bayesdsl.checker.tables import TableBuilder
from bayesdsl.checker.usable import plain_network
from bayesdsl.diagnostics import BayesError, Diagnostic, Related, Span
from bayesdsl.model.conditionals import Conditional
from bayesdsl.model.names import spell_variable
from bayesdsl.model.network import reachable
from bayesdsl.model.numbers import Number
from bayesdsl.model.question import Question
from bayesdsl.model.references import Step, declared_name
from bayesdsl.model.variables import Variable
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import drawn_rows

if TYPE_CHECKING:
    from bayesdsl.checker.count_tables import KeptRules

_MOST_COMPUTED_HINTS = 10
_Written = tuple[ast.Row | ast.TableBlock, Lowering]


def check_tables(draft: Draft, statements: Iterable[ast.Statement]) -> None:
    """Fills the draft's conditionals, parents and gaps, and reports all other mistakes."""
    written = _by_child(draft, statements)
    rules = {
        name: _lower(draft, draft.scope.variable(name), rows) for name, rows in written.items()
    }
    for warning in coarse_ranges(draft.scope, (s for each in written.values() for s, _ in each)):
        draft.report.add(warning)
    on_cycle = report_cycles(draft)
    draft.excused.update(map(declared_name, on_cycle))
    draft.excused.update(filter(None, draft.scope.misspelt.values()))
    overlaps: list[Overlap] = []
    order = list(rules)
    if any(
        v.kind == "count"
        for v in chain(draft.scope.variables.values(), draft.scope.sequences.values())
    ):
        from bayesdsl.checker.count_tables import counts_first

        order = counts_first(draft, order)
    for name in order:
        if (its_rules := rules[name]) is not None and name not in on_cycle:
            overlaps += _build(
                draft, name, its_rules, [statement for statement, _ in written[name]]
            )
    draft.scope.tables = draft.conditionals
    if draft.scope.demands:
        _check_demands(draft)
    for number, overlap in enumerate(overlaps):
        chance = _chance_of_condition(draft, overlap) if number < _MOST_COMPUTED_HINTS else None
        draft.report.add(overlap.diagnostic(chance))
    for name in draft.without_tables:
        if name not in draft.excused and name in draft.scope.variables:
            parents = list(map(draft.scope.variable, draft.stated_parents.get(name, ())))
            draft.gaps[name] = missing_table(
                draft.scope.variables[name], parents, draft.scope.places[name]
            )


def _check_demands(draft: Draft) -> None:
    from bayesdsl.checker.demands import RangeCheck

    ranges = RangeCheck(draft.scope, draft.conditionals)
    wrong: set[Span] = set()
    for demand in list(draft.scope.demands):
        if demand.span not in wrong:
            with draft.report.attempt(demand.span) as attempt:
                ranges.check(demand)
            wrong.update([demand.span] * attempt.failed)


def table_of(draft: Draft, name: str, rows: Sequence[ast.Row | ast.TableBlock]) -> Conditional:
    """The table of one child from its rows alone. Raises their mistakes, and their gaps."""
    written = _by_child(draft, rows)
    rules = _lower(draft, draft.scope.variable(name), written[name]) if name in written else None
    for overlap in _build(draft, name, rules, list(rows)) if rules is not None else ():
        draft.report.add(overlap.diagnostic(None))
    draft.report.raise_errors()
    if name not in draft.conditionals:
        raise BayesError(*draft.gaps.values())
    return draft.conditionals[name]


def _by_child(draft: Draft, statements: Iterable[ast.Statement]) -> dict[str, list[_Written]]:
    written: dict[str, list[_Written]] = {}
    for statement in chain.from_iterable(drawn_rows(each) or (each,) for each in statements):
        if not isinstance(statement, (ast.Row, ast.TableBlock)):
            continue
        subject = subject_of(statement.head) if draft.varying else None
        if isinstance(subject, ast.Indexed) and subject.name.text in draft.varying:
            continue
        lowering = Lowering(draft.scope)
        with draft.report.attempt(statement.span) as attempt:
            name = child_of(lowering, statement.head).name
            if name not in written:
                _refuse_second_definition(draft, name, statement)
            else:
                _refuse_beside_draw(name, written[name][0][0], statement)
            written.setdefault(name, []).append((statement, lowering))
            draft.statements.setdefault(name, []).append(statement)
        if attempt.failed:
            _excuse_subjects(draft, statement.head)
    return written


def _excuse_subjects(draft: Draft, head: ast.Call) -> None:
    """A wrong row may have been meant for any variable that stands before its bar."""
    draft.excused.update(name for each in head.arguments for name in ast.names_in(each))


def _refuse_second_definition(draft: Draft, name: str, statement: ast.Row | ast.TableBlock) -> None:
    declared = declared_name(name)
    if name in draft.assumed:
        message = f"{spell_variable(name)} stands in a fact, so it has no rows"
        hint = "state the row after assume, or leave the variable out of the facts"
        related = (Related(draft.assumed[name][0], "the fact"),)
        raise BayesError(Diagnostic("bad-fact", message, statement.head.span, hint, related))
    if name in draft.statements or declared in draft.imported:
        source = "an imported model" if declared in draft.imported else "its formula"
        message = f"{spell_variable(name)} already has its table from {source}"
        related = (Related(draft.scope.places[declared], "defined here"),)
        hint = f"to ask for it, write  query {statement.head.span.text}"
        raise BayesError(
            Diagnostic("overlapping-rows", message, statement.head.span, hint, related)
        )


def _refuse_beside_draw(name: str, *statements: ast.Row | ast.TableBlock) -> None:
    drawn = [each for each in statements if isinstance(each, ast.Row) and each.is_drawn]
    if drawn:
        other = next(each for each in statements if each is not drawn[0])
        message = f"{spell_variable(name)} has its whole table from ~"
        hint = f"to tell cases apart, write  {drawn[0].head.span.text} ~ cases(...)"
        if not drawn[1:]:
            hint += f"\nto ask for it, write  query {other.head.span.text}"
        related = (Related(drawn[0].span, "defined here"),)
        raise BayesError(Diagnostic("overlapping-rows", message, other.head.span, hint, related))


def _lower(draft: Draft, child: Variable, written: list[_Written]) -> list[Rule] | None:
    """None where there is nothing left to build: a row is wrong, or the table is made."""
    rules: list[Rule] = []
    parents: dict[str, Span] = {}
    is_wrong = False
    for statement, lowering in written:
        with draft.report.attempt(statement.span) as attempt:
            if isinstance(statement, ast.Row):
                rules.append(lower_row(lowering, child, statement))
            else:
                rules += _lower_block(draft, child, statement, lowering, is_alone=len(written) == 1)
        is_wrong |= attempt.failed
        if attempt.failed:
            _excuse_subjects(draft, statement.head)
        for parent, node in lowering.references.mentioned.items():
            parents.setdefault(parent, node.span)
    is_wrong |= not agree_with_given(draft, child.name, parents)
    if is_wrong:
        # The rows that are right are still checked, but what they lack may be in the wrong ones.
        draft.excused.add(declared_name(child.name))
    is_discrete = all(
        v.states or v.kind in ("count", "real") for v in map(draft.scope.variable, parents)
    )
    return rules if is_discrete and child.name not in draft.conditionals else None


def _lower_block(
    draft: Draft, child: Variable, block: ast.TableBlock, lowering: Lowering, *, is_alone: bool
) -> list[Rule]:
    if child.kind == "text":
        from bayesdsl.checker.text_tables import text_table

        draft.conditionals[child.name] = text_table(lowering, child, block)
        return []
    layout = layout_of(lowering, child, block)
    if (
        is_alone
        and _has_stated_parents(draft, layout)
        and (table := plain_table(layout, block.text))
    ):
        draft.conditionals[child.name] = table
        return []
    return table_rules(lowering, layout, block)


def _has_stated_parents(draft: Draft, layout: Layout) -> bool:
    return set(draft.stated_parents.get(layout.child.name, ())) <= {p.name for p in layout.parents}


def agree_with_given(draft: Draft, name: str, parents: dict[str, Span]) -> bool:
    """Records the parents of a table. Where `given` stands, the rows may name no others."""
    stated = draft.stated_parents.get(declared_name(name))
    is_general = not isinstance(name, Step)
    draft.parents[name] = {**stated, **parents} if stated and is_general else parents
    if stated is None:
        return True
    seen_as: Callable[[str], str] = str if is_general else declared_name
    strangers = [p for p in parents if seen_as(p) not in set(map(seen_as, stated)) and p != name]
    for parent in strangers:
        child, everyone = (
            spell_variable(declared_name(name)),
            map(spell_variable, [*stated, parent]),
        )
        message = f"{spell_variable(parent)} is not among the parents stated for {child}"
        related = (
            Related(next(iter(stated.values())).to(list(stated.values())[-1]), "its parents"),
        )
        hint = f"if it is one, write  given {', '.join(everyone)}"
        draft.report.add(Diagnostic("unknown-parent", message, parents[parent], hint, related))
    return not strangers


def _build(
    draft: Draft, name: str, rules: list[Rule], statements: list[ast.Row | ast.TableBlock]
) -> list[Overlap]:
    parents = list(map(draft.scope.variable, draft.parents[name]))
    child, kept = draft.scope.variable(name), None
    builder: TableBuilder | None
    if child.states and all(parent.states for parent in parents):
        builder = TableBuilder(child, parents, rules)
    else:
        builder, kept = _numeric_builder(draft, child, parents, rules, statements)
    if builder is None:
        assert kept is not None
        draft.conditionals[name] = kept.deferred(parents, None)
        return []
    with draft.report.attempt(statements[0].head.span):
        if conditional := builder.build():
            draft.conditionals[name] = kept.deferred(parents, conditional) if kept else conditional
        elif builder.gap and declared_name(name) not in draft.excused:
            draft.gaps[name] = builder.gap.diagnostic(statements)
    for mistake in builder.mistakes.values():
        draft.report.add(mistake._replace(span=mistake.span or statements[0].head.span))
    return list(builder.overlaps.values())


def _numeric_builder(
    draft: Draft,
    child: Variable,
    parents: list[Variable],
    rules: list[Rule],
    statements: list[ast.Row | ast.TableBlock],
) -> tuple[TableBuilder | None, KeptRules | None]:
    """For a table with reals or counts. The rules are kept where it waits for a count's states."""
    from bayesdsl.checker.count_tables import KeptRules, has_counts, trial_builder

    is_mixed = has_counts(parents) and _is_among_reals(draft, child.name)
    from bayesdsl.checker.hybrid_tables import HybridBuilder, needs_laws

    if is_mixed or needs_laws(child, parents, rules):
        return HybridBuilder(child, parents, rules, draft.scope), None
    if not has_counts([child, *parents]):
        return TableBuilder(child, parents, rules), None
    kept = KeptRules(child, rules, statements)
    return trial_builder(draft, kept, parents), kept


def _is_among_reals(draft: Draft, name: str) -> bool:
    """Whether it descends from a real, or is a real with children."""
    scope = draft.scope
    if scope.variable(name).kind == "real" and any(name in each for each in draft.parents.values()):
        return True
    above = reachable(draft.parents[name], lambda each: draft.parents.get(each, ()))
    return any(scope.variable(each).kind == "real" for each in above)


def _chance_of_condition(draft: Draft, overlap: Overlap) -> Number | None:
    from bayesdsl.inference.enumeration import enumerate_joint

    network = plain_network(draft)
    if not overlap.total_and_part or overlap.total_and_part[2].variable not in network.variables:
        return None
    try:
        return enumerate_joint(Question(network, (overlap.total_and_part[2],)))[0]
    except (BayesError, KeyError):
        return None
