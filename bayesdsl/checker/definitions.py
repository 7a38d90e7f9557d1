"""Turns the definitions of a program into plain ones, with no function, list, `for` or plate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from bayesdsl.checker.declarations import Declarations, Parameter
from bayesdsl.checker.draft import Draft
from bayesdsl.checker.expansion import OUTSIDE, Expander, Frame, calls_itself
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.fixed_values import MAX_PARTS, too_many_parts
from bayesdsl.checker.indices import index_label
from bayesdsl.checker.plates import (
    Indices,
    Position,
    Subject,
    axes_of,
    check_names,
    is_bare,
    most_specific,
    subject_of,
)
from bayesdsl.checker.report import AlreadyReported
from bayesdsl.checker.scope import Function, Scope
from bayesdsl.checker.step_survey import labels_in
from bayesdsl.checker.step_zero import with_steps_zero
from bayesdsl.diagnostics import BayesError, error
from bayesdsl.model.names import spell_name
from bayesdsl.model.numbers import label_value
from bayesdsl.model.validation import check_distinct, defined_twice
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import is_collection, needs_expansion, replaced

ColumnReader = Callable[[ast.Let, Scope], ast.Enclosed]
_Written = ast.Declaration | ast.Row | ast.TableBlock


def expanded_row(scope: Scope, row: ast.Row | ast.TableBlock) -> ast.Row | ast.TableBlock:
    """For a row that is about one variable."""
    if scope.needs_expansion or needs_expansion(row):
        return next(_row(row, Expander(Lowering(scope)), OUTSIDE))
    return row


def plain_definitions(
    draft: Draft,
    definitions: Sequence[ast.Statement],
    parameters: Mapping[str, Parameter],
    read_column: ColumnReader,
    imported: Iterable[str],
    times: set[str],
) -> Sequence[ast.Statement]:
    """Also gives the draft's scope the functions, lists and plates, for the sake of commands."""
    early = Draft(draft.report)
    lets = _Lets(early, definitions, parameters, read_column, imported, times)
    draft.expanded = list(_Expansion(early, definitions, lets.plain).statements())
    with draft.report.attempt(None):
        draft.expanded = list(with_steps_zero(early.scope, draft.expanded))
    scope, known = draft.scope, early.scope
    scope.functions, scope.lists, scope.plates = known.functions, known.lists, known.plates
    scope.fixed_lets = known.fixed_lets
    scope.broken.update(known.broken - lets.plain.keys())
    scope.places.update(
        (n, known.places[n]) for n in (*scope.functions, *scope.lists, *scope.plates)
    )
    draft.excused.update(early.excused)
    # The declarations will report these as defined twice, after which no use is a mistake.
    declared = (node for each in draft.expanded for node in getattr(each, "names", ()))
    scope.broken.update(scope.places.keys() & {ast.name_of(node).text for node in declared})
    return draft.expanded


class _Lets(Declarations):
    """Resolves the `let`s ahead of all else, in a scope that knows variables by name only."""

    def __init__(
        self,
        draft: Draft,
        definitions: Sequence[ast.Statement],
        parameters: Mapping[str, Parameter],
        read_column: ColumnReader,
        imported: Iterable[str],
        times: set[str],
    ) -> None:
        lets = [each for each in definitions if isinstance(each, ast.Let | ast.Broken)]
        super().__init__(draft, lets, parameters)
        self._read_column, self._times = read_column, times
        self.plain: dict[str, ast.Let] = {}
        """Those of numbers and strings, expanded."""
        for statement in definitions:
            for node in statement.names if isinstance(statement, ast.Declaration) else ():
                name = ast.name_of(node)
                draft.scope.places.setdefault(name.text, name.span)
        for text in imported:
            draft.scope.places.setdefault(text, definitions[0].span)
        self.resolve_plain()

    def _resolve(
        self, name: str, statement: ast.Declaration | ast.Let, node: ast.Name | ast.Indexed
    ) -> None:
        assert isinstance(statement, ast.Let)
        scope, expander = self._scope, Expander(Lowering(self._scope))
        if statement.parameters or name in self._times:
            scope.functions[name] = self._function(statement)
        elif statement.is_column:
            scope.lists[name] = self._read_column(statement, scope)
        elif is_collection(value := expander.collection(statement.value)):
            scope.lists[name] = _checked_collection(expander, value)
        else:
            plain = statement._replace(value=value)
            try:
                super()._resolve(name, plain, node)
            except BayesError as failure:
                # It fails again once the variables are known, and the message is better then.
                raise AlreadyReported from failure
            finally:
                self.plain[name] = plain
        scope.fixed_lets.update(expander.fixed)
        if name in self._parameters and name not in scope.lets:
            message = f"{name} is no number and no string, so it cannot be set from outside"
            raise error("wrong-kind", message, node.span)

    def _function(self, let: ast.Let) -> Function:
        name, parameters = let.name.text, [parameter.text for parameter in let.parameters]
        if name == "P":
            raise error("misplaced", "P( ) is the probability", let.name.span, "use another name")
        check_distinct(parameters, lambda at: "this parameter", lambda at: let.parameters[at].span)
        size = 0
        for node in ast.walk(let.value):
            size += 1
            if isinstance(node, ast.Call) and (called := node.name.text) not in parameters:
                if called == name:
                    raise calls_itself(name, node.span)
                self._scope.defines(called)
                size += self._scope.functions.get(called, (let, 0))[1]
        if size > MAX_PARTS:
            raise too_many_parts(let.value.span)
        return Function(let, size)

    def _report_cycle(self, waiting: list[str], start: str) -> None:
        super()._report_cycle(waiting, start)
        for name in waiting:
            self.plain.pop(name, None)
        self._scope.broken.update(waiting)


def _checked_collection(expander: Expander, node: ast.Expression) -> ast.Expression:
    """A list has its ranges written out, and a set has no member twice."""
    if isinstance(node, ast.Enclosed) and node.bracket == "[":
        return ast.Enclosed(node.span, "[", tuple(expander.values(node) or ()))
    if isinstance(node, ast.Enclosed) and not any(
        isinstance(i, ast.Comparison) for i in node.items
    ):
        values = expander.values(node) or ()
        labels = list(map(index_label, values))
        check_distinct(labels, lambda _: "this member", lambda at: values[at].span)
    return node._replace(span=node.span)


class _Expansion:
    def __init__(
        self, draft: Draft, definitions: Sequence[ast.Statement], lets: Mapping[str, ast.Let]
    ) -> None:
        self._draft, self._scope = draft, draft.scope
        self._definitions, self._lets = [_with_step(draft.scope, d) for d in definitions], lets
        self._members: dict[int, tuple[Subject, dict[Indices, Frame]]] = {}
        """By the identity of the node that is the subject of a statement."""
        with_functions = definitions if draft.scope.functions else ()
        self._labels = {label for each in with_functions for label in labels_in(each)}
        self._declare_plates()
        self._share_out_members()

    def statements(self) -> Iterator[ast.Statement]:
        for statement in self._definitions:
            if isinstance(statement, ast.Let):
                plain = self._lets.get(statement.name.text)
                yield from [plain] if plain and plain.span == statement.span else []
                continue
            if isinstance(statement, ast.Command) and statement.keyword != "assume":
                yield statement
                continue
            expander = self._expander()
            with self._draft.report.attempt(statement.span) as attempt:
                yield from list(self._written_out(statement, expander))
            self._scope.fixed_lets.update(expander.fixed)
            if attempt.failed:
                self._excuse(statement)

    def _expander(self) -> Expander:
        return Expander(Lowering(self._scope))

    def _excuse(self, statement: ast.Statement) -> None:
        for node in _subjects(statement):
            name = ast.name_of(node).text
            self._draft.excused.update([name, *self._scope.members(name)])
            if isinstance(statement, ast.Declaration):
                self._scope.broken.add(name)
                self._scope.plates.pop(name, None)

    def _declare_plates(self) -> None:
        scope, declared = self._scope, dict[str, list[tuple[ast.Declaration, Subject]]]()
        for statement in self._definitions:
            for node in _subjects(statement):
                if isinstance(statement, ast.Declaration) and isinstance(node, ast.Indexed):
                    expander = self._expander()
                    with self._draft.report.attempt(node.span) as attempt:
                        subject = subject_of(scope, expander, node)
                        declared.setdefault(node.name.text, []).append((statement, subject))
                    scope.fixed_lets.update(expander.fixed)
                    scope.broken.update([node.name.text] * attempt.failed)
        while found := {
            name: axes
            for name, its in declared.items()
            if name not in scope.plates and (axes := axes_of(scope, its, self._expander))
        }:
            scope.plates.update(found)
        for name, [(_, subject), *_] in declared.items():
            with self._draft.report.attempt(subject.node.span) as attempt:
                self._check_plate(name, subject)
            if attempt.failed or name in scope.broken:
                scope.broken.add(name)
                scope.plates.pop(name, None)

    def _check_plate(self, name: str, subject: Subject) -> None:
        node, scope = subject.node, self._scope
        if name in scope.plates:
            if name in (*scope.lets, *scope.lists, *scope.functions):
                raise BayesError(defined_twice(name, node.name.span, scope.places[name]))
            subject._replace(
                positions=[Position(node, None, None) for _ in scope.plates[name]]
            ).members(scope, self._expander())
        elif subject.positions[1:]:
            letters = (p.name or "ijk"[at % 3] for at, p in enumerate(subject.positions))
            hint = (
                f"write it like  {spell_name(name)}[{', '.join(f'{n} in 1..4' for n in letters)}]"
            )
            message = "this does not say what values its indices take"
            raise error("bad-index", message, node.span, hint)

    def _share_out_members(self) -> None:
        """Where statements are about the same member, it goes to those that are about fewer."""
        scope, rivals = self._scope, dict[tuple[str, bool], list[int]]()
        for statement in self._definitions:
            for node in _subjects(statement):
                if isinstance(node, ast.Indexed) and node.name.text in scope.plates:
                    expander = self._expander()
                    self._members[id(node)] = Subject(node, ()), {}
                    with self._draft.report.attempt(statement.span) as attempt:
                        subject = subject_of(scope, expander, node)
                        check_names(scope, subject, statement)
                        self._members[id(node)] = subject, subject.members(scope, expander)
                        is_states = isinstance(statement, ast.Declaration) and is_bare(statement)
                        rivals.setdefault((subject.plate, is_states), []).append(id(node))
                    scope.fixed_lets.update(expander.fixed)
                    if attempt.failed:
                        self._excuse(statement)
        for keys in rivals.values():
            groups = most_specific([self._members[key][1] for key in keys])
            for key, members in zip(keys, list(groups), strict=True):
                self._members[key] = self._members[key][0], members
        self._defined = {
            (statement.keyword, subject.plate, labels)
            for statement in self._definitions
            if isinstance(statement, ast.Declaration) and not is_bare(statement)
            if not _may_be_true_or_false(statement.distribution)
            for subject, members in filter(None, map(self._members.get, map(id, statement.names)))
            for labels in members
        }

    def _written_out(self, statement: ast.Statement, expander: Expander) -> Iterator[ast.Statement]:
        if isinstance(statement, ast.Command):
            yield expander.command(statement)
        if not isinstance(statement, _Written):
            yield from [statement] if isinstance(statement, ast.Broken) else []
            return
        others = [node for node in _subjects(statement) if id(node) not in self._members]
        steps = (node.position for node in others if isinstance(node, ast.Indexed))
        names = (name for step in filter(None, steps) for name in ast.walk(step))
        letters = (name.text for name in names if isinstance(name, ast.Name))
        expander.indices = {n for n in letters if n not in self._scope.places} - self._labels
        if isinstance(statement, ast.Declaration):
            if kept := [n for n in others if ast.name_of(n).text not in self._scope.broken]:
                yield _declaration(statement._replace(names=tuple(kept)), expander, OUTSIDE)
        elif others or not _subjects(statement):
            yield from _row(statement, expander, OUTSIDE)
        for node in _subjects(statement):
            if id(node) not in self._members:
                continue
            subject, members = self._members[id(node)]
            with expander.passes(len(members) or 1, node.span):
                for labels, frame in members.items():
                    member = subject.member(labels, expander, frame)
                    if not isinstance(statement, ast.Declaration):
                        yield from _row(replaced(statement, [node], member), expander, frame)
                    elif _says_more(statement) or (
                        (statement.keyword, subject.plate, labels) not in self._defined
                    ):
                        own = self._from_the_start(statement, expander, frame)
                        yield _declaration(own._replace(names=(member,)), expander, frame)

    def _from_the_start(
        self, statement: ast.Declaration, expander: Expander, frame: Frame
    ) -> ast.Declaration:
        """The first of the decisions that are given `result[t-1]` has no such thing to know."""

        def exists(node: ast.Expression) -> bool:
            match node:
                case ast.Indexed(_, name, ast.Arithmetic(_, ("-",)) as index):
                    step = label_value(expander.label(expander.expand(index, frame), {}) or "")
                    start = "0" if name.text in self._with_step_zero else "1"
                    labels = self._scope.plates.get(name.text, [[start]])[0]
                    return step is None or any((label_value(s) or 0) <= step for s in labels)
            return True

        if statement.keyword != "decision" or not statement.parents:
            return statement
        return statement._replace(parents=tuple(filter(exists, statement.parents)))

    @cached_property
    def _with_step_zero(self) -> set[str]:
        subjects = (node for each in self._definitions for node in _subjects(each))
        steps = (node for node in subjects if isinstance(node, ast.Indexed))
        return {n.name.text for n in steps if getattr(n.position, "digits", "") == "0"}


def _with_step(scope: Scope, statement: ast.Statement) -> ast.Statement:
    """Reads `decision treat[1..3] given test[t]` as `decision treat[t in 1..3] given test[t]`."""
    if not isinstance(statement, ast.Declaration) or statement.keyword == "var":
        return statement
    indices = (node.position for node in ast.walk(statement) if isinstance(node, ast.Indexed))
    if "t" in scope.places or not any("t" in ast.names_in(index) for index in indices):
        return statement

    def named(node: ast.Name | ast.Indexed) -> ast.Name | ast.Indexed:
        if isinstance(node, ast.Name) or not isinstance(steps := node.position, ast.Interval):
            return node
        operands = ast.Name(steps.span, "t"), steps
        return node._replace(position=ast.Comparison(steps.span, ("in",), operands))

    return statement._replace(names=tuple(map(named, statement.names)))


def _says_more(statement: ast.Declaration) -> bool:
    """Whether it does more than name its variables."""
    return any(statement._replace(keyword="")[2:])


def _may_be_true_or_false(distribution: ast.Expression | None) -> bool:
    """`bernoulli` leaves a member true or false if a `var` line declares it so."""
    return isinstance(distribution, ast.Call) and distribution.name.text.lower() == "bernoulli"


def _subjects(statement: ast.Statement) -> Sequence[ast.Name | ast.Indexed]:
    """The variables that a statement declares, or gives a row."""
    if isinstance(statement, ast.Declaration):
        return statement.names
    if not isinstance(statement, ast.Row | ast.TableBlock):
        return ()
    nodes = (node for argument in statement.head.arguments[:1] for node in ast.walk(argument))
    return [node for node in nodes if isinstance(node, ast.Name | ast.Indexed)][:1]


def _declaration(statement: ast.Declaration, expander: Expander, frame: Frame) -> ast.Declaration:
    domain, formula, distribution = statement.domain, statement.formula, statement.distribution
    parents = statement.parents
    return statement._replace(
        domain=domain and _as_set(expander.collection(domain, frame), domain),
        formula=formula and expander.expand(formula, frame),
        parents=parents and tuple(expander.argument(each, frame, "show") for each in parents),
        distribution=distribution and expander.collection(distribution, frame),
        where=tuple(expander.expand(each, frame) for each in statement.where),
    )


def _as_set(node: ast.Expression, written: ast.Expression) -> ast.Expression:
    """A named list, or one made by `for`, can give the states of a variable."""
    match node:
        case ast.Enclosed(span, "[", items) if node[1:] != written[1:]:
            return ast.Enclosed(span, "{", items)
    return node


def _row(
    statement: ast.Row | ast.TableBlock, expander: Expander, frame: Frame
) -> Iterator[ast.Row | ast.TableBlock]:
    """Nothing for a member that a condition on its indices, such as `i > 1`, leaves out."""
    head = statement.head
    where = statement.where if isinstance(statement, ast.Row) else ()
    if frame is OUTSIDE:
        given, where = (tuple(map(expander.expand, each)) for each in (head.given, where))
    else:
        # Those on the indices alone come first, wherever they stand.
        tests = [node for node in (*where, *head.given) if _is_on_indices(node)]
        if expander.conditions(tests, frame) is None:
            return
        open_where, open_given = (expander.conditions(each, frame) for each in (where, head.given))
        if open_where is None or open_given is None:
            return
        given, where = tuple(open_given), tuple(open_where)
    arguments = tuple(expander.expand(each, frame) for each in head.arguments)
    head = ast.Call(expander.place(head.span, frame), head.name, arguments, given)
    if isinstance(statement, ast.TableBlock):
        yield statement._replace(head=head)
    else:
        value = expander.collection(statement.value, frame)
        yield statement._replace(head=head, value=value, where=where)


def _is_on_indices(node: ast.Expression) -> bool:
    return not any(isinstance(part, ast.Indexed) for part in ast.walk(node))
