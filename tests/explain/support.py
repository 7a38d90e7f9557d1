"""Models for the tests of explain, show and draw, and the checks that any derivation must pass."""

import json
import math
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import bayesdsl
from bayesdsl.model.numbers import natural_log

PROGRAMS = Path(__file__).parents[2] / "programs"
UBER = """var uber, witness
P(uber) = 15%; P(witness | uber) = 0.8; P(witness | not uber) = 0.2
"""
WET = """var rain, sprinkler, wet
P(rain) = 0.2; P(sprinkler | rain) = 0.01; P(sprinkler | not rain) = 0.4
P(wet | rain, sprinkler) = 0.99; P(wet | rain, not sprinkler) = 0.8
P(wet | not rain, sprinkler) = 0.9; P(wet | otherwise) = 0
"""
DICE = "var d1, d2: 1..6; P(d1) = uniform; P(d2) = uniform; var total = d1 + d2\n"
UMBRELLA = """var rain[], umbrella[]
P(rain[1]) = 0.5; P(rain[t] | rain[t-1]) = 0.7; P(rain[t] | not rain[t-1]) = 0.3
P(umbrella[t] | rain[t]) = 0.9; P(umbrella[t] | not rain[t]) = 0.2
"""
LENGTH = """var big; var length: real
P(big) = 0.25; P(length | big) = normal(6, 1); P(length | not big) = normal(4, 1)
"""
ODD_NAME, ODD_STATE = '<b>&"$\\', "$x_1^{2}$ \\N &lt; ]]> %#~"
ODD = r"""var `<b>&"$\\`: {"$x_1^{2}$ \\N &lt; ]]> %#~", "</svg><script>"}
var `\\end{aligned}$$`
P(`<b>&"$\\`) = uniform
P(`\\end{aligned}$$` | `<b>&"$\\` = "</svg><script>") = 0.2
P(`\\end{aligned}$$` | otherwise) = 0.6
"""


def noisy_or(count):
    """Each cause has the chance 1/100 and the strength 1/2."""
    names = [f"c{n}" for n in range(count)]
    rows = "".join(f"P({name}) = 1/100\n" for name in names)
    causes = ", ".join(f"{name}: 0.5" for name in names)
    return f"var effect, {', '.join(names)}\n{rows}P(effect) = noisy_or({causes}, leak: 0.1)\n"


def explained(model, question, **options):
    """The explanation, once it has been held against the query and against itself."""
    *_, answer, explanation = bayesdsl.run(
        f"{model}\nquery {question}\nexplain {question}", **options
    )
    numbers = [row.number for row in answer.rows] if hasattr(answer, "rows") else [answer.number]
    assert len(numbers) == len(explanation.answers)
    for number, (_, derived) in zip(numbers, explanation.answers, strict=True):
        assert_same(number, derived)
    assert_adds_up(explanation)
    return explanation


def assert_same(first, second):
    if isinstance(first, Fraction | int) and isinstance(second, Fraction | int):
        assert first == second
    else:
        logs = natural_log(first + Fraction(0)), natural_log(second + Fraction(0))
        assert math.isclose(*logs, abs_tol=1e-9, rel_tol=1e-12)


def assert_adds_up(explanation):
    sums = list(explanation.sums)
    if table := explanation.bayes:
        sums += [*table.prior_sums, *table.sums]
        assert_same(sum(h.prior for h in table.hypotheses), 1)
        assert_same(sum(h.product for h in table.hypotheses), table.total)
        for each in table.hypotheses:
            assert_same(each.prior * (each.likelihood or 0), each.product)
            assert_same(each.product / table.total, each.posterior)
    for each in sums:
        total = sum(addend.value for addend in each.addends)
        assert_same(1 - total if each.is_complement else total, each.value)
        assert all(len(addend.factors) == len(each.symbols) for addend in each.addends)
    assert all(step.is_right for step in (*explanation.steps, *(table.formulas if table else ())))
    subject = dict(explanation.answers)[explanation.subject]
    if odds := explanation.odds:
        assert_same(odds.shifts[-1].favoured, subject)
        for before, after in zip(odds.shifts, odds.shifts[1:], strict=False):
            if after.rival:
                assert_same(
                    before.favoured / before.rival * after.factor, after.favoured / after.rival
                )
    if (counts := explanation.frequencies) and not counts.is_rounded:
        assert sum(branch.size for branch in counts.branches) == counts.population
        hits = sum(branch.hits for branch in counts.branches)
        if not table:
            assert Fraction(hits, counts.population) == subject
        elif explanation.is_single:
            assert Fraction(sum(b.hits for b in counts.branches if b.wanted), hits) == subject
    if (doing := explanation.contrast) and doing.causes and doing.causes[0].chance is not None:
        assert_same(sum(cause.seen * cause.chance for cause in doing.causes), doing.seen)
        assert_same(sum(cause.done * cause.chance for cause in doing.causes), doing.done)
    assert str(explanation).startswith(explanation.query[:200])
    page = ElementTree.fromstring(explanation._repr_html_())
    assert not any("\\" in (each.text or "") for each in page.iter() if each.tag in ("mi", "mo"))
    json.dumps(explanation.to_json(), allow_nan=False)
