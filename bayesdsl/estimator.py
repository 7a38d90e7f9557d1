"""A scikit-learn classifier that takes categories, numbers, texts and gaps as they come."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from bayesdsl.api.learning import learn
from bayesdsl.api.model import Model
from bayesdsl.data.frames import is_of, polars_frame
from bayesdsl.data.pieces import Array
from bayesdsl.data.spelling import name_key
from bayesdsl.diagnostics import BayesError
from bayesdsl.extras import require
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.numbers import label_value
from bayesdsl.model.values import folded, label_of
from bayesdsl.runtime.learning_options import labels_of
from bayesdsl.runtime.workspace import text_source
from bayesdsl.syntax.ast import Declaration, name_of
from bayesdsl.syntax.parser import parse

require("sklearn", "sklearn", "the scikit-learn estimator")

from sklearn.base import BaseEstimator, ClassifierMixin, clone  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import (  # noqa: E402
    check_consistent_length,
    check_is_fitted,
    validate_data,
)


class BayesClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `bayesdsl.learn`. The columns of an array are x0, x1, ...

    After `fit`, `model_` is an ordinary `Model`, whose variable `target_` is the class.
    """

    def __init__(
        self,
        method: str = "naive_bayes",
        *,
        smoothing: float | None = None,
        prior: Mapping[Any, float] | None = None,
        words: str | None = None,
        missing: Iterable[object] | None = None,
        ignore: Iterable[str] = (),
        definitions: str = "",
        seed: int = 0,
    ) -> None:
        self.method = method
        self.smoothing = smoothing
        self.prior = prior
        self.words = words
        self.missing = missing
        self.ignore = ignore
        self.definitions = definitions
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> BayesClassifier:
        """A row with the weight n counts as n rows."""
        return self._learn(X, y, sample_weight, None, is_whole=True)

    @available_if(lambda self: self.method != "classifier" and self.words != "tfidf")  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> BayesClassifier:
        """Adds these rows to those so far. The first call names all `classes`, if `y` lacks some.

        The first rows decide what each column is, unless `definitions` say so.
        """
        is_first = not hasattr(self, "model_")
        if not (is_first or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"classes is not the same as on the first call: {self.classes_}")
        return self._learn(X, y, sample_weight, classes, is_whole=False)

    def _learn(
        self, X: Any, y: Any, weighing: ArrayLike | None, classes: Any, *, is_whole: bool
    ) -> BayesClassifier:
        is_first = is_whole or not hasattr(self, "model_")
        wanted = str(getattr(y, "name", None) or "class")
        y = validate_data(clone(self), y=y)  # On this one, that would forget the columns' names.
        frame = self._frame(X, reset=is_first)
        name = _free_name(wanted, frame.columns) if is_first else self.target_
        weight = _free_name("sample_weight", [*frame.columns, name])
        # Even weights of 1 are passed on: they say that no column of X counts the rows.
        weights = np.asarray(1.0 if weighing is None else weighing, dtype=float)
        weights = weights if weights.ndim else np.full(len(y), weights)
        if weights.ndim != 1:
            raise ValueError("sample_weight has one number for each row")
        check_consistent_length(frame, y, weights)
        check_classification_targets(y)
        known = np.unique(y if classes is None else classes) if is_first else self.classes_
        if not (is_known := np.isin(y, known)).all():
            raise ValueError(f"y has {y[~is_known][0]}, which is not among the classes {known}")
        states, options = _states(known, self.missing), self.get_params()
        options["definitions"] += (
            f"\nvar {spell_name(name)}: {{{', '.join(map(spell_state, states))}}}"
        )
        if is_first and not is_whole:
            options["definitions"] += "".join(self._constants(frame))
        if self.prior is not None:
            spelt = dict(zip(known.tolist(), states, strict=True))
            options["prior"] = {spelt.get(key, key): weight for key, weight in self.prior.items()}
        if not is_first:
            options = {key: options[key] for key in ("smoothing", "missing", "ignore", "seed")}
            options["update"] = self.model_
        with _as_value_error():
            frame = _with_column(frame, name, pl.Series(states).gather(np.searchsorted(known, y)))
            model = learn(_with_column(frame, weight, weights), name, weight=weight, **options)
        # A copy does not hold on to the rows.
        self.model_: Model = deepcopy(model)
        self.target_: str = name
        self.classes_: Array = known
        return self

    def _constants(self, frame: Any) -> Iterator[str]:
        """`var` lines for the columns that have one value so far, which `learn` would leave out."""
        lines = [s for s in parse(text_source(self.definitions))[0] if isinstance(s, Declaration)]
        names = [name_of(name).text for line in lines for name in line.names]
        taken = set(map(name_key, (*names, *labels_of(self.ignore))))
        for column in polars_frame(frame):
            if name_key(column.name) not in taken and column.dtype != pl.Object:
                kind = "real" if column.dtype.is_numeric() else "category"
                if column.drop_nulls().n_unique() == 1:
                    yield f"\nvar {spell_name(column.name)}: {kind}"

    def predict_proba(self, X: Any) -> Array:
        answers = self._answers(X)
        columns = [f"{self.target_}={state}" for state in self.model_.states(self.target_)]
        return np.column_stack([answers[column].to_numpy() for column in columns])

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _answers(self, X: Any) -> Any:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        with _as_value_error():
            # With this column, a model that kept no feature still has something to match.
            answers = self.model_.predict(
                _with_column(frame, self.target_, np.zeros(len(frame))), self.target_
            )
        impossible = np.flatnonzero(np.isnan(answers[answers.columns[1]].to_numpy()))
        if len(impossible):
            raise ValueError(
                f"row {impossible[0]} is impossible in this model; use smoothing above 0"
            )
        return answers

    def _frame(self, X: Any, *, reset: bool) -> Any:
        """Of pandas or of polars, with the names that the columns had in `fit`."""
        is_frame = is_of(X, "pandas") or isinstance(X, pl.DataFrame)
        X = validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=is_frame,
            dtype=None,
            ensure_all_finite="allow-nan",
        )
        names = list(getattr(self, "feature_names_in_", [f"x{at}" for at in range(X.shape[1])]))
        if is_frame:
            return (
                X.set_axis(names, axis=1)
                if is_of(X, "pandas")
                else X.rename(dict(zip(X.columns, names, strict=True)))
            )
        return polars_frame(dict(zip(names, X.T, strict=True)))


def _free_name(name: str, taken: Iterable[object]) -> str:
    keys = {name_key(str(other)) for other in taken}
    while name_key(name) in keys:
        name += "2"
    return name


def _states(classes: Array, missing: Iterable[object] | None) -> list[str]:
    """The classes' own spellings, unless a program would not tell those apart."""
    labels = [label_of(value) for value in classes.tolist()]
    keys = {folded(label) if label_value(label) is None else label_value(label) for label in labels}
    is_clear = len(keys) == len(labels) and {"", *map(label_of, missing or ())}.isdisjoint(labels)
    return labels if is_clear else [f"class {at}" for at in range(len(labels))]


def _with_column(frame: Any, name: str, values: Array | pl.Series) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(pl.Series(name, values))
    return frame.assign(**{name: np.asarray(values)})


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except BayesError as failure:
        raise EstimatorError(*failure.diagnostics) from None


class EstimatorError(BayesError, ValueError):
    """What scikit-learn expects of bad input, and what the rest of bayesdsl raises."""
