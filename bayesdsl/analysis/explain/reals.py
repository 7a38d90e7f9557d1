"""Derivations about real variables: conjugate updates, and the integral behind any other answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from bayesdsl.analysis import answers
from bayesdsl.analysis.explain.odds import odds_of
from bayesdsl.analysis.explain.problem import Problem
from bayesdsl.checker.conditions import Condition
from bayesdsl.checker.queries import Expectation, Probability, Query, terms_of, varied
from bayesdsl.checker.summaries import Moment, Quantile
from bayesdsl.diagnostics import BayesError
from bayesdsl.inference.continuous.conjugate import Reversal, Update
from bayesdsl.inference.continuous.conjugate_pairs import standard_form
from bayesdsl.inference.continuous.mixtures import Mixture
from bayesdsl.inference.continuous.solution import Density, Unsolved
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.hybrid import without_thresholds
from bayesdsl.model.names import spell_variable
from bayesdsl.model.numbers import ZERO, Integrated, Number, number_label
from bayesdsl.model.references import Lagged, declared_name, plate_name
from bayesdsl.model.terms import Term, ValueOf
from bayesdsl.model.transforms import KEEPING_SEQUENCES
from bayesdsl.render import maths
from bayesdsl.render.maths import Equation, Maths
from bayesdsl.render.numbers import DEFAULT_DIGITS
from bayesdsl.results.explanation import Explanation, worked
from bayesdsl.results.explanation.common import symbol
from bayesdsl.results.explanation.derivation import Display, Odds
from bayesdsl.results.explanation.notation import Item, Notation, Working, apply, total
from bayesdsl.runtime.state import State
from bayesdsl.syntax.printer import expression_text, list_text

if TYPE_CHECKING:
    from bayesdsl.results.density import DensityResult

_MOST_UPDATES, _MOST_FACTORS, _LONGEST_DATA = 3, 8, 28
_RULE = "the posterior is the prior times the likelihood, up to a constant factor"
_AVERAGE = "The posterior mean is a weighted average of the prior mean and of what the data say"


def explanation(state: State, question: Query) -> Explanation:
    text, variables = expression_text(question.call), varied(question)
    if variables:
        rows = answers.table(state, question)
        labelled = tuple(
            (", ".join(v.event_text(at) for v, at in zip(variables, case, strict=True)), n or ZERO)
            for case, n in rows
        )
        found = Explanation(text, labelled, is_single=False)
    else:
        found = worked(text, answers.number(state, question), ())
    terms = [*terms_of(question), *(ValueOf(variable.name) for variable in variables)]
    derivation = _Derivation(state, question.condition, terms)
    displays, steps = derivation.updates()
    subject = list_text(question.call.arguments)
    if found.number is not None and not isinstance(found.number, Integrated):
        with suppress(BayesError):
            steps += [
                each
                for each in derivation.by_cases(question, subject, found.number)
                if each.is_right
            ]
    if not any(
        step.value == found.number and getattr(step.left, "letter", "") == question.call.name.text
        for step in steps
    ):
        displays.append(derivation.integral(question, subject, is_updated=bool(displays)))
    odds = _odds_of_a_class(state, question, subject)
    return replace(found, displays=tuple(displays), steps=tuple(steps), odds=odds)


def _odds_of_a_class(state: State, question: Query, subject: str) -> Odds | None:
    """Where, as in a classifier, each finding is the value of a child of what is asked about."""
    if not isinstance(question, Probability):
        return None
    network, evidence = state.network, state.evidence_under(question.condition)
    asked = {*question.event.variables, *(variable.name for variable in question.targets)}
    if (
        evidence.events
        or not asked.isdisjoint(network.reals)
        or not {*asked, *evidence.variables} <= network.variables.keys()
        or not all(asked <= set(network.parents(name)) for name in evidence.variables)
    ):
        return None
    with suppress(BayesError):
        return odds_of(Problem(state, question, subject))
    return None


def of_density(state: State, condition: Condition, term: Term, found: DensityResult) -> Explanation:
    derivation = _Derivation(state, condition, [term])
    displays, steps = derivation.updates()
    displays = displays or [derivation.integral(None, found.subject, is_updated=False)]
    return Explanation(
        found.query, (), False, displays=tuple(displays), steps=tuple(steps), parts=(found,)
    )


class _Derivation:
    def __init__(self, state: State, condition: Condition, terms: Sequence[Term]) -> None:
        self._engine, self._terms = state.engine, list(map(without_thresholds, terms))
        self._evidence = state.evidence_under(condition)
        self._before = state.observing(()).evidence_under(condition._replace(observations=()))
        self._question = state.engine.lowered(self._terms, self._evidence, KEEPING_SEQUENCES)
        texts = (*state.observed, *(each.text for each in condition.observations))
        self._data = texts if len(", ".join(texts)) <= _LONGEST_DATA else ("data",)
        self._reals = [
            n
            for n in dict.fromkeys(self._question.names)
            if declared_name(n) in state.network.reals
        ]

    def updates(self) -> tuple[list[Display], list[Working]]:
        """Those of the reals behind the question that keep their family."""
        network, _, evidence = question = self._question
        displays, steps, found = [], [], dict[str, Update]()
        with suppress(Unsolved, BayesError):
            if network.hybrids:
                behind, reversal = (
                    network.ancestors(question.names),
                    Reversal(question._replace(targets=tuple(self._reals))),
                )
                bounded = {name for event in evidence.events for name in event.variables}
                found = {n: u for n, u in reversal.updates.items() if n in behind - bounded}
        for name, update in list(found.items())[:_MOST_UPDATES]:
            if update.likelihood.unknown:
                displays.append(self._product(spell_variable(name), update))
                steps += self._average(spell_variable(name), update)
        for name in self._reals[:_MOST_UPDATES] if self._data and not found else ():
            with suppress(BayesError):
                steps += self._normal_update(name)
        return displays, [step for step in steps if step.is_right]

    def _product(self, name: str, update: Update) -> Display:
        (family, (a, b)), kernel = standard_form(update.prior), update.likelihood
        u, v = kernel.power, kernel.rest if family == "beta" else kernel.rate
        x, shift = maths.words(name), int(family == "beta")

        def shape(power: Number, other: Number) -> Maths:
            last = _raised(maths.bracketed(maths.complement(x)), other)
            if family == "gamma":
                exponent = maths.joined("", [_figure(other), x])
                last = Maths(f"e^(−{exponent.text})", f"e^{{-{exponent.latex}}}")
            return maths.joined("", [_raised(x, power), last])

        sums = (maths.joined("+", map(_figure, pair)).text for pair in ((a, u), (b, v)))
        rows = [
            (Notation(name, (), "p"), shape(a - 1, b - shift), f"the prior, {update.prior.text()}"),
            (Notation(", ".join(self._data), (name,), "p"), shape(u, v), "the likelihood"),
            (Notation(name, self._data, "p"), shape(a + u - 1, b + v - shift), "their product"),
        ]
        note = (
            f"That is the shape of {update.posterior.text(list(sums))} = {update.posterior.text()}."
        )
        lines = tuple(
            (symbol(left), (Equation("∝", right, remark=why),)) for left, right, why in rows
        )
        return Display(f"Bayes' rule for {name}: {_RULE}", lines, (note,))

    def _average(self, name: str, update: Update) -> list[Working]:
        (family, (a, b)), kernel = standard_form(update.prior), update.likelihood
        before, seen = (a + b, kernel.power + kernel.rest) if family == "beta" else (b, kernel.rate)
        sizes = _figure(before).text, _figure(seen).text
        what = "trials" if family == "beta" else "in exposure"
        note = f"The prior counts for {sizes[0]} {what}, and the data for {sizes[1]}."
        mean = update.posterior.moment(1)
        means = (
            apply("/", _whole(a), _whole(before)),
            apply("/", _whole(kernel.power), _whole(seen)),
        )
        line = _weighted([before, seen], means)
        return [Working(_AVERAGE, Notation(name, self._data, "E"), (line,), mean, (note,))] * (
            seen > 0
        )

    def _density(self, name: str, evidence: Evidence) -> Density:
        return self._engine.with_density(ValueOf(name), evidence, lambda density: density)

    def _normal_update(self, name: str) -> Iterator[Working]:
        """Whatever the data are, they act on one normal variable as a single reading would."""
        after = self._density(name, self._evidence)
        if not (after.family or "").startswith("normal(") or not after.variance:
            return
        prior, text = self._density(name, self._before), spell_variable(name)
        if (
            not (prior.family or "").startswith("normal(")
            or (prior.variance - after.variance) * 10**6 < prior.variance
        ):
            return
        precisions = 1 / prior.variance, 1 / after.variance - 1 / prior.variance
        reading = (after.mean / after.variance - prior.mean / prior.variance) / precisions[1]
        notes = (
            f"The prior is {prior.family}.",
            f"The data say as much about {text} as one reading of"
            f" {_figure(reading).text} with the variance {_figure(1 / precisions[1]).text}.",
        )
        line = apply("/", 1, total(apply("/", 1, 1 / each) for each in precisions))
        heading = "Normal times normal is normal: the precisions, which are 1 / variance, add up"
        yield Working(heading, Notation(text, self._data, "Var"), (line,), after.variance, notes)
        line = apply(
            "/", total(map(apply, "××", precisions, (prior.mean, reading))), total(precisions)
        )
        heading = "The posterior mean weighs the prior mean and the reading by their precisions"
        yield Working(heading, Notation(text, self._data, "E"), (line,), after.mean)

    def by_cases(self, question: Query, subject: str, value: Number) -> Iterator[Working]:
        """The rules that need no integral, for an answer that is one number."""
        [term, *_], left = self._terms, Notation(subject, self._data, question.call.name.text)
        network = self._question.network
        if isinstance(question, Probability):
            if self._data and network.reals.isdisjoint(network.declared_ancestors(term.variables)):
                prior = self._engine.joint([term], self._before).probabilities
                after, chance = self._engine.joint([term], self._evidence)
                parts = [
                    apply("×", p, q * chance / p) for p, q in zip(prior, after, strict=True) if p
                ]
                data = ", ".join(self._data)
                top = apply("×", Notation(subject), Notation(data, (subject,)))
                lines = apply("/", top, Notation(data)), apply("/", parts[0], total(parts))
                note = "Each likelihood is averaged over the prior of the real variables."
                yield Working("Bayes' rule", left, lines, value, (note,))
        elif isinstance(term, ValueOf) and self._reals and left.letter in ("E", "Var"):
            found = self._density(term.variable, self._evidence)
            if not isinstance(found, Mixture) or (found.family and self._question.network.hybrids):
                return
            if left.letter == "E":
                line = total(apply("×", each.mean, p) for each, p in found.weights.items())
                heading = (
                    "Total expectation: the mean in each case, times the probability of the case"
                )
                yield Working(heading, left, (line,), value)
                return
            within = sum((each.variance * p for each, p in found.weights.items()), ZERO)
            words = apply("+", "mean of the variances", "variance of the means")
            lines = words, apply("+", within, value - within)
            yield Working("Total variance, over the cases of its parents", left, lines, value)

    def integral(self, question: Query | None, subject: str, *, is_updated: bool) -> Display:
        """The posterior as the product of the model's factors, and the answer as its integral."""
        network, _, evidence = self._question
        behind = network.declared_ancestors({*self._question.names, *evidence.variables})
        observed = {*evidence.states, *evidence.measurements, *(s[0] for s in evidence.series)}
        asked = set(map(declared_name, self._question.names))
        observed = set(map(declared_name, observed)) - asked
        # The chance of an event about states is averaged over all else.
        is_averaged = isinstance(question, Probability) and not self._reals
        causes = network.declared_ancestors(evidence.variables)
        factors: dict[str, Maths] = {}
        hidden: dict[str, bool] = {}
        for name in filter(behind.__contains__, (*network.variables, *network.sequences)):
            if is_averaged and name in asked and name not in causes:
                continue
            sequence = network.sequences.get(name)
            parents = sorted(sequence.parents) if sequence else network.parents(name)
            text, *given = (_spelt(n, n in network.sequences) for n in (name, *parents))
            given = [_spelt(Lagged(name, 1), False) if each == text else each for each in given]
            factor = symbol(Notation(text, tuple(dict.fromkeys(given)), "p"))
            is_many = sequence or plate_name(name) != name
            factors[text] = maths.joined("", [maths.sign("Π"), factor]) if is_many else factor
            is_predicted = is_averaged and name in asked and sequence and name not in network.reals
            if name not in observed and not is_predicted:
                hidden[text] = name in network.reals
        shown = list(factors.values())
        shown[_MOST_FACTORS:] = [maths.sign("…")] * (len(shown) > _MOST_FACTORS)
        names = list(hidden) if len(hidden) <= _MOST_FACTORS // 2 else ["unknowns"]
        if not any(hidden.values()):
            joint = symbol(Notation("all", (), "p")), (Equation("=", maths.joined("", shown)),)
            return Display("The answer follows from the joint density", (joint,), is_last=True)
        reals = [name for name in names if hidden.get(name, True)]
        posterior = symbol(Notation(", ".join(names), self._data, "p"))

        def over(body: Sequence[Maths], kept: str = "") -> Maths:
            steps = [maths.words(f"d{name}") for name in reals if name != kept]
            inner = maths.joined("", [*[maths.sign("∫")] * bool(steps), *body, *steps])
            return (
                maths.summed(rest, inner)
                if (rest := [n for n in names if n not in reals])
                else inner
            )

        letter = question.call.name.text if question else "p"
        left = symbol(Notation(subject, self._data, letter))
        right, notes = over([posterior], subject), list[str]()
        if isinstance(question, Quantile):
            left, right = (
                symbol(Notation(f"{subject} <= q", self._data)),
                over([maths.words(f"[{subject} <= q]"), posterior]),
            )
            notes.append(
                f"The answer is the q at which this reaches {number_label(question.level)}."
            )
        elif isinstance(question, Moment):
            gaps = [f"({t} − E({t}))" for t in map(expression_text, question.call.arguments)]
            left = symbol(Notation(subject, self._data, "Cov" if gaps[1:] else "Var"))
            right = over([maths.words(" ".join(gaps) if gaps[1:] else f"{gaps[0]}^2"), posterior])
        elif isinstance(question, Expectation):
            right = over([maths.words(f"({subject})" if " " in subject else subject), posterior])
        elif question:
            chance = symbol(Notation(subject, tuple(names)))
            right = over([maths.words(f"[{subject}]") if self._reals else chance, posterior])
        if isinstance(question, Quantile) or (isinstance(question, Probability) and self._reals):
            notes.append("A condition in square brackets is 1 where it holds, and else 0.")
        sign = "∝" if self._data else "="
        lines = [(posterior, (Equation(sign, maths.joined("", shown)),))] * (not is_updated)
        lines += [(left, (Equation("=", right),))] * (left != right)
        return Display(
            "The answer is an integral over what is unknown",
            tuple(lines),
            tuple(notes),
            is_last=True,
        )


def _spelt(name: str, is_sequence: bool) -> str:
    """A sequence stands for each of its steps, and a member of a plate for all members."""
    if plate_name(name) != name:
        return f"{spell_variable(plate_name(name))}[i]"
    return spell_variable(Lagged(name) if is_sequence else name)


def _figure(number: Number) -> Maths:
    return maths.figure(
        number, 2 * DEFAULT_DIGITS if number == round(float(number)) else DEFAULT_DIGITS
    )


def _whole(number: Number) -> Item:
    return whole if (whole := round(float(number))) == number else number


def _raised(base: Maths, exponent: Number) -> Maths:
    power = _figure(exponent)
    text = power.text if power.text.replace(".", "").isdigit() else f"({power.text})"
    return Maths(f"{base.text}^{text}", f"{{{base.latex}}}^{{{power.latex}}}")


def _weighted(weights: Sequence[Number], means: Sequence[Item]) -> Item:
    whole = _whole(sum(weights, ZERO))
    pairs = zip(weights, means, strict=True)
    return total(apply("×", apply("/", _whole(weight), whole), mean) for weight, mean in pairs)
