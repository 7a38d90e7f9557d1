"""Gathers the variables and tables that a reader finds, and settles the file's dialect."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

from bayesdsl.diagnostics import (
    BayesError,
    Diagnostic,
    Related,
    Source,
    Span,
    error,
    listing,
    nearest,
)
from bayesdsl.formats.influence import settled, utility_of
from bayesdsl.formats.tables import AxisOrder, Family
from bayesdsl.model.conditionals import Discrete
from bayesdsl.model.decisions import Decision, check_diagram
from bayesdsl.model.names import quoted
from bayesdsl.model.network import Network
from bayesdsl.model.validation import (
    MAX_CELLS,
    check_acyclic,
    check_parents,
    check_states,
    defined_twice,
)
from bayesdsl.model.variables import Cut, Variable

MAX_STATES_IN_ALL = 2_000_000
MAX_PARENTS = 1_000

nfc = partial(normalize, "NFC")


class Dialect(NamedTuple):
    """One way to read a format. `name` is the value of the option, and `title` is for messages."""

    name: str
    title: str
    order: AxisOrder = AxisOrder.BY_ROW


STANDARD = Dialect("standard", "the standard's order")
AGRUM = Dialect("agrum", "aGrUM's order", AxisOrder.FIRST_PARENT_FASTEST)


class Ranges(NamedTuple):
    """The bounds of a variable whose states are intervals, as `Variable` holds them."""

    cuts: tuple[Cut, ...] = ()
    lowest: Cut | None = None
    highest: Cut | None = None


NO_RANGES = Ranges()


class NetworkBuilder:
    """A reader declares all variables, defines each one's table, and then calls `finish`.

    A decision needs no table. `kinds` has the decisions and the utilities.
    `dialect` and `encoding` are what the user asked for, if anything.
    """

    def __init__(
        self, source: Source, dialects: Sequence[Dialect], dialect: str | None, encoding: str | None
    ) -> None:
        self.source, self.encoding = source, encoding
        self.guessed_encoding: str | None = None
        self.dialect = next((known for known in dialects if known.name == dialect), None)
        if dialect is not None and self.dialect is None:
            hint = f"choose {listing((quoted(known.name) for known in dialects), 'or')}"
            raise error("bad-option", f"this file's format has no dialect {dialect}", hint=hint)
        self.variables: dict[str, Variable] = {}
        self.kinds: dict[str, str] = {}
        self.notices: list[Diagnostic] = []
        self._conditionals: dict[str, Discrete] = {}
        self._declared: dict[str, Span] = {}
        self._families: dict[str, Family] = {}
        self._defined: dict[str, Span] = {}
        self._checked_states: set[tuple[str, ...]] = set()
        self._cells = self._states = 0

    def warn(self, message: str, span: Span, hint: str | None = None) -> None:
        self.notices.append(Diagnostic("format-quirk", message, span, hint, severity="warning"))

    def note(self, message: str) -> None:
        self.notices.append(Diagnostic("note", message, severity="note"))

    def declare(
        self,
        name: str,
        states: Iterable[str],
        span: Span,
        ranges: Ranges = NO_RANGES,
        kind: str = "chance",
    ) -> None:
        """A utility gets its states from its table. Any other kind but `decision` is chance."""
        name, labels = nfc(name), () if kind == "utility" else tuple(map(nfc, states))
        self._check_name(name, "a variable", span)
        if name in self.variables:
            raise BayesError(defined_twice(name, span, self._declared[name]))
        self._states += len(labels)
        if self._states > MAX_STATES_IN_ALL:
            message = f"the variables pass the limit of {MAX_STATES_IN_ALL:,} states in all"
            raise error("too-large", message, span)
        if labels not in self._checked_states and kind != "utility":
            if not labels:
                raise error("syntax", f"{name} has no states", span)
            for label in labels:
                self._check_name(label, f"a state of {name}", span)
            check_states(labels, lambda _: span, owner=name)
            self._checked_states.add(labels)
        cuts, lowest, highest = ranges
        self.variables[name] = Variable(name, labels, cuts=cuts, lowest=lowest, highest=highest)
        self._declared[name] = span
        if kind in ("decision", "utility"):
            self.kinds[name] = kind
        if kind == "decision":
            self._conditionals[name] = Decision((), (), len(labels), name)

    def _check_name(self, name: str, owner: str, span: Span) -> None:
        if not name:
            raise error("syntax", f"{owner} has no name", span)
        if name.isascii():
            return
        hint = option_hint("encoding", "windows-1252", "to choose another encoding")
        if "\ufffd" in name:
            raise error("encoding", f"the name {name} does not fit the file's encoding", span, hint)
        guess, self.guessed_encoding = self.guessed_encoding, None
        if guess and not guess.lower().startswith("utf"):
            message = f"the file is read as {guess}, which gives the name {quoted(name)}"
            self.warn(message, span, hint)

    def variable(self, name: str, span: Span) -> Variable:
        found = self.variables.get(name) or self.variables.get(nfc(name))
        if found is None:
            similar = nearest(name[:200], self.variables)
            hint = f"did you mean  {similar}" if similar else None
            raise error("unknown-variable", f"no variable {name} is declared", span, hint)
        return found

    def family(self, child: str, parents: Iterable[str], span: Span) -> Family:
        """Starts the one table of a variable."""
        variable = self.variable(child, span)
        if variable.name in self._defined:
            raise given_twice(f"the table of {variable.name}", span, self._defined[variable.name])
        self._defined[variable.name] = span
        family = family_of(variable, [self.variable(parent, span) for parent in parents], span)
        if self.kinds:
            for parent in family.parent_names:
                if self.kinds.get(parent) == "utility":
                    raise unsupported(f"{variable.name} depends on the utility {parent}", span)
            family = self._families[variable.name] = family._replace(gaps={})
        return family

    def kind(self, family: Family) -> str:
        return self.kinds.get(family.child.name, "chance")

    def reserve(self, family: Family) -> None:
        """Counts a table that is larger than its text in the file, before it is made."""
        self._cells += family.case_count * family.size
        if self._cells > MAX_CELLS:
            raise family.too_large()

    def define(self, family: Family, conditional: Discrete) -> None:
        self._conditionals[family.child.name] = conditional

    def define_decision(self, family: Family) -> None:
        """Its parents are what is known. A policy that the file has saved is not read."""
        names, sizes = family.parent_names, family.parent_sizes
        self.define(family, Decision(names, sizes, family.size, family.child.name))

    def define_utility(self, family: Family, values: Sequence[Fraction]) -> None:
        self.variables[family.child.name], conditional = utility_of(family, values)
        self.define(family, conditional)

    def finish(self) -> Network:
        if not self.variables:
            raise error("syntax", "this file declares no variable", Span(self.source, 0, 0))
        declared = self._declared.items()
        if lacking := [(n, span) for n, span in declared if n not in self._conditionals][:10]:
            hint = "give it one, or remove the variable"
            raise BayesError(
                *(Diagnostic("missing-table", f"{n} has no table", at, hint) for n, at in lacking)
            )
        check_acyclic({name: c.parents for name, c in self._conditionals.items()}, self._defined)
        conditionals = {name: self._conditionals[name] for name in self.variables}
        if not self.kinds:
            return Network(self.variables, conditionals)
        utilities = tuple(name for name, kind in self.kinds.items() if kind == "utility")
        network = Network(dict(self.variables), conditionals, utilities=utilities)
        check_diagram(network, self._declared)
        with_gaps = [family for family in self._families.values() if family.gaps]
        return settled(network, with_gaps) if with_gaps else network

    def infer_dialect(self, dialect: Dialect, other: Dialect, reason: str, span: Span) -> Dialect:
        """Unless the user chose one, takes `dialect` and warns of how to get the other."""
        if self.dialect is None:
            self.warn(f"{reason}: it is read in {dialect.title}", span, dialect_hint(other))
        return self.dialect or dialect

    def finish_in_dialect(
        self,
        define: Callable[[Dialect], None],
        dialects: Sequence[Dialect],
        span: Span,
        *,
        is_stated: bool = False,
    ) -> Network:
        """Defines the remaining tables in the first dialect that gives a Bayesian network.

        There is a warning if that is not the first, or if another gives another network. Where
        the file or its format states the first, the others serve only for the hint of a refusal.
        """
        fitting: dict[Dialect, Network] = {}
        failures = []
        conditionals, defined = self._conditionals, self._defined
        for dialect in [self.dialect] if self.dialect else dialects:
            self._conditionals, self._defined = dict(conditionals), dict(defined)
            try:
                define(dialect)
                fitting[dialect] = self.finish()
            except BayesError as failure:
                failures.append(failure)
                continue
            finally:
                self._conditionals, self._defined = conditionals, defined
            if self.dialect or (is_stated and not failures):
                return fitting[dialect]
        if not fitting:
            # A wrong guess at the child shows in the graph, and a real fault mostly in the numbers.
            in_graph = ("overlapping-rows", "cycle")
            raise next((f for f in failures if f.diagnostics[0].code not in in_graph), failures[0])
        (chosen, network), *others = fitting.items()
        if is_stated:
            hint = dialect_hint(chosen, f"the tables fit {chosen.title}; if that is meant")
            raise BayesError(failures[0].diagnostics[0]._replace(hint=hint))
        if chosen is not dialects[0]:
            message = f"the file is read in {chosen.title}, as only that gives a Bayesian network"
            hint = dialect_hint(dialects[0], f"to see the faults in {dialects[0].title}")
            self.warn(message, span, hint)
        for other, alternative in others:
            if not _are_equal(network, alternative):
                self.infer_dialect(chosen, other, f"the file also fits {other.title}", span)
        return network


def _are_equal(first: Network, second: Network) -> bool:
    """Whether two readings give each variable the same row for the same states of its parents."""
    for one, other in zip(first.conditionals.values(), second.conditionals.values(), strict=True):
        assert isinstance(one, Discrete) and isinstance(other, Discrete)
        if set(one.parents) != set(other.parents):
            return False
        if isinstance(one, Decision):
            continue
        axes = list(map(one.parents.index, other.parents))
        if any(one.row(case) != other.row([case[axis] for axis in axes]) for case in one.cases()):
            return False
    return True


def dialect_hint(dialect: Dialect, purpose: str = "") -> str:
    return option_hint("dialect", dialect.name, purpose or f"for {dialect.title}")


def option_hint(option: str, value: str, purpose: str) -> str:
    return (
        f'{purpose}, add  with {option} = "{value}"  to the import\n'
        f'(on the command line  --{option} {value}  and in Python  {option}="{value}")'
    )


def family_of(child: Variable, parents: Sequence[Variable], span: Span) -> Family:
    if len(parents) > MAX_PARENTS:
        raise error("too-large", f"a variable may have {MAX_PARENTS:,} parents at most", span)
    names = tuple([parent.name for parent in parents])
    check_parents(child.name, names, lambda _: span)
    return Family(child, tuple(parents), names, tuple([len(p.states) for p in parents]), span)


def state_position(variable: Variable, state: str, span: Span) -> int:
    position = variable.positions.get(nfc(state))
    if position is None:
        hint = f"its states are {listing(variable.states)}"
        raise error("unknown-state", f"{variable.name} has no state {state}", span, hint)
    return position


def given_twice(what: str, span: Span, first: Span) -> BayesError:
    related = (Related(first, "also given here"),)
    return BayesError(Diagnostic("overlapping-rows", f"{what} is given twice", span, None, related))


def unsupported(message: str, span: Span, hint: str | None = None) -> BayesError:
    return error("unsupported-model", message, span, hint)
