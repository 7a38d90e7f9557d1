"""Loops are compiled in another process and kept on disk, and all works where they cannot be."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
LOOP = """
def total(values) -> float:
    found = 0.0
    for value in values:
        found += WEIGHT * value
    return found

WEIGHT = 2
"""
ASKING = """
import sys, time, numpy as np, loop
from bayesdsl.inference import jit, machine_code
machine_code.cache_folder = lambda: "cache"
{}
while not (call := jit.bound(loop.total, [np.arange(7.0)], 1e9, waits=False)):
    print("waiting", file=sys.stderr)
    time.sleep(0.05)
print(call(), "numba" in sys.modules)
"""
WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = sys.modules["llvmlite"] = None
import bayesdsl, polars
from bayesdsl.inference import circuit, jit
jit._IMPORTING_COST = jit._COMPILING_COST = circuit._LANE_TERM_COST = 0
model = bayesdsl.loads('''
var a, b, c; P(a) = 0.5; P(b | a) = 0.9; P(b | not a) = 0.3; P(c | b) = 0.8; P(c | not b) = 0.2
''')
for _ in range(300):
    one, every = model.posterior("a", {"c": True}), model.marginals({"c": True})
rows = model.predict(polars.DataFrame({"c": [True] * 50}), "a")
print(one["true"], every["a"]["true"], rows.row(-1)[1])
chain = bayesdsl.loads('''
var x[], y[]; P(x[1]) = 0.5; P(x[t] | x[t-1]) = 0.5; P(x[t] | not x[t-1]) = 0.5
P(y[t] | x[t]) = 0.74; P(y[t] | not x[t]) = 0.38
''')
seen = {"y": [True] * 99}
print(chain.marginals(seen)["x[50]"]["true"], float(chain.most_likely(seen)) ** (1 / 99))
level = bayesdsl.loads('''
var x[], y[]: real; P(x[1]) = normal(0, 1); P(x[t] | x[t-1]) = normal(0 * x[t-1], 1)
P(y[t] | x[t]) = normal(x[t], 1)
''')
print(level.trace("x", {"y": [74 / 56] * 99}, smoothed=True).values[50])
"""


def python(program, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split(), "waiting" in done.stderr


def test_everything_works_without_numba(tmp_path):
    answers, _ = python(WITHOUT_NUMBA, tmp_path)
    assert list(map(float, answers)) == pytest.approx([74 / 112] * 6, rel=1e-12)


@pytest.mark.parametrize(
    ("system", "machine", "has_wheels"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("darwin", "x86_64", False),
        ("linux", "armv7l", False),
        ("emscripten", "wasm32", False),
    ],
)
def test_numba_is_required_only_where_it_has_wheels(system, machine, has_wheels):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    [numba] = (each for each in map(Requirement, project["dependencies"]) if each.name == "numba")
    assert (
        numba.marker.evaluate({"sys_platform": system, "platform_machine": machine}) == has_wheels
    )


@pytest.mark.slow
def test_another_process_compiles_and_a_bad_cache_only_costs_time(tmp_path):
    pytest.importorskip("numba")
    (tmp_path / "loop.py").write_text(LOOP)
    elsewhere, here = ASKING.format(""), ASKING.format("sys.executable = ''")
    # The folder is missing, so nothing is kept, and the other process hands the code over.
    tell_child = "import bayesdsl.grammars as g; g.cache_folder = lambda: 'cache'\n"
    (tmp_path / "sitecustomize.py").write_text(tell_child)
    assert python(elsewhere, tmp_path) == (["42.0", "False"], True)
    (tmp_path / "cache").mkdir()
    assert python(here, tmp_path) == (["42.0", "True"], True)
    assert python(elsewhere, tmp_path) == (["42.0", "False"], False)
    [file] = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-40])
    assert python(elsewhere, tmp_path) == (["42.0", "False"], True)
    assert python(elsewhere, tmp_path) == (["42.0", "False"], False)
    (tmp_path / "loop.py").write_text(LOOP.replace("WEIGHT = 2", "WEIGHT = 3"))
    assert python(here, tmp_path) == (["63.0", "True"], True)
