import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GraphNode import GraphNode

from causallearn_pnlflow import (
    LCIT,
    PaperRecipe,
    cafpono_order,
    cafpono_pair,
    edge_stability,
    invariant_parents,
    load_graph,
    load_model,
    simulate,
)

SAMPLES = Path(__file__).parents[1] / "released" / "samples"
BUILDERS = {
    "pair": lambda data: cafpono_pair(data.iloc[:, :2]),
    "paper pair": lambda data: cafpono_pair(data.iloc[:, :2], recipe=PaperRecipe(epochs=2)),
    "ordered": lambda data: cafpono_order(data, show_progress=False).with_alpha(0.99),
    "decided": lambda data: cafpono_order(data, show_progress=False).decided(0.999),
    "unpruned": lambda data: cafpono_order(data, indep_test=None, show_progress=False),
    "consensus": lambda data: edge_stability(data, n_resamples=2, show_progress=False).consensus(),
    "parents": lambda data: invariant_parents(data, 0, np.arange(len(data)) % 2),
    "truth": lambda data: simulate.graph(4).truth,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.json"


def state(value):
    if isinstance(value, dict):
        return {key: state(item) for key, item in value.items() if isinstance(key, str)}
    if isinstance(value, GraphNode):
        return value.get_name()
    if isinstance(value, list):
        return list(map(state, value))
    return state(vars(value)) if hasattr(value, "__dict__") else value


@pytest.mark.parametrize("kind", BUILDERS)
def test_everything_survives_the_round_trip(kind, chain, path):
    graph = BUILDERS[kind](chain.set_axis(["007", 'größe "$x$"\n', "NaN"], axis=1))
    graph.save(path)
    json.loads(path.read_bytes(), parse_constant=pytest.fail)
    loaded = load_graph(str(path))
    assert type(loaded) is type(graph)
    assert repr(loaded) == repr(graph)
    np.testing.assert_equal(state(loaded), state(graph))


def test_edits_made_through_causal_learn_are_saved(chain, path):
    graph = BUILDERS["ordered"](chain)
    graph.remove_edge(graph.get_graph_edges()[0])
    graph.add_node(GraphNode("new"))
    graph.add_edge(Edge(graph.nodes[0], graph.nodes[3], Endpoint.CIRCLE, Endpoint.ARROW))
    graph.save(path)
    assert str(load_graph(path)) == str(graph)
    pd.testing.assert_frame_equal(load_graph(path).to_frame(), graph.to_frame())


@pytest.mark.parametrize("kind", ["pair", "ordered", "consensus", "parent"])
def test_the_version_1_samples_open_whole(kind):
    sample = SAMPLES / f"{kind}_graph_v1.json"
    graph, stored = load_graph(sample), json.loads(sample.read_bytes())
    assert type(graph).__name__ == stored["type"]
    assert graph.settings == stored["settings"]
    evidence = graph.to_frame().set_index(["source", "target"]).loc["dose", "größe"]
    assert evidence["directed"]
    assert np.isfinite(evidence.iloc[1])


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*_graph_v*.json")), ids=lambda s: s.name)
def test_saving_a_sample_again_loses_no_value(sample, path):
    load_graph(sample).save(path)
    before, after = (json.loads(file.read_bytes()) for file in (sample, path))
    assert all(value in after["evidence"].values() for value in before["evidence"].values())
    assert all(after[field] == before[field] for field in ("type", "nodes", "edges", "settings"))


def test_a_reformatted_file_still_opens(chain, path):
    BUILDERS["ordered"](chain).save(path)
    path.write_text(json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True))
    assert load_graph(path).order == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-20], "damaged or is not JSON"),
        (lambda text: b"\x80\x04\x95", "damaged or is not JSON"),
        (lambda text: b"[]", "not a causallearn_pnlflow graph"),
        (lambda text: text.replace(b"ARROW", b"TAIL", 1), "has changed"),
        (lambda text: text.replace(b'"version": 3', b'"version": 4'), "version 4, which is newer"),
    ],
)
def test_a_bad_file_is_named(damage, message, path):
    simulate.graph(3).truth.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"graph\.json.*{message}"):
        load_graph(path)


@pytest.mark.parametrize("item", ["[]", "{}", "0", '"ab"', "[[[[]]]]"])
@pytest.mark.parametrize("kind", ["graph", "model", "LCIT cache"])
def test_a_file_that_would_swell_is_refused_unparsed(kind, item, chain, path):
    items = f"{item}," * (20_000_000 // (len(item) + 1))
    path.write_text(f'{{"format": "causallearn_pnlflow {kind}", "version": 1, "x": [{items}0]}}')
    loaders = {"graph": load_graph, "model": load_model}
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"not a causallearn_pnlflow {kind}"):
            loaders.get(kind, lambda path: LCIT(chain, cache_path=path))(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
        path.unlink()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_large_file_opens_wherever_it_names_its_format(encoding, path):
    (graph := simulate.graph(3).truth).save(path)
    path.write_text(" " * (2**20 - 20) + path.read_text(), encoding)
    assert load_graph(path) == graph


@pytest.mark.parametrize("padding", [0, 2**20])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_another_encoding_is_refused_with_the_remedy(encoding, padding, path):
    text = (SAMPLES / "ordered_graph_v1.json").read_text("utf-8")
    path.write_text(" " * padding + text, encoding)
    with pytest.raises(ValueError, match=r"graph\.json.*save it as UTF-8"):
        load_graph(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    path.write_text("old")
    monkeypatch.setattr("os.fsync", lambda descriptor: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simulate.graph(3).truth.save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
