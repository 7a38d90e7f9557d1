"""One check for each parser. Input may be refused with a `BayesError`, and with nothing else."""

import json
import math
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import bayesdsl
from bayesdsl.diagnostics import BayesError, diagnostic_text
from bayesdsl.files import decode_program, source_of
from bayesdsl.formats import WRITABLE, parse_model
from bayesdsl.model.decisions import Decision
from bayesdsl.syntax.parser import parse

SAMPLES = Path(__file__).parents[1] / "formats" / "samples"
_MOST_CASES = 200


class Target(NamedTuple):
    """`check` says whether the input was accepted."""

    check: object
    seeds: list[bytes]


def _model_file(name, content):
    path = Path(f"fuzzed.{name}")
    try:
        network = parse_model(path, content)
    except BayesError as refusal:
        in_text = (d for d in refusal.diagnostics if d.code not in ("encoding", "file"))
        assert all(diagnostic.span for diagnostic in in_text), "a refusal has no place"
        assert str(refusal)
        return False
    for child, conditional in network.tables.items():
        for case in islice(conditional.cases(), _MOST_CASES * (type(conditional) is not Decision)):
            row = conditional.row(case)
            assert len(row) == len(network.variable(child).states)
            assert min(row) >= 0 and math.isclose(float(sum(row)), 1)
    if path.suffix in WRITABLE:
        text = None
        with suppress(BayesError):
            text = "\n".join(import_module(f"bayesdsl.formats.{name}").write(network, [])) + "\n"
        if text:
            again = parse_model(path, text.encode())
            # Writing adds arrows to decisions, and rounds utilities.
            assert _shape(again) == _shape(network) or network.utilities or network.decisions
    return True


def _shape(network):
    return {name: (v.states, network.parents(name)) for name, v in network.variables.items()}


def _program(content):
    """Given as text, a program touches no file."""
    try:
        text = decode_program("fuzzed", content).text
        for result in bayesdsl.run(text, max_memory=50_000_000):
            assert str(result) and json.dumps(result.to_json(), allow_nan=False)
    except BayesError as refusal:
        assert str(refusal)
        return False
    return True


def _syntax(content):
    """The language's parser alone, which gets through many more inputs than whole programs do."""
    source = source_of("fuzzed", content.decode("utf-8", "replace"))
    mistakes = parse(source).diagnostics
    assert all(mistake.span and diagnostic_text(mistake) for mistake in mistakes)
    return not mistakes


def _data_file(content):
    """A CSV or TSV file that can be learned from also gets an answer for each of its rows."""
    with TemporaryDirectory() as folder:
        Path(folder, "d.csv").write_bytes(content)
        program = 'learn naive_bayes(kind) from "d.csv"; predict kind on "d.csv"'
        try:
            [result] = bayesdsl.run(program, folder=folder, notify=str)
        except BayesError as refusal:
            assert str(refusal)
            return False
    assert result.rows and str(result) and json.dumps(result.to_json(), allow_nan=False)
    return True


_TABLE = """kind,size,day,remark
a,1.5,2024-01-31,"one, ""two"" three"
b,2.25,2024-02-01,"over two
lines"
a,,?,好吃 très bon
b,1200,2024-02-03,
a,NA,2024-02-01,it says no more
"""
_DATA_FILES = [
    _TABLE.encode(),
    _TABLE.replace(",", "\t").encode("utf-16"),
    f"A title,,,\n,,,\n{_TABLE}Total,1203.75,,\n,,,\nSource: made up,,,\n".encode(),
    "sep=;\r\nkind;Größe\r\ngrün;1,5\r\nweiß;1.200,5\r\ngrün;7\r\n".encode("cp1252"),
    b"kind,x,y\n0,y,1\n1,n,0\n0,?,1\n1,y,1\n",
    b"n, kind\n1, 1\n2, 0\n\n3, 1\n4, 1\n10, 3\n",
]


def _seeds(*endings):
    return [path.read_bytes() for path in sorted(SAMPLES.iterdir()) if path.suffix in endings]


def _format(name, *other_endings):
    return Target(partial(_model_file, name), _seeds(f".{name}", *other_endings))


TARGETS = {
    "syntax": Target(_syntax, _seeds(".bayes")),
    "bayes": Target(_program, _seeds(".bayes")),
    "data": Target(_data_file, _DATA_FILES),
    **{name: _format(name) for name in ("bif", "dsc", "net", "dne", "uai", "xdsl")},
    "xmlbif": _format("xmlbif", ".xml"),
}
