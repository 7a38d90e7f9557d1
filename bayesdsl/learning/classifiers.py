"""`learn classifier`: a network whose posterior blends a logistic regression with counted models.

The logits are a weighted sum of those of a ridge regression, naive Bayes, TAN and discriminant
analysis. The weights are fitted to answers for rows that the models had not seen (stacking, Wolpert
1992), which is what makes the probabilities honest. The same folds choose the penalty, and whether
measurements are cut into ranges. That takes some thirty regressions, each linear in the rows.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from bayesdsl.data.pieces import Array
from bayesdsl.diagnostics import Diagnostic, caveat, counted, listing, note
from bayesdsl.learning.cases import Cases
from bayesdsl.learning.discriminative.blend import Blend, ClassificationTask, Form
from bayesdsl.learning.discriminative.groups import OPINIONS
from bayesdsl.learning.discriminative.softmax import (
    Design,
    OpinionPool,
    losses,
    normalised,
    pooled,
    targets,
)
from bayesdsl.learning.options import Options
from bayesdsl.learning.parameters import EngineSettings, Structure
from bayesdsl.learning.splits import fold_numbers
from bayesdsl.model.names import spell_name
from bayesdsl.model.numbers import number_label
from bayesdsl.text.tokens import Tokens

FOLDS = 5
_FEWEST_ROWS, _ROWS_TO_TEST, _ROWS_TO_CHOOSE, _MOST_ROWS = 10, 4_000, 25_000, 200_000
_MOST_WORK = 20_000_000
"""Rows times tables times classes."""
_MOST_LOGITS = 5_000_000
"""Rows times classes."""
_RIDGE, _RIDGE_STEP, _MOST_STEPS = 5.0, 5.0, 5
_SMALL_GAIN, _CLEAR_GAIN = 0.3, 2.0
"""In the log-likelihood of the classes: for another penalty, and to give up a plainer model."""


class _Trial(NamedTuple):
    form: Form
    ridge: float
    pool: OpinionPool
    losses: Array
    alone: float
    """The loss of the regression by itself."""

    @property
    def loss(self) -> float:
        return float(self.losses.sum())

    def beats(self, other: _Trial) -> bool:
        """The best of several gains a little by luck alone, so it must gain a standard error."""
        error = float((other.losses - self.losses).std()) * math.sqrt(len(self.losses))
        return other.loss - self.loss > max(_CLEAR_GAIN, error)


class _Validation:
    """Tests in as many of the folds as it takes to have enough answers."""

    def __init__(self, task: ClassificationTask, cases: Cases, options: Options) -> None:
        self._task, name = task, task.target.name
        count = min(options.folds or FOLDS, cases.size)
        numbers = fold_numbers(cases.values[name], count, options.seed)
        used = min(count, math.ceil(_ROWS_TO_TEST * count / cases.size))
        self._folds = [(cases.where(numbers != n), cases.where(numbers == n)) for n in range(used)]
        self.classes = np.concatenate([test.values[name] for _, test in self._folds])
        self._offset, self._trials = self.counted_logits(()), 0
        self._prepared: dict[Form, tuple[list[tuple[Blend, list[Design]]], Array]] = {}

    def counted_logits(self, features: Collection[str]) -> Array:
        return np.hstack([self._task.counted_logits(features, *fold) for fold in self._folds])

    def trial(self, form: Form, ridge: float) -> _Trial:
        self._task.resources.progress("trying classifiers", self._trials, None)
        self._trials += 1
        if form not in self._prepared:
            blends = [(Blend(self._task, form, train), test) for train, test in self._folds]
            self._prepared[form] = (
                [(blend, blend.designs(test)) for blend, test in blends],
                np.concatenate([blend.opinions(test) for blend, test in blends], axis=2),
            )
        folds, opinions = self._prepared[form]
        logits = [
            np.sum([d.times(w) for d, w in zip(designs, blend.weights(ridge), strict=True)], axis=0)
            for blend, designs in folds
        ]
        pool = pooled(np.vstack([np.hstack(logits)[None], opinions]), self._offset, self.classes)
        alone = float(losses(np.hstack(logits) + self._offset, self.classes).sum())
        return _Trial(form, ridge, pool, losses(pool.logits, self.classes), alone)

    def tuned(self, first: _Trial) -> _Trial:
        """Moves the penalty down, or else up, for as long as the blend or the regression gains."""
        best = first
        for factor in (1 / _RIDGE_STEP, _RIDGE_STEP):
            last = first
            for _ in range(_MOST_STEPS if best is first else 0):
                trial = self.trial(first.form, last.ridge * factor)
                if trial.loss < best.loss - _SMALL_GAIN:
                    best = trial
                elif trial.alone > last.alone - _CLEAR_GAIN or trial.loss > best.loss + _CLEAR_GAIN:
                    break
                last = trial
        return best

    def best(self) -> _Trial:
        """Tries ranges and then pairs, each against the best so far."""

        def better(best: _Trial, form: Form) -> _Trial:
            trial = self.trial(form, max(best.ridge, _RIDGE))
            trial = self.tuned(trial) if trial.loss < best.loss else trial
            return trial if trial.beats(best) else best

        best = self.tuned(self.trial(Form(), _RIDGE))
        if self._task.cuttable:
            best = better(best, Form(ranges=True))
        if any(blend.has_pairs for blend, _ in self._prepared[best.form][0]):
            best = better(best, best.form._replace(pairs=True))
        return best

    def risk(self, logits: Array) -> float:
        """The log loss, with a price on certainty that no mistake has yet shown up."""
        logs = logits - normalised(logits)[1]
        return -float(np.vdot(targets(self.classes, self._offset), logs))

    def scores(self, logits: Array) -> str:
        accuracy = np.mean(logits.argmax(axis=0) == self.classes)
        return f"log loss {losses(logits, self.classes).mean():.4f} and accuracy {accuracy:.4f}"


def most_rows(plain: Structure) -> int:
    """How many rows the features are weighed on."""
    tables = max(len(plain.parents), _MOST_WORK // _MOST_LOGITS)
    work = tables * len(plain.variables[plain.target or ""].states)
    return max(_ROWS_TO_CHOOSE, min(_MOST_ROWS, _MOST_WORK // work // 1000 * 1000))


def choose_classifier(
    plain: Structure,
    cases: Cases,
    fixed: Collection[str],
    stated: Collection[str],
    options: Options,
    resources: EngineSettings,
) -> tuple[Structure, list[Diagnostic]]:
    """The structure with what is left to count, and what to say about it.

    `plain` is naive Bayes, and stays where it is as good. The `fixed` variables keep their kind,
    and the `stated` ones their parents.
    """
    assert plain.target is not None
    target = plain.variables[plain.target]
    bound = {*plain.counts, *(parent for parents in plain.graph.values() for parent in parents)}
    bound |= {name for name in stated if plain.variable(name).kind != "text"}
    free = {name for name, parents in plain.parents.items() if parents == (target.name,)}
    features = sorted((free - bound) & cases.values.keys())
    reals = [name for name in features if plain.variables[name].kind == "real"]
    cuttable = [name for name in reals if name not in fixed]
    obstacles = {
        "too few rows": cases.size < _FEWEST_ROWS,
        "too many classes": cases.size * len(target.states) > _MOST_LOGITS,
        "no features left": not features or len(target.states) < 2,
    }
    for obstacle in filter(obstacles.get, obstacles):
        return plain, [note(f"chose naive Bayes: there are {obstacle} to weigh")]
    words = options.words or "tfidf"
    task = ClassificationTask(plain, target, features, cuttable, words, resources)
    cases = _in_order(cases)
    some = np.random.default_rng(options.seed).permutation(cases.size) < _ROWS_TO_CHOOSE
    validation = _Validation(task, cases.where(some), options)
    usual, best = validation.counted_logits(features), validation.best()
    if not some.all():
        validation = _Validation(task, cases, options)
        usual, best = validation.counted_logits(features), validation.trial(best.form, best.ridge)
    tested = f"on {counted(len(validation.classes), 'row')} left out in turn"
    naive, blended = validation.scores(usual), validation.scores(best.pool.logits)
    if validation.risk(usual) < validation.risk(best.pool.logits) + _CLEAR_GAIN:
        return plain, [note(f"chose naive Bayes: {naive} {tested}; nothing else is clearly better")]
    del validation
    chosen, misfits = Blend(task, best.form, cases).structure(best.ridge, best.pool)
    notes = [
        note(f"chose {_described(task, chosen, best.pool, options)}"),
        note(f"{tested}, it has {blended}; plain naive Bayes has {naive}"),
    ]
    if off := [spell_name(n) for n in sorted(misfits, key=lambda n: -misfits[n]) if misfits[n] > 1]:
        message = (
            f"the tables are fitted to tell {spell_name(target.name)}, and stray from the rows "
            f"in {listing(off, most=4)}; rows with gaps may get too sure an answer, "
            "and for questions about the features  learn network  is better"
        )
        notes.append(caveat(message))
    return chosen, notes


def _in_order(cases: Cases) -> Cases:
    """Sorted by their values, so that the order of the rows has no say in the folds."""
    columns = (values for _, values in sorted(cases.values.items()))
    table = pl.DataFrame(
        {str(at): v.source if isinstance(v, Tokens) else v for at, v in enumerate(columns)}
    )
    return cases.take(table.select(pl.arg_sort_by(table.columns)).to_series().to_numpy())


def _described(
    task: ClassificationTask, chosen: Structure, pool: OpinionPool, options: Options
) -> str:
    before, after = task.plain.variables, chosen.variables
    weights = sorted(zip(pool.weights.tolist(), OPINIONS, strict=True), reverse=True)
    terms = [f"{weight:.2g} of {name}" for weight, name in weights if weight >= 0.005]
    arrows = sum(len(chosen.graph[name]) - 1 for name in task.features)
    cut = [spell_name(name) for name in task.features if after[name] != before[name]]
    parts = [
        f"a blend with {listing(terms, most=len(terms))}"
        if terms
        else "next to no weight on any feature",
        f"{counted(arrows, 'arrow')} between features" if arrows else "",
        f"ranges for {listing(cut, most=4)}" if cut else "",
        f"words = {task.words}" if any(before[n].kind == "text" for n in task.features) else "",
        "" if options.smoothing is None else f"smoothing = {number_label(options.smoothing)}",
    ]
    return "; ".join(filter(None, parts))
