"""Tests a classifier on rows that it has not seen: confusion, calibration and ROC curves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesdsl.data.cells import reals, states
from bayesdsl.data.frames import frame_data
from bayesdsl.data.pieces import Array, Piece
from bayesdsl.data.source import Data
from bayesdsl.diagnostics import BayesError, Diagnostic, caveat, counted, error, listing
from bayesdsl.inference.engine import Engine
from bayesdsl.learning.calibration import Calibration, calibration_of
from bayesdsl.learning.cases import joint_counts
from bayesdsl.learning.prediction import Answers, Predictor, Remarks, surprises
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.names import spell_name, spell_state
from bayesdsl.model.values import GAP, UNSEEN, Missing, label_of
from bayesdsl.model.variables import Variable

NO_ANSWER = "(impossible)"
MOST_POINTS = 3000
_MOST_STRANGERS = 50
_POINTS_OF_A_CURVE = 400


class Curve(NamedTuple):
    """A class against the rest: the rates of false and true positives, and the area."""

    false_rates: list[float]
    true_rates: list[float]
    area: float


class Points(NamedTuple):
    """Some test rows in the plane of two measurements. Classes go by their place in the report."""

    names: tuple[str, ...]
    places: Array
    actual: Array
    predicted: Array
    predictor: Callable[[Data], Predictor]

    def decide(self, columns: Mapping[str, Array]) -> Array:
        """The likeliest class at other places."""
        data = frame_data(columns)
        return np.concatenate([answers.best for answers in data.map(self.predictor(data))])


class Performance(NamedTuple):
    """`confusion` goes by the actual class, then by the predicted one, and has weighted counts."""

    confusion: dict[str, dict[str, float]]
    log_loss: float
    calibration: Calibration
    curves: dict[str, Curve]
    points: Points | None
    notes: tuple[Diagnostic, ...]


class _Tested(NamedTuple):
    """A class that the model lacks counts on from its last state, by its place in `strangers`."""

    actual: Array
    strangers: list[str]
    answers: Answers
    places: Array | None
    times: Array | None
    unlabelled: int


@dataclass
class Evaluator:
    """Collects the answers of the `engine`'s model, or of one like it for each fold."""

    engine: Engine
    target: Variable
    missing: Missing
    evidence: Evidence
    plane: tuple[str, ...] = ()
    _parts: list[_Tested] = field(default_factory=list)
    _strangers: dict[str, int] = field(default_factory=dict)
    _remarks: Remarks = field(default_factory=Remarks)
    _notes: list[Diagnostic] = field(default_factory=list)
    _file: str = ""

    def test(self, engine: Engine, data: Data) -> None:
        column = data.column(self.target.name)
        predictor = Predictor(engine, self.target.name, data, self.missing, self.evidence)
        plane = [data.column(name) for name in self.plane]
        size = len(self.target.states)
        for part in data.map(partial(_test, predictor, column, plane), "testing on"):
            known = [
                self._strangers.setdefault(s, size + len(self._strangers)) for s in part.strangers
            ]
            if len(self._strangers) > _MOST_STRANGERS:
                raise self._other_classes(data.name)
            self._parts.append(
                part._replace(actual=np.array([*range(size), *known], np.int32)[part.actual])
            )
            self._remarks.add(part.answers.remarks)
        self._notes, self._file = predictor.notes(self._remarks), data.name

    def _other_classes(self, file: str) -> BayesError:
        name = spell_name(self.target.name)
        theirs, ours = (
            listing((spell_state(label[:30]) for label in s), most=5)
            for s in (self._strangers, self.target.states)
        )
        message = f"the classes in {file} are {theirs}, and the states of {name} are {ours}"
        return error("unknown-state", message, hint="spell them alike")

    def report(self) -> Performance:
        size, labels = len(self.target.states), [*self.target.states, *self._strangers]
        if not self._remarks.rows:
            message = f"no row of {self._file} has a value for {spell_name(self.target.name)}"
            raise error("empty-data", message, hint="for rows without a class, use  predict")
        actual = np.concatenate([part.actual for part in self._parts])
        best = np.concatenate([part.answers.best for part in self._parts])
        chances = np.concatenate([part.answers.chances for part in self._parts])
        if (actual >= size).all():
            raise self._other_classes(self._file)
        weights = [part.times for part in self._parts if part.times is not None]
        times = np.concatenate(weights) if weights else None
        shape = len(labels), size + 1
        counts = joint_counts([actual, best % (size + 1)], shape, len(actual), times)
        answers = [*self.target.states, NO_ANSWER][: size + bool(counts[:, size].any())]
        rows = zip(labels, counts.tolist(), strict=True)
        curves = {
            s: roc_curve(chances[:, at], actual == at, times)
            for at, s in enumerate(self.target.states)
        }
        return Performance(
            {label: dict(zip(answers, row, strict=False)) for label, row in rows},
            float(np.average(surprises(chances, actual), weights=times)),
            calibration_of(chances, actual, best, times),
            {state: curve for state, curve in curves.items() if curve},
            self._points(actual, best),
            (*self._notes, *map(caveat, self._class_notes(int(np.ceil(counts[size:].sum()))))),
        )

    def _points(self, actual: Array, best: Array) -> Points | None:
        if not self.plane:
            return None
        places = np.concatenate([part.places for part in self._parts])
        shown = np.flatnonzero(~np.isnan(places).any(axis=1))
        shown = shown[:: 1 + len(shown) // MOST_POINTS]
        predictor = partial(
            Predictor, self.engine, self.target.name, missing=None, evidence=self.evidence
        )
        points = Points(self.plane, places[shown], actual[shown], best[shown], predictor)
        return points if len(shown) else None

    def _class_notes(self, strange_rows: int) -> Iterator[str]:
        if unlabelled := sum(part.unlabelled for part in self._parts):
            yield f"{counted(unlabelled, 'row')} with no class left out"
        if strange_rows:
            classes = listing(map(spell_state, self._strangers), most=5)
            yield f"{counted(strange_rows, 'row')} wrong, as the model has no class {classes}"


def _test(predictor: Predictor, column: str, plane: Iterable[str], piece: Piece) -> _Tested:
    missing = predictor.target.gap_markers(predictor.missing)
    actual = states(piece.columns[column], predictor.target, missing).astype(np.int32)
    if unlabelled := int((actual == GAP).sum()):
        piece, actual = piece.take(np.flatnonzero(actual != GAP)), actual[actual != GAP]
    strangers: dict[str, int] = {}
    odd = np.flatnonzero(actual == UNSEEN)
    cells = map(label_of, piece.columns[column].take(odd).cells())
    numbers = [strangers.setdefault(cell, len(strangers)) for cell in cells]
    actual[odd] = len(predictor.target.states) + np.array(numbers, dtype=np.int32)
    axes = [reals(piece.columns[name], predictor.missing)[0] for name in plane]
    places = np.stack(axes, axis=1) if axes else None
    return _Tested(actual, list(strangers), predictor(piece), places, piece.times, unlabelled)


def roc_curve(scores: Array, positive: Array, times: Array | None = None) -> Curve | None:
    """None unless there are rows of both kinds. Equal scores count half."""
    sides = [_ranked(scores, times, rows) for rows in (~positive, positive)]
    (misses, below), (hits, hits_below) = sides
    if not len(hits) or not len(misses):
        return None
    beaten = below[misses.searchsorted(hits, "left")] + below[misses.searchsorted(hits, "right")]
    area = float(beaten @ np.diff(hits_below) / (2 * hits_below[-1] * below[-1]))
    picks = [side[:: 1 + len(side) // _POINTS_OF_A_CURVE] for side in (misses, hits)]
    bars = np.unique(np.concatenate([*picks, [np.inf]]))[::-1]
    rates = [(1 - sums[side.searchsorted(bars)] / sums[-1]).tolist() for side, sums in sides]
    return Curve(rates[0], rates[1], area)


def _ranked(scores: Array, times: Array | None, rows: Array) -> tuple[Array, Array]:
    """The scores of these rows in order, and the weight that lies before each place."""
    if times is None:
        return np.sort(scores[rows]), np.arange(np.count_nonzero(rows) + 1.0)
    order = np.argsort(scores[rows])
    return scores[rows][order], np.r_[0.0, times[rows][order].cumsum()]
