"""Derives expectations, variances, covariances and quantiles, as a first course does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from bayesdsl.analysis import answers, expectation
from bayesdsl.analysis.expectation import Masses, distributions, mean_of
from bayesdsl.analysis.explain.families import law_of, value_given
from bayesdsl.analysis.explain.structure import inlined
from bayesdsl.analysis.summaries import independent_groups, variance, variance_of
from bayesdsl.checker.queries import Expectation, terms_of
from bayesdsl.checker.summaries import Moment, Quantile
from bayesdsl.diagnostics import BayesError
from bayesdsl.model.linear import addends
from bayesdsl.model.names import spell_state, spell_variable
from bayesdsl.model.numbers import ZERO, Number, number_label, square_root
from bayesdsl.model.terms import Leaf, Operation, Term, combine
from bayesdsl.model.transforms import KEEPING_SEQUENCES
from bayesdsl.results.explanation import Explanation, worked
from bayesdsl.results.explanation.notation import (
    Combination,
    Item,
    Notation,
    Working,
    apply,
    first_right,
    total,
)
from bayesdsl.runtime.state import State
from bayesdsl.syntax import ast
from bayesdsl.syntax.printer import expression_text

_MOST_PARTS_DERIVED = 3
_WEIGHTED = "An expectation is a weighted sum: each value times its probability"
_SHORTCUT = "A variance is the mean of the square, less the square of the mean"


def explanation(state: State, question: Expectation | Moment | Quantile) -> Explanation:
    value, text = answers.number(state, question), expression_text(question.call)
    workings: list[Working] = []
    if state.network.facts and not state.network.facts.is_complete:
        # Facts may fix the answer, and leave open the distribution that the sums would need.
        return worked(text, value, ())
    try:
        workings.extend(_Moments(state, question).workings(value))
    except BayesError as failure:
        if failure.diagnostics[0].code != "too-large":
            raise
        return worked(text, value, workings, omitted=("the sums",))
    found = worked(text, value, [working for working in workings if working.is_right])
    hint = "For how the best policy is found, write  explain decide"
    return replace(found, remarks=(hint,)) if state.network.decisions else found


def _alike(numbers: Sequence[Number]) -> Item:
    """A sum in which equal terms are gathered, if that shortens it."""
    counts = Counter(numbers)
    if len(numbers) < 4 or 2 * len(counts) > len(numbers):
        return total(numbers)
    return total(apply("×", times, n) if times > 1 else n for n, times in counts.items())


class _Moments:
    def __init__(self, state: State, question: Expectation | Moment | Quantile) -> None:
        self._question, self._draft = question, state.program.draft
        evidence = state.evidence_under(question.condition)
        state.engine.require_identified(terms_of(question), evidence)
        self._network, _, self._known = state.engine.lowered((), evidence, KEEPING_SEQUENCES)
        self._engine = state.engine.on(self._network)
        self._given = tuple(map(expression_text, question.call.given))

    def workings(self, value: Number) -> Iterator[Working]:
        question, nodes = self._question, self._question.call.arguments
        text = expression_text(nodes[0])
        if isinstance(question, Expectation):
            yield from self._expectation(text, question.value, value)
        elif isinstance(question, Quantile):
            yield from self._quantile(text, question, value)
        elif len(question.values) == 2:
            yield from self._covariance(question, value)
        elif question.is_scaled:
            spread = variance_of(self._engine, question.values[0], self._known, True)
            lines = apply("sqrt", self._of("Var", text)), apply("sqrt", spread)
            heading = "The standard deviation is the square root of the variance"
            yield Working(heading, self._of("SD", text), lines, value)
            yield from self._variance(text, question.values[0], spread)
        else:
            yield from self._variance(text, question.values[0], value)

    def _of(self, letter: str, text: str) -> Notation:
        return Notation(text, self._given, letter)

    def _masses(self, *terms: Term) -> list[Masses]:
        return list(distributions(self._engine, terms, self._known))

    def _text(self, term: Term) -> str | None:
        """The name of a term that is just a variable."""
        if len(term.variables) != 1 or isinstance(term, Operation):
            return None
        [name] = term.variables
        is_plain = not isinstance(term, Leaf) or term.values == self._network.variable(name).values
        return spell_variable(name) if is_plain else None

    def _event_text(self, term: Term) -> str | None:
        """The event that a term of ones and zeros counts."""
        if not isinstance(term, Leaf) or set(term.values) != {0, 1}:
            return None
        variable = self._network.variable(term.variable)
        hits = [at for at, value in enumerate(term.values) if value]
        states = ", ".join(spell_state(variable.states[at]) for at in hits)
        text = f"{spell_variable(term.variable)} in {{{states}}}"
        return variable.event_text(hits[0]) if len(hits) == 1 else text if len(hits) < 5 else None

    def _by_family(self, left: Notation, term: Term, value: Number) -> Working | None:
        if not (text := self._text(term)):
            return None
        [name] = term.variables
        law = law_of(self._draft, self._network, name, self._known.states)
        if not law or name in self._network.ancestors(
            self._known.variables - self._network.sequences.keys()
        ):
            return None
        title, letters, _, mean, spread = law.formulas
        if not (formula := mean if left.letter == "E" else spread):
            return None
        lines, note = (
            (formula(*letters), formula(*law.arguments)),
            f"{text} has {law.argument_text}.",
        )
        return first_right([Working(title, left, lines, value, (note,))])

    def _weighted(self, text: str, term: Term, masses: Masses, power: int = 1) -> Working:
        pairs = [(apply("^", v, 2) if power > 1 else v, masses[v]) for v in sorted(masses)]
        terms = tuple(apply("×", *pair) for pair in pairs)
        kinds = {self._network.variable(name).kind for name in term.variables}
        line = Combination("series", terms) if "count" in kinds and terms[8:] else total(terms)
        value = sum((v * p * (v if power > 1 else 1) for v, p in masses.items()), ZERO)
        return Working(
            _WEIGHTED, self._of("E", _squared(text) if power > 1 else text), (line,), value
        )

    def _expectation(self, text: str, term: Term, value: Number) -> Iterator[Working]:
        left = self._of("E", text)
        if found := self._by_family(left, term, value):
            yield found
            return
        parts = list(addends(inlined(self._network, term, {})))
        if len([part for part in parts if part.variables]) < 2:
            yield self._weighted(text, term, self._masses(term)[0])._replace(value=value)
            return
        found_masses = self._masses(*parts)
        means = list(map(expectation.mean, found_masses))
        symbols = [self._addend_symbol(part) for part in parts]
        lines = [total(s for s in symbols if s is not None)] if None not in symbols else []
        notes = ["This holds whether or not the terms are independent."]
        if all(masses.keys() <= {0, 1} for masses in found_masses):
            notes.append("A term that is 1 or 0 has as its mean the probability that it is 1.")
        heading = "Linearity: the mean of a sum is the sum of the means"
        yield Working(heading, left, (*lines, _alike(means)), value, tuple(notes))
        for part, masses in self._examples(parts, found_masses):
            if (name := self._text(part)) and not masses.keys() <= {0, 1}:
                yield self._by_family(
                    self._of("E", name), part, expectation.mean(masses)
                ) or self._weighted(name, part, masses)

    def _addend_symbol(self, part: Term) -> Item | None:
        if not part.variables:
            constant: Item | None = value_given(part, {})
            return constant
        if name := self._text(part):
            return self._of("E", name)
        return self._of("P", event) if (event := self._event_text(part)) else None

    @staticmethod
    def _examples(parts: Sequence[Term], found: Sequence[Masses]) -> list[tuple[Term, Masses]]:
        """The first of each kind of part."""
        kinds: dict[object, tuple[Term, Masses]] = {}
        for part, masses in zip(parts, found, strict=True):
            kinds.setdefault(frozenset(masses.items()), (part, masses))
        return list(kinds.values())[:_MOST_PARTS_DERIVED]

    def _variance(self, text: str, term: Term, value: Number) -> Iterator[Working]:
        left = self._of("Var", text)
        if found := self._by_family(left, term, value):
            yield found
            return
        whole = inlined(self._network, term, {})
        parts = [group[0] for group in independent_groups(self._engine, [whole], self._known)]
        if len(parts) < 2:
            yield from self._shortcut(text, term, *self._masses(term))
            return
        found_masses = self._masses(*parts)
        names = [self._text(p) or ((e := self._event_text(p)) and f"count({e})") for p in parts]
        symbols = [total(self._of("Var", name) for name in names if name)] if all(names) else []
        numbers = _alike(list(map(variance, found_masses)))
        yield Working("The variances of independent terms add up", left, (*symbols, numbers), value)
        for part, masses in self._examples(parts, found_masses):
            if name := names[parts.index(part)]:
                found = self._by_family(self._of("Var", name), part, variance(masses))
                yield from [found] if found else self._shortcut(name, part, masses)

    def _shortcut(self, text: str, term: Term, masses: Masses) -> Iterator[Working]:
        left, value = self._of("Var", text), variance(masses)
        mean, square = (self._weighted(text, term, masses, power) for power in (1, 2))
        is_exact = isinstance(square.value, Fraction) and square.value.denominator < 10**4
        if is_exact or value * 1000 > square.value:
            symbols = apply("−", square.left, apply("^", mean.left, 2))
            yield Working(
                _SHORTCUT,
                left,
                (symbols, apply("−", square.value, apply("^", mean.value, 2))),
                value,
            )
            yield from (mean, square)
        else:
            # The difference of two rounded numbers this close would show no digit of the answer.
            terms = (apply("×", apply("^", v - mean.value, 2), masses[v]) for v in sorted(masses))
            yield Working(
                "A variance is the mean squared distance from the mean",
                left,
                (total(terms),),
                value,
            )
            yield mean

    def _covariance(self, question: Moment, value: Number) -> Iterator[Working]:
        nodes, (x, y) = question.call.arguments, question.values
        texts = list(map(expression_text, nodes))
        pair = ", ".join(texts)
        if question.is_scaled:
            spreads = [variance_of(self._engine, v, self._known, True) for v in (x, y)]
            [covariance] = answers.answers_of(
                question._replace(is_scaled=False), self._engine, self._known
            )
            scale = apply("×", *(self._of("SD", text) for text in texts))
            numbers = apply("/", covariance, apply("×", *map(square_root, spreads)))
            heading = "A correlation is the covariance, in units of both standard deviations"
            yield Working(
                heading,
                self._of("Corr", pair),
                (apply("/", self._of("Cov", pair), scale), numbers),
                value,
            )
            value = covariance
        means = [mean_of(self._engine, term, self._known) for term in (x, y)]
        factors = (
            f"({t})" if isinstance(n, ast.Arithmetic) else t
            for n, t in zip(nodes, texts, strict=True)
        )
        symbols = apply(
            "−",
            self._of("E", " * ".join(factors)),
            apply("×", *(self._of("E", t) for t in texts)),
        )
        is_small = len(x.variables | y.variables) <= _MOST_PARTS_DERIVED
        both = (
            mean_of(self._engine, combine("*", [x, y]), self._known)
            if is_small
            else value + means[0] * means[1]
        )
        heading = "A covariance is the mean of the product, less the product of the means"
        yield Working(
            heading,
            self._of("Cov", pair),
            (symbols, apply("−", both, apply("×", *means))),
            value,
        )

    def _quantile(self, text: str, question: Quantile, value: Number) -> Iterator[Working]:
        heading = (
            f"The least value whose cumulative probability reaches {number_label(question.level)}"
        )
        [masses] = self._masses(question.value)
        values = sorted(v for v in masses if v <= value)
        for count in filter(None, (len(values) - 1, len(values))):
            chances = [masses[v] for v in values[:count]]
            left = self._of("P", f"{text} <= {number_label(values[count - 1])}")
            yield Working(heading, left, (total(chances),), sum(chances, ZERO))


def _squared(text: str) -> str:
    is_simple = all(sign not in text.partition("(")[0] for sign in " -") and text.count("(") < 2
    return f"{text}^2" if is_simple and ("(" not in text or text.endswith(")")) else f"({text})^2"
