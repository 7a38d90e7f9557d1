import pytest
from scipy import integrate, special, stats

import bayesdsl

PROGRAM = """
var spam
var message: text
x ~ normal(1, 2)
P(spam | x) = logistic(x)
table P(message = counts | spam) {
  smoothing: 1
  given spam: true, false
  "prize": 8, 1
  "lunch": 2, 9
}
"""


def test_a_text_counts_below_a_label_with_an_unknown_real_parent():
    model = bayesdsl.loads(PROGRAM)
    even = bayesdsl.loads(PROGRAM.replace("P(spam | x) = logistic(x)", "P(spam) = 0.5"))
    share = even.posterior("spam", given={"message": "prize"})["true"]
    prior = integrate.quad(lambda x: stats.norm.pdf(x, 1, 2) * special.expit(x), -30, 30)[0]
    expected = prior * share / (prior * share + (1 - prior) * (1 - share))
    assert share > 0.7
    found = model.posterior("spam", given={"message": "prize"})["true"]
    assert found == pytest.approx(expected, rel=1e-6)
