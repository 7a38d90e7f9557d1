from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import bayesdsl
from bayesdsl.learning.splits import fold_numbers, held_out

LEARN = 'learn naive_bayes(kind) from "mixed.csv"'
UBER = "var uber, witness; P(uber) = 0.4; P(witness | uber) = 0.8; P(witness | not uber) = 0.2\n"
CLASSES = st.lists(st.integers(-1, 3), min_size=4, max_size=60).map(np.array)


def test_the_scores_agree_with_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    draw = np.random.default_rng(0)
    kinds = draw.integers(0, 3, 300)
    columns = {
        "kind": kinds,
        "a": (kinds + draw.integers(0, 3, 300)) // 2,
        "b": draw.integers(0, 2, 300) * kinds,
    }
    model = bayesdsl.learn(columns, "kind")
    answers, result = model.predict(columns, "kind"), model.evaluate("kind", columns)
    best, chances = (
        list(map(int, answers["kind"])),
        np.array([answers[f"kind={k}"] for k in range(3)]).T,
    )
    assert result.accuracy == metrics.accuracy_score(kinds, best)
    assert result.baseline == np.bincount(kinds).max() / 300
    assert result.log_loss == pytest.approx(metrics.log_loss(kinds, chances))
    assert result.auc == pytest.approx(metrics.roc_auc_score(kinds, chances, multi_class="ovr"))
    matrix = metrics.confusion_matrix(kinds, best)
    assert [list(row.values()) for row in result.confusion.values()] == matrix.tolist()
    expected = np.array(metrics.precision_recall_fscore_support(kinds, best)[:3]).T
    assert np.array([s[3:6] for s in result.classes.values()]) == pytest.approx(expected)
    assert [s.false_positives for s in result.classes.values()] == list(
        matrix.sum(0) - matrix.diagonal()
    )


def test_any_model_is_evaluated_as_json(folder, bayes):
    folder.write("t.csv", "Witness,UBER\nyes,yes\nyes,no\nno,no\n,no\nno,\nyes,maybe\n")
    outcome = bayes("-e", UBER + 'evaluate uber on "t.csv"', "--json")
    [fields] = outcome.json
    assert (fields["kind"], fields["rows"], fields["accuracy"]) == ("evaluation", 5, 3 / 5)
    assert fields["confusion"] == {
        "true": {"true": 1, "false": 0},
        "false": {"true": 1, "false": 2},
        "maybe": {"true": 1, "false": 0},
    }
    for note in ("1 gap", "1 row with no class left out", "no class maybe"):
        assert note in outcome.err


def test_impossible_rows_are_wrong_and_one_class_has_no_auc(folder):
    folder.write("t.csv", "a,b\ny,y\ny,n\n")
    [result] = folder.run('var a, b; P(a) = 0.9; P(b) = 1; evaluate a on "t.csv"')
    assert (result.accuracy, result.auc, result.confusion["true"]["(impossible)"]) == (0.5, None, 1)
    assert "AUC" in str(result)


@given(
    CLASSES, st.fractions(Fraction(1, 20), Fraction(19, 20), max_denominator=20), st.integers(0, 9)
)
def test_a_holdout_is_stratified(classes, share, seed):
    sizes = np.bincount(classes[classes >= 0], minlength=4)
    assume(sizes.max() > 1)
    mask = held_out(classes, share, seed)
    taken = np.bincount(classes[mask], minlength=4)
    assert (abs(taken - sizes * float(share)) <= 1).all()
    assert (taken < np.maximum(sizes, 1)).all()
    assert (mask == held_out(np.where(classes < 0, -1, 3 - classes), share, seed)).all()


@given(CLASSES, st.integers(2, 4))
def test_folds_test_each_row_once_and_are_stratified(classes, folds):
    assume((classes >= 0).sum() >= folds)
    numbers = fold_numbers(classes, folds, 0)
    assert ((numbers >= 0) == (classes >= 0)).all()
    for kind in range(4):
        assert np.ptp(np.bincount(numbers[classes == kind], minlength=folds)) <= 1


def test_the_seed_fixes_the_split(folder, mixed):
    losses = [
        folder.run(f"{LEARN} with holdout = 30%, seed = {s}; evaluate kind")[0].log_loss
        for s in (1, 1, 2)
    ]
    assert losses[0] == losses[1] != losses[2]
    [result] = folder.run(f"{LEARN}; evaluate kind with holdout = 30%, seed = 1")
    assert (result.rows, result.log_loss) == (90, pytest.approx(losses[0]))


@pytest.mark.parametrize(
    "statement", ["naive_bayes(kind) %s, words = tfidf", "classifier(kind) %s"]
)
def test_held_out_rows_have_no_say(folder, mixed, statement):
    mask = held_out(np.array([row[0] == "a" for row in mixed], dtype=int), Fraction(3, 10), 0)
    spoilt = [
        [r[0], "odd", 1e9, "secret words"] if out else r for r, out in zip(mixed, mask, strict=True)
    ]
    program = "learn " + statement % 'from "mixed.csv" with holdout = 30%' + '; save "m.bayes"'
    folder.run(program)
    before = folder.read("m.bayes")
    folder.table("mixed.csv", "kind,level,size,remark", spoilt)
    folder.run(program)
    assert folder.read("m.bayes") == before


def test_each_fold_is_a_model_of_the_other_rows(folder, mixed):
    numbers = fold_numbers(np.array([row[0] == "a" for row in mixed], dtype=int), 3, 0)
    total = 0
    for fold in range(3):
        for name, wanted in (("train.csv", False), ("test.csv", True)):
            rows = [row for row, n in zip(mixed, numbers, strict=True) if (n == fold) == wanted]
            folder.table(name, "kind,level,size,remark", rows)
        [part] = folder.run('learn classifier(kind) from "train.csv"; evaluate kind on "test.csv"')
        total += part.log_loss * part.rows
    [result] = folder.run('learn classifier(kind) from "mixed.csv"; evaluate kind with folds = 3')
    assert (result.rows, result.log_loss) == (300, pytest.approx(total / 300))


def test_a_holdout_is_not_taken_from_a_changed_file(folder, mixed):
    model = folder.model(f"{LEARN} with holdout = 30%")
    folder.table("mixed.csv", "kind,level,size,remark", mixed[1:])
    with pytest.raises(bayesdsl.BayesError, match="has changed"):
        model.evaluate("kind")


def test_a_frame_can_be_tested_in_folds(folder, mixed):
    [expected] = folder.run(f"{LEARN}; evaluate kind with folds = 4")
    model = bayesdsl.learn(
        pytest.importorskip("pandas").read_csv(folder.path / "mixed.csv"), "kind"
    )
    assert model.evaluate("kind", folds=4).confusion == expected.confusion


def test_folds_work_for_tables_and_networks(folder, mixed):
    declared = (
        "var kind: {a, b}; var level: {low, mid, high} given kind; var size: real given kind\n"
    )
    options = 'from "mixed.csv" with ignore = {remark}, folds = 3; evaluate kind'
    for program in (f"{declared}learn tables {options}", f"learn network {options}"):
        [result] = folder.run(program)
        assert result.rows == 300 and result.accuracy > result.baseline


def test_columns_and_missing_carry_over(folder):
    folder.write("d.csv", "X,1.5\nX,2.5\nX,-999\nY,7.5\nY,8.5\n")
    folder.write("t.csv", "Y,8\nX,-999\n")
    program = (
        'learn naive_bayes(class) from "d.csv" with columns = {class, size}, missing = {-999}\n'
    )
    assert folder.run(program + 'evaluate class on "t.csv"')[0].accuracy == 1
    for text in ("8\n-999\n", "?,8\n?,-999\n", "size\n8\n-999\n", "id,Size\n1,8\n2,-999\n"):
        folder.write("n.csv", text)
        [result] = folder.run(program + 'predict class on "n.csv"')
        assert [row["class=X"] for row in result.first] == pytest.approx([0, 0.6], abs=1e-9)


def test_into_writes_a_table_or_a_picture(folder):
    pytest.importorskip("matplotlib")
    draw = np.random.default_rng(0)
    folder.table(
        "d.csv", "c,x,y", [(["_a", "$b$<i>"][n % 2], *draw.normal(n % 2, 1, 2)) for n in range(60)]
    )
    program = """learn naive_bayes(c) from "d.csv" with folds = 3
    evaluate c into "r.svg"; evaluate c into "r.csv"
    """
    _, result = folder.run(program)
    picture = folder.read("r.svg")
    for text in (
        "decision regions",
        "ROC curve",
        "confusion matrix",
        "mistake",
        ">_a<",
        "$b$&lt;i&gt;",
    ):
        assert text in picture
    header, first, _ = folder.read("r.csv").splitlines()
    assert header.startswith("actual,predicted=$b$<i>,predicted=_a,rows,false_positives")
    assert first.split(",")[1:3] == list(map(str, result.confusion["$b$<i>"].values()))


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (f"{LEARN}; evaluate kind", "no-test-rows"),
        (f"{UBER}evaluate uber with folds = 3", "no-test-rows"),
        (f"{LEARN}; evaluate size with folds = 3", "no-test-rows"),
        (f"{LEARN}; evaluate kind with folds = 1", "bad-option"),
        (f"{LEARN}; evaluate kind with folds = 301", "too-few-rows"),
        (f'{LEARN}; evaluate kind on "mixed.csv" with folds = 3', "bad-option"),
        (f"{LEARN}; observe level = low; evaluate kind with folds = 3", "bad-option"),
        (f'{LEARN} with folds = 3; evaluate kind into "mixed.csv"', "file-access"),
        (f'{UBER}evaluate uber on "mixed.csv"', "unknown-column"),
        (
            'var kind, level; P(kind) = 0.5; P(level) = 0.5; evaluate kind on "mixed.csv"',
            "unknown-state",
        ),
    ],
)
def test_mistakes_are_named(folder, mixed, program, code):
    assert folder.error(program).code == code
