"""What `evaluate` says about the honesty of probabilities."""

import numpy as np
import pytest

import bayesdsl

SIGN = "var ill, sign; P(ill) = 0.5; P(sign | ill) = {0}; P(sign | not ill) = 1 - {0}\n"


def evaluated(folder, chance, right, wrong, more=""):
    folder.table("t.csv", "ill,sign,n", [("yes", "yes", right), ("no", "yes", wrong)])
    return folder.run(SIGN.format(chance) + f'evaluate ill on "t.csv" {more} with weight = n')[0]


def test_the_scores_of_one_confidence(folder):
    result = evaluated(folder, 0.8, 7, 3)
    assert result.brier == pytest.approx((7 * 0.2**2 + 3 * 0.8**2) / 10)
    assert result.calibration_error == pytest.approx(0.1)
    interval = pytest.approx([0.39677815, 0.89220873])
    fields = result.to_json()
    assert fields["accuracy_interval"] == interval
    [found] = fields["reliability"]
    assert (found.pop("confidence"), found.pop("interval")) == (pytest.approx(0.8), interval)
    assert found == {"low": 0.8, "high": 0.9, "rows": 10, "accuracy": 0.7}
    assert "7 of 10; 95% interval 0.397 to 0.892" in str(result)


@pytest.mark.parametrize(
    ("chance", "right", "wrong", "is_over"),
    [
        (0.8, 7, 3, False),
        (0.8, 700, 300, True),
        (0.8, 790_000, 210_000, False),
        (0.8, 1000, 0, False),
        (0.99999, 98, 2, True),
        (1, 98, 2, True),
        (1, 100, 0, False),
    ],
)
def test_overconfidence_is_beyond_chance_and_matters(folder, chance, right, wrong, is_over):
    result = evaluated(folder, chance, right, wrong)
    assert result.to_json()["overconfident"] is is_over
    assert ("overconfident" in str(result)) is is_over


def test_the_warning_counts_the_mistakes_and_is_drawn(folder):
    pytest.importorskip("matplotlib")
    result = evaluated(folder, 0.8, 700, 300, 'into "r.svg"')
    assert "of 1,000 answers, 300 went wrong, where 200 should have" in str(result)
    assert "reliability, Brier 0.220: overconfident" in folder.read("r.svg")


def test_fractional_weights_count_as_their_effective_size(folder):
    """Two rows of equal weight are two cases, whatever their scale."""
    expected = evaluated(folder, 0.8, 1, 1).accuracy_interval
    for weight in (0.001, 500.5):
        assert evaluated(folder, 0.8, weight, weight).accuracy_interval == pytest.approx(expected)


def test_rows_without_an_answer_have_the_worst_score(folder):
    folder.write("t.csv", "a,b\ny,n\n")
    [result] = folder.run('var a, b; P(a) = 0.9; P(b) = 1; evaluate a on "t.csv"')
    assert (result.brier, result.reliability, result.calibration_error) == (1, (), None)


@pytest.mark.parametrize("count", [2, 4])
def test_they_agree_with_scikit_learn_and_scipy(count):
    metrics, stats = map(pytest.importorskip, ("sklearn.metrics", "scipy.stats"))
    draw = np.random.default_rng(0)
    kinds = draw.integers(0, count, 300)
    columns = {"kind": kinds, "x": draw.normal(kinds)}
    model = bayesdsl.learn(columns, "kind")
    answers, result = model.predict(columns, "kind"), model.evaluate("kind", columns)
    chances = np.array([answers[f"kind={k}"] for k in range(count)]).T
    assert result.brier == pytest.approx(metrics.brier_score_loss(kinds, chances))
    interval = stats.binomtest(result.right, 300).proportion_ci(method="wilson")
    assert result.accuracy_interval == pytest.approx(tuple(interval))
    assert sum(b.rows * b.confidence for b in result.reliability) == pytest.approx(
        chances.max(axis=1).sum()
    )
    assert sum(b.rows * b.accuracy for b in result.reliability) == pytest.approx(result.right)
    assert not result.overconfident
