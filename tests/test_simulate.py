import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from causallearn_pnlflow import LCIT, simulate


@pytest.mark.parametrize(
    "kind", ["simple-pnl", "gp-pnl", "additive", "location-scale", "multiplicative"]
)
def test_pairs_are_seeded_finite_and_dependent(kind):
    for seed in range(12):
        options = {"noise": "mixed", "cause": "mixed", "random_state": seed}
        data = simulate.pair(kind, **options).data
        assert data.equals(simulate.pair(kind, **options).data)
        assert LCIT(data)(0, 1) < 0.001
    assert not data.equals(simulate.pair(kind, noise="mixed", cause="mixed").data)


@pytest.mark.parametrize(("law", "kurtosis"), [("gaussian", 0), ("uniform", -1.2), ("laplace", 3)])
def test_noise_has_the_law_asked_for(law, kurtosis):
    data = simulate.pair("additive", 100_000, noise=law, noise_level=100).data
    assert stats.kurtosis(data.X2) == pytest.approx(kurtosis, abs=0.3)


@pytest.mark.parametrize("n_variables", [2, 11, 80])
def test_graphs_are_connected_dags(n_variables):
    data, truth = simulate.graph(n_variables, 50, interactions=True, noise="mixed")
    assert list(data) == truth.get_node_names()
    assert nx.is_directed_acyclic_graph(truth.to_networkx())
    assert nx.is_weakly_connected(truth.to_networkx())


def test_rounding_only_rounds():
    exact, rounded = (simulate.graph(3, rounding=step).data for step in (None, 0.5))
    assert np.array_equal(rounded, (exact * 2).round() / 2)


@pytest.mark.parametrize(
    "bad", [{"kind": "pnl"}, {"noise": "normal"}, {"n_rows": 1}, {"rounding": -1}]
)
def test_bad_options_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        simulate.pair(**bad)


@pytest.mark.parametrize("intervention", ["shift", "do", "noise"])
def test_interventions_change_other_variables_and_spare_the_target(intervention):
    data, labels, held_out, truth = simulate.environments(
        "X3", 4000, mechanism="relu", intervention=intervention
    )
    rows = pd.concat([data, held_out])
    noise = rows["X3"] - rows["X1"].clip(lower=0) - (-rows["X2"]).clip(lower=0)
    parts = np.split(noise.to_numpy(), 4)
    assert np.ptp([[part.mean(), part.std()] for part in parts], axis=0).max() < 0.08
    assert np.ptp(data.groupby(labels)["X1"].std()) > 0.4
    assert sorted(truth.to_networkx().predecessors("X3")) == ["X1", "X2"]


def test_linear_graphs_leave_residuals_of_the_stated_size():
    data, truth = simulate.graph(5, 5000, linear=True, noise_level=0.5, hubs=True)
    for name, parents in truth.to_networkx().pred.items():
        if parents:
            squares = np.linalg.lstsq(data[list(parents)], data[name], rcond=None)[1][0]
            assert squares / 5000 == pytest.approx(0.25 / 1.25, abs=0.02)


def test_hidden_causes_leave_the_table_and_errors_add_variance():
    data, truth = simulate.graph(5, 5000, n_hidden=2, measurement_noise=0.5)
    assert data.shape[1] == truth.get_num_nodes() == 5
    np.testing.assert_allclose(data.var(), 1.25, atol=0.1)
