import io
import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from causallearn_pnlflow import LCIT, PaperRecipe, load_graph, with_lags

SAMPLES = Path(__file__).with_name("samples")
WRITER = runpy.run_path(str(Path(__file__).with_name("write_0.1.0.py")))

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


@pytest.fixture(params=["as released", "pickled again"])
def results(request):
    results = pickle.loads((SAMPLES / "results_0.1.0.pickle").read_bytes())
    return results if request.param == "as released" else pickle.loads(pickle.dumps(results))


def test_results_give_the_answers_that_they_gave(results):
    found = WRITER["answers"](results, WRITER["table"]())
    expected = json.loads((SAMPLES / "answers_0.1.0.json").read_bytes())
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize("name", ["pair", "ordered", "unpruned", "parents", "consensus"])
def test_graphs_show_convert_and_save(results, name, tmp_path):
    graph = results[name]
    graph.save(tmp_path / "graph.json")
    loaded = load_graph(tmp_path / "graph.json")
    assert repr(loaded) == repr(graph)
    assert loaded.to_frame().equals(graph.to_frame())
    assert len(graph.to_frame()) == graph.get_num_edges() > 0


def test_tests_keep_their_results_and_answer_as_fresh_ones_do(results):
    data = WRITER["table"]()
    for test in (results["pc"].test, results["cached test"]):
        (stored,) = test._superseded
        assert stored["0,1|2"] == pytest.approx(0.00161349294863)
        assert test(0, 1, [2]) == LCIT(data)(0, 1, [2]) != pytest.approx(stored["0,1|2"])
    short = PaperRecipe(epochs=2, lcit_epochs=2)
    assert results["paper test"](0, 2, [1]) == LCIT(data, recipe=short)(0, 2, [1])
    assert results["gappy test"](0, 2) == pytest.approx(LCIT(data[5:])(0, 2), rel=1e-9)


def test_a_pickle_opens_in_a_process_that_has_not_imported_the_package():
    code = "import pickle, sys; print(len(pickle.load(sys.stdin.buffer)))"
    with (SAMPLES / "results_0.1.0.pickle").open("rb") as sample:
        assert subprocess.check_output([sys.executable, "-c", code], stdin=sample).strip() == b"18"


def test_new_pickles_name_one_module(results):
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    knowledge = with_lags(WRITER["table"](), 1)[1]
    Recorder(io.BytesIO(pickle.dumps([results, knowledge]))).load()
    assert {m for m in modules if "pnlflow" in m} == {"causallearn_pnlflow.pickles"}
