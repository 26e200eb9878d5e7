"""Rows in which a column was set teach its children's mechanisms, and not its own."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import cafpono_order, cafpono_series, fit_model, load_graph

CHAIN = nx.DiGraph(["ab", "bc"])


def experiment(change):
    a, e, f = np.random.default_rng(0).laplace(size=(3, 600))
    run = np.repeat(["plain", "changed"], 300)
    b = np.where(run == "plain", a + e, change(a, e))
    return pd.DataFrame({"a": a, "b": b, "c": b + f, "run": run})


def assert_plain(model):
    drawn = model.sample(4000)
    assert np.polyfit(drawn["a"], drawn["b"], 1) == pytest.approx([1, 0], abs=0.25)
    assert (model.rows_used["b"], model.rows_used["c"]) == (300, 600)


@pytest.fixture(scope="module")
def held():
    return experiment(lambda a, e: 12.0)


@pytest.mark.parametrize("change", [lambda a, e: 12.0, lambda a, e: e, lambda a, e: a + e + 4])
def test_hard_and_soft_targets_are_set_aside(change):
    model = fit_model(experiment(change), CHAIN, environments="run", targets={"changed": "b"})
    assert_plain(model)
    assert model.sample(2000, {"b": 12})["c"].mean() == pytest.approx(12, abs=0.7)


def test_a_saved_graph_knows_its_column_and_the_shifts_that_it_found(tmp_path):
    data = experiment(lambda a, e: a + e + 4)
    graph = cafpono_order(data, environments="run", show_progress=False)
    graph.decided(0).save(tmp_path / "graph.json")
    for own in (graph, load_graph(tmp_path / "graph.json")):
        assert_plain(fit_model(data, own))
    with pytest.raises(ValueError, match="Keep the column 'run'"):
        fit_model(data.drop(columns="run"), graph)


def test_labels_that_were_an_array_must_be_given_again(held):
    data, run = held.drop(columns="run"), held["run"].to_numpy()
    graph = cafpono_order(data, environments=run, targets={"changed": "b"}, show_progress=False)
    assert_plain(fit_model(data, graph, environments=run))
    assert fit_model(data[:300], graph, environments=run[:300]).rows_used["b"] == 300
    with pytest.raises(ValueError, match=r"'b' was set.*environments="):
        fit_model(data, graph)
    with pytest.raises(ValueError, match="does not know the environments"):
        fit_model(data, graph, environments=run == "plain")


def test_a_column_that_was_set_everywhere_needs_to_be_a_root(held):
    everywhere = {"plain": ["a"], "changed": ["a"]}
    assert fit_model(held, CHAIN, environments="run", targets=everywhere).rows_used["a"] == 600
    with pytest.raises(ValueError, match="'b' was set in all but 0 rows"):
        fit_model(held, CHAIN, environments="run", targets={"plain": "b"})
    with pytest.raises(ValueError, match="targets needs environments"):
        fit_model(held, CHAIN, targets=everywhere)


def test_a_series_keeps_each_steps_environment(rng):
    x, e = rng.laplace(size=(2, 300))
    late = np.arange(300) >= 200
    data = pd.DataFrame({"x": x, "y": np.where(late, e, np.roll(x, 1) + e), "late": late})
    graph = cafpono_series(data, 1, environments="late", targets={True: "y"}, show_progress=False)
    assert fit_model(data, graph).rows_used["y"] == 199
