"""A text: naive Bayes on the presence of words, and their amounts for the regression.

A word that naive Bayes finds telling is penalised less, as in NBSVM (Wang and Manning 2012).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesdsl.data.pieces import Array
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.discriminative.softmax import Sparse
from bayesdsl.learning.membership import Membership
from bayesdsl.learning.statistics import WordCounts
from bayesdsl.model.variables import Variable
from bayesdsl.text.bag_of_words import WeightedText, Weighting

_SIZE_OF_A_SHARE, _SIZE_OF_A_COUNT = 3.0, 0.5
"""These bring the best penalty for words near that for other features."""


class TextFeature:
    def __init__(
        self, name: str, target: Variable, cases: Cases, weighting: Weighting, smoothing: float
    ) -> None:
        self.name, count = name, len(target.states)
        classes = Membership(cases.values[target.name], count)
        counted = WordCounts.of(cases.values[name], classes, "presence")
        order = counted.words.arg_sort().to_numpy()
        order = order[counted.weights.sum(axis=1)[order] > 0]
        texts, words = counted.weights[order].T, tuple(counted.words.gather(order).to_list())
        rarities = np.log((1 + counted.support.sum()) / (1 + texts.sum(axis=0))) + 1
        self._text = WeightedText(
            (target.name,),
            (count,),
            weighting,
            words,
            np.zeros((len(words), count)),
            0.0,
            rarities=rarities if weighting == "tfidf" else None,
            bias=np.zeros(count),
        )
        # The smoothing goes by each class's share, so that a rare word favours no small class.
        totals = texts.sum(axis=1, keepdims=True) + 1
        logs = np.log(texts / totals + smoothing / totals.mean())
        self._ratios = logs - logs.mean(axis=0)
        self._sizes = np.sqrt(0.25 + self._ratios.std(axis=0))
        self._sizes *= _SIZE_OF_A_SHARE if weighting == "tfidf" else _SIZE_OF_A_COUNT
        self._last: tuple[Cases, Sparse] | None = None

    def design(self, cases: Cases) -> Sparse:
        if self._last is None or self._last[0] is not cases:
            tokens, amounts = self._text.amounts(cases.values[self.name])
            codes, rows = tokens.codes.astype(np.intp), tokens.texts.astype(np.intp)
            values = self._sizes[codes] * (1.0 if amounts is None else amounts)
            self._last = cases, Sparse(codes, rows, values, len(self._sizes), cases.size)
        return self._last[1]

    def opinions(self, cases: Cases) -> dict[str, Array]:
        return {"naive Bayes on words": self.design(cases).times(self._ratios / self._sizes)}

    def table(self, weights: Array, say: dict[str, float], bias: Array) -> WeightedText:
        logs = weights * self._sizes + say["naive Bayes on words"] * self._ratios
        # With 0 for the class that is favoured, no text has a likelihood above 1.
        logs, bias = ((each - each.max(axis=0)).round(6) + 0.0 for each in (logs, bias))
        return replace(self._text, weights=logs.T, bias=bias)
