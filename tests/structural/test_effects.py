"""Effects where roots are related, overlap is lacking, or the graph is in doubt."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import OrderedGraph, fit_model
from causallearn_pnlflow.structural.rival_graphs import drawn_dags, rare_dags

CONFOUNDED = nx.DiGraph(["xt", "xy", "ty"])


def contrast(model, value=1, reference=0, **options):
    return model.effect("t", "y", [value], reference=reference, **options).iloc[0]


def test_roots_of_every_kind_keep_their_dependence(rng):
    z = rng.normal(size=1500) + 0.6 * rng.normal(size=(5, 1500))
    ward = np.array(list("abc"))[np.digitize(z[4], [-0.5, 0.8])]
    columns = {"size": np.exp(z[0] / 2), "flag": z[1] > 1, "rating": np.digitize(z[2], [-1, 0, 1])}
    data = pd.DataFrame(columns | {"cost": z[3].clip(min=0), "ward": ward})
    model = fit_model(data, np.zeros((5, 5)))
    drawn, seen = (pd.get_dummies(own).astype(float) for own in (model.sample(8000), data))
    np.testing.assert_allclose(drawn.corr("spearman"), seen.corr("spearman"), atol=0.1)
    np.testing.assert_allclose(drawn.mean(), seen.mean(), atol=0.04)
    # Setting a root says nothing of the others.
    assert model.sample(50, {"flag": True})["size"].equals(model.sample(50)["size"])


def test_an_effect_averages_over_related_roots(rng):
    a, u, v, e = rng.normal(size=(4, 1000))
    b, t = 0.9 * a + 0.44 * u, 1 * (0.5 * a + v > 0)
    rest = np.exp(0.5 * (a + b) + 0.2 * e)
    model = fit_model(
        {"a": a, "b": b, "t": t, "y": rest * np.exp(t)}, nx.DiGraph(["ay", "by", "ty"])
    )
    assert contrast(model)["mean"] == pytest.approx(rest.mean() * (np.e - 1), rel=0.07)
    assert contrast(pickle.loads(pickle.dumps(model))).equals(contrast(model))


@pytest.mark.parametrize("edges", [["xt", "xy", "ty"], ["xy", "ty"]])
@pytest.mark.parametrize("dose", [False, True])
def test_a_treatment_that_a_confounder_settles_is_refused(dose, edges, rng):
    x, u, e = rng.uniform(-2, 2, (3, 500))
    t = x + 0.05 * u if dose else 1 * (x > 0)
    model = fit_model({"x": x, "t": t, "y": np.tanh(20 * x) + 0.2 * e}, nx.DiGraph(edges))
    with pytest.raises(ValueError, match="no overlap: given 'x'"):
        contrast(model)


def test_an_interval_allows_for_the_rows_that_are_never_treated(rng):
    x, u, e = rng.uniform(-1, 1, (3, 600))
    t = 1 * ((x > -0.2) & (u > 0))
    model = fit_model({"x": x, "t": t, "y": x + t + 0.3 * e}, CONFOUNDED)
    # The same rows would be seen if the treatment did nothing where it is never given.
    assert contrast(model)["low"] < 0.6 < 1 < contrast(model)["high"]


def test_an_instrument_may_settle_the_treatment(rng):
    x, e = rng.normal(size=(2, 200))
    model = fit_model({"x": x, "t": 1 * (x > 0), "y": (x > 0) + e}, nx.DiGraph(["xt", "ty"]))
    assert 0.5 < contrast(model)["low"] < 1 < contrast(model)["high"] < 1.5


@pytest.mark.parametrize("edges", [["xt", "xy", "ty"], ["xy", "ty"]])
def test_a_confounder_of_too_many_classes_is_refused(edges, rng):
    level = rng.normal(size=200)[x := np.arange(800) % 200]
    t, y = level + rng.normal(size=(2, 800))
    model = fit_model({"x": [f"c{k}" for k in x], "t": t, "y": y}, nx.DiGraph(edges))
    with pytest.raises(ValueError, match=r"'x' confounds.*too many classes"):
        contrast(model)


def test_the_seed_hardly_changes_a_width(rng):
    t = rng.integers(2, size=300)
    data = {"t": t, "y": (0.5 * t + rng.normal(size=300)).round(1)}
    found = [contrast(fit_model(data, nx.DiGraph(["ty"]), random_state=k)) for k in range(3)]
    widths = [own["high"] - own["low"] for own in found]
    assert max(widths) < 1.05 * min(widths)
    assert widths[0] == pytest.approx(4 * 2 / 300**0.5, rel=0.3)


def test_a_high_level_holds_an_unlikely_arrow(rng):
    t, e = rng.normal(size=(2, 300))
    dag, names = np.eye(2, k=1), ["t", "y"]
    chances, fits = [[0, 0.97], [0.03, 0]], dict.fromkeys(names, 0.5)
    graph = OrderedGraph(names, names, 1 - dag, 0.01, 0 * dag, dag, fits, chances, dag)
    model = pickle.loads(pickle.dumps(fit_model({"t": t, "y": t + e}, graph)))
    # Such a doubt fits within the 5% that an interval may miss, though not within half of it.
    assert contrast(model)["low"] > 0.7
    assert contrast(model, level=0.99)["low"] == pytest.approx(0, abs=1e-9)
    forward, back = (model.effect("y", "t", [1], reference=0, level=own) for own in (0.95, 0.999))
    assert forward["high"][0] < 0.2 < 0.5 < back["high"][0]


def test_every_chance_is_in_a_drawn_graph_or_in_a_rare_one():
    dag = np.eye(3, k=1) > 0
    chances = np.array([[0, 0.7, 0.01], [0.3, 0, 0.97], [0, 0.02, 0]])
    drawn = np.mean(drawn_dags(dag, chances, 30), 0)
    np.testing.assert_allclose(drawn, [[0, 0.7, 0], [0.3, 0, 1], [0, 0, 0]])
    rare = {tuple(nx.DiGraph(own).edges): chance for own, chance in rare_dags(dag, chances, 30)}
    expected = {((0, 1), (2, 1)): 0.02, ((0, 1), (0, 2), (1, 2)): 0.01, ((0, 1),): 0.01}
    assert rare == pytest.approx(expected)
