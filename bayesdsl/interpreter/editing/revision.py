"""Works out which earlier definitions the new ones take the place of."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial

from bayesdsl.checker.definitions import expanded_row
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.rows import child_of, subject_of
from bayesdsl.diagnostics import BayesError, Span, error
from bayesdsl.interpreter.editing.claims import (
    Written,
    child_named,
    claims_of,
    claims_under,
    fit_together,
)
from bayesdsl.interpreter.editing.plate_rows import has_index_sets, index_form, row_form
from bayesdsl.interpreter.editing.sources import rewritten
from bayesdsl.interpreter.editing.statements import (
    declaration_text,
    defined_names,
    gives_only_states,
    is_drawn,
    quote,
    restated_by,
    sides_of,
    step_of,
    subject_name,
    table_text,
)
from bayesdsl.model.names import spell_name
from bayesdsl.model.references import declared_name
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text, list_text
from bayesdsl.syntax.rewriting import drawn_rows


class Revision:
    """An edit of a list of definitions. A replacement stands where the old definition stood."""

    def __init__(self, program: Program) -> None:
        self.program, self._scope = program, program.scope
        self._claims = cache(partial(claims_of, program.scope))
        self.added: list[ast.Statement] = []
        self._losers: dict[Span, ast.Statement] = {}
        self._gone: set[Span] = set()
        self._cuts: dict[Span, set[Span]] = {}
        """The names that a `var` loses, and the lines that a `table` loses."""
        self._successors: dict[Span | None, list[ast.Statement]] = {}

    def definitions(self) -> list[ast.Statement]:
        touched = {*self._gone, *self._cuts, *self._successors}
        starts = {span.start for span in touched if span}
        if not starts:
            return [*self.program.definitions, *self._successors.get(None, ())]
        result: list[ast.Statement] = []
        for old in self.program.definitions:
            if old.span.start not in starts or old.span not in touched:
                result.append(old)
            else:
                result += [*self._rest_of(old), *self._successors.get(old.span, ())]
        return result + self._successors.get(None, [])

    def losses(self, but: Collection[str] = ()) -> Iterator[str]:
        """Quotes all that is removed, except what `withdraw` took and the statements in `but`."""
        for span, old in self._losers.items():
            if span in self._gone:
                yield from [quote(old)] * (span.text not in but)
            elif isinstance(old, ast.Declaration):
                yield declaration_text(old, self._cuts_of(old), within=True)
            else:
                yield from (f"{cut.text}  in  {quote(old)}" for cut in self._cuts_of(old))

    def withdraw(self, statements: Iterable[ast.Statement]) -> None:
        self._gone.update(statement.span for statement in statements)

    def add(self, statements: Sequence[ast.Statement], place: Span | None = None) -> None:
        """Adds statements, at `place` if it is given, and removes those that they replace."""
        declared = {name.text for statement in statements for name in defined_names(statement)}
        self._clear_tables(declared, statements)
        for statement in statements:
            if isinstance(statement, Written):
                found = self._make_way_for_rows(statement, declared)
            elif isinstance(statement, ast.Command) and statement.keyword == "assume":
                found = self._make_way_for_facts(statement)
            elif isinstance(statement, ast.Command):
                found = self._make_way_for_command(statement)
            elif (step := step_of(statement)) and self._has_steps(step, statement):
                found = self._make_way_for_step(step)
            elif rows := drawn_rows(statement):
                found = [place for row in rows for place in self._make_way_for_draw(row)]
            else:
                found = self._make_way_for_names(statement)
            self._successors.setdefault(place or next(iter(found), None), []).append(statement)
        self.added += statements

    def drop(self, node: ast.Name | ast.Call) -> None:
        """Removes a name, all the rows of `P(x)`, or those of one case `P(x | condition)`."""
        if isinstance(node, ast.Name):
            if not self._scope.defines(node.text) and node.text not in self._scope.places:
                raise self._scope.unknown_variable(node.text, node.span)
            found = [*self._undefine([node.text]), *map(self._remove, self._rows_under(node.text))]
            found += self._remove_facts(lambda fact: node.text in ast.names_in(fact))
        elif found := self._remove_facts(lambda fact: expression_text(node) in sides_of(fact)):
            return
        elif node.name.text not in ("P", "U"):
            pass
        elif subject_name(node) in self._scope.plates:
            found = list(map(self._remove, self._plate_rows(node, None if node.given else 1)))
        elif node.given:
            found = [
                self._remove(row, claim.span)
                for row in self._rows(child_of(Lowering(self._scope), node).name)
                for claim in claims_under(self._scope, node, self._claims(row))
            ]
        else:
            found = list(map(self._remove, self._rows(child_of(Lowering(self._scope), node).name)))
        if not found:
            message = f"nothing that was typed or loaded defines {expression_text(node)}"
            raise error("nothing-to-remove", message, node.span)

    def _rows(self, table: str) -> list[Written]:
        found = self.program.draft.statements.get(table, ())
        return [s for s in found if isinstance(s, Written) and s.span not in self._gone]

    def _rows_under(self, name: str) -> list[Written]:
        """Lists the rows of a variable, or of all the steps of a sequence."""
        if name in self._scope.plates:
            rows = (row for old in self.program.definitions for row in drawn_rows(old) or (old,))
            found = (r for r in rows if isinstance(r, Written) and subject_name(r.head) == name)
            return [row for row in found if row.span not in self._gone]
        tables = self.program.draft.statements if name in self._scope.sequences else [name]
        owned = (table for table in tables if declared_name(table) == name)
        return [row for table in owned for row in self._rows(table)]

    def _plate_rows(self, like: ast.Call | Written, parts: int | None = None) -> list[Written]:
        """Lists the rows of a plate that agree with this one in the first parts of their form."""
        head, form = like if isinstance(like, ast.Call) else like.head, row_form(self._scope, like)
        rows = self._rows_under(subject_name(head))
        return [row for row in rows if row_form(self._scope, row)[:parts] == form[:parts]]

    def _clear_tables(self, declared: set[str], statements: Sequence[ast.Statement]) -> None:
        """Removes the old rows of each variable that the new text both declares and gives rows.

        A file or cell that is run again leaves the rows that were added to it, if they still fit.
        """
        tables: dict[str, list[Written]] = {}
        for statement in statements:
            if (
                isinstance(statement, Written)
                and (name := subject_name(statement.head)) in declared
            ):
                tables.setdefault(name, []).append(statement)
        for name, new in tables.items():
            if rows := self._rows_under(name):
                is_rerun = name in self._definers and self._definers[name].span in self._gone
                if not (is_rerun and fit_together(self._scope, [*rows, *new])):
                    for row in rows:
                        self._remove(row)

    def _make_way_for_rows(self, new: Written, declared: set[str]) -> list[Span]:
        if not self._rows_under(subject_name(new.head)):
            return []
        if subject_name(new.head) in self._scope.plates:
            same_members = self._plate_rows(new, 1)
            is_whole = isinstance(new, ast.TableBlock) or any(map(is_drawn, same_members))
            return list(map(self._remove, same_members if is_whole else self._plate_rows(new)))
        with suppress(BayesError, RecursionError):
            new = expanded_row(self._scope, new)
        rows = self._rows(child_named(self._scope, new.head) or "")
        if any(map(is_drawn, rows)) and subject_name(new.head) not in self._definers:
            return self._keep_states_of(subject_name(new.head), rows[0])
        if isinstance(new, ast.TableBlock):
            if not fit_together(self._scope, [*rows, new]):
                for row in rows:
                    self._remove(row)
            return []
        # A row with new names stays below their definitions, where a reader expects it.
        names = {
            name for name in ast.names_in(new) if name in declared or name in self._scope.places
        }
        places = [
            (self._remove(row, old.span), names.issubset(ast.names_in(row)))
            for claim in claims_of(self._scope, new)
            for row in rows
            for old in self._claims(row)
            if claim.restates(old)
        ]
        return [place for place, is_fitting in places if is_fitting]

    def _keep_states_of(self, name: str, drawn: Written) -> list[Span]:
        """Puts a `var` line in the place of the `~` that gave the states, for rows to follow."""
        from bayesdsl.formats.bayes import with_states

        variable = self._scope.declared(name)
        if variable is None or variable.is_open:
            return []
        head = f"var {spell_name(name)}{'[]' * (name in self._scope.sequences)}"
        text, workspace = with_states(head, variable), self.program.inputs.workspace
        [line] = rewritten(drawn.span, text, workspace)
        self._successors.setdefault(self._remove(drawn), []).append(line)
        self._definers[name] = line
        return []

    def _make_way_for_draw(self, new: ast.Row) -> list[Span]:
        """A `~` replaces the rows of its table. A `var` line that only gives the states stays."""
        name, table = subject_name(new.head), child_named(self._scope, new.head)
        old = self._definers.get(name)
        if name in self._scope.plates and (same := self._plate_rows(new, 1)):
            return list(map(self._remove, same))
        if name in self._scope.plates and not has_index_sets(new.head.arguments[0]):
            return []
        if table is None or (old and not gives_only_states(old)):
            return [*self._undefine([name]), *map(self._remove, self._rows_under(name))]
        return list(map(self._remove, self._rows(table)))

    def _has_steps(self, step: ast.Indexed, new: ast.Statement) -> bool:
        """Whether this adds to a sequence that is, or thereby becomes, a recurrence."""
        olds = [s for s in self._declarations(step.name.text) if step_of(s) or s.domain]
        is_formula = any(getattr(each, "formula", None) for each in (new, *olds))
        has_number = isinstance(step.position, ast.Numeral)
        return step.name.text in self._scope.sequences and is_formula and bool(olds or has_number)

    def _make_way_for_step(self, step: ast.Indexed) -> list[Span]:
        """`var x[1] = ...` replaces only what defines that step, and `var x[t] = ...` the rest."""

        def key(node: ast.Expression | None) -> object:
            position = getattr(node, "position", None)
            return node and (position.digits if isinstance(position, ast.Numeral) else "t")

        name = step.name.text
        formulas = [
            s for s in self._declarations(name) if s.formula and key(step_of(s)) == key(step)
        ]
        rows = [row for row in self._rows_under(name) if key(subject_of(row.head)) == key(step)]
        olds: list[ast.Statement] = [*formulas, *rows]
        return list(map(self._remove, olds))

    def _declarations(self, name: str) -> list[ast.Declaration]:
        olds = (old for old in self.program.definitions if isinstance(old, ast.Declaration))
        return [old for old in olds if any(each.text == name for each in defined_names(old))]

    def _make_way_for_names(self, new: ast.Statement) -> list[Span]:
        names = [name.text for name in defined_names(new)]
        if isinstance(new, ast.Declaration) and new.formula and names[0] in self._scope.plates:
            return self._make_way_for_plate_formula(new, new.names[0])
        if isinstance(new, ast.Declaration):
            # Rows go with a change of role, and a utility's formula takes their place.
            is_formula = new.keyword == "utility" and new.formula
            for name in names:
                if is_formula or self._scope.keyword_of(name) != new.keyword:
                    for row in self._rows_under(name):
                        self._remove(row)
        rows = [] if gives_only_states(new) else [r for n in names for r in self._rows_under(n)]
        return [*self._undefine(names), *map(self._remove, filter(is_drawn, rows))]

    def _make_way_for_plate_formula(self, new: ast.Declaration, node: ast.Expression) -> list[Span]:
        """A formula replaces that for the same members, and with sets of its own the old sets."""
        name, form = defined_names(new)[0].text, index_form(self._scope, node)
        return [
            self._remove(old, ast.name_of(other).span)
            for old in self.program.definitions
            if isinstance(old, ast.Declaration)
            for other in old.names
            if ast.name_of(other).text == name
            if index_form(self._scope, other) == form
            or (has_index_sets(node) and has_index_sets(other))
        ]

    def _make_way_for_facts(self, new: ast.Command) -> list[Span]:
        """Facts add up, but a number for the same thing replaces an old fact, or a row."""
        restated = set(map(restated_by, new.arguments)) - {None}
        self._remove_facts(lambda fact: restated_by(fact) in restated)
        for old in self.program.definitions:
            if isinstance(old, ast.Row) and (expression_text(old.head), "=") in restated:
                self._remove(old)
        return []

    def _remove_facts(self, is_meant: Callable[[ast.Expression], bool]) -> list[Span]:
        commands = (old for old in self.program.definitions if isinstance(old, ast.Command))
        facts = ((old, f) for old in commands if old.keyword == "assume" for f in old.arguments)
        return [self._remove(old, fact.span) for old, fact in facts if is_meant(fact)]

    def _make_way_for_command(self, new: ast.Command) -> list[Span]:
        """Removes each `learn` of the same method or file, or an `import` that gets options.

        An update takes the place only of one from the same file.
        """
        is_update = any(
            o.name.text == "update" and o.value.span.text == "true" for o in new.options
        )

        def traits(command: ast.Command) -> set[str]:
            values = (clause.value for clause in command.clauses)
            return {
                *[list_text(command.arguments)] * (not is_update),
                *map(expression_text, values),
            }

        return [
            self._remove(old)
            for old in self.program.definitions
            if isinstance(old, ast.Command) and old.keyword == new.keyword
            if old.span not in self._gone and traits(old) & traits(new)
            if new.keyword == "learn" or new.options or old.options
            if not is_update or any(option.name.text == "update" for option in old.options)
        ]

    @cached_property
    def _definers(self) -> dict[str, ast.Statement]:
        olds = (old for old in self.program.definitions if not drawn_rows(old))
        return {name.text: old for old in olds for name in defined_names(old)}

    def _undefine(self, names: Iterable[str]) -> list[Span]:
        places = self._scope.places
        known = [name for name in names if name in places and name in self._definers]
        found = []
        for name in known:
            if name in self._scope.sequences:
                olds = (old for old in self._declarations(name) if not old.distribution)
                spans = ((o, n.span) for o in olds for n in defined_names(o) if n.text == name)
                found += [self._remove(old, span) for old, span in spans]
            else:
                found.append(self._remove(self._definers[name], places[name]))
        return found

    def _remove(self, old: ast.Statement, part: Span | None = None) -> Span:
        if old.span in self._gone:
            return old.span
        if isinstance(old, ast.Row) and old.is_drawn:
            part, place = old.head.span, old.span
            old = next((each for each in self.program.definitions if each.span == place), old)
        cuts = self._cuts.setdefault(old.span, set())
        cuts.add(part or old.span)
        parts = (
            self._claims(old) if part and isinstance(old, ast.TableBlock) else defined_names(old)
        )
        if old.span in cuts or len(cuts) == len(getattr(old, "arguments", parts)):
            self._gone.add(old.span)
        self._losers[old.span] = old
        return old.span

    def _rest_of(self, old: ast.Statement) -> list[ast.Statement]:
        if old.span in self._gone or old.span not in self._cuts:
            return [old] * (old.span not in self._gone)
        cuts = self._cuts_of(old)
        if isinstance(old, ast.Declaration):
            text = declaration_text(old, cuts, within=False)
        elif isinstance(old, ast.Command):
            text = f"assume {list_text(fact for fact in old.arguments if fact.span not in cuts)}"
        else:
            text = table_text(old.span, cuts)
        return rewritten(old.span, text, self.program.inputs.workspace)

    def _cuts_of(self, old: ast.Statement) -> list[Span]:
        return sorted(self._cuts[old.span], key=lambda cut: cut.start)
