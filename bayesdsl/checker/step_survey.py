"""Tells from the text alone which sequences are recurrences, and whose steps differ."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from bayesdsl.checker.rows import subject_of
from bayesdsl.model.network import reachable
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import drawn_rows

URN = "without_replacement"


class Definition(NamedTuple):
    """A formula, a draw or a row of a sequence. `subject` is the step that it defines."""

    subject: ast.Indexed
    statement: ast.Declaration | ast.Row | ast.TableBlock

    @property
    def formula(self) -> ast.Expression | None:
        return self.statement.formula if isinstance(self.statement, ast.Declaration) else None

    @property
    def gives_states(self) -> bool:
        return bool(self.formula or getattr(self.statement, "is_drawn", False))

    @property
    def urn(self) -> ast.Call | None:
        value = self.statement.value if isinstance(self.statement, ast.Row) else None
        return value if isinstance(value, ast.Call) and value.name.text.lower() == URN else None


class StepSurvey:
    """`uses` has the names that the definitions of each sequence mention."""

    def __init__(self, statements: Sequence[ast.Statement], lists: Collection[str]) -> None:
        self._lists = lists
        self.definitions: dict[str, list[Definition]] = {}
        for statement in statements:
            for definition in definitions_of(statement):
                self.definitions.setdefault(definition.subject.name.text, []).append(definition)
        self.declared: set[str] = set()
        """The names that a `var` line gives their states."""
        self.uses: dict[str, set[str]] = {}
        self.recurrences: set[str] = set()
        self.varying: set[str] = set()
        if self.definitions:
            self._survey(statements)

    def _survey(self, statements: Sequence[ast.Statement]) -> None:
        lets = {each.name.text: each for each in statements if isinstance(each, ast.Let)}
        self._lets, self._labels, self._variables = set(lets), set[str](), set[str]()
        self._has_files = any(
            isinstance(each, ast.Command) and each.keyword != "assume" for each in statements
        )
        for each in statements:
            if isinstance(each, ast.Declaration):
                names = [ast.name_of(n).text for n in each.names]
                self._variables.update(names)
                self.declared.update(() if each.formula or each.distribution else names)
                self._labels.update(labels_in(each.domain or each.distribution))
        within = {name: set(ast.names_in(let.value)) for name, let in lets.items()}
        for name, definitions in self.definitions.items():
            named = (n for each in definitions for part in _parts(each) for n in ast.names_in(part))
            self.uses[name] = reachable(named, lambda let: within.get(let, ()))
        self._formulas = {
            name
            for name, definitions in self.definitions.items()
            if name not in self.declared and any(each.gives_states for each in definitions)
        }
        for name, definitions in self.definitions.items():
            has_formula = any(each.formula for each in definitions)
            is_partial = (
                definitions[1:] or not self._counter(definitions[0]) or name in self.declared
            )
            if (has_formula and is_partial) or name in self.behind(name, self._formulas):
                self.recurrences.add(name)
        self.vary(
            name
            for name, definitions in self.definitions.items()
            if any(each.urn or self._counts_steps(each) for each in definitions)
        )

    def vary(self, names: Iterable[str]) -> None:
        """The steps of these sequences differ, and so do those of all that use them."""
        self.varying |= reachable(names, lambda n: (s for s in self.uses if n in self.uses[s]))

    def behind(self, name: str, among: Iterable[str]) -> set[str]:
        """What a sequence uses, directly or by way of sequences `among` these."""
        allowed = set(among)
        return reachable(self.uses[name] & allowed, lambda each: self.uses[each] & allowed)

    def group(self, name: str) -> list[str]:
        """The sequences whose states must be found together with those of this one."""
        among = self.uses if name in self.varying else self._formulas
        others = self.behind(name, among) & self._formulas
        return [name, *sorted(n for n in others - {name} if name in self.behind(n, among))]

    def _counter(self, definition: Definition) -> str | None:
        names = ast.names_in(definition.subject.position)
        return next((name for name in names if name not in self._lets), None)

    def _counts_steps(self, definition: Definition) -> bool:
        """Whether the index stands anywhere but in `x[t]` or `x[t-1]`, and is no state there."""
        counter = self._counter(definition)
        if counter is None or counter in self._variables or definition.subject.position is None:
            return False
        if (
            isinstance(block := definition.statement, ast.TableBlock)
            and counter not in self._labels
        ):
            cells, word = re.sub(r"#.*|\[[^]]*\]|\"[^\"]*\"", "", block.text), re.escape(counter)
            if re.search(rf"[-+*/^(] *{word}\b|\b{word} *[-+*/^)]", cells):
                return True
        nodes = [node for part in _parts(definition) for node in ast.walk(part)]
        harmless: list[object] = []
        for node in nodes:
            match node:
                case ast.Indexed(_, name, position) if name.text not in self._lists:
                    ends = position[1:3] if isinstance(position, ast.Interval) else (position,)
                    bases = [_base(end) for end in ends]
                    moves = all(isinstance(b, ast.Name) and b.text == counter for b in bases)
                    harmless += [name, *bases] if moves else [name]
                case ast.Call(_, name) | ast.Pair(_, name) if isinstance(name, ast.Name):
                    harmless.append(name)
                case ast.Comparison(_, ("=" | "!=" | "in" | "not in",), sides) if (
                    counter in self._labels or self._has_files
                ) and not any(isinstance(side, ast.Numeral) for side in sides):
                    harmless += [*sides, *getattr(sides[1], "items", ())]
                case ast.Enclosed(_, "{", items) if counter in self._labels:
                    harmless += items
        places = set(map(id, harmless))
        return any(
            isinstance(node, ast.Name) and node.text == counter and id(node) not in places
            for node in nodes
        )


def definitions_of(statement: ast.Statement) -> Iterator[Definition]:
    found: list[tuple[ast.Expression, ast.Declaration | ast.Row | ast.TableBlock]]
    if isinstance(statement, (ast.Row, ast.TableBlock)):
        found = [(subject_of(statement.head), statement)]
    elif isinstance(statement, ast.Declaration) and statement.formula:
        found = [(name, statement) for name in statement.names]
    else:
        found = [(subject_of(row.head), row) for row in drawn_rows(statement)]
    for subject, part in found:
        if isinstance(subject, ast.Indexed) and not isinstance(
            subject.position, ast.Interval | ast.Indices | None
        ):
            yield Definition(subject, part)


def _parts(definition: Definition) -> list[ast.Expression]:
    statement = definition.statement
    if isinstance(statement, ast.Declaration):
        return [statement.formula] if statement.formula else []
    sides = [statement.value, *statement.where] if isinstance(statement, ast.Row) else []
    subject = statement.head.arguments[0]
    compared = subject.operands[1:] if isinstance(subject, ast.Comparison) else ()
    named = [subject] if any(map(list, map(ast.names_in, compared))) else []
    return [*statement.head.given, *sides, *named]


def _base(position: ast.Expression | None) -> ast.Expression | None:
    """The `t` of `t-1`."""
    if isinstance(position, ast.Arithmetic) and position.operators in (("-",), ("+",)):
        return position.operands[0]
    return position


def labels_in(node: ast.Expression | ast.Statement | None) -> Iterator[str]:
    for each in ast.walk(node) if node else ():
        if isinstance(each, ast.Enclosed) and each.bracket == "{":
            keys = (item.key if isinstance(item, ast.Pair) else item for item in each.items)
            yield from (key.text for key in keys if isinstance(key, ast.Name | ast.String))
