"""Finds measurements that depend on each other, in a way that no line can hold.

The test is Kallenberg and Ledwina's rank test of independence. What its real parents leave of each
measurement is ranked within each case of the others, the ranks go through the first Legendre
polynomials, and these are correlated. It sees curved and crossing relations, and heavy tails do not
mislead it. For m measurements in n rows it costs O(m n log n + m² n).
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import BayesError, Diagnostic, caveat, error, listing
from bayesdsl.learning.cases import Cases, case_numbers
from bayesdsl.learning.membership import Membership
from bayesdsl.learning.parameters import Structure
from bayesdsl.learning.scores import standardised
from bayesdsl.model.names import spell_name
from bayesdsl.model.network import reachable

_DEGREE = 4
_MOST_ROWS, _MOST_WORK = 20_000, 2e9
_FALSE_ALARMS = 0.005
"""A bound on the chance that the test finds something among independent measurements."""
_RANGES = {
    2: ("low", "high"),
    3: ("low", "mid", "high"),
    5: ("lowest", "low", "mid", "high", "highest"),
}


def with_curved_links(
    structure: Structure, may_add: Callable[[str, str], bool], cases: Cases, *, refuses: bool = True
) -> tuple[Structure, list[Diagnostic]]:
    """Looks at the pairs that the network calls independent, where an arrow could be added.

    A dependent pair gets an arrow if a path of reals joins the two, and is refused if not.
    """
    names = [n for n in structure.parents if structure.variable(n).kind == "real"]
    names = [name for name in names if name in cases.values and name not in structure.counts]
    graph = dict(structure.graph)

    @cache
    def sources(name: str) -> set[str]:
        return reachable([name], graph.__getitem__).intersection(names)

    def neighbours(name: str) -> list[str]:
        return [other for other in names if other in graph[name] or name in graph[other]]

    has_apart = any(sources(a).isdisjoint(sources(b)) for a, b in combinations(names, 2))
    joined, refused = [], []
    for pair in _dependent_pairs(structure, names, cases) if has_apart else ():
        parent, child = pair if may_add(*pair) else pair[::-1]
        if may_add(parent, child) and sources(parent).isdisjoint(sources(child)):
            if child in reachable([parent], neighbours):
                graph[child] += (parent,)
                joined.append(pair)
                sources.cache_clear()
            else:
                refused.append(pair)
    if refused and refuses:
        raise _refusal(structure, names, refused, cases)
    remark = f"a line holds little of how some measurements vary together: {_shown(joined)}"
    parents = {name: graph[name] for name in structure.parents}
    return replace(structure, parents=parents), [caveat(remark)] if joined else []


def _shown(pairs: list[tuple[str, str]]) -> str:
    return listing((" with ".join(map(spell_name, pair)) for pair in pairs), most=3)


def _refusal(
    structure: Structure, names: list[str], pairs: list[tuple[str, str]], cases: Cases
) -> BayesError:
    # The least entangled one may stay a measurement: ranges can be its parents.
    links = Counter(name for pair in pairs for name in pair)
    tangled = [name for name in names if name in links]
    kept = min(reversed(tangled), key=links.__getitem__)
    changed = [name for name in tangled if name != kept]
    lines = "\n".join(_ranges_line(name, cases.values[name]) for name in changed)
    parents = {structure.parents[name] for name in tangled}
    if len(parents) == 1 and (shared := ", ".join(map(spell_name, parents.pop()))):
        stated = f"var {', '.join(map(spell_name, tangled))}: real given {shared}"
        lines += f"\nor take them as independent given {shared} all the same:  {stated}"
    return error(
        "dependent-measurements",
        f"measurements vary together ({_shown(pairs)}), but not along a line, "
        "so the network would call them independent",
        hint=f"cut them into ranges, which can hold any shape:\n{lines}\n"
        f"or leave them out:  with ignore = {{{', '.join(map(spell_name, changed))}}}",
    )


def _dependent_pairs(structure: Structure, names: list[str], cases: Cases) -> list[tuple[str, str]]:
    """The strongest first."""
    if len(names) < 2:
        return []
    most = int(np.clip(_MOST_WORK / len(names) ** 2, 200, _MOST_ROWS))
    cases = cases.take(np.sort(np.random.default_rng(0).permutation(cases.size)[:most]))
    scores, known, groups = map(
        np.array, zip(*(_scores(structure, n, cases) for n in names), strict=True)
    )
    # Straight relations are by far the commonest, so they get half of the allowance.
    tests = np.full((_DEGREE, 1, _DEGREE), _DEGREE**2 - 1.0)
    tests[0, 0, 0] = 1
    bars = 2 * np.log(tests * math.comb(len(names), 2) / _FALSE_ALARMS)
    found = []
    for at, name in enumerate(names[:-1]):
        rows = np.maximum(known[at + 1 :] @ known[at], 1)[:, None]
        products = scores[at] @ scores[at + 1 :].reshape(-1, cases.size).T
        squares = np.minimum(
            (products.reshape(_DEGREE, -1, _DEGREE) / rows) ** 2, 1 - 1 / (rows + 1) ** 2
        )
        freedom = np.maximum(rows - np.maximum(groups[at + 1 :, None], groups[at]) - 1, 0)
        # A gain below the price of a slope in each case would not earn an arrow under the BIC.
        price = np.log(rows) * np.maximum(groups[at + 1 :, None], groups[at])
        excess = (-freedom * np.log1p(-squares) - np.maximum(bars, price)).max(axis=(0, 2))
        found += [(-excess[k], name, names[at + 1 + k]) for k in np.flatnonzero(excess > 0)]
    return [(first, second) for _, first, second in sorted(found)]


def _scores(structure: Structure, name: str, cases: Cases) -> tuple[Array, Array, int]:
    """The standardised polynomials of the ranks, which rows have them, and in how many cases."""
    parents, gaps = structure.families[name].finite, np.full(cases.size, -1)
    numbers = case_numbers(
        [cases.values.get(p, gaps) for p in parents.names], parents.sizes, cases.size
    )
    values, reals = cases.reals(name).copy(), [*map(cases.reals, structure.families[name].reals)]
    known = ~np.isnan([values, *reals]).any(axis=0) & (numbers >= 0)
    for _, rows, _ in Membership(numbers, parents.cases).groups(known) if reals else ():
        design = np.array([standardised(column[rows]) for column in reals]).T
        values[rows] = standardised(values[rows])
        values[rows] = (values[rows] - design @ np.linalg.lstsq(design, values[rows])[0]).round(9)
    _, groups, sizes = np.unique(numbers[known], return_inverse=True, return_counts=True)
    table = pl.DataFrame({"group": groups, "value": values[known]})
    ranks = table.select(pl.col("value").rank().over("group")).to_series().to_numpy()
    polynomials = np.polynomial.legendre.legvander((2 * ranks - 1) / sizes[groups] - 1, _DEGREE).T
    scores = np.zeros((_DEGREE, cases.size), dtype=np.float32)
    # Few rows bear only low degrees.
    for score, values in zip(scores[: 1 + len(ranks) // 15], polynomials[1:], strict=False):
        centred = values - (np.bincount(groups, values) / sizes)[groups]
        if len(centred) and (spread := centred.std()) > 1e-9:
            score[known] = centred / spread
    return scores, known.astype(np.float32), len(sizes)


def _ranges_line(name: str, values: Array) -> str:
    """A `var` line with ranges that hold about as many values each."""
    values = values[~np.isnan(values)]
    count = 5 if len(values) >= 100 else 3 if len(values) >= 30 else 2
    levels = np.unique(values)
    cuts = np.quantile(values, np.arange(1, count) / count, method="higher")
    if len(np.unique([levels[0], *cuts])) < count:
        count = max(size for size in _RANGES if size <= min(count, len(levels)))
        cuts = levels[np.arange(1, count) * len(levels) // count]
    step = np.diff([levels[0], *cuts]).min()
    bounds = [float(round(cut, 1 - math.floor(math.log10(step)))) for cut in cuts.tolist()]
    *lower, last = _RANGES[count]
    ranges = (
        f"{state} < {repr(bound).removesuffix('.0')}"
        for state, bound in zip(lower, bounds, strict=True)
    )
    return f"var {spell_name(name)}: {{{', '.join(ranges)}, {last}}}"
