import pickle
import runpy
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from matplotlib.figure import Figure

from causallearn_pnlflow import load_graph, metrics, plots

RELEASED = Path(__file__).parents[1] / "released"
WRITER = runpy.run_path(str(RELEASED / "write_series_graph.py"))


@pytest.fixture
def graph():
    return WRITER["series_graph"]()


def test_the_summary_has_cycles_loops_and_lags(graph):
    assert dict(graph.summary().edges) == {
        ("soil", "flow"): {"lags": [0], "probability": 0.8},
        ("rain", "flow"): {"lags": [0, 1], "probability": 0.99},
        ("flow", "flow"): {"lags": [1], "probability": 0.95},
        ("flow", "rain"): {"lags": [3], "probability": 0.7},
    }
    assert graph.to_frame(near_misses=True)["lag"].tolist() == [0, 0, 1, 1, 3]
    graph.remove_node(graph.get_node("flow_lag3"))
    assert not graph.summary().has_edge("flow", "rain")


def test_it_prints_a_line_for_each_pair_of_columns(graph):
    assert repr(graph).split("\n  ") == [
        "SeriesGraph: 3 columns (lags 0, 1, 3), 5 edges",
        "soil --> flow  at lag 0 (in doubt: 0.80)",
        "rain --> flow  at lags 0 (in doubt: 0.60), 1",
        "flow --> rain  at lag 3 (in doubt: 0.70)",
        "flow --> flow  at lag 1",
        "with a trend: flow",
        "with a season of 12 steps: rain, flow",
    ]


def test_only_an_arrow_within_a_step_can_be_undecided(graph):
    edges = graph.decided().to_frame()
    assert edges[~edges["directed"]][["source", "target"]].to_numpy().tolist() == [["rain", "flow"]]


def test_copies_and_stored_files_keep_everything(graph, tmp_path):
    graph.save(tmp_path / "graph.json")
    for copy in (
        load_graph(tmp_path / "graph.json"),
        load_graph(RELEASED / "samples/series_graph_v3.json"),
        pickle.loads((RELEASED / "samples/series_graph_v3.pickle").read_bytes()),
        graph.with_alpha(0.001),
        graph.with_hidden(),
    ):
        assert (repr(copy), copy.settings) == (repr(graph), graph.settings)
        assert (copy.lagged_nodes, copy.periods) == (graph.lagged_nodes, graph.periods)
        assert copy.context.equals(graph.context)
        assert copy.to_frame().equals(graph.to_frame())


@pytest.mark.parametrize(
    ("arrows", "expected"),
    [
        ("rain>flow flow>rain soil>flow", (0, 0, 0, 1, 1, 1, False)),
        ("rain>flow flow>soil", (3, 1, 2, 1 / 3, 1 / 2, 2 / 5, False)),
        ("rain>flow soil>flow flow>flow rain>rain", (2, 1, 1, 3 / 4, 3 / 4, 3 / 4, True)),
    ],
)
def test_a_summary_is_scored_arrow_by_arrow(graph, arrows, expected):
    truth = nx.DiGraph(arrow.split(">") for arrow in arrows.split())
    frame = nx.to_pandas_adjacency(truth)
    matrix = nx.to_numpy_array(truth, ["soil", "rain", "flow"])
    for form in (truth, frame, frame[::-1], matrix):
        for estimate in (graph, graph.summary()):
            assert metrics.compare(form, estimate) == pytest.approx(expected)


def test_a_lagged_truth_is_scored_lag_by_lag(graph):
    for truth in (graph, graph.to_networkx(), graph.to_numpy()):
        assert metrics.compare(truth, graph) == (0, 0, 0, 0, 0, 0, 1, 1)
    with pytest.raises(ValueError, match="same unique names"):
        metrics.compare(pd.DataFrame(0, ["a"], ["a"]), graph)


def test_time_runs_from_left_to_right(graph):
    for own in (graph, graph.decided()):
        ax = plots.plot_graph(own, ax=Figure().add_subplot())
        places = {text.get_text(): text.get_position() for text in ax.texts}
        assert places["t \N{MINUS SIGN} 3"] < places["t \N{MINUS SIGN} 1"] < places["t"]
        assert places["soil"][1] > places["rain"][1] > places["flow"][1]
        assert len(ax.patches) == len(WRITER["ARROWS"])
        assert ("season" in places, "group" in places) == (own is graph, False)
    assert "<img" in graph._repr_html_()
    with pytest.raises(ValueError, match="Pass the SeriesGraph"):
        plots.plot_graph(graph.summary())
