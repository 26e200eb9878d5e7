import numpy as np
import pandas as pd
import pytest
import torch

from causallearn_pnlflow import invariant_parents, load_graph, simulate
from causallearn_pnlflow.inputs.environments import Environments
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.invariance.repair import best_invariant_set
from causallearn_pnlflow.invariance.set_tests import SetTests


@pytest.fixture(scope="module")
def sites():
    data, labels, _, _ = simulate.environments("X4", 400, mechanism="relu")
    return data.assign(site=np.array(["north", "south", "east"])[labels])[:1100]


def test_the_parents_are_found_by_name_or_by_position_and_saved(sites, tmp_path):
    graph = invariant_parents(sites, "X4", "site")
    assert (graph.parents, graph.invariant) == (["X3"], True)
    assert list(graph.to_networkx().edges) == [("X3", "X4")]
    assert graph.get_node_names() == list(sites.columns[:-1])
    assert invariant_parents(
        sites.iloc[:, 5::-1] * 1e100, 2, sites["site"]
    ).p_value == pytest.approx(graph.p_value)
    graph.save(tmp_path / "graph.json")
    assert repr(load_graph(tmp_path / "graph.json")) == repr(graph)


@pytest.mark.parametrize("start", [(), (2, 4), (0, 1, 2, 3, 4)])
def test_the_repair_drops_children_and_adds_parents(start):
    data, labels, _, _ = simulate.environments("X3", 400, intervention="do", scope="neighbours")
    table = read_table(data[["X1", "X2", "X4", "X5", "X6", "X3"]])
    tests = SetTests(
        table, Environments.undeclared(labels, [0, 1, 2], 6), 0.05, 0, torch.device("cpu")
    )
    assert best_invariant_set(start, 5, tests, 0.05) == (0, 1)


def test_a_changed_mechanism_gives_no_guess(sites):
    changed = sites[["X3", "X4", "site"]].assign(X4=sites["X4"] + 2 * (sites["site"] == "east"))
    with pytest.warns(UserWarning, match="No invariant set"):
        graph = invariant_parents(changed, "X4", "site")
    assert (graph.parents, graph.invariant, graph.get_num_edges()) == ([], False, 0)
    assert "no invariant set" in repr(graph)
    gates = invariant_parents(changed, "X4", "site", repair=False)
    assert (gates.parents, gates.invariant) == (["X3"], False)
    assert "NOT invariant" in repr(gates)


def test_a_column_that_could_hide_a_changed_mechanism_is_named(sites):
    east = sites["site"] == "east"
    changed = sites[["X3", "site"]].assign(X4=sites["X4"] + 3 * east, day=sites["X1"] + 30 * east)
    with pytest.warns(UserWarning, match="In 'day', one environment's values lie beyond"):
        invariant_parents(changed, "X4", "site", repair=False)


def test_a_tiny_alpha_still_tests_every_environment(rng):
    labels = np.repeat(np.arange(6), 300)
    data = pd.DataFrame({"y": rng.normal(size=1800) + np.array([0.6, 0, 0, 0, 0, -4])[labels]})
    with pytest.warns(UserWarning, match="No invariant set"):
        assert not invariant_parents(data, "y", labels, alpha=1e-70).invariant


def test_a_lone_target_is_tested_as_it_is(rng):
    graph = invariant_parents(pd.DataFrame({"y": rng.normal(size=80)}), "y", [0, 1] * 40)
    assert (graph.parents, graph.invariant) == ([], True)


@pytest.mark.parametrize(
    ("change", "target", "environments", "message"),
    [
        ({}, "X9", "site", "target has unknown entries: 'X9'"),
        ({}, "X4", "place", "environments has unknown entries"),
        ({}, "site", "site", "both the target and"),
        ({"X4": 1}, "X4", "site", "'X4' is constant"),
        ({"site": "one"}, "X4", "site", "one environment"),
        ({"X1": lambda frame: frame["site"].factorize()[0]}, "X4", "site", "repeated in 'X1',"),
        (
            {s: lambda frame, s=s: frame["site"] == s for s in ("north", "east")},
            "X4",
            "site",
            "repeated in 'north', 'east'",
        ),
    ],
)
def test_bad_input_is_named(sites, change, target, environments, message):
    with pytest.raises(ValueError, match=message):
        invariant_parents(sites.assign(**change), target, environments)


def test_without_an_invariant_set_the_least_violated_one_is_named(rng, tmp_path):
    site = np.repeat(["north", "south", "east"], 200)
    cause, other, e = rng.normal(size=(3, 600)) + [[-1], [0], [0]] * (site == "south")
    data = {"cause": cause, "other": other, "y": 2 * cause + e + 2 * (site == "east")}
    with pytest.warns(UserWarning, match="least violated.*'cause'.*breaks in 'east'"):
        graph = invariant_parents(data, "y", site)
    graph.save(tmp_path / "graph.json")
    loaded = load_graph(tmp_path / "graph.json")
    assert "cause" in loaded.least_violated
    assert loaded.breaking_environments == ["east"]
    assert "broken in east" in repr(loaded)
