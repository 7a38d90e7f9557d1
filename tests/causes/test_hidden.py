"""A `do` that the data of a learned model cannot tell is refused, however it is asked."""

import pickle
from itertools import product

import pytest

import bayesdsl

pytestmark = pytest.mark.filterwarnings("ignore::bayesdsl.BayesWarning")
CHILDREN = "\nvar coaching given keen; var passes given coaching, keen"
WRITTEN = """let p = 0.3
var keen ~ bernoulli(0.4) with hidden = true
coaching ~ bernoulli(0.2 + 0.5 * keen)
passes ~ bernoulli(p / 2 + 0.3 * keen + 0.2 * coaching)
calls ~ poisson(1 + keen + coaching)
mark ~ normal(50 + 10 * keen + 5 * coaching, 10)
party ~ bernoulli(0.1 + p * passes)
var mood[] with hidden = true
var late[], fined[]
P(mood[1]) = 0.5; P(mood[t] | mood[t-1]) = 0.9; P(mood[t] | not mood[t-1]) = 0.2
P(late[t] | mood[t]) = 0.8; P(late[t] | not mood[t]) = 0.3
P(fined[t]) = noisy_or(late[t]: 0.3, mood[t]: 0.4)
"""


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "records.csv"
    cases = zip(product(["true", "false"], repeat=3), [30, 5, 6, 4, 9, 8, 10, 28], strict=True)
    path.write_text(
        "coaching,practice,passes\n" + "".join(f"{','.join(c)}\n" * n for c, n in cases)
    )
    return path


@pytest.fixture(scope="module")
def written():
    return bayesdsl.loads(WRITTEN)


def refused():
    return pytest.raises(bayesdsl.BayesError, match=r"error\[not-identifiable\]")


@pytest.mark.parametrize(
    "definitions",
    [
        "var keen",
        "var keen: {no, yes} with missing = {-1}",
        "keen ~ bernoulli(0.3)",
        "var gift[1..2]; var keen = gift[1] or gift[2]",
    ],
)
def test_what_has_no_column_stays_hidden_when_saved(definitions, records, tmp_path):
    model = bayesdsl.learn(records, definitions=definitions + CHILDREN)
    model.save(tmp_path / "saved.bayes")
    for each in (model, bayesdsl.load(tmp_path / "saved.bayes"), pickle.loads(pickle.dumps(model))):
        assert "keen" in each.identify("P(passes | do(coaching))").hidden
        assert each.identify("P(passes | do(coaching))", hidden=[]).sets[0] == ("keen",)
        with refused():
            each.posterior("passes", do={"coaching": True})


def test_other_formats_warn(records, tmp_path):
    model = bayesdsl.learn(records, definitions="var keen" + CHILDREN)
    with pytest.warns(bayesdsl.BayesWarning, match="what is hidden.*keen"):
        model.save(tmp_path / "saved.bif")


def test_the_front_door_gives_the_same_number_from_any_fit(records):
    graph = "var keen; var coaching given keen; var practice given coaching\n"
    graph += "var passes given practice, keen"
    with_practice, without = 0.45 * 30 / 35 + 0.55 * 9 / 17, 0.45 * 6 / 10 + 0.55 * 10 / 38
    for seed in (0, 1):
        model = bayesdsl.learn(records, definitions=graph, smoothing=0, seed=seed)
        found = float(model.query("P(passes | do(coaching))"))
        assert found == pytest.approx((35 * with_practice + 10 * without) / 45, abs=1e-3)


@pytest.mark.parametrize(
    "definitions",
    [
        "var keen with hidden = false" + CHILDREN,
        "var coaching; var alone = not coaching; var passes given alone",
    ],
)
def test_what_is_trusted_or_follows_from_the_columns_is_not_hidden(definitions, records):
    model = bayesdsl.learn(records, definitions=definitions)
    assert model.identify("P(passes | do(coaching))").hidden == ()
    assert 0 < float(model.query("P(passes | do(coaching))")) < 1


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{start}({subject} | do(coaching = 1))"
            for start in ("P", "explain E", "E", "explain Var", "SD", "median", "estimate E")
            for subject in ("passes", "calls", "mark")
        ),
        *(
            f"{start}(passes | do(coaching = 1))"
            for start in ("explain P", "marginals", "most_likely", "entropy", "informative")
        ),
        "P(passes = 1 | do(coaching = *))",
        "P(passes = 1 | do(keen = 1))",
        "P(party = 1 | do(coaching = 1), keen = 1)",
        "sensitivity P(passes = 1 | do(coaching = 1))",
        "sweep p from 0 to 0.5: P(party = 1 | do(coaching = 1))",
        "P(fined[2] | do(late[2]))",
        "marginals(fined | do(late[2]))",
        "E(first(fined[t]) | do(late[1]))",
        "explain E(first(fined[t]) | do(late[1]))",
        "observe fined[1]; trace P(fined[2] | do(late[2]))",
    ],
)
def test_every_way_to_ask_is_refused(command, written):
    with refused():
        written.run(command)


@pytest.mark.parametrize(
    "command",
    [
        "P(party = 1 | do(passes = 1))",
        "P(keen | do(coaching = 1))",
        "P(party = 1 | do(coaching = 1), passes = 1)",
        "marginals(party, coaching | do(passes = 1))",
        "P(fined[3] | do(late[2]))",
        "independent(passes, party | do(coaching = 1))",
    ],
)
def test_what_is_identifiable_is_answered_as_if_nothing_were_hidden(command, written):
    plain = bayesdsl.loads(WRITTEN.replace(" with hidden = true", ""))
    assert str(written.query(command)).split("\n")[:2] == str(plain.query(command)).split("\n")[:2]
