"""Files that other tools wrote."""

import json
import re

import numpy as np
import pytest

from bayesdsl.formats import READABLE, read_model, write_model
from bayesdsl.inference.engine import Engine
from bayesdsl.model.conditionals import Table
from bayesdsl.model.evidence import Evidence
from tests.formats.support import ENDINGS, assert_same, loaded, priors, refusal

REFUSED = {
    "agrum_dBN.bif": ("overlapping-rows", 347),
    "bnrepo_carpo.bif": ("missing-table", 495),
    "markov_network.uai": ("unsupported-model", 1),
    "merlin_pedigree1.uai": ("not-normalised", 341),
}


@pytest.fixture(scope="module")
def files(corpus):
    found = {path.name: path for path in corpus.glob("formats/*/*") if path.suffix in READABLE}
    assert len(found) == 47
    return found


@pytest.fixture(scope="module")
def models(files):
    return {name: read_model(path) for name, path in files.items() if name not in REFUSED}


def sorted_priors(network):
    return sorted(p for marginal in priors(network).values() for p in marginal)


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_no_bayesian_network_is_refused_at_its_line(files, name):
    diagnostic = refusal(files[name])
    assert (diagnostic.code, diagnostic.span.line) == REFUSED[name]


def test_priors_match_the_published_ones(corpus, models):
    for name, expected in json.loads((corpus / "answers/formats.json").read_text()).items():
        found = sorted_priors(models[name.partition("/")[2]])
        assert found == pytest.approx(expected, abs=1e-6), name


@pytest.mark.parametrize("name", ["LangAss_3.dne", "MiniACEDPM.dne"])
def test_priors_match_the_beliefs_that_netica_stored(files, models, name):
    found = priors(models[name])
    nodes = re.split(r"^node ", files[name].read_text("latin-1"), flags=re.MULTILINE)[1:]
    assert len(nodes) == len(found)
    for node in nodes:
        belief = re.search(r"belief = \((.*?)\)", node)[1]
        assert found[node.split()[0]] == pytest.approx(
            list(map(float, belief.split(","))), abs=1e-6
        )


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("javabayes_v02_asia.xml", "formats/bif/javabayes_asia.bif"),
        ("javabayes_v02_dog-problem.xml", "formats/bif/javabayes_dog-problem.bif"),
        ("bnpp_asia.uai", "networks/asia.bif"),
        ("merlin_ChestClinic.uai", "networks/asia.bif"),
        ("deterministic_AsiaDiagnosis.xdsl", "networks/asia.bif"),
    ],
)
def test_one_network_in_two_formats_has_the_same_priors(corpus, models, name, twin):
    expected = sorted_priors(read_model(corpus / twin))
    assert sorted_priors(models[name]) == pytest.approx(expected, abs=1e-6)


def test_a_noisy_or_equals_the_table_that_genie_made_of_it(models):
    assert_same(models["noisymax_CancerOR2.xdsl"], models["noisymax_CancerOR2_as_CPT.xdsl"], 1e-6)


def test_a_file_labelled_markov_gives_the_published_marginals(corpus, models):
    network, path = models["markov_Promedus_14.uai"], corpus / "formats/uai/markov_Promedus_14.uai"
    pairs = list(map(int, path.with_suffix(".uai.evid").read_text().split()))[1:]
    seen = {f"x{number}": state for number, state in zip(pairs[::2], pairs[1::2], strict=True)}
    evidence = Evidence(seen)
    found = Engine(network).marginals(list(network.variables), evidence)
    published = list(map(float, path.with_suffix(".uai.MAR").read_text().split()[2:]))
    assert [p[1] for p in found.values()] == pytest.approx(published[2::3], abs=1e-5)


def test_the_bif_noisy_max_file_opens_once_its_gap_is_filled(files, tmp_path):
    path = tmp_path / "carpo.bif"
    path.write_text(files["bnrepo_carpo.bif"].read_text() + "probability (N117) { table 1, 0; }")
    assert len(read_model(path).variables) == path.read_text().count("variable N")


def test_every_model_survives_each_format_that_can_hold_its_names(models, tmp_path):
    for name, network in models.items():
        if len(network.variables) > 40 or any(v.cuts for v in network.variables.values()):
            continue
        if network.utilities:
            continue
        for ending in ENDINGS if "alarm" in name else [".xmlbif", ".uai"]:
            write_model(network, tmp_path / f"copy{ending}")
            assert_same_arrays(read_model(tmp_path / f"copy{ending}"), network)


def assert_same_arrays(network, expected):
    assert dict(network.variables) == dict(expected.variables)
    for name, wanted in expected.conditionals.items():
        assert network.parents(name) == wanted.parents
        assert np.allclose(array(network.conditionals[name]), array(wanted), rtol=1e-13, atol=0)


def array(conditional):
    if isinstance(conditional, Table):
        return conditional.array
    return np.array([conditional.row(case) for case in conditional.cases()], float)


@pytest.mark.slow
def test_the_benchmark_networks_have_the_tables_that_pyagrum_reads(corpus):
    agrum = pytest.importorskip("pyagrum")
    paths = sorted(corpus.glob("networks/*.bif"))
    assert len(paths) == 24
    for path in paths:
        network = read_model(path)
        if path.stem == "child":  # pyAgrum cannot read its states.
            assert network.variables["ChestXray"].states[-1] == "Asy/Patch"
            continue
        theirs = agrum.loadBN(str(path))
        assert set(network.variables) == theirs.names()
        for name, table in network.conditionals.items():
            rows = theirs.cpt(name).reorganize([name, *reversed(table.parents)]).toarray()
            assert np.allclose(table.array.ravel(), rows.ravel(), atol=1e-6), (path.name, name)


@pytest.mark.slow
def test_every_model_survives_conversion_to_a_program(corpus, files, tmp_path):
    paths = [path for name, path in files.items() if name not in REFUSED]
    for path in [*paths, *corpus.glob("networks/*.bif")]:
        network = read_model(path)
        if network.utilities:
            continue
        write_model(network, tmp_path / "copy.bayes")
        assert_same_arrays(loaded(tmp_path / "copy.bayes"), network)
