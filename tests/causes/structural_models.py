"""Random structural models: a program, and the same equations in Python with their noise listed."""

import math
from fractions import Fraction
from itertools import accumulate, pairwise, product
from typing import NamedTuple


class Node(NamedTuple):
    """`function` takes the values of the parents, and one value of each of the `noises`.

    A table has `rows` too, and its function is just one of the mechanisms that give them.
    """

    name: str
    parents: list
    noises: list
    function: object
    values: list
    text: str
    is_boolean: bool = False
    rows: dict | None = None

    @property
    def number(self):
        return f"count({self.name})" if self.is_boolean else self.name

    def event(self, value):
        return f"{'not ' * (not value)}{self.name}" if self.is_boolean else f"{self.name} = {value}"


def chances(random, size, least=1):
    weights = [random.randint(least, 4) for _ in range(size)]
    weights[random.randrange(size)] += 1
    return [Fraction(weight, sum(weights)) for weight in weights]


def coin(chance):
    return {0: 1 - chance, 1: chance}


def draw(random):
    """Its text and its masses."""
    p = chances(random, 2)[0]
    return random.choice(
        [
            (f"bernoulli({p})", coin(p)),
            (f"{{0: {p}, 2: {1 - p}}}", {0: p, 2: 1 - p}),
            ("uniform(0..2)", dict.fromkeys(range(3), Fraction(1, 3))),
            (f"binomial(2, {p})", {0: (1 - p) ** 2, 1: 2 * p * (1 - p), 2: p * p}),
        ]
    )


def formula(random, name, parents):
    a, b = parents[0].number, parents[-1].number
    (u, first), (v, second) = draw(random), draw(random)
    text, noises, function, is_boolean = random.choice(
        [
            (f"var {name} = max({a}, {b})", [], lambda p: max(p[0], p[-1]), False),
            (f"var {name} = {a} + {b} > 1", [], lambda p: int(p[0] + p[-1] > 1), True),
            (
                f"{name} ~ mod({a} + {b} + {u}, 3)",
                [first],
                lambda p, u: (p[0] + p[-1] + u) % 3,
                False,
            ),
            (
                f"{name} ~ min({a} * {u} + {b}, 2)",
                [first],
                lambda p, u: min(p[0] * u + p[-1], 2),
                False,
            ),
            (f"{name} ~ {a} + {u} > {b}", [first], lambda p, u: int(p[0] + u > p[-1]), True),
            (f"{name} ~ {a} <= {u} <= {b}", [first], lambda p, u: int(p[0] <= u <= p[-1]), True),
            (
                f"{name} ~ cases({a} > 0: {b} + {u}, otherwise: 1)",
                [first],
                lambda p, u: p[-1] + u if p[0] > 0 else 1,
                False,
            ),
            (
                f"{name} ~ cases({a} + {b} > 1: {u}, otherwise: {v})",
                [first, second],
                lambda p, u, v: u if p[0] + p[-1] > 1 else v,
                False,
            ),
        ]
    )
    cases = product(product(*(parent.values for parent in parents)), *noises)
    values = sorted({function(*case) for case in cases})
    return Node(name, parents, noises, function, values, text, is_boolean)


def noisy_or(random, name, parents):
    strengths = [chances(random, 2)[0] for _ in range(len(parents) + 1)]
    causes = [f"{p.number} > {p.values[0]}: {s}" for p, s in zip(parents, strengths, strict=False)]
    text = f"var {name}; P({name}) = noisy_or({', '.join(causes)}, leak: {strengths[-1]})"

    def function(case, *works):
        present = [value > parent.values[0] for parent, value in zip(parents, case, strict=True)]
        return int(any(p and w for p, w in zip([*present, True], works, strict=True)))

    return Node(name, parents, list(map(coin, strengths)), function, [0, 1], text, True)


def table(random, name, parents):
    cases = list(product(*(parent.values for parent in parents)))
    size = random.choice([2, 3]) if len(cases) <= 3 else 2
    rows = {case: chances(random, size, least=0 if parents else 1) for case in cases}
    lines = [f"var {name}: {{{', '.join(map(str, range(size)))}}}"]
    for case, row in rows.items():
        given = ", ".join(map(Node.event, parents, case))
        entries = ", ".join(f"{value}: {chance}" for value, chance in enumerate(row))
        lines.append(f"P({name}{' | ' * bool(given)}{given}) = {{{entries}}}")
    # One uniform number picks the state, and each row lays out its states in an order of its own.
    orders = {case: random.sample(range(size), size) for case in cases}
    ends = {case: list(accumulate(rows[case][s] for s in orders[case])) for case in cases}
    cuts = sorted({0, *(end for each in ends.values() for end in each)})
    outcomes = [
        {case: orders[case][sum(low >= end for end in ends[case])] for case in cases}
        for low in cuts[:-1]
    ]
    noise = {at: high - low for at, (low, high) in enumerate(pairwise(cuts))}

    def function(case, at):
        return outcomes[at][case]

    return Node(name, parents, [noise], function, list(range(size)), "\n".join(lines), rows=rows)


def random_model(random, tables):
    """That many of its variables with parents have tables."""
    while True:
        count = random.randint(max(3, tables + 2), 5)
        with_tables, nodes = random.sample(range(1, count), tables), []
        for at in range(count):
            others = random.sample(nodes, min(at, random.randint(1, 2)))
            if at not in with_tables and (not at or (at == 1 and random.random() < 0.4)):
                nodes.append(table(random, f"v{at}", []))
            else:
                make = table if at in with_tables else random.choice([formula, formula, noisy_or])
                nodes.append(make(random, f"v{at}", others))
        cases = math.prod(len(noise) for node in nodes for noise in node.noises)
        if cases <= 400 and all(len(n.values) > 1 and len(n.rows or ()) <= 6 for n in nodes):
            return nodes


def worlds(nodes, changes, done):
    """Yields the chance of each case of all the noise, with the actual and the imagined world."""

    def extended(at, chance, actual, imagined):
        if at == len(nodes):
            yield chance, actual, imagined
            return
        node = nodes[at]
        for picks in product(*(noise.items() for noise in node.noises)):
            grown = []
            for world, settings in ((actual, done), (imagined, done | changes)):
                case = tuple(world[parent.name] for parent in node.parents)
                value = node.function(case, *(value for value, _ in picks))
                grown.append(world | {node.name: settings.get(node.name, value)})
            yield from extended(at + 1, chance * math.prod(p for _, p in picks), *grown)

    return extended(0, 1, {}, {})


class Counterfactual(NamedTuple):
    """The mean of a weighted sum of events, each `(node, value)`, had some changes been made."""

    text: str
    weights: list
    changes: dict
    seen: dict
    done: dict

    def parts(self, nodes):
        """Its numerator, and the chance of what was seen."""
        top = bottom = 0
        for chance, actual, imagined in worlds(nodes, self.changes, self.done):
            if self.seen.items() <= actual.items():
                bottom += chance
                top += chance * sum(w for n, value, w in self.weights if imagined[n.name] == value)
        return top, bottom


def random_question(random, nodes):
    """What is seen is possible, and is written partly as standing observations."""
    asked, by_name = random.choice(nodes[-2:]), {node.name: node for node in nodes}
    causes = [node for node in nodes if node.name < asked.name]
    changed = random.sample(causes, min(len(causes), random.choice([1, 1, 2])))
    changes = {node.name: random.choice(node.values) for node in changed}
    done = {nodes[0].name: nodes[0].values[0]} if random.random() < 0.1 else {}
    actual = random.choice([world for chance, world, _ in worlds(nodes, {}, done) if chance])
    names = {random.choice(nodes[-2:]).name, *random.sample(sorted(by_name), random.randint(0, 2))}
    seen = {name: actual[name] for name in sorted(names)}

    def events(values):
        return [by_name[name].event(value) for name, value in values.items()]

    facts, standing = events(seen), 0 if done else random.randint(0, len(seen))
    given = [*facts[standing:], *(f"do({event})" for event in events(done))]
    rest = f" had {' and '.join(events(changes))}{' | ' * bool(given)}{', '.join(given)})"
    if random.random() < 0.3:
        weights, question = [(asked, v, v) for v in asked.values], f"E({asked.number}{rest}"
    else:
        value = random.choice(asked.values)
        weights, question = [(asked, value, 1)], f"P({asked.event(value)}{rest}"
    lines = [*(node.text for node in nodes), *(f"observe {fact}" for fact in facts[:standing])]
    return Counterfactual("\n".join([*lines, f"query {question}"]), weights, changes, seen, done)
