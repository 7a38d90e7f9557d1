import gc
from contextlib import suppress

import pytest

import bayesdsl


@pytest.mark.parametrize("text", ["var a; P(a) = 0.5", "var a; P(a) = 2", "var ("])
@pytest.mark.parametrize("is_on", [True, False])
def test_loading_leaves_the_garbage_collector_as_it_was(text, is_on):
    (gc.enable if is_on else gc.disable)()
    try:
        with suppress(bayesdsl.BayesError):
            bayesdsl.loads(text)
        assert gc.isenabled() == is_on
    finally:
        gc.enable()
