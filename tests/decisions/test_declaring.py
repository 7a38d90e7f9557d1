"""Decisions and utilities as they are written, saved, edited and learned."""

import pickle
from fractions import Fraction

import pytest

import bayesdsl
from bayesdsl.tooling.completion import completions
from bayesdsl.tooling.highlighting import tokens
from tests.editor.programs import scope_of

PICNIC = """\
var rain, cloudy
P(rain) = 0.3; P(cloudy | rain) = 0.9; P(cloudy | not rain) = 0.2
decision tent given cloudy
"""
ROWS = """\
utility fun
U(fun | tent) = 70
U(fun | not tent, rain) = 0
U(fun | not tent, not rain) = 100
"""
# With the tent under clouds: 0.41 * 70, and otherwise 0.56 * 100.
BEST = Fraction(847, 10)
MACHINE = """\
var worn[1..3], noisy[1..2]
decision oil[1..2] given noisy[t]
P(worn[1]) = 0.5
P(worn[t] | oil[t-1]) = 0
P(worn[t] | not oil[t-1], worn[t-1]) = 1
P(worn[t] | not oil[t-1], not worn[t-1]) = 0.5
P(noisy[t] | worn[t]) = 1; P(noisy[t] | not worn[t]) = 0
utility cost[t] = -3 * count(oil[t])
utility loss[t in 2..3] = -4 * count(worn[t])
"""


def answer(program, query="E(utility)"):
    return bayesdsl.run(f"{program}\nquery {query}")[-1].exact


@pytest.mark.parametrize(
    "utility",
    [
        ROWS,
        "utility fun = cases(tent: 70, not tent and rain: 0, otherwise: 100)",
        "utility fun; U(fun | tent) = 70; U(fun | otherwise) = 100 * count(not rain)",
        "utility fun; table U(fun | rain, tent) { *, true: 70; true, false: 0; otherwise: 10^2 }",
        "utility u; table U(u | tent, rain = [false, true]) { true: 70, 70; otherwise: 100, 0 }",
        "utility k = 100; utility a = -30 * count(tent)\nutility b = -100 * count(rain and ~tent)",
    ],
)
def test_each_way_to_write_a_utility(utility):
    assert answer(PICNIC + utility) == BEST
    assert answer(PICNIC + utility, "P(utility < 70)") == Fraction(3, 100)


def test_rows_may_read_counts_and_reals():
    rows = "decision go; utility u; U(u | go, x > 0) = x / 2; U(u | otherwise) = 0.1\n"
    [count] = bayesdsl.run(f"x ~ poisson(3); {rows} query E(u)")
    assert float(count) == pytest.approx(1.5 + 0.1 * 0.049787068)
    [real] = bayesdsl.run(f"x ~ normal(0, 1); {rows} query E(u)")
    assert float(real) == pytest.approx(0.398942280 / 2 + 0.05)


def test_where_rules_choices_out():
    program = "cash ~ uniform(1..3); decision buy: 0..3 given cash where buy <= cash\n"
    assert answer(program + "utility u = buy") == 2


def test_steps():
    # A worn machine is oiled, and a sound one is not: -3 or -2 at the last step, and
    # at the first -3 - 2 if it is worn, or else the better of that and -2 - 2.5.
    assert answer(MACHINE) == Fraction(-19, 4)
    assert answer(MACHINE.replace("worn[1..3], noisy[1..2]", "worn[], noisy[]")) == Fraction(-19, 4)


def test_steps_are_in_order_without_arrows_and_where_may_count_them():
    program = """
        offer[1..3] ~ uniform(1..2)
        decision take[1..3] given offer[t] where count(take[1..t]) <= 1
        utility price[t] = offer[t] * count(take[t])"""
    assert answer(program) == Fraction(15, 8)


@pytest.mark.parametrize("win", ["win[1..2]", "win[]"])
@pytest.mark.parametrize(
    "decisions",
    ["decision dare[1..2] given win[t-1]", "decision dare[1]; decision dare[2] given win[1]"],
)
def test_a_step_may_be_given_the_one_before(win, decisions):
    program = f"""var lucky, {win}; {decisions}
        P(lucky) = 0.5; P(win[t] | not dare[t]) = 0.55
        P(win[t] | dare[t], lucky) = 0.9; P(win[t] | dare[t], not lucky) = 0.1
        utility total = count(win[1..2])"""
    assert answer(program) == Fraction("0.5") + Fraction("0.41") + Fraction("0.275")


def test_the_new_words_are_names_too():
    program = """
        var decision, utility, U, value
        P(decision) = 0.5; P(utility | decision) = 0.2; P(utility | not decision) = 0.4
        decide ~ bernoulli(0.5)
        P(U) = 0.1; P(value | U) = 1; P(value | not U) = 0"""
    assert answer(program, "P(utility, value, decide = 1)") == Fraction(3, 200)
    assert answer(PICNIC + ROWS + "let utility = 5", "utility * E(fun)") == 5 * BEST
    assert (
        answer(PICNIC + ROWS + "kind ~ {utility: 0.4, luxury: 0.6}", "P(kind = utility)") * 5 == 2
    )


@pytest.mark.parametrize("program", [PICNIC + ROWS, MACHINE])
@pytest.mark.parametrize("ending", [".bayes", ".xdsl"])
def test_saving_keeps_the_answer(program, ending, bayes, tmp_path):
    (tmp_path / "own.bayes").write_text(program)
    assert bayes("convert", "own.bayes", f"first{ending}").status == 0
    assert bayes("convert", f"first{ending}", "second.bayes").status == 0
    model = pickle.loads(pickle.dumps(bayesdsl.load(f"first{ending}")))
    assert model.query("E(utility)").exact == answer(program)
    assert answer((tmp_path / "second.bayes").read_text()) == answer(program)


@pytest.mark.filterwarnings("ignore::bayesdsl.BayesWarning")
def test_the_public_diagrams_keep_their_answers_as_programs(corpus, tmp_path):
    for path in sorted((corpus / "decisions").iterdir()):
        model = bayesdsl.load(path)
        model.save(tmp_path / "copy.bayes")
        again = bayesdsl.load(tmp_path / "copy.bayes").query("E(utility)")
        assert float(again) == pytest.approx(float(model.query("E(utility)")), rel=1e-12), path.name


def test_show():
    program = PICNIC.replace("given cloudy", "given cloudy where cloudy or not tent") + ROWS
    whole, parts = map(str, bayesdsl.run(program + "show; show tent, utility"))
    assert whole.startswith("2 variables, 1 decision, 1 utility, 4 arrows, 3 free parameters")
    assert "not allowed: tent  when  not cloudy" in parts
    assert "U(fun | tent, rain)" in parts


def test_a_session_edits_a_diagram():
    session = bayesdsl.Session()
    session.execute(PICNIC)
    with pytest.raises(bayesdsl.BayesError, match="there is no utility"):
        session.execute("query P(tent)")
    session.execute(ROWS + "utility rent")
    with pytest.raises(bayesdsl.BayesError, match="rent has no table"):
        session.execute("query P(tent)")
    for edit, value in [
        ("utility rent = 0", BEST),
        ("U(fun | tent) = 100", 100),
        ("table U(fun | tent) { true: 1; false: 2 }", 2),
        ("U(fun | tent) = 3", 3),
        ("utility fun = 10 * count(tent)", 10),
        ("var tent; P(tent) = 0.5", 5),
        ("decision tent", 10),
    ]:
        session.execute(edit)
        assert session.execute("query E(utility)")[0].exact == value, edit


def test_learning_beside_decisions(bayes, tmp_path):
    rows = ["true,true"] * 3 + ["true,false"] + ["false,true"] + ["false,false"] * 3
    (tmp_path / "trial.csv").write_text("\n".join(["treat,cured", *rows]))
    (tmp_path / "blind.csv").write_text("cured\ntrue\nfalse")
    program = "decision treat; var cured given treat; utility u = 8 * count(cured) - count(treat)\n"

    def learned(line):
        return bayesdsl.run(f"{program}{line}\nquery E(u)", folder=".")[-1].exact

    assert learned('learn tables from "trial.csv" with smoothing = 0') == 5
    with pytest.raises(bayesdsl.BayesError, match="the decision treat, which has no column"):
        learned('learn tables from "blind.csv"')
    with pytest.raises(bayesdsl.BayesError, match="can use a column of the decision treat"):
        learned('learn network from "trial.csv"')


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("U(", ["fun"]),
        ("U(fun | cl", ["cloudy"]),
        ("table ", ["P(", "U("]),
        ("decision go ", ["given", "where"]),
        ("decision go given ra", ["rain"]),
        ("utility cost = te", ["tent"]),
        ("query E(ut", ["utility"]),
        ("explain de", ["decide"]),
    ],
)
def test_completion(typed, offered):
    _, found = completions(typed, len(typed), scope_of(PICNIC + ROWS))
    assert [each.text for each in found] == offered


def test_the_words_are_keywords_only_where_they_act_so():
    text = "decision d; utility u = 1; explain decide; utility ~ bernoulli(1); query E(utility)"
    keywords = [text[start:end] for start, end, role in tokens(text) if role == "keyword"]
    assert keywords == ["decision", "utility", "explain", "decide", "~", "query"]


def test_layout(bayes, tmp_path):
    path = tmp_path / "a.bayes"
    path.write_text("decision  d:{a,b}given x where d=a or x\nutility u\nU( u|d=a )=-3\ndecide")
    assert bayes("fmt", "a.bayes").status == 0
    expected = "decision d: {a, b} given x where d = a or x\nutility u\nU(u | d = a) = -3\ndecide\n"
    assert path.read_text() == expected
