import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from causallearn.search.ConstraintBased.PC import pc
from joblib import Parallel, delayed, parallel_config

from causallearn_pnlflow import PaperRecipe, cafpono_order, edge_stability, simulate
from causallearn_pnlflow.numerics.workers import stopping_workers_on_interrupt

sends_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")


@pytest.fixture(scope="module")
def data():
    return simulate.graph(5, 300).data


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("dask.distributed", reason="needs the 'dask' extra")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as local, local.get_client() as client:
        yield client


def p_values(data, **options):
    return cafpono_order(data, show_progress=False, **options).p_values


@pytest.mark.parametrize(
    "options", [{}, {"indep_test": "rcit"}, {"indep_test": "cam", "recipe": PaperRecipe(epochs=2)}]
)
def test_workers_change_no_result(options, data):
    np.testing.assert_allclose(p_values(data, n_jobs=2, **options), p_values(data, **options))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_backends_change_no_result(backend, data):
    with parallel_config(backend):
        shared = p_values(data, n_jobs=2, indep_test="rcit")
    np.testing.assert_allclose(shared, p_values(data, indep_test="rcit"))


def test_a_cluster_gives_the_same_graph(cluster, data):
    distributed = sys.modules["dask.distributed"]
    with parallel_config("dask"), distributed.get_task_stream(cluster) as stream:
        remote = p_values(data)
    assert len(stream.data) > 2
    np.testing.assert_allclose(remote, p_values(data))


@sends_signals
def test_a_killed_worker_loses_nothing_and_its_successor_knows_lcit(cluster, data, tmp_path):
    def search(rows):
        if os.getpid() != caller and not died.exists():
            died.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return pc(rows.to_numpy(), indep_test="lcit", show_progress=False)

    caller, died = os.getpid(), tmp_path / "died"
    options = {"n_resamples": 6, "show_progress": False}
    with parallel_config("dask"):
        remote = edge_stability(data, search, **options)
    assert died.exists()
    assert remote.n_failed == 0
    assert np.array_equal(remote.adjacencies, edge_stability(data, search, **options).adjacencies)


INTERRUPTED = """
import sys
from causallearn_pnlflow import cafpono_order, edge_stability, simulate
data = simulate.graph(40, 3000).data
try:
    {call}(data, n_jobs=2, show_progress=False)
except KeyboardInterrupt:
    print("stopped", flush=True)
    sys.stdin.read()
"""


@sends_signals
@pytest.mark.parametrize("call", ["cafpono_order", "edge_stability"])
def test_ctrl_c_stops_the_call_and_its_workers(call):
    def workers():
        living = [c for c in process.children() if c.status() != psutil.STATUS_ZOMBIE]
        return [child for child in living if "LokyProcess" in " ".join(child.cmdline())]

    command = [sys.executable, "-c", INTERRUPTED.format(call=call)]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        while len(workers()) < 2:
            assert process.poll() is None
            time.sleep(0.1)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "stopped\n"
        assert not workers()


def test_ctrl_c_without_workers_spoils_no_later_call():
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt), stopping_workers_on_interrupt():
            raise KeyboardInterrupt
    assert Parallel(2)(delayed(abs)(number) for number in (-1, -2)) == [1, 2]
