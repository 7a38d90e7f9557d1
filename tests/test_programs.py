"""The examples in programs/ assert their own answers."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "programs"
NAMES = sorted(path.relative_to(FOLDER).as_posix() for path in FOLDER.rglob("*.bayes"))


@pytest.mark.parametrize("backend", ["auto", "elimination"])
@pytest.mark.parametrize("name", NAMES)
def test_program_holds_its_assertions(name, backend, bayes):
    shutil.copytree(FOLDER, "programs")
    assert "\nassert " in (FOLDER / name).read_text(encoding="utf-8")
    outcome = bayes(f"programs/{name}", "--backend", backend)
    assert outcome.status == 0, outcome.err
    assert "warning[" not in outcome.err


@pytest.mark.parametrize(
    "name",
    ["uber", "rare_disease", "three_machines", "monty_hall", "wet_grass", "voting_pumps"],
)
def test_back_ends_print_the_same(name, bayes):
    path = FOLDER / f"{name}.bayes"
    oracle = bayes(path, "--backend", "enumeration")
    assert oracle.status == 0
    assert bayes(path, "--backend", "elimination").out == oracle.out


def test_each_probability_problem_of_the_corpus_holds(corpus, bayes):
    paths = sorted((corpus / "problems" / "probability").glob("*.bayes"))
    outcomes = {path.stem: bayes(path) for path in paths}
    assert paths
    assert {name: each.err for name, each in outcomes.items() if each.status or each.err} == {}


def test_the_uber_problem_needs_no_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "bayesdsl", FOLDER / "uber.bayes"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout == "P(uber | witness) = 12/29 ≈ 0.413793\n"
    assert "bayesdsl.syntax.parser" in done.stderr
    assert "numpy" not in done.stderr
