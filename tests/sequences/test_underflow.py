"""A one-way chain, whose states fall behind by more than floats can hold and then catch up."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import bayesdsl
from tests.loops import loops

PROGRAM = """
var x[]: 0..2
var y[]: 0..2
P(x[1]) = {0: 1, 1: 0, 2: 0}
table P(x[t] = [0, 1, 2] | x[t-1]) {
  0: 0.9, 0.1, 0
  1: 0, 0.9, 0.1
  2: 0, 0, 1
}
table P(y[t] = [0, 1, 2] | x[t]) {
  0: 0.999998, 0.000001, 0.000001
  1: 0.000001, 0.999998, 0.000001
  2: 0.000001, 0.000001, 0.999998
}
"""
MOVES = np.array([[9, 1, 0], [0, 9, 1], [0, 0, 10]], object)
EMISSIONS = np.eye(3, dtype=object) * 999_997 + 1
SEEN = [2] * 80 + [0] * 90 + [1] * 30 + [2] * 30


def in_whole_numbers():
    """The smoothed posteriors, and the posterior of the best path."""
    best = start = np.array([1, 0, 0], object) * EMISSIONS[SEEN[0]]
    forward, backward = [start], [np.ones(3, object)]
    for early, late in zip(SEEN[1:], SEEN[:0:-1], strict=True):
        forward.append(forward[-1] @ MOVES * EMISSIONS[early])
        backward.append(MOVES @ (backward[-1] * EMISSIONS[late]))
        best = (best[:, None] * MOVES).max(axis=0) * EMISSIONS[early]
    total = forward[-1].sum()
    return (np.array(forward) * backward[::-1] / total).astype(float), Fraction(max(best), total)


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_even_tiny_posteriors_have_their_digits(compiled):
    model, (smoothed, best) = bayesdsl.loads(PROGRAM), in_whole_numbers()
    with loops(compiled=compiled):
        found = model.trace("x", {"y": SEEN}, smoothed=True).values
        chance = model.most_likely({"y": SEEN}, variables="x").value
    assert found == pytest.approx(smoothed, rel=1e-9, abs=1e-300)
    assert chance == pytest.approx(float(best), rel=1e-9)


def test_the_probability_of_a_path_outlasts_a_change_to_the_array_and_pickling():
    seen = np.array(SEEN)
    path = bayesdsl.loads(PROGRAM).most_likely({"y": seen}, variables="x")
    seen[:] = 1
    copy = pickle.loads(pickle.dumps(path))
    assert copy.value == path.value == pytest.approx(float(in_whole_numbers()[1]), rel=1e-9)
