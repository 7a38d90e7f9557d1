"""Random influence diagrams, against trying every policy on every world.

`BAYES_RANDOM_DIAGRAMS=1000` sets how many the slow test tries.
"""

import math
import os
from fractions import Fraction
from itertools import product
from random import Random
from unittest import mock

import pytest

import bayesdsl
from bayesdsl.analysis.policies import decided
from bayesdsl.inference.decisions import solver
from bayesdsl.inference.engine import Engine
from bayesdsl.model.evidence import Evidence

MOST_POLICIES = 600


class Diagram:
    """Plain lists and dicts. Small whole numbers make zeros and ties common."""

    def __init__(self, random):
        self.sizes, self.parents, self.rows, self.bans = {}, {}, {}, {}
        self.decisions, self.utilities = [], {}
        kinds = ["c"] * random.randint(1, 5) + ["d"] * random.randint(1, 3)
        random.shuffle(kinds)
        for number, kind in enumerate(kinds):
            name, size = f"{kind}{number}", random.choice((2, 2, 2, 3))
            parents = self._some(random, 0, 2)
            if kind == "d":
                parents = list(dict.fromkeys(parents + self.decisions[-1:]))
                self.decisions.append(name)
                if parents and random.random() < 0.3:
                    self.bans[name] = parents[0], random.randrange(2), random.randrange(size)
            else:
                self.rows[name] = {case: row(random, size) for case in self.cases(parents)}
            self.sizes[name], self.parents[name] = size, parents
        for number in range(random.randint(1, 3)):
            parents = self._some(random, 1, 3)
            values = {case: random.randint(-4, 5) for case in self.cases(parents)}
            self.utilities[f"u{number}"] = parents, values

    def _some(self, random, least, most):
        return random.sample(list(self.sizes), min(random.randint(least, most), len(self.sizes)))

    def cases(self, names):
        return list(product(*(range(self.sizes[name]) for name in names)))

    def text(self):
        def bar(parents, case):
            return " | " * bool(parents) + ", ".join(map("{} = s{}".format, parents, case))

        lines = []
        for name, size in self.sizes.items():
            states, parents = ", ".join(f"s{k}" for k in range(size)), self.parents[name]
            if name in self.rows:
                lines.append(f"var {name}: {{{states}}}")
                for case, chances in self.rows[name].items():
                    entries = ", ".join(f"s{k}: {p}" for k, p in enumerate(chances))
                    lines.append(f"P({name}{bar(parents, case)}) = {{{entries}}}")
                continue
            lines.append(f"decision {name}: {{{states}}}")
            lines[-1] += f" given {', '.join(parents)}" * bool(parents)
            if name in self.bans:
                parent, state, choice = self.bans[name]
                lines[-1] += f" where {parent} != s{state} or {name} != s{choice}"
        for name, (parents, values) in self.utilities.items():
            lines.append(f"utility {name}")
            lines += [f"U({name}{bar(parents, case)}) = {u}" for case, u in values.items()]
        return "\n".join(lines)

    def worlds(self, seen=(), forced=()):
        """Each joint state that agrees with both, with its weight and its utility."""
        for case in self.cases(self.sizes):
            world = dict(zip(self.sizes, case, strict=True))
            chance = math.prod(
                rows[tuple(world[p] for p in self.parents[name])][world[name]]
                for name, rows in self.rows.items()
                if name not in forced
            )
            if chance and world.items() >= {**dict(seen), **dict(forced)}.items():
                parts = self.utilities.values()
                yield world, chance, sum(u[tuple(world[p] for p in ps)] for ps, u in parts)

    def breaks_a_ban(self, world):
        return any((world[p], world[d]) == (s, c) for d, (p, s, c) in self.bans.items())

    def known(self, informed=()):
        """What each decision has seen of chance. It can work out the earlier choices from that."""
        seen, found = list(informed), {}
        for name in self.decisions:
            seen += [p for p in self.parents[name] if p in self.rows and p not in seen]
            found[name] = list(seen)
        return found

    def policy_count(self, informed=()):
        known = self.known(informed).items()
        return math.prod(self.sizes[name] ** len(self.cases(seen)) for name, seen in known)

    def best(self, seen=(), forced=(), informed=()):
        """The greatest expected utility of any policy that keeps the bans, or None."""
        known = {d: names for d, names in self.known(informed).items() if d not in forced}
        slots = [(d, case) for d, names in known.items() for case in self.cases(names)]
        worlds = [
            (
                [
                    (slots.index((d, tuple(w[n] for n in names))), w[d])
                    for d, names in known.items()
                ],
                (chance, chance * utility, self.breaks_a_ban(w)),
            )
            for w, chance, utility in self.worlds(seen, forced)
        ]
        values = []
        for policy in product(*(range(self.sizes[d]) for d, _ in slots)):
            reached = [sums for needs, sums in worlds if all(policy[at] == c for at, c in needs)]
            if reached and not any(banned for *_, banned in reached):
                values.append(Fraction(sum(r[1] for r in reached)) / sum(r[0] for r in reached))
        return max(values, default=None)

    def roots(self):
        """The chance variables that no decision affects."""
        free = []
        for name in self.rows:
            free += [name] * set(self.parents[name]).issubset(free)
        return free


def row(random, size):
    weights = [random.choice((0, 1, 1, 2, 5)) for _ in range(size)]
    weights[random.randrange(size)] += 1
    return [Fraction(weight, sum(weights)) for weight in weights]


def holds(rule, world):
    return all(state == f"s{world[name]}" for name, state in rule.given.items())


def check_rules(diagram, plan):
    """Someone who follows the rules meets each of them, and gets what each promises."""

    def follows(world, name):
        return [r.choice for r in plan.policies[name] if holds(r, world)] == [f"s{world[name]}"]

    lived = [w for w in diagram.worlds() if all(follows(w[0], d) for d in diagram.decisions)]
    assert sum(chance for _, chance, _ in lived) == 1
    assert not any(diagram.breaks_a_ban(world) for world, _, _ in lived)
    assert sum(chance * utility for _, chance, utility in lived) == plan.exact
    for rules in plan.policies.values():
        for rule in rules:
            met = [(chance, utility) for world, chance, utility in lived if holds(rule, world)]
            assert rule.probability == sum(chance for chance, _ in met) > 0
            worth = sum(chance * utility for chance, utility in met) / rule.probability
            assert rule.values[rule.choice] == worth == max(rule.values.values())
            assert all(rule.values[label] == worth for label in rule.tied)
    return lived


def check_floats(model, plan):
    rounded = decided(Engine(model._state.network, exact_terms=0), Evidence())
    assert rounded.exact is None
    assert rounded.value == pytest.approx(plan.value, abs=1e-12)
    for name, rules in plan.policies.items():
        for exact, rule in zip(rules, rounded.policies[name], strict=True):
            assert (rule.given, rule.choice, rule.tied) == (exact.given, exact.choice, exact.tied)
            values = {label: float(value) for label, value in rule.values.items()}
            assert values == pytest.approx({c: float(v) for c, v in exact.values.items()})


def check(seed):
    random = Random(seed)
    while (diagram := Diagram(random)).policy_count() > MOST_POLICIES:
        pass
    model = bayesdsl.loads(diagram.text())
    plan, best = model.decide(), diagram.best()
    assert plan.exact == best == model.query("E(utility)").exact
    lived = check_rules(diagram, plan)
    assert model.query("P(utility < 0)").exact == sum(p for _, p, u in lived if u < 0)
    check_floats(model, plan)
    with mock.patch.object(solver, "_WORTH_ARRAYS", 0):
        assert model.decide().policies == plan.policies
    with mock.patch.object(solver, "_best_plan", lambda p, n: solver._planned(p.separated(), n)):
        check_rules(diagram, model.decide())
        assert model.decide().exact == best

    name = random.choice(list(diagram.sizes))
    question, forced = f"E(utility | do({name} = s1))", diagram.best(forced={name: 1})
    if forced is None:
        with pytest.raises(bayesdsl.BayesError, match="no-policy"):
            model.query(question)
    else:
        assert model.query(question).exact == forced

    for root in diagram.roots()[-1:]:
        if diagram.policy_count([root]) <= 4 * MOST_POLICIES:
            assert model.query(f"value({root})").exact == diagram.best(informed=[root]) - best
        if (seen := diagram.best(seen={root: 0})) is not None:
            assert model.decide({root: "s0"}).exact == seen


@pytest.mark.parametrize("seed", range(8))
def test_a_random_diagram_agrees_with_trying_every_policy(seed):
    check(seed)


@pytest.mark.slow
def test_many_random_diagrams_agree_with_trying_every_policy():
    for seed in range(100, 100 + int(os.environ.get("BAYES_RANDOM_DIAGRAMS", 100))):
        check(seed)
