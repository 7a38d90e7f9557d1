"""What a command can see while it is being checked, before anything runs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from fractions import Fraction
from pathlib import Path

from bayesdsl.checker.clauses import clause_values, truth_of
from bayesdsl.checker.expression_messages import misplaced_had
from bayesdsl.checker.expressions import Lowering
from bayesdsl.checker.query_kinds import COUNTERFACTUAL_COMMANDS
from bayesdsl.checker.references import Counter
from bayesdsl.checker.report import Report
from bayesdsl.diagnostics import Diagnostic, Span, error, located_at
from bayesdsl.model.numbers import number_label
from bayesdsl.model.references import declared_name
from bayesdsl.runtime.observations import Observations
from bayesdsl.runtime.program import Program
from bayesdsl.syntax import ast
from bayesdsl.syntax.rewriting import needs_expansion


class Context:
    """One for each command. The model may be wrong at this point, so rely on `scope` alone."""

    def __init__(
        self, command: ast.Command, program: Program, observations: Observations, report: Report
    ) -> None:
        self.program, self.scope = program, program.scope
        if self.scope.needs_expansion or needs_expansion(command):
            from bayesdsl.checker.expansion import Expander

            command = Expander(Lowering(self.scope)).command(command)
        may_have_had = "had" in command.span.text or self.scope.functions
        had = ast.had_in(command) if may_have_had else None
        if had and command.keyword not in COUNTERFACTUAL_COMMANDS:
            raise misplaced_had(had.span)
        self.command = command
        self.observations = observations
        """Those in force at this command. `observe` and `forget` change them."""
        self._report = report
        self._lowerings: list[Lowering] = []
        self._needs_whole_model = False

    def lowering(self, counter: Counter | None = None, *, solves_chains: bool = False) -> Lowering:
        """In a session, the variables that it finds need their tables when the command runs."""
        self._lowerings.append(Lowering(self.scope, counter))
        self._lowerings[-1].solves_chains = solves_chains
        return self._lowerings[-1]

    def need_whole_model(self) -> None:
        self._needs_whole_model = True

    @property
    def needed(self) -> set[str]:
        """The declared names whose tables the command uses."""
        if self._needs_whole_model:
            return set(self.scope.declared_names)
        names = (name for each in self._lowerings for name in each.references.mentioned)
        return set(map(declared_name, names))

    def warn(self, code: str, message: str, span: Span, hint: str | None = None) -> None:
        self._report.add(Diagnostic(code, message, span, hint, severity="warning"))

    def notify(self, notice: Diagnostic) -> None:
        self._report.add(notice)

    def argument(self, example: str) -> ast.Expression:
        """The command's only argument."""
        command = self.command
        if len(command.arguments) != 1:
            message = f"{command.keyword} takes one item"
            raise error("arguments", message, command.span, f"write it like  {example}")
        return command.arguments[0]

    def clauses(self, *words: str, options: Collection[str] = ()) -> dict[str, ast.Expression]:
        """The values after these words (`into`, `on`, `from`) and options. Refuses all others."""
        return clause_values(self.command, words, options)

    def whole_number(self, node: ast.Expression, least: int = 0, most: int = 2**63 - 1) -> int:
        value = Lowering(self.scope).constant(node)
        if not isinstance(value, Fraction) or value.denominator != 1 or value < least:
            message = f"a whole number from {least:,} up is needed, not {number_label(value)}"
            raise error("bad-option", message, node.span)
        if value > most:
            raise error("too-large", f"this number may be {most:,} at most", node.span)
        return int(value)

    def truth(self, node: ast.Expression) -> bool:
        return truth_of(node)

    def seed(self, node: ast.Expression | None) -> int:
        """With none given, a new one, short enough to be shown and typed again."""
        from random import SystemRandom

        return SystemRandom().randrange(10**9) if node is None else self.whole_number(node)

    def input(self, node: ast.Expression) -> Path:
        with located_at(node.span):
            return self.program.inputs.workspace.readable(
                Lowering(self.scope).string(node), node.span
            )

    def output(self, node: ast.Expression, endings: Collection[str]) -> Callable[[], Path]:
        """Call the result just before writing: by then, all that the program reads is known."""
        name, workspace = Lowering(self.scope).string(node), self.program.inputs.workspace
        home = workspace.homes.get(node.span.source)

        def path() -> Path:
            with located_at(node.span):
                return workspace.files.writable(name, endings, home and home.parent)

        path()
        return path
