"""What a user may say about how to learn."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Literal, TypeAlias

from bayesdsl.data.options import READ_OPTION_NAMES, ReadOptions, bad_option
from bayesdsl.diagnostics import error, listing
from bayesdsl.learning.constraints import Constraints
from bayesdsl.text.bag_of_words import WEIGHTINGS, Weighting

Method: TypeAlias = Literal["naive_bayes", "classifier", "tables", "network"]
METHODS: tuple[Method, ...] = ("naive_bayes", "classifier", "tables", "network")
CLASSIFIERS = METHODS[:2]
MAX_FOLDS, MAX_RESAMPLES = 1000, 10_000


@dataclass(frozen=True, kw_only=True)
class Options(ReadOptions, Constraints):
    """None leaves the choice to the method."""

    smoothing: Fraction | None = None
    prior: Mapping[str, Fraction] | None = None
    ignore: tuple[str, ...] = ()
    words: Weighting | None = None
    holdout: Fraction | None = None
    folds: int | None = None
    seed: int = 0
    weight: str | None = None
    """The column that says how many times each row counts."""
    by: str | None = None
    """The column that says which series each row belongs to."""
    bootstrap: int = 0
    update: bool = False
    """Whether the tables that were learned before go on from their counts."""

    def __post_init__(self) -> None:
        ReadOptions.__post_init__(self)
        Constraints.__post_init__(self)
        if not 0 <= self.bootstrap <= MAX_RESAMPLES:
            message = f"bootstrap is a number of resamples, up to {MAX_RESAMPLES:,}"
            raise bad_option(message, "bootstrap = 200")
        if self.smoothing is not None and not (
            self.smoothing == 0 or 1e-100 <= self.smoothing <= 1e100
        ):
            raise bad_option("smoothing is 0 or a positive number", "smoothing = 1")
        weights = (self.prior or {}).values()
        if self.prior is not None and (sum(weights) <= 0 or min(weights) < 0):
            raise bad_option(
                "prior has weights that are not negative, nor all 0", "prior = {a: 1, b: 2}"
            )
        if self.words is not None and self.words not in WEIGHTINGS:
            raise bad_option(f"words is {listing(WEIGHTINGS, 'or')}", "words = counts")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise bad_option("holdout is a share of the rows, between 0 and 1", "holdout = 30%")
        if self.folds is not None and not 2 <= self.folds <= MAX_FOLDS:
            raise bad_option(f"folds is a whole number from 2 to {MAX_FOLDS:,}", "folds = 10")
        if self.update:
            self._refuse_beside_update()
        if self.seed < 0:
            raise bad_option("seed is a whole number that is not negative", "seed = 1")

    def _refuse_beside_update(self) -> None:
        kept = {"smoothing", "ignore", "seed", "weight", "update", *READ_OPTION_NAMES}
        for each in fields(self):
            if each.name not in kept and getattr(self, each.name) != each.default:
                message = f"{each.name} does not go with update, which only adds rows to the counts"
                raise error("bad-option", message, hint="remove it")

    def check_for(self, method: Method) -> None:
        """Refuses the options of the search for arrows, where there is no such search."""
        for name in ("require", "forbid", "tiers", "bootstrap") if method != "network" else ():
            if getattr(self, name):
                message = f"{name} is for the arrows of  learn network,  not for  learn {method}"
                hint = "write  learn network,  or remove it and state parents:  var b given a"
                raise error("bad-option", message, hint=hint)
