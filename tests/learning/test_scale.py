"""Pieces and clusters give the results of one piece in one process."""

import socket

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bayesdsl

TABLES = "var kind: {a, b} given level; var level: {low, mid, high}; var size: real given kind\n"
PROGRAMS = [
    'learn naive_bayes(kind) from "mixed.csv" with holdout = 20%',
    'learn naive_bayes(kind) from "mixed.csv" with holdout = 20%, words = tfidf',
    TABLES + 'learn tables from "mixed.csv" with holdout = 20%',
]
COMMANDS = '; evaluate kind; predict kind on "mixed.csv" into "a.csv"'


def outcome(folder, bayes, program, *options):
    done = bayes("-e", program + COMMANDS, "--json", *options)
    assert done.status == 0, done.both
    return (
        done.json[0]["confusion"],
        done.err,
        pl.read_csv(folder.path / "a.csv")["kind=a"].to_list(),
    )


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local:
        yield local


@pytest.mark.parametrize("program", PROGRAMS)
def test_streaming_changes_nothing(folder, mixed, bayes, program, request):
    *whole, chances = outcome(folder, bayes, program)
    request.getfixturevalue("small_pieces")
    assert outcome(folder, bayes, program) == (*whole, pytest.approx(chances, abs=1e-12))


def test_reading_shows_progress(folder, mixed, small_pieces):
    shares = []
    bayesdsl.learn(
        folder.path / "mixed.csv",
        "kind",
        progress=lambda _, done, total: shares.append(done / total),
    )
    assert len(shares) > 20 and shares[0] < shares[-1] == 1


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.slow
def test_a_cluster_gives_the_same_results(folder, mixed, bayes, program, cluster, monkeypatch):
    monkeypatch.setattr("bayesdsl.data.delimited.BLOCK_BYTES", 4000)
    alone = outcome(folder, bayes, program)
    before = cluster.scheduler.n_tasks
    assert outcome(folder, bayes, program, "--cluster", cluster.scheduler_address) == alone
    assert cluster.scheduler.n_tasks > before


@pytest.mark.slow
def test_a_cluster_searches_the_resamples_alike(folder, mixed, bayes, cluster):
    program = 'learn network from "mixed.csv" with bootstrap = 3; show', "--json"
    alone = bayes("-e", *program)
    assert '"strength": 1' in alone.out
    assert bayes("-e", *program, "--cluster", cluster.scheduler_address).out == alone.out


def test_an_error_on_a_worker_names_its_row(folder, bayes, cluster):
    folder.write("d.csv", "rain\nyes\nperhaps\n")
    done = bayes(
        "-e", 'var rain; learn tables from "d.csv"', "--cluster", cluster.scheduler_address
    )
    assert done.status == 1 and 'row 3 of d.csv has "perhaps"' in done.err


@pytest.mark.parametrize("options", [{"target": "kind", "holdout": 0.2}, {"definitions": TABLES}])
def test_a_dask_frame_gives_the_same_results(folder, mixed, cluster, options):
    pd, dd = pytest.importorskip("pandas"), pytest.importorskip("dask.dataframe")
    frame = pd.read_csv(folder.path / "mixed.csv")
    spread = dd.from_pandas(frame, npartitions=4)
    expected = bayesdsl.learn(frame, **options).predict(frame, "kind")
    with cluster.get_client():
        lazy = bayesdsl.learn(spread, **options).predict(spread, "kind")
        assert isinstance(lazy, dd.DataFrame)
        found = lazy.compute()
    assert list(found["kind"]) == list(expected["kind"])
    assert np.allclose(found["kind=a"], expected["kind=a"], rtol=0, atol=1e-12)


def test_a_cluster_that_is_not_there_is_named(folder, mixed, bayes, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("bayesdsl.cluster._SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = bayes("-e", PROGRAMS[0], "--cluster", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert done.status == 1 and "error[cluster]: cannot reach" in done.err


@pytest.mark.slow
def test_rows_are_filled_and_scored_alike_in_pieces_and_on_a_cluster(
    folder, mixed, bayes, cluster, monkeypatch
):
    program = (
        'learn naive_bayes(kind) from "mixed.csv"; learn tables from "mixed.csv" with update = true'
        '; predict * on "mixed.csv" into "a.csv"; score on "mixed.csv" into "b.csv"'
        '; predict size on "mixed.csv" into "c.csv"'
    )

    def written(*options):
        done = bayes("-e", program, *options)
        assert done.status == 0, done.both
        return [pl.read_csv(folder.path / f"{name}.csv") for name in "abc"]

    whole = written()
    monkeypatch.setattr("bayesdsl.data.delimited.BLOCK_BYTES", 4000)
    before = cluster.scheduler.n_tasks
    for options in ((), ("--cluster", cluster.scheduler_address)):
        for found, expected in zip(written(*options), whole, strict=True):
            assert_frame_equal(found, expected)
    assert cluster.scheduler.n_tasks > before
