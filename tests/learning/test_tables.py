from fractions import Fraction

import numpy as np
import pytest

import bayesdsl

WET = 'var rain; var wet given rain; learn tables from "d.csv"'
MIXTURE = "var group: {one, two}; var a, b, c given group; var size: real given group\n"


def test_counts_fill_the_tables_that_are_lacking(folder):
    folder.write("d.csv", "rain,wet\nyes,1\nyes,1\nyes,0\nno,0\nyes,\n")
    model = folder.model(WET)
    assert model.query("P(rain)").exact == Fraction(5, 7)
    assert model.query("P(wet | rain)").exact == Fraction(3, 5)
    assert folder.noted(
        "2 table rows rest on fewer than 5 cases: P(wet | not rain) on 1 and P(wet | rain) on 3"
    )
    assert folder.model(WET + "; P(rain) = 0.1").query("P(rain)").exact == Fraction(1, 10)


def test_a_case_with_no_rows_keeps_a_valid_row(folder):
    folder.write("d.csv", "rain,wet\ntrue,true\n")
    assert folder.model(WET + " with smoothing = 0").query(
        "P(wet | do(not rain))"
    ).exact == Fraction(1, 2)
    assert folder.noted("P(wet | not rain) on none")


def test_a_row_with_a_gap_in_the_parent_still_counts(folder):
    """With wet always known, P(wet) and P(rain | wet) have closed forms."""
    rows = [(1, 1)] * 3 + [(0, 1)] + [(1, 0)] + [(0, 0)] * 3 + [(None, 1)] * 8
    folder.table("d.csv", "rain,wet", rows)
    model = folder.model(WET + " with smoothing = 0")
    assert float(model.query("P(wet)")) == pytest.approx(12 / 16, abs=1e-4)
    assert float(model.query("P(rain | wet)")) == pytest.approx(3 / 4, abs=1e-3)
    assert folder.noted("EM for rain and wet settled")


def test_the_column_of_a_formula_is_evidence(folder):
    folder.table("d.csv", "both", [["true"]] * 2 + [["false"]] * 8)
    model = folder.model(
        'var a, b; P(a) = 0.5; var both = a and b; learn tables from "d.csv" with smoothing = 0'
    )
    assert float(model.query("P(b)")) == pytest.approx(0.4, abs=1e-3)


def write_mixture(folder):
    draw = np.random.default_rng(0)
    group = draw.random(1500) < 0.3
    signs = [draw.random(1500) < np.where(group, 0.9, 0.2) for _ in range(3)]
    folder.table("d.csv", "a,b,c,size", zip(*signs, draw.normal(10 * group, 2), strict=True))


def test_a_hidden_variable_is_found_and_the_seed_fixes_how(folder):
    write_mixture(folder)
    program = MIXTURE + 'learn tables from "d.csv" with seed = 3'
    model = folder.model(program)
    assert folder.noted("taken as hidden: group")
    rare, share = min(model.posterior("group").items(), key=lambda item: item[1])
    assert share == pytest.approx(0.3, abs=0.03)
    assert model.posterior("a", {"group": rare})["true"] == pytest.approx(0.9, abs=0.04)
    assert float(model.query(f"E(size | group = {rare})")) == pytest.approx(10, abs=0.3)
    assert folder.model(program).posterior("group") == model.posterior("group")


def test_an_empty_column_is_a_hidden_variable(folder):
    folder.write("d.csv", "rain,wet\n,y\n,y\n,y\n,n\n")
    model = folder.model(WET + " with smoothing = 0")
    assert folder.noted("taken as hidden: rain")
    assert float(model.query("P(wet)")) == pytest.approx(3 / 4)


def test_a_later_learn_builds_on_the_ranges_of_a_classifier(folder):
    sizes = np.random.default_rng(0).uniform(0, 4, 200)
    folder.table("d.csv", "c,x", [(int(x) % 2, x) for x in sizes])
    folder.table("e.csv", "x,c,wet", [(0.5, 0, "y"), (1.5, 1, "n")])
    model = folder.model(
        'learn classifier(c) from "d.csv"; var wet given c; learn tables from "e.csv"'
    )
    assert len(model.states("x")) == 4
    assert model.query("P(wet | c = 0)").exact == Fraction(2, 3)


def test_em_shows_progress(folder):
    write_mixture(folder)
    labels = []
    bayesdsl.learn(
        folder.path / "d.csv", definitions=MIXTURE, progress=lambda label, *_: labels.append(label)
    )
    assert "EM, start 2 of 8" in labels


def test_texts_fall_into_hidden_topics():
    draw = np.random.default_rng(0)
    topics = [["goal", "match", "team", "the"], ["vote", "party", "law", "the"]]
    texts = [" ".join(draw.choice(topics[n % 2], 6)) for n in range(80)]
    model = bayesdsl.learn(
        {"story": texts}, definitions="var topic: {a, b}; var story: text given topic"
    )
    found = model.predict({"story": texts}, "topic")["topic"]
    assert found == found[:2] * 40 and found[0] != found[1]


def test_a_markov_chain_is_counted(folder):
    folder.write("d.csv", "day,rain\n" + "".join(f"{n},{c}\n" for n, c in enumerate("yynyyynn")))
    model = folder.model('var rain[] given rain[t-1]; learn tables from "d.csv"')
    assert model.query("P(rain[2] | rain[1])").exact == Fraction(3 + 1, 5 + 2)
    assert model.query("P(rain[5] | not rain[4])").exact == Fraction(1 + 1, 2 + 2)
    assert model.query("P(rain[1])").exact == Fraction(2, 3)


def test_a_written_first_step_is_not_counted_again(folder):
    folder.write("d.csv", "coin\ny\nn\nn\n")
    model = folder.model('var coin[]; P(coin[1]) = 0.9; learn tables from "d.csv"')
    assert model.query("P(coin[1], coin[2])").exact == Fraction(9, 10) * Fraction(1, 4)


def write_weather(folder, steps):
    draw, states = np.random.default_rng(2), [0]
    for _ in range(steps - 1):
        states.append(states[-1] ^ (draw.random() < (0.05, 0.2)[states[-1]]))
    seen = draw.random(steps) < np.where(states, 0.9, 0.1)
    folder.table(
        "d.csv", "umbrella,heat", zip(seen, draw.normal(np.multiply(states, -4)), strict=True)
    )
    return seen


def test_a_hidden_markov_model_agrees_with_hmmlearn(folder):
    hmm = pytest.importorskip("hmmlearn.hmm")
    seen = write_weather(folder, 2000).astype(int)[:, None]
    model = folder.model(
        "var sky[]: {a, b} given sky[t-1] with hidden = false; var umbrella[] given sky[t]\n"
        'learn tables from "d.csv" with smoothing = 0'
    )
    peer = hmm.CategoricalHMM(2, n_iter=500, tol=1e-7, init_params="")
    peer.startprob_, peer.transmat_ = np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.1, 0.9]])
    peer.emissionprob_ = np.array([[0.8, 0.2], [0.2, 0.8]])
    peer.fit(seen)
    stays = sorted(float(model.query(f"P(sky[3] = {s} | do(sky[2] = {s}))")) for s in "ab")
    assert stays == pytest.approx(sorted(peer.transmat_.diagonal()), abs=2e-3)


def test_a_hidden_markov_model_with_measurements_and_gaps(folder):
    write_weather(folder, 600)
    lines = folder.read("d.csv").splitlines()
    folder.write("d.csv", "\n".join("," if n % 9 == 5 else line for n, line in enumerate(lines)))
    program = (
        'var sky[]: {a, b} given sky[t-1]; var heat[]: real given sky[t]; learn tables from "d.csv"'
    )
    folder.run(program + '; save "m.bayes"')
    assert folder.noted("from 600 steps")
    model = bayesdsl.load(folder.path / "m.bayes")
    means = sorted(float(model.query(f"E(heat[2] | sky[2] = {s})")) for s in "ab")
    assert means == pytest.approx([-4, 0], abs=0.25)


UNREACHED = """var sky[]: {a, b} with hidden = false; var seen[] given sky[t]
P(sky[1] = a) = 1; P(sky[t] = a | sky[t-1] = a) = 1; P(sky[t] = a | sky[t-1] = b) = 0.5
learn tables from "d.csv" with smoothing = 0
"""


def test_a_state_that_is_never_visited_keeps_a_valid_row(folder):
    folder.write("d.csv", "seen\ny\ny\nn\n")
    model = folder.model(UNREACHED)
    assert float(model.query("P(seen[2] | do(sky[2] = b))")) == 0.5
    assert float(model.query("P(seen[2])")) == pytest.approx(2 / 3)
    assert folder.noted("P(seen[t] | sky[t] = b) on none")


def test_an_impossible_sequence_names_its_step(folder):
    folder.write("d.csv", "seen\ny\ny\nn\n")
    failure = folder.error(
        "var sky[] given sky[t-1]; var seen[]; P(seen[t] | sky[t] or not sky[t]) = 1\n"
        'learn tables from "d.csv"'
    )
    assert failure.code == "impossible-evidence" and "3" in failure.message


def test_two_files_each_teach_their_own_variables(folder):
    folder.write("d.csv", "rain\ny\ny\n")
    folder.write("e.csv", "coin\nn\n")
    model = folder.model('var rain, coin; learn tables from "d.csv"; learn tables from "e.csv"')
    assert model.query("P(rain, coin)").exact == Fraction(3, 4) * Fraction(1, 3)


@pytest.mark.parametrize(
    ("program", "code", "part"),
    [
        (WET.replace("wet", "wett"), "unknown-column", "did you mean  wet"),
        ('var rain given wet; var wet given rain; learn tables from "d.csv"', "cycle", "rain"),
        (WET + "; P(wet | rain) = 0.9", "missing-row", "rain is false"),
        (WET + " with prior = {a: 1}", "bad-option", "classifier"),
        ('var rain[]; learn network from "d.csv"', "wrong-kind", "learn tables"),
        ('var rain[]; learn tables from "d.csv" with holdout = 0.5', "bad-option", "steps"),
        ('var rain[], wet; learn tables from "d.csv"', "wrong-kind", "wet"),
    ],
)
def test_mistakes_are_named(folder, program, code, part):
    folder.write("d.csv", "rain,wet\nyes,1\nno,0\n")
    diagnostic = folder.error(program)
    assert (diagnostic.code, part in f"{diagnostic.message} {diagnostic.hint}") == (code, True)
