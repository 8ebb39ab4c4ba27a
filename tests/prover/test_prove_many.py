"""Batches, on each kind of executor."""

import json
import multiprocessing
import re
from concurrent.futures import InterpreterPoolExecutor, ProcessPoolExecutor

import pytest

import sospf
from sospf.cli.main import main
from sospf.prover import dask_executor

PROBLEMS = ["x^2 + 1 >= x", ("x*y >= 0", "x, y >= 0"), {"goal": "x^2 >= x", "given": ["x >= 0"]}]
EXPECTED_STATUSES = ["proved", "proved", "refuted"]


def run_batch(executor):
    return [result.status for result in sospf.prove_many(PROBLEMS, timeout=300, executor=executor)]


def test_results_keep_their_order():
    assert run_batch(None) == EXPECTED_STATUSES


def test_on_a_process_pool():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert run_batch(executor) == EXPECTED_STATUSES


def test_an_interpreter_pool_is_refused():
    with InterpreterPoolExecutor(1) as executor, pytest.raises(sospf.InputError, match="subinterpreters"):
        run_batch(executor)


def start_cluster(worker_count, directory):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=worker_count, threads_per_worker=1, local_directory=directory, **options)


def test_on_a_dask_cluster(tmp_path, capsys):
    with start_cluster(2, tmp_path) as cluster:
        with cluster.get_client() as client:
            assert run_batch(client.get_executor()) == EXPECTED_STATUSES
        code = main(["prove", "x^2 >= 0", "x >= 0", "--scheduler", cluster.scheduler_address, "--json"])
    assert code == 1
    assert [entry["status"] for entry in json.loads(capsys.readouterr().out)["results"]] == ["proved", "refuted"]


def test_a_cluster_without_workers_is_an_error(tmp_path, monkeypatch):
    with start_cluster(0, tmp_path) as cluster, dask_executor.DaskExecutor(cluster.scheduler_address) as executor:
        monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT", 0)
        with pytest.raises(sospf.InputError, match="no workers"):
            run_batch(executor)


def test_a_worker_without_sospf_is_an_error(tmp_path, capsys):
    def block_import():
        import sys

        sys.modules.update(dict.fromkeys(["sospf", *(name for name in sys.modules if name.startswith("sospf."))]))

    with start_cluster(1, tmp_path) as cluster:
        with cluster.get_client() as client:
            client.run(block_import)
        assert main(["prove", "x^2 >= 0", "--scheduler", cluster.scheduler_address]) == 2
    assert re.search(r"worker \S+ cannot import sospf", capsys.readouterr().err)


def test_invalid_problem_is_reported_before_the_search():
    with pytest.raises(sospf.InputError, match="problem 2: the goal, column 4"):
        sospf.prove_many(["x^2 >= 0", "x +"])
