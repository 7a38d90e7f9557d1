"""`save`, `Model.save` and `bayes convert`, above all to `.bayes`."""

import subprocess
import sys
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesdsl
from bayesdsl.formats import write_model
from tests.formats.strategies import ANY_NAME, PLAIN_NAME, networks
from tests.formats.support import ENDINGS, SAMPLES, assert_same, loaded, network_of

PROGRAMS = sorted(path.name for path in SAMPLES.glob("*.bayes"))
MODELS = sorted(
    path.name
    for path in SAMPLES.iterdir()
    if path.suffix not in (".md", ".bayes") and path.stem != "orchard"
)


def saved(folder, text, **parameters):
    bayesdsl.run(f'{text}\nsave "saved.bayes"', folder=folder, parameters=parameters)
    return (folder / "saved.bayes").read_text(encoding="utf-8")


def commands_of(name):
    lines = (SAMPLES / name).read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if line.startswith(("query", "observe", "forget")))


def answers(model, commands):
    return list(map(str, model.run(commands)))


def test_definitions_stay_as_typed_and_commands_go(tmp_path):
    text = """# A title.

query P(a)
let p = 1 - 20%   # why
var a; var b  # two
# About the question.
query P(b)

# About a.
P(a)=p
table P(b | a) {
  true:  0.5   # even
  false: 1/3
}"""
    expected = (
        text.replace("query P(a)\n", "")
        .replace("# About the question.\nquery P(b)\n", "")
        .replace("; ", "\n")
    )
    assert saved(tmp_path, text) == expected + "\n"


def test_the_values_in_force_replace_those_written(tmp_path):
    text = 'let p = (1 - 0.2) # why\nlet q = p / 2\nlet s = "x"\nvar a\nP(a) = q'
    found = saved(tmp_path, text, p="1/3", s='say "y"\nquery')
    assert found.startswith('let p = 1/3 # why\nlet q = p / 2\nlet s = "say \\"y\\"\\nquery"\n')
    assert bayesdsl.loads(found).query("P(a)").exact == Fraction(1, 6)


def test_imports_are_written_out_so_that_the_file_stands_alone(tmp_path):
    (tmp_path / "puddle.net").write_bytes((SAMPLES / "puddle.net").read_bytes())
    (tmp_path / "base.bayes").write_text('import "puddle.net"\n# Slips.\nlet yes = 0.5\nvar slip')
    rows = 'P(slip | puddle = "yes") = yes\nP(slip | otherwise) = 0'
    text = saved(tmp_path, f'import "base.bayes"\n{rows}')
    assert "# Slips.\nlet yes = 0.5" in text and rows in text
    assert bayesdsl.loads(text).query("P(slip)").exact == Fraction(13, 200)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_saved_program_gives_the_same_answers_and_saves_to_itself(tmp_path, name):
    model, path = bayesdsl.load(SAMPLES / name), tmp_path / name
    model.save(path)
    assert answers(bayesdsl.load(path), commands_of(name)) == answers(model, commands_of(name))
    assert saved(tmp_path, path.read_text(encoding="utf-8")) == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_kind_of_table_can_be_written_without_its_source(tmp_path, name):
    write_model(loaded(SAMPLES / name), tmp_path / name)
    found, expected = (bayesdsl.load(folder / name) for folder in (tmp_path, SAMPLES))
    assert answers(found, commands_of(name)) == answers(expected, commands_of(name))


@pytest.mark.parametrize("name", MODELS)
def test_a_converted_model_has_exactly_the_same_tables(tmp_path, name):
    bayesdsl.load(SAMPLES / name).save(tmp_path / "model.bayes")
    assert_same(loaded(tmp_path / "model.bayes"), loaded(SAMPLES / name), tolerance=0)


@settings(max_examples=200)
@given(network=st.one_of(networks(PLAIN_NAME), networks(ANY_NAME)))
def test_any_network_comes_back(tmp_path, network):
    write_model(network, tmp_path / "model.bayes")
    assert_same(loaded(tmp_path / "model.bayes"), network, tolerance=1e-11)


def test_two_states_that_spell_one_number_stay_apart(tmp_path):
    network = network_of(a=(["1", "1.0"], [], [0.25, 0.75]), b=("xy", ["a"], [1.0, 0.0, 0.5, 0.5]))
    write_model(network, tmp_path / "codes.bayes")
    assert_same(loaded(tmp_path / "codes.bayes"), network)


def test_small_tables_are_rows_and_large_ones_tables(tmp_path):
    network = network_of(
        a=(["true", "false"], [], [0.2, 0.8]),
        b=("12345", [], [1.0] * 5),
        c=("xy", "ab", [3.0, 4.0] + [0.0, 1.0] * 9),
    )
    write_model(network, tmp_path / "model.bayes")
    assert (tmp_path / "model.bayes").read_text() == (
        "var a\nvar b: 1..5\nvar c: {x, y}\n\nP(a) = 0.2\n\nP(b) = uniform\n\n"
        "table P(c = [x, y] | a, b) {\n  true, 1:   3/7, 4/7\n  otherwise: 0, 1\n}\n"
    )


@pytest.mark.parametrize("ending", [".bayes", *ENDINGS])
@pytest.mark.parametrize("zero", [0, "0", 0.0])
def test_a_state_from_python_is_no_index_after_saving(tmp_path, ending, zero):
    tables = {"a": [0.5, 0.3, 0.2], "b": {2: 0.0, 1: 0.5, 0: 1.0}}
    model = bayesdsl.Model.from_tables(tables, parents={"b": ["a"]}, states={"a": [2, 1, 0]})
    model.save(tmp_path / f"model{ending}")
    again = bayesdsl.load(tmp_path / f"model{ending}")
    assert again.posterior("a")["0"] == pytest.approx(0.2)
    assert again.posterior("b", given={"a": zero})["true"] == 1


@pytest.mark.parametrize("ending", ENDINGS)
def test_formulas_become_tables_in_other_formats(tmp_path, ending):
    model = bayesdsl.load(SAMPLES / "sugar.bayes")
    model.save(tmp_path / f"model{ending}")
    assert_same(loaded(tmp_path / f"model{ending}"), loaded(SAMPLES / "sugar.bayes"))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize(
    ("name", "what"),
    [("sequence", "sequence rain"), ("tables", "real variable depth"), ("words", "text variable")],
)
def test_what_a_format_cannot_hold_is_refused_by_name(tmp_path, ending, name, what):
    with pytest.raises(bayesdsl.BayesError, match=what):
        bayesdsl.load(SAMPLES / f"{name}.bayes").save(tmp_path / f"model{ending}")
    assert not list(tmp_path.iterdir())


def test_a_session_saves_an_unfinished_model_only_as_a_program(tmp_path):
    notices = []
    session = bayesdsl.Session(folder=tmp_path, notify=notices.append)
    session.execute("var a, b\nP(a) = 0.1")
    (result,) = session.execute('save "draft.bayes"')
    assert result.to_json()["variables"] == 2 and "b" in notices[-1].message
    assert (tmp_path / "draft.bayes").read_text() == "var a, b\nP(a) = 0.1\n"
    with pytest.raises(bayesdsl.BayesError, match="missing-table"):
        session.execute('save "draft.bif"')


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("m.txt", "file-ending"),
        ("m.dne", "file-ending"),
        ("../m.bif", "file-access"),
        ("in.net", "file-access"),
    ],
)
def test_save_obeys_the_rules_for_files(tmp_path, name, code):
    (tmp_path / "in.net").write_bytes((SAMPLES / "puddle.net").read_bytes())
    with pytest.raises(bayesdsl.BayesError, match=code):
        bayesdsl.run(f'import "in.net"\nsave "{name}"', folder=tmp_path)


def test_convert(tmp_path):
    command = [sys.executable, "-m", "bayesdsl", "convert"]
    subprocess.run([*command, SAMPLES / "puddle.dne", tmp_path / "p.bayes"], check=True)
    subprocess.run([*command, tmp_path / "p.bayes", tmp_path / "p.xdsl"], check=True)
    assert_same(loaded(tmp_path / "p.xdsl"), loaded(SAMPLES / "puddle.dne"))


CASES = "ill,fever,heat\n" + "".join(
    f"{ill},{fever},{heat}\n"
    for ill, fever, heat in [("yes", "ill", 39.5), ("yes", "none", 38.1), ("no", "none", 36.6)] * 9
    + [("no", "ill", 36.0 + step / 10) for step in range(30)]
)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ('learn naive_bayes(ill) from "cases.csv"', 'P(ill | fever = "ill", heat = 38)'),
        ('learn classifier(ill) from "cases.csv"', 'P(ill | fever = "ill", heat = 38)'),
        (
            'var ill: {no, yes}; var fever: {none, "ill"} given ill; P(ill) = uniform\n'
            'learn tables from "cases.csv" with smoothing = 0.5, ignore = {heat}',
            "P(ill | fever = none)",
        ),
        (
            'var ill[]: {no, yes} given ill[t-1]; var fever[]: {none, "ill"} given ill[t]\n'
            'learn tables from "cases.csv" with ignore = {heat}',
            "P(ill[1] | fever[3] = none)",
        ),
    ],
    ids=["naive", "classifier", "tables", "sequence"],
)
def test_a_learned_model_needs_its_data_no_more(tmp_path, text, question):
    (tmp_path / "cases.csv").write_text(CASES)
    again = bayesdsl.loads(saved(tmp_path, text))
    assert answers(again, question) == answers(bayesdsl.loads(text, folder=tmp_path), question)
