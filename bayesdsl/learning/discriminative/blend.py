"""The models that `learn classifier` blends, for one set of training rows."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesdsl.data.cells import ranges_of
from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.discretisation import in_ranges
from bayesdsl.learning.discriminative.categories import DiscreteFeatures
from bayesdsl.learning.discriminative.groups import OPINIONS, FeatureGroup, shared_parameters
from bayesdsl.learning.discriminative.measurements import MOST_TOGETHER, RealFeatures
from bayesdsl.learning.discriminative.softmax import (
    Dense,
    Design,
    OpinionPool,
    normalised,
    regression,
)
from bayesdsl.learning.discriminative.words import TextFeature
from bayesdsl.learning.parameters import EngineSettings, Structure, once
from bayesdsl.model.conditionals import Conditional, Table
from bayesdsl.model.variables import Variable
from bayesdsl.text.bag_of_words import Weighting

_PRICE_OF_A_CUT = 0.5
_INTERCEPT = 10.0
"""The feature that every row has. It is so large that its weight is hardly penalised."""
_STIFFNESS = 100
_NEGLIGIBLE_LOGIT = 0.05
"""What is left of the bias is dropped below this, or if it costs the rows under one nat."""


class Form(NamedTuple):
    """Whether measurements are cut, and whether the regression sees pairs of linked features."""

    ranges: bool = False
    pairs: bool = False


class ClassificationTask(NamedTuple):
    """`plain` is naive Bayes. The tables of the `features` are free, and all others are counted."""

    plain: Structure
    target: Variable
    features: Sequence[str]
    cuttable: Sequence[str]
    words: Weighting
    resources: EngineSettings

    def counted_logits(self, features: Collection[str], train: Cases, test: Cases) -> Array:
        """The log posterior by counting, from these features and the tables that are not free."""
        plain, name = self.plain, self.target.name
        left_out, known = set(self.features) - set(features), dict(plain.known)
        parents = {n: p for n, p in plain.parents.items() if n not in left_out}
        if not plain.graph[name]:  # The rows go by their own frequencies, whatever the prior.
            known.pop(name, None)
            parents[name] = ()
        if len(parents) + len(known) == 1:
            return np.log(self.shares(train))[:, None].repeat(test.size, axis=1)
        structure = replace(plain, parents=parents, known=known).ready(once(train))
        network = structure.network(structure.conditionals(structure.count(train)))
        batch = self.resources.engine_for(network).batch([name], test.rows_for(network, name))
        return np.log(np.fmax(batch.probabilities.T, np.finfo(float).eps), order="C")

    def shares(self, cases: Cases) -> Array:
        """Those of the classes. One without a row gets half a row."""
        counts = np.bincount(cases.values[self.target.name], minlength=len(self.target.states))
        return np.asarray(np.maximum(counts, 0.5) / np.maximum(counts, 0.5).sum())


class Blend:
    """Making one counts the generative models. The regression is fitted for each `ridge` asked."""

    def __init__(self, task: ClassificationTask, form: Form, cases: Cases) -> None:
        self._plain, self._target = task.plain, task.target
        self._classes = cases.values[task.target.name]
        self._variables = {name: task.plain.variables[name] for name in task.features}
        for name in task.cuttable if form.ranges else ():
            if ranges := in_ranges(name, cases.values[name], self._classes, _PRICE_OF_A_CUT):
                self._variables[name] = ranges
        self._offset, self._shares = task.counted_logits((), cases, cases), task.shares(cases)
        cases, smoothing = self._in_ranges(cases), float(task.plain.smoothing)
        labels, reals, texts = (
            [v for v in self._variables.values() if v.kind == kind]
            for kind in ("discrete", "real", "text")
        )
        self._groups: list[FeatureGroup] = [
            RealFeatures([v.name for v in reals[at : at + MOST_TOGETHER]], task.target, cases)
            for at in range(0, len(reals), MOST_TOGETHER)
        ]
        self.has_pairs = False
        if labels:
            categories = DiscreteFeatures(labels, task.target, cases, smoothing, form.pairs)
            self._groups.append(categories)
            self.has_pairs = categories.has_pairs
        self._texts = [
            TextFeature(v.name, task.target, cases, task.words, smoothing) for v in texts
        ]
        self._designs = self.designs(cases)
        self._fitted: dict[float, list[Array]] = {}

    def _in_ranges(self, cases: Cases) -> Cases:
        ranged = {
            name: ranges_of(cases.values[name], variable)
            for name, variable in self._variables.items()
            if variable.cuts and cases.values[name].dtype.kind == "f"
        }
        return Cases(cases.size, {**cases.values, **ranged})

    def designs(self, cases: Cases) -> list[Design]:
        cases = self._in_ranges(cases)
        designs = [group.design(cases) for group in self._groups]
        designs += [text.design(cases) for text in self._texts]
        return [*designs, Dense(np.full((1, cases.size), _INTERCEPT))]

    def opinions(self, cases: Cases) -> Array:
        """The logits of each counted model, in the order of `OPINIONS`."""
        cases = self._in_ranges(cases)
        found = np.zeros((len(OPINIONS), len(self._shares), cases.size))
        parts = [group.opinions(cases) for group in self._groups]
        for part in (*parts, *(text.opinions(cases) for text in self._texts)):
            for name, logits in part.items():
                found[OPINIONS.index(name)] += logits
        return found[1:]

    def weights(self, ridge: float) -> list[Array]:
        """Those of the regression, for each of the designs."""
        if ridge not in self._fitted:
            near = min(self._fitted, key=lambda other: abs(math.log(other / ridge)), default=0)
            self._fitted[ridge] = regression(
                self._designs, self._offset, self._classes, ridge, self._fitted.get(near, [])
            )
        return self._fitted[ridge]

    def structure(self, ridge: float, pool: OpinionPool) -> tuple[Structure, dict[str, float]]:
        """The structure in which the tables of the features are known, and their misfits."""
        plain, name = self._plain, self._target.name
        say = dict(zip(OPINIONS, pool.weights.tolist(), strict=True))
        *weights, intercept = (each * pool.weights[0] for each in self.weights(ridge))
        parts = [group.potentials(weights.pop(0), say, self._shares) for group in self._groups]
        # A text takes up any bias, so beside one the other features need not.
        shared, bias = shared_parameters(
            parts,
            pool.bias + intercept[:, 0] * _INTERCEPT,
            self._shares,
            0 if self._texts else _STIFFNESS,
        )
        tables, misfits = dict[str, Conditional](), dict[str, float]()
        for part, common in zip(parts, shared, strict=True):
            tables |= part.tables(common)
            misfits |= part.misfits(common, self._shares)
        for text, own in zip(self._texts, weights, strict=True):
            tables[text.name], bias = text.table(own, say, bias), np.zeros(len(bias))
        counts = np.bincount(self._classes, minlength=len(bias))
        chances, total = normalised(np.log(self._shares) + bias)
        matters = abs(bias[counts > 0]).max() > _NEGLIGIBLE_LOGIT and counts @ (total - bias) > 1
        if matters and plain.parents.get(name) == ():
            chances *= counts > 0
            tables[name], misfits[name] = Table.from_array((), chances, rounded=True), math.inf
        chosen = replace(
            plain,
            variables={**plain.variables, **self._variables},
            parents={n: parents for n, parents in plain.parents.items() if n not in tables},
            known={**plain.known, **tables},
        )
        return chosen, misfits
