"""Random causal models as arrays, and a reader of printed formulas. Neither uses the package."""

import re
from itertools import chain, combinations

import numpy as np


def subsets(items):
    items = sorted(items)
    return map(set, chain.from_iterable(combinations(items, n) for n in range(len(items) + 1)))


def graph_text(parents):
    return "".join(f"var {n}{' given ' * bool(p)}{', '.join(p)}\n" for n, p in parents.items())


def random_question(random):
    """Gives the parents, causes first, and the outcomes, actions, given and hidden."""
    seen = [f"v{n}" for n in random.sample(range(10), random.randint(3, 7))]
    density = random.uniform(0.2, 0.6)
    parents = {f"u{n}": [] for n in range(random.randint(0, 5))}
    causes = list(parents)
    for at, name in enumerate(seen):
        odds = [density] * (at - 1) + [0.8]
        parents[name] = [
            p for p, odd in zip(seen[:at], odds, strict=False) if random.random() < odd
        ]
    for cause in causes:
        for name in random.sample(seen, 2):
            parents[name].append(cause)
    rest = seen[:-1]
    random.shuffle(rest)
    x, y, z = {rest.pop()}, {seen[-1]}, set()
    hidden = {name for name in causes if random.random() < 0.9}
    for name in rest:
        random.choices([x, y, z, hidden, set()], [2, 1, 2, 1, 10])[0].add(name)
    return parents, y, x, z, hidden


class World:
    """True or false variables with random tables. An array has an axis for each, and its primes."""

    def __init__(self, parents, seed):
        self.names, self.parents = list(parents), parents
        random, self.tables = np.random.default_rng(seed), {}
        for name, its in parents.items():
            shape = [2 if each in its else 1 for each in self.names]
            chance = random.uniform(0.05, 0.95, shape)
            self.tables[name] = np.concatenate([chance, 1 - chance], self.names.index(name))
        self.joint = self.under(())

    def under(self, acted):
        joint = np.ones([2] * len(self.names))
        for name in set(self.names) - set(acted):
            joint = joint * self.tables[name]
        return joint

    def margin(self, joint, kept):
        return joint.sum(tuple(n for n, v in enumerate(self.names) if v not in kept), keepdims=True)

    def chance(self, subject, given):
        return self.margin(self.joint, {*subject, *given}) / self.margin(self.joint, given)

    def effect(self, y, x, z):
        joint = self.under(x)
        return self.margin(joint, y | x | z) / self.margin(joint, x | z)

    def summed(self, array, names):
        axes = tuple(map(self.names.index, names))
        assert all(array.shape[axis] == 2 for axis in axes)
        return array.sum(axes, keepdims=True)

    def adjusts(self, w, y, x, z):
        terms = self.chance(y, x | z | w) * self.chance(w, z)
        return np.allclose(self.summed(terms, w), self.effect(y, x, z), rtol=1e-12, atol=0)

    def value(self, formula, hidden=()):
        """Within a sum, a name must have just the primes that the nearest sum over it gave it."""
        tokens = re.findall(r"Σ\[[^]]*\]|P\([^)]*\)|\S", formula)[::-1]

        def plain(text, scope):
            spelt = re.findall(r"[\w′]+", text)
            names = [each.rstrip("′") for each in spelt]
            assert spelt == [scope.get(name, name) for name in names]
            assert not {*names} & {*hidden}
            return names

        def factor(scope):
            token = tokens.pop()
            if token == "(":
                inner = term(scope)
                assert tokens.pop() == ")"
                return inner
            if token.startswith("P"):
                subject, _, given = token[2:-1].partition("|")
                return self.chance(plain(subject, scope), plain(given, scope))
            if token == "1":
                return 1
            bound = {each.rstrip("′"): each for each in token[2:-1].split(", ")}
            return self.summed(term(scope | bound), bound)

        def term(scope):
            result = 1
            while tokens and tokens[-1] != ")":
                is_divisor = tokens[-1] == "/" and tokens.pop()
                result = result / factor(scope) if is_divisor else result * factor(scope)
            return result

        result = term({})
        assert not tokens
        return result


def above(parents, names, through):
    """These names, and the ancestors that paths within `through` lead from."""
    found = set(names)
    for name in reversed(parents):
        found |= {*parents[name]} & through if name in found else set()
    return found


def has_hedge(parents, y, x, hidden):
    """Tries all pairs of sets for the hedge of Shpitser and Pearl."""
    causes = {name: above(parents, [name], hidden) & hidden for name in parents}

    def is_tied(names):
        part = {min(names)}
        for _ in names:
            part |= {a for a in names for b in part if causes[a] & causes[b]}
        return part == names

    tied = [names for names in subsets(set(parents) - hidden) if names and is_tied(names)]
    allowed = above(parents, y, set(parents) - x)
    return any(
        small < large <= above(parents, small, large | hidden)
        for small in tied
        if small <= allowed
        for large in tied
        if large & x
    )
