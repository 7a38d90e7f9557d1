"""The conditional of a text: a bag of words for each case of its parents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from bayesdsl.model.conditionals import Emission, Floats

if TYPE_CHECKING:
    import polars as pl

    from bayesdsl.text.tokens import Tokens

Weighting: TypeAlias = Literal["counts", "presence", "tfidf"]
WEIGHTINGS: tuple[Weighting, ...] = ("counts", "presence", "tfidf")


class Contribution(NamedTuple):
    """A word's part of a text's log-likelihood in each case.

    With no word, it is that of all the absent ones (0 times), or the bias of any text (once).
    """

    word: str | None
    times: int
    logs: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Text(Emission):
    """`weights` is shaped (words, cases). Words outside `words` say nothing.

    Under `counts` a weight is how often the word occurred. Under `presence` it is in how many of
    the case's `texts`. Under `tfidf` it is the sum of the word's shares, which go by `rarities`.
    """

    weighting: Weighting
    words: tuple[str, ...]
    weights: Floats
    smoothing: float
    texts: Floats | None = None
    rarities: Floats | None = None

    @property
    def free_parameters(self) -> int:
        return self.case_count * max(len(self.words) - (self.weighting != "presence"), 0)

    def log_likelihood(self, value: Any) -> Sequence[float]:
        return [float(log) for log in self.log_likelihoods([str(value)])[0]]

    def log_likelihoods(self, values: Any) -> Floats:
        import numpy as np

        tokens, amounts = self.amounts(values)
        by_word, base = self._logs
        logs = np.empty((self.case_count, len(tokens.known)))
        for case in range(self.case_count):
            parts = by_word[case].take(tokens.codes)
            weighted = parts if amounts is None else parts * amounts
            logs[case] = base[case] + np.bincount(tokens.texts, weighted, len(tokens.known))
        logs[:, ~tokens.known] = 0.0
        return logs.T

    def contributions(self, value: str) -> list[Contribution]:
        """The known words of a text, by the alphabet. Their logs add up to `log_likelihood`."""
        import numpy as np

        tokens, times = self._known_tokens([value]).distinct
        if self.texts is None:
            shares = 1.0 if self.weighting == "presence" else self.amounts([value])[1]
            logs = self._logs[0][:, tokens.codes] * (times if shares is None else shares)
        else:
            present = self.weights[tokens.codes] + self.smoothing
            logs = np.log(present / (self.texts + 2 * self.smoothing)).T
        found = sorted(
            Contribution(self.words[code], int(count), tuple(column.tolist()))
            for code, count, column in zip(tokens.codes, times, logs.T, strict=True)
        )
        if self.texts is not None:
            absent = self.log_likelihoods([value])[0] - logs.sum(axis=1)
            found.append(Contribution(None, 0, tuple(absent.tolist())))
        return found

    def telling_words(self, count: int) -> list[list[str]]:
        """For each case, the words that most set it apart from the average of all cases."""
        import numpy as np

        logs = self._logs[0]
        merits = np.sqrt(self._support) * (logs - logs.mean(axis=0) if len(logs) > 1 else 1)
        return [
            [self.words[at] for at in np.argsort(-row, kind="stable")[:count] if row[at] > 0]
            for row in merits
        ]

    @property
    def _support(self) -> Floats | float:
        return self.weights.T

    def amounts(self, values: Any) -> tuple[Tokens, Floats | None]:
        """The known words of these texts, and how much each counts. None: each counts once."""
        import numpy as np

        tokens = self._known_tokens(values)
        if self.weighting == "counts":
            return tokens, None
        tokens, times = tokens.distinct
        if self.rarities is None:
            return tokens, None
        shares = times * self.rarities[tokens.codes]
        lengths = np.sqrt(np.bincount(tokens.texts, shares * shares))
        return tokens, shares / lengths[tokens.texts]

    def _known_tokens(self, values: Any) -> Tokens:
        from bayesdsl.text.tokens import Tokens, tokens_of

        tokens = tokens_of(values)
        places = tokens.words.cast(self._vocabulary, strict=False).to_physical()
        codes = places.cast(int).fill_null(-1).to_numpy().take(tokens.codes)
        kept = codes >= 0
        return Tokens(self._vocabulary.categories, tokens.texts[kept], codes[kept], tokens.known)

    @cached_property
    def _vocabulary(self) -> pl.Enum:
        import polars as pl

        return pl.Enum(self.words)

    @cached_property
    def _logs(self) -> tuple[Floats, Floats]:
        """What each word adds, shaped (cases, words), and what a text with no words gets."""
        import numpy as np

        weights = np.ascontiguousarray(self.weights.T) + self.smoothing
        if self.texts is None:
            return np.log(weights / weights.sum(axis=1, keepdims=True)), np.zeros(len(weights))
        totals = self.texts[:, None] + 2 * self.smoothing
        absent = np.log(np.maximum(totals - weights, self.smoothing) / totals)
        return np.log(weights / totals) - absent, absent.sum(axis=1)


@dataclass(frozen=True, eq=False)
class WeightedText(Text):
    """Each word adds its weight to the log-likelihood of a case, and any text adds the `bias`.

    This is the form of a logistic regression, so only differences between the cases mean anything.
    """

    bias: Floats = field(kw_only=True)

    def contributions(self, value: str) -> list[Contribution]:
        return [*super().contributions(value), Contribution(None, 1, tuple(self.bias.tolist()))]

    @property
    def _support(self) -> Floats | float:
        return 1.0

    @cached_property
    def _logs(self) -> tuple[Floats, Floats]:
        return self.weights.T.copy(), self.bias
