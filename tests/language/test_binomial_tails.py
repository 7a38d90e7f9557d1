from fractions import Fraction
from math import comb

import pytest

from bayesdsl.model.distributions.binomial import Binomial


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize("n", [40, 1200])
@pytest.mark.parametrize(("start", "stop"), [(0, 0.1), (0.1, 0.3), (0.5, 1), (0, 0), (0, 1)])
def test_partial_moments_are_sums_of_masses(n, start, stop, order):
    low, high = int(n * start), int(n * stop)
    ways = (comb(n, k) * 201**k * 799 ** (n - k) * k**order for k in range(low, high + 1))
    truth = Fraction(sum(ways), 1000**n)
    found = Binomial(n, Fraction(201, 1000)).partial_moment(order, low, high)
    assert found == truth if n == 40 or not truth else abs(float(found / truth) - 1) < 1e-12
