"""All that release 668cb28 stored opens, and gives the answers that it gave."""

import gzip
import json
import pickle
import runpy
import shutil
from pathlib import Path

import pytest

from causallearn_pnlflow import LCIT, load_graph, load_model, metrics, to_graph

WRITER = runpy.run_path(str(Path(__file__).with_name("write_668cb28.py")))
FOLDER = WRITER["FOLDER"]
PICKLES = pickle.loads(gzip.decompress((FOLDER / "pickles.gz").read_bytes()))
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())

pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


def assert_holds(found, stored, place=""):
    """A later release may add fields and columns, but must keep each one that was stored."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value, f"{place}/{key}")
    elif isinstance(stored, list):
        for own, value in zip(found, stored, strict=True):
            assert_holds(own, value, place)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-5, abs=0, nan_ok=True), place
    else:
        assert found == stored, place


@pytest.mark.parametrize("name", [name for name in PICKLES if ANSWERS[name] is not None])
def test_a_pickle_gives_its_answers_and_can_be_pickled_again(name):
    result = pickle.loads(PICKLES[name])
    for own in (result, pickle.loads(pickle.dumps(result))):
        assert_holds(WRITER["answers"](name, own), ANSWERS[name])
        assert repr(own)


@pytest.mark.parametrize("name", WRITER["GRAPHS"])
def test_a_graph_file_gives_its_answers_and_can_be_saved_again(name, tmp_path):
    pickle.loads(PICKLES[name]).save(tmp_path / "graph.json")
    for path in (FOLDER / f"{name}.json", tmp_path / "graph.json"):
        assert_holds(WRITER["answers"](name, load_graph(path)), ANSWERS[name])


def test_a_model_file_gives_its_answers(tmp_path):
    path = tmp_path / "model.json"
    path.write_bytes(gzip.decompress((FOLDER / "asked_model.json.gz").read_bytes()))
    assert_holds(WRITER["answers"]("asked_model", load_model(path)), ANSWERS["asked_model"])


@pytest.mark.parametrize("name", ["test", "paper_test", "gappy_test", "cached_test", "pc"])
def test_a_pickled_test_answers_old_and_new_queries(name, tmp_path):
    test = pickle.loads(PICKLES[name])
    test = test.test if name == "pc" else test
    if name == "cached_test":
        # The pickle names a folder of the machine that wrote it.
        test._cache_path = tmp_path / "lcit.sqlite"
    for query in ((0, 2, [1]), (0, 1, [2]), (1, 2)):
        assert 0 <= test(*query) <= 1
    assert name == "paper_test" or test(0, 1) < 0.001


@pytest.mark.filterwarnings("ignore:The cache")
def test_a_cache_opens_and_answers(tmp_path):
    test = LCIT(WRITER["table"](), cache_path=shutil.copy(FOLDER / "lcit_cache.sqlite", tmp_path))
    assert max(test(0, 1, [2]), test(0, 1)) < 0.05


def test_spaces_around_a_stored_models_names_and_labels_change_nothing():
    model, rows = pickle.loads(PICKLES["model"]), WRITER["clinic"]()[:30]
    bare = rows.rename(columns=str.strip).assign(ward=rows["ward"].str.strip())
    assert model.log_density(bare).equals(model.log_density(rows))
    assert model.sample(9, {"z": 1, "ward": "b"}).equals(model.sample(9, {" z": 1, "ward": "b "}))


def test_the_model_has_every_kind_of_mechanism():
    mechanisms = pickle.loads(PICKLES["model"])._system.mechanisms.values()
    fits = [own.parameters for own in mechanisms]
    assert len(set(map(type, mechanisms))) == 3
    assert {own.family for own in fits} == {"linear", "additive", "post-nonlinear"}
    assert {own.scale for own in fits} == {0, 1, 2}
    assert any(len(own.pairs) for own in fits)
    assert any(own.log_spread is not None for own in fits)


def test_a_stored_graph_with_spaces_around_its_names_stays_whole():
    graph = pickle.loads(PICKLES["ordered"])
    bare = to_graph(graph.to_numpy(), graph.get_node_names())
    for node in graph.nodes:
        node.set_name(f" {node.get_name()}")
    assert to_graph(graph) is to_graph(graph, graph.get_node_names()) is graph
    assert metrics.compare(graph, bare).shd == metrics.compare(bare, graph).shd == 0
