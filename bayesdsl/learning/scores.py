"""The score of a variable under each choice of parents: its log-likelihood, less two penalties.

A table of counts pays its regret, as in the quotient normalised maximum likelihood (qNML; Silander
et al. 2018). That is less than the BIC asks of a large table, and the same for all graphs that
state the same independences. Any other parameter pays half of log n, as in the BIC (Schwarz 1978).
Among many variables, chance alone would earn some of the pairs an arrow. So an arrow also pays the
prior odds against it, as in the extended BIC (Foygel and Drton 2010).

One call scores every change of a single parent. It counts several candidates in each pass over the
n rows, so it costs O(n m) for m variables, with a small constant. A real child is scored from the
sums of products of the reals, which are taken once, so a change of a real parent costs no pass.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import case_numbers, narrowest
from bayesdsl.learning.membership import Membership
from bayesdsl.learning.parameters import MAX_TABLE_CELLS
from bayesdsl.learning.regression import logistic_derivatives, newton
from bayesdsl.learning.statistics import x_log_x

_ROWS_FOR_A_CASE_OF_A_BUNDLE, _CASES_OF_A_BUNDLE = 40, (128, 512)
_FEW_CELLS = 48
_EXACT_FIT = 1e-11
"""A smaller share of a variance, left unexplained, is lost in the rounding of sums of products."""
_USUAL_NEIGHBOURS, _FEW_REALS = 3, 60
_LEAST_LABEL_ODDS = 1.0
"""The regret alone lets chance link two labels more often than the BIC does."""
_MOST_PRODUCTS, _MOST_COEFFICIENTS = 4_000_000, 40


class _Bundle(NamedTuple):
    """Several variables as one column, so that one count serves them all.

    `spread` has a row for each joint case, which marks the state of each member.
    """

    members: list[int]
    numbers: Array
    cases: int
    spread: Array | None


class Scores:
    """Variables go by number. `sizes` has 0 for a real one. No column has gaps.

    `times` says how many rows each stands for, where equal ones are merged. Of the variables with
    states, only those in `logistic` are offered real parents, and then only the parents it lists.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        columns: Mapping[int, Array],
        times: Array | None = None,
        logistic: Mapping[int, Collection[int]] = MappingProxyType({}),
    ) -> None:
        self._sizes, self._columns, self._times, self._logistic = sizes, columns, times, logistic
        self._length = len(next(iter(columns.values())))
        self._rows = self._length if times is None else int(times.sum())
        self._price = math.log(self._rows) / 2
        self._bundles = list(map(self._bundle, self._grouped()))
        self._sizes_offered = {sizes[member] for member in columns} - {0, 1}
        self._nothing = self._bundle([])
        self._known: dict[tuple[int, tuple[int, ...]], Array] = {}
        self._wider: Mapping[tuple[int, tuple[int, ...]], Array] = {}
        self.score, self._products = cache(self._score), lru_cache(32)(self._sums_of_products)
        self._reals = [member for member in columns if not sizes[member]]
        self._places = {member: at for at, member in enumerate(self._reals)}
        self._standard = np.array([standardised(columns[member]) for member in self._reals])
        self._odds = _log_odds(len(self._reals))
        self._label_odds = max(_log_odds(len(columns) - len(self._reals)), _LEAST_LABEL_ODDS)

    def size(self, member: int) -> int:
        return self._sizes[member]

    def may_follow(self, child: int, parent: int) -> bool:
        is_usual = self._sizes[parent] or not self._sizes[child]
        return parent in self._columns and bool(is_usual or child in self._logistic)

    def closest_reals(self, child: int) -> list[int]:
        """The other reals, by their partial correlation with this one given all the rest."""
        strengths = abs(self._precision[self._places[child]]) / np.sqrt(self._precision.diagonal())
        return [self._reals[at] for at in np.argsort(-strengths) if self._reals[at] != child]

    @cached_property
    def _precision(self) -> Array:
        return np.linalg.inv(self._products(())[1][0] + np.eye(len(self._reals)))

    def among(self, members: Sequence[int]) -> Scores:
        """For a few variables, whose rows take far fewer different forms than all rows do."""
        if len(self._reals) == len(self._columns) <= _FEW_REALS:
            return self
        columns = {member: self._columns[member] for member in members}
        times = None
        if all(map(self.size, members)) and self._cases(members) < 2**62:
            numbers = self._numbers(members)
            order = numbers.argsort(kind="stable" if numbers.itemsize <= 2 else None)
            starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
            rows, times = order[starts], np.diff(starts, append=self._length).astype(float)
            columns = {member: column.take(rows) for member, column in columns.items()}
        few = Scores(self._sizes, columns, times, self._logistic)
        few._odds, few._label_odds = self._odds, self._label_odds
        few._wider = self._known
        return few

    def _grouped(self) -> list[list[int]]:
        groups: list[list[int]] = []
        usable = [member for member in self._columns if self._sizes[member] > 1]
        most = np.clip(self._length // _ROWS_FOR_A_CASE_OF_A_BUNDLE, *_CASES_OF_A_BUNDLE)
        for member in sorted(usable, key=self._sizes.__getitem__):
            if not groups or self._cases([*groups[-1], member]) > most:
                groups.append([])
            groups[-1].append(member)
        return groups

    def _cases(self, members: Sequence[int]) -> int:
        return math.prod(map(self._sizes.__getitem__, members))

    def _numbers(self, members: Sequence[int]) -> Array:
        columns = [self._columns[member] for member in members]
        sizes = [self._sizes[member] for member in members]
        return case_numbers(columns, sizes, self._length)

    def _bundle(self, members: list[int]) -> _Bundle:
        spread = _spread(tuple(self._sizes[m] for m in members)) if len(members) > 1 else None
        return _Bundle(members, self._numbers(members), self._cases(members), spread)

    def _split(self, parents: Sequence[int]) -> tuple[tuple[int, ...], list[int]]:
        """The parents with states, and the places of the others among the reals."""
        reals = [self._places[parent] for parent in parents if parent in self._places]
        return tuple(filter(self.size, parents)), reals

    def _penalty(self, child: int, cases: int, labels: int, reals: int) -> float:
        """For so many parents of either kind. Those with states have so many joint cases."""
        size, odds = self._sizes[child], self._odds * reals
        if not size:
            return odds + self._price * cases * (reals + 2)
        table = _complexity(self._rows, cases * size) - _complexity(self._rows, cases)
        return odds + self._label_odds * labels + table + self._price * cases * (size - 1) * reals

    def _score(self, child: int, parents: tuple[int, ...]) -> float:
        for at, parent in enumerate(parents):
            fewer = parents[:at] + parents[at + 1 :]
            changes = self._known.get((child, fewer))
            if changes is not None and changes[parent] > -math.inf:
                return self.score(child, fewer) + float(changes[parent])
        finite, reals = self._split(parents)
        if reals and self._sizes[child]:
            # Turned round, each arrow would pay for more variances, and gain 1/2 by chance from
            # each. The same holds here, so that only the data decide its direction.
            handicap = (self._price - 0.5) * (self._sizes[child] - 1) * len(reals)
            fit = self._logistic_fit(child, finite, reals) - handicap
        elif self._sizes[child] or finite:
            fit = self._log_likelihoods(child, parents, [self._nothing])[0]
        else:
            fit = -self._rows / 2 * math.log(self._variance(child, reals))
        return float(fit) - self._penalty(child, self._cases(finite), len(finite), len(reals))

    def changes(self, child: int, parents: tuple[int, ...]) -> Array:
        """What the score gains if each variable becomes a parent, or stops being one."""
        key = child, parents
        if key not in self._known:
            self._known[key] = self._wider[key] if key in self._wider else self._changes(*key)
        return self._known[key]

    def _changes(self, child: int, parents: tuple[int, ...]) -> Array:
        (finite, reals), size = self._split(parents), self._sizes[child]
        score, cases = self.score(child, parents), self._cases(finite)
        # A table with more cells than there are rows could never pay for itself.
        room = min(self._rows, MAX_TABLE_CELLS) if size else MAX_TABLE_CELLS
        widest = room / (cases * (size or (len(reals) + 1) ** 2))
        prices = {
            more: score + self._penalty(child, cases * more, len(finite) + 1, len(reals))
            for more in self._sizes_offered
            if more <= widest
        }
        most_gained = 0 if size else score + self._price * self._rows
        prices = {more: price for more, price in prices.items() if price < most_gained}
        bundles = [bundle for bundle in self._bundles if self._sizes[bundle.members[0]] in prices]
        changes = np.full(len(self._sizes), -np.inf)
        if bundles and not (size and reals):
            members = [member for bundle in bundles for member in bundle.members]
            sizes = [self._sizes[member] for member in members]
            starts = [0, *accumulate(sizes[:-1])]
            fits = np.add.reduceat(self._log_likelihoods(child, parents, bundles), starts)
            changes[members] = fits - [prices.get(more, math.inf) for more in sizes]
        if not size and cases * len(self._reals) ** 2 <= _MOST_PRODUCTS:
            price = self._penalty(child, cases, len(finite), len(reals) + 1)
            changes[self._reals] = self._with_each_real(child, finite, reals) - price - score
        for member in self._columns.keys() & {*self._logistic.get(child, ())} - {*parents}:
            if reals or not self._sizes[member]:
                changes[member] = self.score(child, tuple(sorted((*parents, member)))) - score
        for parent in parents:
            changes[parent] = self.score(child, tuple(p for p in parents if p != parent)) - score
        changes[child] = -np.inf
        return changes

    def _log_likelihoods(
        self, child: int, parents: Sequence[int], bundles: Sequence[_Bundle]
    ) -> Array:
        """For each state of the bundles' members, that of the rows in it."""
        if size := self._sizes[child]:
            cases, numbers = self._cases([*parents, child]), self._numbers([*parents, child])
            if cases < _FEW_CELLS:
                counts = _crossed(cases, numbers, bundles, self._times)
                by_case = counts.reshape(-1, size, counts.shape[1]).sum(axis=1)
            else:
                # Only cells with rows add to it, and only where the parents leave the child open.
                is_seen = np.bincount(numbers, minlength=cases).reshape(-1, size) > 0
                cells = np.flatnonzero(is_seen & (is_seen.sum(axis=1, keepdims=True) > 1))
                places = np.full(cases, len(cells), dtype=narrowest(len(cells)))
                places[cells] = np.arange(len(cells))
                counts = _crossed(len(cells) + 1, places.take(numbers), bundles, self._times)[:-1]
                by_case = np.add.reduceat(counts, np.unique(cells // size, return_index=True)[1])
            return np.asarray(x_log_x(counts).sum(axis=0) - x_log_x(by_case).sum(axis=0))
        finite, reals = self._split(parents)
        columns = self._standard[[*reals, self._places[child]]]
        crossed = partial(_crossed, self._cases(finite), self._numbers(finite), bundles)
        rows, sums = crossed(None), list(map(crossed, columns))
        products = np.empty((*rows.shape, len(columns), len(columns)))
        for a, b in zip(*np.triu_indices(len(columns)), strict=True):
            raw = crossed(columns[a] * columns[b])
            products[..., a, b] = products[..., b, a] = raw - sums[a] * sums[b] / rows.clip(1)
        squares = self._swept(products, range(len(reals)))[..., -1, -1]
        return _normal_fits(rows, squares, self._variance(child, reals), len(reals))

    def _sums_of_products(self, finite: tuple[int, ...]) -> tuple[Array, Array]:
        """For each case, its rows and the products of all reals about their means."""
        cases, width = self._cases(finite), len(self._reals)
        counts, products = np.zeros(cases), np.zeros((cases, width, width))
        every = np.ones(self._length, dtype=bool)
        for case, rows, _ in Membership(self._numbers(finite), cases).groups(every):
            part = self._standard.take(rows, axis=1)
            part -= part.mean(axis=1, keepdims=True)
            counts[case], products[case] = len(rows), part @ part.T
        return counts, products

    def _swept(self, products: Array, pivots: Iterable[int]) -> Array:
        """What is left of the products after a regression on these columns."""
        for pivot in pivots:
            column = products[..., pivot]
            own = column[..., pivot, None]
            slopes = column / np.where(own > _EXACT_FIT * self._rows, own, np.inf)
            products = products - slopes[..., :, None] * column[..., None, :]
        return products

    def _variance(self, child: int, reals: list[int]) -> float:
        """What a regression on the reals alone leaves of the child's variance."""
        places = [*reals, self._places[child]]
        products = self._products(())[1][0][places][:, places]
        return max(self._swept(products, range(len(reals)))[-1, -1] / self._rows, _EXACT_FIT)

    def _with_each_real(self, child: int, finite: tuple[int, ...], reals: list[int]) -> Array:
        """The log-likelihood of a real child, with each real in turn as one more parent."""

        def squares(cases: tuple[int, ...]) -> Array:
            left, at = self._swept(self._products(cases)[1], reals), self._places[child]
            own = left.diagonal(axis1=1, axis2=2)
            usable = np.where(own > _EXACT_FIT * self._rows, own, np.inf)
            return np.asarray(own[:, at, None] - left[:, at] ** 2 / usable)

        variances = np.maximum(squares(())[0] / self._rows, _EXACT_FIT)
        if not finite:
            return np.asarray(-self._rows / 2 * np.log(variances))
        rows = self._products(finite)[0][:, None]
        return _normal_fits(rows, squares(finite), variances, len(reals) + 1)

    def _logistic_fit(self, child: int, finite: tuple[int, ...], reals: list[int]) -> float:
        shape = self._cases(finite), self._sizes[child] - 1, len(reals) + 1
        if not 0 < math.prod(shape) <= _MOST_COEFFICIENTS:
            return -math.inf
        design = np.vstack([np.ones(self._length), self._standard[reals]])
        groups = Membership(self._numbers(finite), shape[0]).groups(design[0] > 0)
        parts = [(design[:, rows], self._columns[child][rows], ones) for _, rows, ones in groups]

        def derivatives(trial: Array) -> Array:
            return np.array([logistic_derivatives(*p, trial[at]) for at, p in enumerate(parts)])

        return newton(derivatives, np.zeros((len(parts), *shape[1:])), 0.05)[1]


def _crossed(
    cases: int, numbers: Array, bundles: Sequence[_Bundle], weights: Array | None
) -> Array:
    """Sums by the number of each row's case, and by each state of the bundles' members."""
    tables = []
    for bundle in bundles:
        slots = np.multiply(numbers, bundle.cases, dtype=narrowest(cases * bundle.cases))
        slots += bundle.numbers
        table = np.bincount(slots, weights, cases * bundle.cases).reshape(cases, bundle.cases)
        tables.append(table if bundle.spread is None else table @ bundle.spread)
    return np.concatenate(tables, axis=1)


def standardised(values: Array) -> Array:
    centred = values - values[0]
    centred -= centred.mean()
    return np.asarray(centred / (centred.std() or 1))


def _log_odds(variables: int) -> float:
    """Against an arrow between any two of so many variables."""
    return math.log(max((variables - 1) / _USUAL_NEIGHBOURS - 1, 1))


@lru_cache(1024)
def _complexity(rows: int, cells: int) -> float:
    """The regret of a multinomial (Szpankowski and Weinberger 2012), and a price for sparseness.

    Under the regret alone, a few dozen rows would link variables that are independent.
    """
    share = cells / rows
    root = (1 + math.sqrt(1 + 4 / share)) / 2
    each = math.log(share) + (share + 2) * math.log(root) - 1 / root
    stirling = 1 / (6 * cells)  # The next term of that series, which matters for few cells.
    return rows * each - math.log(root + 2 / share) / 2 - stirling + cells * share


def _normal_fits(rows: Array, squares: Array, variance: Array | float, slopes: int) -> Array:
    """An imagined row with this `variance` gives a case of few rows some. It fades as they grow."""
    weight = 1 / (1 + ((rows - slopes - 1).clip(0) / 10) ** 2)
    variances = (np.maximum(squares, _EXACT_FIT * rows) + weight * variance) / (rows + weight)
    return np.asarray((-rows / 2 * np.log(variances)).sum(axis=0))


@lru_cache(64)
def _spread(sizes: tuple[int, ...]) -> Array:
    states = np.indices(sizes).reshape(len(sizes), -1)
    return np.hstack([np.eye(size)[column] for size, column in zip(sizes, states, strict=True)])
