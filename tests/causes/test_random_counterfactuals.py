"""`had` against listing all the noise, a linear program of scipy, and Tian and Pearl's formulas.

BAYES_RANDOM_COUNTERFACTUALS=1000 runs that many of each kind.
"""

import os
from fractions import Fraction
from itertools import product
from random import Random

import pytest

import bayesdsl
from tests.causes.structural_models import random_model, random_question

COUNT = int(os.environ.get("BAYES_RANDOM_COUNTERFACTUALS", 0))


def ends_of(result):
    return tuple(result.ends) if result.kind == "bounds" else (result.number, result.number)


@pytest.mark.parametrize("backend", ["auto", pytest.param("enumeration", marks=pytest.mark.slow)])
def test_mechanisms_agree_with_listing_the_noise(backend):
    for seed in range(COUNT or 40):
        random = Random(seed)
        question = random_question(random, nodes := random_model(random, tables=0))
        top, bottom = question.parts(nodes)
        [result] = bayesdsl.run(question.text, backend=backend)
        assert result.exact == top / bottom, question.text


def linear_program(nodes, question):
    """Over the chances of all the functions from the cases of the one table to its states."""
    from scipy.optimize import linprog

    [at] = (at for at, node in enumerate(nodes) if node.rows and node.parents)
    node, tops = nodes[at], []
    types = [
        dict(zip(node.rows, o, strict=True)) for o in product(node.values, repeat=len(node.rows))
    ]
    for each in types:
        fixed = node._replace(noises=[], function=each.get)
        tops.append(float(question.parts([*nodes[:at], fixed, *nodes[at + 1 :]])[0]))
    cells = list(product(node.rows, node.values))
    matrix = [[float(each[case] == value) for each in types] for case, value in cells]
    margins = [float(node.rows[case][value]) for case, value in cells]
    bottom = float(question.parts(nodes)[1])
    return [
        sign * linprog([sign * top / bottom for top in tops], A_eq=matrix, b_eq=margins).fun
        for sign in (1, -1)
    ]


@pytest.mark.slow
def test_one_table_has_the_bounds_of_a_linear_program():
    pytest.importorskip("scipy")
    kinds = []
    for seed in range(COUNT or 80):
        random = Random(seed)
        question = random_question(random, nodes := random_model(random, tables=1))
        [result] = bayesdsl.run(question.text)
        expected = linear_program(nodes, question)
        assert list(map(float, ends_of(result))) == pytest.approx(expected, abs=1e-7), question.text
        kinds.append(result.kind)
    assert kinds.count("bounds") > len(kinds) / 8


@pytest.mark.slow
def test_with_several_tables_any_answer_holds_for_a_random_mechanism():
    kinds = set()
    for seed in range(COUNT or 80):
        random = Random(seed)
        question = random_question(random, nodes := random_model(random, tables=2 + seed % 2))
        try:
            [result] = bayesdsl.run(question.text)
        except bayesdsl.BayesError as failure:
            kinds.add(failure.diagnostics[0].code)
            continue
        (low, high), (top, bottom) = ends_of(result), question.parts(nodes)
        assert low <= top / bottom <= high, question.text
        kinds.add(result.kind)
    assert kinds == {"number", "bounds", "no-mechanism"}


def test_probabilities_of_causation_have_the_bounds_of_tian_and_pearl():
    random = Random(0)
    for _ in range(COUNT or 10):
        x, p, q = (Fraction(random.randint(1, 19), 20) for _ in range(3))
        necessary, sufficient = "P(not y had not x | x, y)", "P(y had x | not x, not y)"
        both = f"P(x, y) * {necessary} + P(not x, not y) * {sufficient}"
        results = bayesdsl.run(
            f"var x, y; P(x) = {x}; P(y | x) = {p}; P(y | not x) = {q}\n"
            f"query {necessary}; query {sufficient}; query {both}"
        )
        low, high = max(0, p - q), min(p, 1 - q)
        assert list(map(ends_of, results)) == [(low / d, high / d) for d in (p, 1 - q, 1)]
