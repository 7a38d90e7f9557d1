"""`identify` as users write it, and programs that have only a graph."""

from pathlib import Path

import pytest

import bayesdsl

COLLEGE = """var keen
var coaching given keen
var practice given coaching
var passes given practice, keen
"""
WARD = """var frail[] given frail[t-1]
var dose[]: {low, high} given pulse[t-1]
var pulse[]: real given dose[t], frail[t]
"""
SHOPS = """var town[1..3]
var advert[i in 1..3] given town[i]
var sales: count given advert[1..3], town[1]
let far = {town[2], town[3]}
"""


def answer(text):
    return bayesdsl.run(text)[-1]


def mistake(text):
    with pytest.raises(bayesdsl.BayesError) as failure:
        bayesdsl.run(text)
    return failure.value.diagnostics[0]


def test_the_problem_of_the_corpus(corpus, bayes):
    found = bayes(corpus / "problems" / "causes" / "front_door.bayes", "--json").json
    assert [(each["kind"], each["identifiable"], each["sets"]) for each in found] == [
        ("identification", True, [["gene"]]),
        ("identification", True, []),
        ("identification", False, []),
    ]
    assert (found[1]["mediators"], found[2]["formula"]) == (["tar"], None)


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        (f"{COLLEGE}identify P(practice | do(not coaching))", "P(practice | not coaching)"),
        (f"{COLLEGE}identify P(keen | do(coaching = *), passes) with hidden = keen", None),
        (f"{COLLEGE}identify P(coaching | do(passes)) with hidden = {{keen}}", "P(coaching)"),
        (
            f"{COLLEGE}identify P(passes | do(coaching), practice) with hidden = {{keen}}",
            "Σ[coaching′] P(passes | coaching′, practice) P(coaching′)",
        ),
        (
            f"{WARD}identify P(pulse[2] | do(dose[2] = low)) with hidden = {{frail}}",
            "Σ[pulse[1]] P(pulse[2] | dose[2] = low, pulse[1]) P(pulse[1])",
        ),
        (
            f"{WARD}identify P(pulse[3] | do(dose[1..3])) with hidden = {{frail[1..3]}}",
            "Σ[pulse[2]] P(pulse[3] | dose[3], pulse[2]) P(pulse[2])",
        ),
        (f"{SHOPS}identify P(sales | do(advert[2])) with hidden = far", "P(sales | advert[2])"),
        (
            f"{SHOPS}identify P(sales = 2 | do(advert[1..3])) with hidden = {{town[2..3]}}",
            "Σ[town[1]] P(sales = 2 | advert[1], advert[2], advert[3], town[1]) P(town[1])",
        ),
        (
            "a ~ bernoulli(0.5); b ~ binomial(2, a / 2); var c = a + b\n"
            "observe a = 1; identify P(c | do(b))",
            "P(c | b, a = 1)",
        ),
        ("var `a b`; var c given `a b`; identify P(c | do(`a b`))", "P(c | `a b`)"),
    ],
)
def test_formulas(text, formula):
    assert answer(text).formula == formula


def test_a_refusal_says_why_and_what_would_help():
    found = answer(f"{SHOPS}identify P(sales | do(advert[1..3])) with hidden = {{town}}")
    assert str(found).splitlines() == [
        "P(sales | do(advert[1..3])) is not identifiable  (hidden: town)",
        "  advert[1] acts on sales with nothing measured in between",
        "  hidden causes tie the two together: advert[1] ← town[1] → sales",
        "  it would be enough to measure town[1]",
    ]
    both = "var a, b; var x given a, b; var y given x, a, b\n"
    assert answer(both + "identify P(y | do(x)) with hidden = {a, b}").measure == (("a", "b"),)
    assert answer(both + "identify P(y | do(x)) with hidden = {x}").reasons == (
        "x is not measured",
    )


def test_the_order_of_declarations_changes_nothing():
    command = "\nidentify P(passes | do(coaching)) with hidden = {keen}"
    backwards = "\n".join(reversed(COLLEGE.splitlines()))
    assert str(answer(backwards + command)) == str(answer(COLLEGE + command))


def test_names_stay_text_in_a_page():
    page = answer("var `<b>`; var c given `<b>`; identify P(c | do(`<b>`))")._repr_html_()
    assert "<b>" not in page


def test_a_long_course_of_treatment_gives_a_long_formula():
    text = "var dose[] given pain[t-1]; var pain[] given dose[t], pain[t-1]\n"
    found = answer(text + "identify P(pain[300] | do(dose[1..300]))")
    assert found.formula.count("P(") == 300
    assert "P(pain[7] | dose[7], pain[6])" in found.formula


def test_the_search_for_sets_is_bounded():
    doors = range(100)
    text = "".join(f"var a{n}; var b{n} given a{n}\n" for n in doors)
    text += f"var x given {', '.join(f'a{n}' for n in doors)}\n"
    text += f"var y given x, {', '.join(f'b{n}' for n in doors)}\n"
    found = answer(text + "identify P(y | do(x))")
    assert found.more_sets
    assert 1 < len(set(found.sets)) == len(found.sets) <= 20
    assert all(sorted(int(name[1:]) for name in names) == [*doors] for names in found.sets)
    assert mistake(f"{WARD}identify P(pulse[10000000] | do(dose[1]))").code == "too-large"


@pytest.mark.parametrize(
    ("command", "code", "hint"),
    [
        ("P(passes | coaching, keen)", "arguments", "identify P(passes | do(coaching), keen)"),
        ("E(passes | do(coaching))", "wrong-kind", "identify P(passes | do(coaching))"),
        ("P(passes | do(passes))", "arguments", "remove one"),
        ("P(passes or keen | do(coaching))", "wrong-kind", "var event = passes or keen"),
        ("P(passes | do(coaching = maybe))", "unknown-state", "true and false"),
        ("P(passes | do(coaching)) with hidden = {kean}", "unknown-variable", "keen"),
        ("P(passes | do(coaching)) with hiden = {keen}", "bad-option", "hidden"),
    ],
)
def test_mistakes(command, code, hint):
    found = mistake(f"{COLLEGE}identify {command}")
    assert (found.code, found.span.line) == (code, 5)
    assert found.hint.endswith(hint)


def test_facts_are_no_arrows():
    text = "var a, b; assume P(a) = 0.5; assume P(b | a) = 0.2; identify P(b | do(a))"
    assert mistake(text).code == "undetermined"


def test_a_graph_is_enough_for_independent_and_draw(bayes):
    Path("graph.bayes").write_text(
        COLLEGE
        + WARD
        + "decision resit given passes; utility fee = cases(resit: -5, otherwise: 0)\n"
        "assert independent(keen, practice | coaching) and not independent(keen, practice)\n"
        "assert independent(keen, passes | do(passes)), independent(fee, keen | resit)\n"
        'query independent(dose[1], frail[2] | pulse[1]); draw "graph.dot"'
    )
    outcome = bayes("graph.bayes", "--json")
    assert outcome.status == 0, outcome.err
    assert outcome.json[0]["path"] == ["dose[1]", "pulse[1]", "frail[1]", "frail[2]"]
    assert '"practice" -> "passes"' in Path("graph.dot").read_text()
    assert bayes("check", "graph.bayes").status == 0


@pytest.mark.parametrize(
    "others", ["query P(keen)", "show", "observe keen", "sample 1", "assert P(keen) = 1"]
)
def test_any_other_command_needs_the_tables(others):
    assert mistake(f"{COLLEGE}identify P(passes | do(keen)); {others}").code == "missing-table"


def test_a_table_that_is_begun_must_be_finished():
    assert mistake(COLLEGE).code == "missing-table"
    text = f"{COLLEGE}P(coaching | keen) = 0.5; identify P(passes | do(keen))"
    assert mistake(text).code == "missing-row"


def test_a_session_answers_from_the_graph_until_it_has_the_tables():
    session = bayesdsl.Session()
    session.execute("var a; var b given a")
    assert session.execute("identify P(b | do(a))")[0].sets == ((),)
    assert session.execute("independent(a, b)")[0].basis == "graph"
    with pytest.raises(bayesdsl.BayesError, match="has no table"):
        session.execute("P(b)")
    session.execute("P(a) = 0.5; P(b | a) = 0.5; P(b | not a) = 0.5")
    assert session.execute("independent(a, b)")[0].value
