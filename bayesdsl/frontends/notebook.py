"""`%load_ext bayesdsl`: the `%%bayes` and `%bayes` magics, which share one session."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from IPython import display as displays
from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)
from IPython.core.interactiveshell import ExecutionInfo
from IPython.core.magic import no_var_expand

from bayesdsl.api.session import Session
from bayesdsl.diagnostics import BayesError, Diagnostic, diagnostic_text, note
from bayesdsl.frontends.console import Console
from bayesdsl.frontends.repl.shell import Leave, Shell
from bayesdsl.interpreter.editing.sources import Excerpt
from bayesdsl.render.blocks import Line
from bayesdsl.render.html import notebook_html
from bayesdsl.render.terminal import coloured
from bayesdsl.results import Result
from bayesdsl.tooling.completion import completions

_show: Callable[..., object] = displays.display


class CellFailed(BayesError):
    """Stops "run all" as any exception does, but shows no Python traceback."""

    def _render_traceback_(self) -> list[str]:
        return [diagnostic_text(each, coloured) for each in self.diagnostics]


class _NotebookConsole(Console):
    """Shows output in a notebook. `held` collects the results of a line magic instead."""

    held: list[Result] | None = None

    def result(self, result: Result) -> None:
        if self.held is None:
            _show(result)
        else:
            self.held.append(result)

    def diagnostics(self, diagnostics: Iterable[Diagnostic]) -> None:
        for diagnostic in diagnostics:
            if diagnostic.severity == "note":
                text = diagnostic_text(diagnostic)
                page = notebook_html([Line(text, "aside")])
                _show({"text/plain": text, "text/html": page}, raw=True)
            else:
                super().diagnostics([diagnostic])


class _Magics:
    def __init__(self, lookup: Callable[[str], object]) -> None:
        self._console = _NotebookConsole()
        self.session = Session(folder=Path(), notify=self._console.diagnostic)
        self.session.in_notebook(lookup)
        self._shell = Shell(self.session, self._console)
        self._cell_id: str | None = None

    def remember_cell(self, info: ExecutionInfo) -> None:
        self._cell_id = getattr(info, "cell_id", None)

    @no_var_expand
    def bayes(self, line: str, cell: str | None = None) -> Result | Session | None:
        """Runs statements of the .bayes language, and the REPL's commands such as :help.

        %%bayes          the rest of the cell; run again, it replaces what it defined and observed
        x = %bayes TEXT  one line, whose result is its value
        s = %bayes       the bayesdsl.Session itself
        """
        if cell is not None:
            text = f"{line}\n{cell}"
            # Where a front end does not name its cells, the same text counts as the same cell.
            identity, self._cell_id = self._cell_id or text, None
            self._perform(Excerpt("<cell>", text, origin=f"cell {identity}"))
            return None
        if not line.strip():
            return self.session
        results = self._console.held = []
        try:
            self._perform(Excerpt("<line>", line))
            return results.pop() if results else None
        finally:
            self._console.held = None
            for result in results:
                _show(result)

    def _perform(self, entry: Excerpt) -> None:
        try:
            self._shell.perform(entry)
        except BayesError as failure:
            raise CellFailed(*failure.diagnostics) from None
        except Leave:
            self._console.diagnostic(
                note("a notebook has no prompt to leave; :reset starts afresh")
            )

    def complete(self, context: CompletionContext) -> SimpleMatcherResult:
        lines = context.full_text.split("\n")
        before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
        if not before.startswith("%%bayes"):
            return {"completions": []}
        text = before.removeprefix("%%bayes")
        start, candidates = completions(text, len(text), self.session.scope)
        return {
            "completions": [SimpleCompletion(each.text, type=each.kind) for each in candidates],
            "matched_fragment": text[start:],
            "suppress": True,
            "ordered": True,
        }


def load_ipython_extension(ipython: Any) -> None:
    magics = _Magics(lambda name: ipython.user_ns.get(name))
    ipython.register_magic_function(magics.bayes, "line_cell", "bayes")
    ipython.events.register("pre_run_cell", magics.remember_cell)
    # IPython marks a matcher by setting attributes, which a bound method does not take.
    matcher = context_matcher(identifier="bayesdsl")(lambda context: magics.complete(context))
    ipython.Completer.custom_matchers.append(matcher)
