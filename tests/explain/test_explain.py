"""Derivations, against fractions worked out on paper."""

import json
import math
import re
from fractions import Fraction as F
from itertools import product
from xml.etree import ElementTree

import pytest

import bayesdsl
from bayesdsl.diagnostics import display_width
from bayesdsl.render.maths import latex_text
from tests.explain.support import (
    DICE,
    LENGTH,
    ODD,
    PROGRAMS,
    UBER,
    UMBRELLA,
    WET,
    assert_adds_up,
    explained,
    noisy_or,
)


def table(explanation):
    return [(h.label, h.prior, h.likelihood) for h in explanation.bayes.hypotheses]


def factors(explanation):
    return [(shift.finding, shift.factor) for shift in explanation.odds.shifts[1:]]


def program(name):
    lines = (PROGRAMS / f"{name}.bayes").read_text(encoding="utf-8").splitlines()
    return "\n".join(line for line in lines if not line.startswith(("query", "assert", "observe")))


@pytest.mark.parametrize("backend", ["auto", "enumeration", "elimination"])
def test_uber(backend):
    found = explained(UBER, "P(uber | witness)", backend=backend)
    assert found.exact == F(12, 29)
    assert table(found) == [("uber", F(3, 20), F(4, 5)), ("not uber", F(17, 20), F(1, 5))]
    assert found.bayes.total == F(29, 100)
    assert found.frequencies.population == 100
    assert [(b.size, b.hits) for b in found.frequencies.branches] == [(15, 12), (85, 17)]


def test_a_rare_disease_needs_a_million_cases():
    model = "var ill, pos; P(ill) = 1/10000; P(pos | ill) = 0.99; P(pos | not ill) = 0.01"
    counts = explained(model, "P(ill | pos)").frequencies
    assert (counts.population, [b.hits for b in counts.branches]) == (10**6, [99, 9999])


def test_counts_that_are_rounded_say_so():
    found = explained(UBER.replace("15%", "0.1234567"), "P(uber | witness)")
    assert found.frequencies.is_rounded
    assert "holds in about 99 of those 274" in str(found)


def test_a_hidden_variable_is_summed_out_of_the_likelihood():
    found = explained(WET, "P(rain | wet)")
    assert found.exact == F(891, 2491)
    first = found.bayes.sums[0]
    assert (str(first.left), first.over) == ("P(wet | rain)", ("sprinkler",))
    assert [a.factors for a in first.addends] == [(F(1, 100), F(99, 100)), (F(99, 100), F(4, 5))]


def test_a_hidden_cause_of_the_hypothesis_is_summed_out_of_the_product():
    bayes = explained(WET, "P(sprinkler | wet)").bayes
    assert bayes.sums_are_products
    assert [each.value for each in bayes.prior_sums] == [F(322, 1000)]
    assert [each.value for each in bayes.sums] == [F(28998, 100000), F(1584, 10000)]


def test_no_evidence_gives_the_law_of_total_probability():
    found = explained(program("three_machines"), "P(defect)")
    assert found.bayes is None
    assert [a.value for a in found.sums[0].addends] == [F(125, 10**4), F(140, 10**4), F(80, 10**4)]
    assert "Total probability" in str(found)


def test_a_many_state_target():
    found = explained(program("three_machines"), "P(machine | defect)")
    assert [n for _, n in found.answers] == [F(25, 69), F(28, 69), F(16, 69)]
    assert (found.subject, found.value) == ("machine = 乙", None)


def test_what_is_known_upstream_goes_into_the_prior():
    found = explained(program("monty_hall"), "P(car = 2 | pick = 1, opened = 3, pick = 1)")
    assert (found.bayes.background, found.bayes.evidence) == (("pick = 1",), "opened = 3")
    assert [likelihood for *_, likelihood in table(found)] == [F(1, 2), 1, 0]
    assert "1/3    ×  1/2" in str(found)


def test_a_second_test_is_predicted_through_the_disease():
    rows = "".join(f"P({t} | ill) = 0.9; P({t} | not ill) = 0.1\n" for t in "ab")
    [found] = explained(f"var ill, a, b; P(ill) = 0.01\n{rows}", "P(b | a)").sums
    assert str(found.borrowed) == "P(ill | a)"
    assert [a.factors for a in found.addends] == [(F(1, 12), F(9, 10)), (F(11, 12), F(1, 10))]


def test_each_sign_multiplies_the_odds():
    found = explained(program("three_signs"), "P(a | x1, x2, not x3)")
    assert factors(found) == [("x1", F(1, 3)), ("x2", F(1, 3)), ("not x3", 2)]
    assert "Strongest for a: not x3" in str(found)


def test_a_finding_can_settle_the_matter():
    found = explained(WET, "P(rain | not sprinkler, wet)")
    assert factors(found) == [("not sprinkler", F(99, 60)), ("wet", None)]
    assert "× ∞" in str(found)


def test_of_many_findings_the_strongest_stand_alone():
    names = [f"x{n}" for n in range(1, 31)]
    rows = "".join(f"P(x{n} | c) = {30 + n}/100; P(x{n} | not c) = 0.3\n" for n in range(1, 31))
    found = explained(
        f"var c, {', '.join(names)}\nP(c) = 0.5\n{rows}", f"P(c | {', '.join(names)})"
    )
    assert factors(found)[:2] == [("x30", 2), ("x29", F(59, 30))]
    rest = math.prod(F(30 + n, 30) for n in range(1, 21))
    assert factors(found)[-1] == ("the other 20, together", rest)


@pytest.mark.parametrize(
    ("model", "question", "answer"),
    [
        (DICE, "P(total = 7)", F(1, 6)),
        (DICE, "P(total >= 10 | d1 > 3)", F(1, 3)),
        (DICE, "P(d1 = 6 | total = 9)", F(1, 4)),
        (DICE, "P(d1 = 6, d2 = 6 | d1 = 6 or d2 = 6)", F(1, 11)),
        (DICE, "P(d1 = d2)", F(1, 6)),
        (DICE, "P(d1 + d2 > 20)", 0),
        (DICE, "P(d1 + d2 > 20 | total = 4)", 0),
        (WET, "P(rain or sprinkler | wet)", 1),
        (WET, "P(rain | rain)", 1),
        (WET, "P(not rain | rain)", 0),
        (WET, "P(rain or not rain)", 1),
        (WET, "P(rain, sprinkler)", F(1, 500)),
        (WET, "P(wet | rain, sprinkler)", F(99, 100)),
        (WET, "P(not rain | do(rain))", 0),
        (WET, "P(rain | likelihood(rain, {true: 3, false: 1}))", F(3, 7)),
        (UMBRELLA, "P(rain[1] | umbrella = [true, true])", F(621, 703)),
        (UMBRELLA, "P(rain[2] | umbrella[1..2])", F(621, 703)),
        (UMBRELLA, "P(rain[2] | umbrella[1])", F(69, 110)),
        (UMBRELLA, "P(rain[3] | do(rain[1]))", F(58, 100)),
        ("var t: {cold < 10, hot}; P(t = cold) = 0.3", "P(t = hot | t = 25)", 1),
        ("var a: {only}; P(a) = uniform", "P(a = only)", 1),
        ("var b: 0..1 step 0.01; var h; P(b) = uniform; P(h | b) = b", "P(b = 1 | h)", F(2, 101)),
    ],
)
def test_kinds_of_question(model, question, answer):
    assert explained(model, question).exact == answer


@pytest.mark.parametrize(
    "question",
    ["P(total)", "P(d1, d2 | total = 4)", "P(d1, total > 9)", "P(total | d1 > 2, d2 > 4)"],
)
def test_many_answers_fit_a_screen_or_two(question):
    assert len(str(explained(DICE, question)).splitlines()) < 70


def test_a_measurement_weighs_in_by_its_density():
    found = explained(LENGTH, "P(big | length = 6)")
    peak = 1 / math.sqrt(math.tau)
    assert [float(n) for *_, n in table(found)] == pytest.approx([peak, peak * math.exp(-2)])
    assert found.frequencies is None
    assert "density" in str(found)


def test_a_real_variable_beyond_a_bound():
    [found] = explained(LENGTH, "P(length > 6)").sums
    tails = [float(addend.factors[1]) for addend in found.addends]
    assert tails == pytest.approx([0.5, math.erfc(math.sqrt(2)) / 2])


def test_repeated_draws_make_powers():
    model = """var box; var red[]; P(box) = 0.5; P(red[i] | box) = 0.7; P(red[i] | not box) = 0.3
    observe red[1..8], not red[9..12]"""
    found = explained(model, "P(box)")
    assert factors(found) == [("red[1..8]", F(7, 3) ** 8), ("not red[9..12]", F(3, 7) ** 4)]
    assert "0.7^8 × 0.3^4" in str(found)


@pytest.mark.parametrize("step", [1, 1500, 3000, 3002])
def test_a_long_sequence_falls_into_past_present_and_future(step):
    found = explained(f"{UMBRELLA}observe umbrella[1..3000]", f"P(rain[{step}])")
    if step <= 3000:
        assert float(dict(factors(found))[f"umbrella[{step}]"]) == pytest.approx(4.5)
    assert len(str(found).splitlines()) < 50


def test_a_noisy_or_over_hundreds_of_causes():
    quiet = F(199, 200)
    found = explained(noisy_or(300), "P(effect)")
    assert found.value == pytest.approx(float(1 - F(9, 10) * quiet**300))
    assert "1 − 0.9 × 0.995^300" in str(found)
    found = explained(noisy_or(300), "P(c7 | effect)")
    assert float(table(found)[0][2]) == pytest.approx(float(1 - F(9, 20) * quiet**299))
    assert "299 hidden variables" in str(found)


def test_an_event_over_many_variables_splits_on_one():
    names = ", ".join(f"c{n}" for n in range(40))
    model = noisy_or(40).replace("P(c0) = 1/100", "P(c0) = 1/2")
    [found] = explained(model, f"P(count({names}) >= 1)").sums
    assert [a.factors for a in found.addends] == [(F(1, 2), 1), (F(1, 2), 1 - F(99, 100) ** 39)]


def test_evidence_too_small_for_a_float():
    model = "var c; var x[]; P(c) = 0.5; P(x[i] | c) = 0.01; P(x[i] | not c) = 0.02"
    found = explained(f"{model}\nobserve x[1..2000]", "P(c)")
    assert re.search(r"c +0.5 +× +1e-4000", str(found))


def test_doing_differs_from_seeing_by_the_weights_of_the_causes():
    contrast = explained(WET, "P(wet | do(sprinkler))").contrast
    assert (contrast.seen, contrast.done) == (F(14499, 16100), F(459, 500))
    assert contrast.cut == (("rain", "sprinkler"),)
    assert contrast.causes == (
        ("rain", F(1, 161), F(1, 5), F(99, 100)),
        ("not rain", F(160, 161), F(4, 5), F(9, 10)),
    )


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("P(wet | do(rain))", "No arrow leads into"),
        ("P(wet | do(sprinkler), rain)", "With rain known"),
        ("P(rain | do(wet), not sprinkler, not rain)", "never gives wet"),
        ("P(rain = * | do(wet))", "Doing is not seeing"),
    ],
)
def test_the_comparison_with_seeing_gives_its_reason(question, words):
    assert words in str(explained(WET, question))


def mail(folder, words, message):
    rows = "spam,win cash now\nspam,win the prize\nham,lunch now\nham,see you at lunch today\n"
    (folder / "mail.csv").write_text(f"label,message\n{rows}")
    model = f'var message: text\nlearn naive_bayes(label) from "mail.csv" with words = {words}'
    return explained(model, f'P(label = spam | message = "{message}")', folder=folder)


@pytest.mark.parametrize("words", ["counts", "presence", "tfidf"])
def test_the_words_that_decide(tmp_path, words):
    text = str(mail(tmp_path, words, "win win lunch zebra"))
    assert 'Strongest for label = spam: "win", 2 times' in text
    assert 'Strongest for label = ham: "lunch"' in text


def test_words_weigh_as_their_counts_say(tmp_path):
    # Of 10 different words, spam has 6 in all and ham 7; smoothing adds 1 to each count.
    found = {word: float(n) for word, n in factors(mail(tmp_path, "counts", "lunch win"))}
    assert found == pytest.approx({'"win"': (3 / 16) / (1 / 17), '"lunch"': (1 / 16) / (3 / 17)})
    assert "no known word" in str(mail(tmp_path, "counts", "zebra"))


@pytest.mark.parametrize("network", ["alarm", "munin", "pigs"])
def test_a_large_network_gets_a_summary(corpus, network):
    model = bayesdsl.load(corpus / "networks" / f"{network}.bif")
    for case in json.loads((corpus / "answers" / "networks.json").read_text())[network]:
        state, chance = next(iter(case["posterior"].items()))
        [found] = model.run(f'explain P({case["target"]} = "{state}")', case["given"])
        assert found.value == pytest.approx(chance, abs=1e-9)
        assert_adds_up(found)
        lines = str(found).splitlines()
        assert len(lines) <= 45
        assert max(map(display_width, lines[1:])) <= 100


def test_a_lone_event_needs_no_second_brackets():
    text = str(explained(WET, "P(rain, sprinkler | rain or sprinkler)"))
    assert "P(rain or sprinkler)" in text
    assert "((rain or sprinkler))" not in text


def test_a_sum_of_fractions_stays_a_fraction():
    model = "var m, d; P(m) = 1/2; P(d | m) = 1/720; P(d | not m) = 1/400"
    assert "= 7/3600" in str(explained(model, "P(m | d)"))


def test_findings_of_equal_strength_are_said_to_be_so():
    model = "var ill, pos[]; P(ill) = 0.01; P(pos[i] | ill) = 0.9; P(pos[i] | not ill) = 0.1"
    text = str(explained(model, "P(ill | pos[1], pos[2])"))
    assert "Strongest for ill: pos[1] and pos[2], equally" in text


def test_long_names_keep_within_a_screen():
    causes = [f"a_rather_long_cause_{n}" for n in range(4)]
    model = f"var {', '.join(causes)}: {{present, absent}}; var the_effect, a_sign_of_it\n"
    model += "".join(f"P({name} = present) = 1/7\n" for name in causes)
    model += f"P(the_effect | {', '.join(f'{name} = present' for name in causes)}) = 0.9\n"
    model += "P(the_effect | otherwise) = 0.1\n"
    model += "P(a_sign_of_it | the_effect) = 0.8; P(a_sign_of_it | not the_effect) = 0.3"
    first, second = (f"{name} = present" for name in causes[:2])
    questions = [
        "P(the_effect)",
        f"P({first} | a_sign_of_it, do({second}))",
        "P(a_sign_of_it | do(the_effect))",
        f"P({first}, {second} | a_sign_of_it)",
    ]
    texts = [str(explained(model, question)) for question in questions]
    assert max(display_width(line) for text in texts for line in text.splitlines()[1:]) <= 100
    assert "(absent, absent, absent, absent)" in texts[0]


def test_an_answer_whose_prior_is_too_large_is_still_explained():
    size = 14
    cells = [f"g{row}_{column}" for row in range(size) for column in range(size)]
    lines = [f"var {', '.join(cells)}", "P(g0_0) = 0.5"]
    for row, column in list(product(range(size), repeat=2))[1:]:
        parents = [f"g{row - 1}_{column}"] * bool(row) + [f"g{row}_{column - 1}"] * bool(column)
        lines.append(f"P(g{row}_{column} | {', '.join(parents)}) = 0.9")
        lines.append(f"P(g{row}_{column} | otherwise) = 0.3")
    lines.append(f"observe {', '.join(cells[1:-1])}")
    found = explained("\n".join(lines), f"P(g0_0, {cells[-1]})", max_memory=50_000)
    assert found.exact == F(9, 10) * F(9, 10)
    assert "Bayes' rule" in found.omitted
    assert "Left out, as too large to work out: Bayes' rule" in str(found)
    assert "nothing to add up" not in str(found)


@pytest.mark.parametrize(
    ("command", "code", "hint"),
    [
        ("explain rain", "wrong-kind", "explain P(rain)"),
        ("explain marginals(rain)", "wrong-kind", "explain P("),
        ("explain P(wet | rain = *)", "wrong-kind", "name one state:  rain"),
        ("explain P(wet | do(rain = *))", "wrong-kind", "do(rain)"),
        ("explain P(rain), P(wet)", "arguments", "explain P("),
        ("explain P(rain | wet, not rain, not sprinkler)", "impossible-evidence", "correct"),
        ("explain P(rian)", "unknown-variable", "rain"),
    ],
)
def test_refusals(command, code, hint):
    with pytest.raises(bayesdsl.BayesError) as failure:
        bayesdsl.run(WET + command)
    [diagnostic] = failure.value.diagnostics
    assert diagnostic.code == code
    assert hint in diagnostic.hint


def test_json(bayes):
    [found] = bayes("--json", "-e", f"{UBER}observe witness; explain P(uber)").json
    assert (found["kind"], found["exact"], found["observed"]) == (
        "explanation",
        "12/29",
        ["witness"],
    )
    assert found["bayes"]["total"]["exact"] == "29/100"
    assert [h["product"]["value"] for h in found["bayes"]["hypotheses"]] == [0.12, 0.17]


def test_a_page_typesets_the_formulas_and_draws_the_tree():
    page = explained(UBER, "P(uber | witness)")._repr_html_()
    rule = ElementTree.fromstring(page).find(".//math/mfrac")
    assert ["".join(side.itertext()) for side in rule] == ["P(uber)×P(witness∣uber)", "P(witness)"]
    assert re.findall(r">((?:not )?witness: \d+)<", page) == [
        *("witness: 12", "not witness: 3", "witness: 17", "not witness: 68")
    ]


def test_names_stay_text_in_a_page():
    page = explained(ODD, r'P(`<b>&"$\\` | `\\end{aligned}$$`)')._repr_html_()
    assert "<b>" not in page and "<script" not in page and page.count("</svg>") == 1
    root = ElementTree.fromstring(page)
    formulas = "".join(text for each in root.iter("math") for text in each.itertext())
    asked = r'P(`<b>&"$\\` = "$x_1^{2}$ \\N &lt; ]]> %#~"∣`\\end{aligned}$$`)'
    assert asked in formulas.replace("\xa0", " ")
    assert all(len(text) == 1 for text in root.itertext() if "$" in text or "\\" in text)


def test_latex_has_no_special_character_inside_text():
    assert latex_text("a_b 50% $\\") == r"\text{a}\_\text{b 50}\%\text{ }\${\backslash}"
