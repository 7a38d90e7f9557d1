"""The networks of the benchmark and the questions put to them, as files that every tool reads."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bayesdsl.formats import read_model, write_model
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Table
from bayesdsl.model.evidence import Evidence
from bayesdsl.model.network import Network
from bayesdsl.model.variables import Variable

QUESTIONS, OBSERVED, ROWS, LARGE_FILE = 3, 20, 1000, 100_000
Shape = Iterator[tuple[str, int, list[str]]]
"""Each variable's name, number of states and parents."""


def _grid(random: np.random.Generator, side: int, states: int) -> Shape:
    """Each cell depends on the one above and the one to its left. A third have a sensor."""
    for y in range(side):
        for x in range(side):
            neighbours = [(j, i) for j, i in ((y - 1, x), (y, x - 1)) if min(i, j) >= 0]
            yield f"g{y}_{x}", states, [f"g{j}_{i}" for j, i in neighbours]
            if random.random() < 1 / 3:
                yield f"s{y}_{x}", 2, [f"g{y}_{x}"]


def _band(random: np.random.Generator, length: int, width: int) -> Shape:
    """Each variable has up to three parents among the `width` before it."""
    for k in range(length):
        parents = random.permutation(range(max(0, k - width), k))[: random.integers(1, 4)]
        yield f"b{k}", int(random.integers(2, 5)), [f"b{parent}" for parent in parents]


def _diagnosis(random: np.random.Generator, diseases: int, findings: int) -> Shape:
    yield from ((f"d{k}", 2, []) for k in range(diseases))
    for k in range(findings):
        causes = random.permutation(diseases)[: random.integers(2, 5)]
        yield f"f{k}", 2, [f"d{cause}" for cause in causes]


GENERATED = {
    "grid-8": (_grid, 8, 3),
    "grid-14": (_grid, 14, 2),
    "band-100": (_band, 100, 5),
    "band-500": (_band, 500, 9),
    "diagnosis-20": (_diagnosis, 20, 50),
    "diagnosis-50": (_diagnosis, 50, 70),
}


def generated(name: str, random: np.random.Generator) -> Network:
    shape, *numbers = GENERATED[name]
    variables, tables = {}, {}
    for child, size, parents in shape(random, *numbers):
        variables[child] = Variable(child, tuple(f"s{k}" for k in range(size)))
        sizes = [len(variables[parent].states) for parent in parents]
        tables[child] = Table.from_array(parents, random.dirichlet([1] * size, sizes), rounded=True)
    return Network(variables, tables)


def write_case(name: str, corpus: Path, folder: Path, seed: int) -> Path:
    """A question has a target, up to 20 leaves, and their values in forward samples."""
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    bif = corpus / "networks" / f"{name}.bif"
    if name in GENERATED:
        write_model(generated(name, random), bif := folder / f"{name}.bif")
    network = read_model(bif)
    write_model(network, folder / f"{name}.bayes")
    is_large = bif.stat().st_size > LARGE_FILE
    if not is_large:
        write_model(network, folder / f"{name}.bifxml")
    leaves = sorted(child for child, children in network.children.items() if not children)
    questions = []
    for number in range(QUESTIONS):
        observed = random.permutation(leaves)[:OBSERVED].tolist()
        target = str(random.choice(sorted(network.variables.keys() - set(observed))))
        drawn = Engine(network).sample(1 if number else ROWS, Evidence(), seed + number, observed)
        columns = {n: np.take(network.variables[n].states, drawn[n]).tolist() for n in observed}
        questions.append({"target": target, "columns": columns})

    first = questions[0]
    relevant = network.ancestors([first["target"], *first["columns"]])
    tables = {
        child: [network.variables[child].states, table.parents, table.array.T.tolist()]
        for child, table in network.conditionals.items()
    }
    (folder / f"{name}.tables.json").write_text(json.dumps(tables))
    case = {
        "bif": str(bif),
        "bayes": str(folder / f"{name}.bayes"),
        "xmlbif": str(folder / f"{name}.bifxml"),
        "tables": str(folder / f"{name}.tables.json"),
        "is_large": is_large,
        "relevant": [child for child in network.order if child in relevant],
        "questions": questions,
    }
    path = folder / f"{name}.json"
    path.write_text(json.dumps(case))
    return path
