import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from causallearn_pnlflow import fit_model, load_model, with_lags
from causallearn_pnlflow.interop.lags import lagged_nodes
from causallearn_pnlflow.results.series_graph import CONTEXT, SeriesGraph

EDGES = [("x_lag1", "y"), ("y_lag1", "y")]


def series_graph(columns, edges, periods=(), settings=(), **context):
    """What a search with one lag finds when it is sure of these edges."""
    names = [*columns, *(f"{name}_lag1" for name in columns)]
    dag = np.array([[(i, j) in edges for j in names] for i in names], float)
    graph = SeriesGraph(
        lagged_nodes(names),
        {kind: context.get(kind, []) for kind in CONTEXT},
        periods,
        names=names,
        order=names[::-1],
        p_values=np.where(dag, 1e-9, np.nan),
        alpha=0.001,
        required=0 * dag,
        diagnosed=dag,
        noise_p_values=dict.fromkeys(names, 0.5),
        probabilities=dag,
        strengths=dag,
        eligible=dag,
    )
    graph.settings = dict(settings)
    return graph


@pytest.fixture(scope="module")
def days():
    x, e = np.random.default_rng(0).normal(size=(2, 801))
    y = lfilter([1], [1, -0.8], x[:-1] + e[1:])
    return pd.DataFrame({"x": x[1:], "y": y}, pd.bdate_range(end="2024-03-01", periods=800))


@pytest.fixture(scope="module")
def daily(days):
    table = with_lags(days, 2)[0]
    graph = nx.empty_graph(table, nx.DiGraph)
    graph.add_edges_from(EDGES)
    return fit_model(table, graph)


def test_an_effect_runs_through_the_step_between(days, daily):
    row = daily.effect("x_lag2", "y", [1], reference=0).iloc[0]
    assert 0.6 < row["low"] < 0.8 < row["high"] < 1
    one, zero = (daily.sample(2000, {"x_lag2": value}) for value in (1, 0))
    assert (one - zero).mean()[["y_lag2", "y_lag1", "y"]].tolist() == pytest.approx(
        [0, 1, 0.8], abs=0.1
    )
    rows = with_lags(days, 2)[0][:50]
    moved = daily.counterfactual(rows, {"x_lag2": rows["x_lag2"] + 1}) - rows
    assert np.allclose(moved[["x", "y_lag2", "y_lag1", "y"]], [0, 0, 1, 0.8], atol=0.1)


def test_an_effect_runs_through_a_step_that_the_lags_skip():
    x, e = np.random.default_rng(1).normal(size=(2, 600))
    table = with_lags({"x": x, "y": lfilter([1], [1, -0.8], np.roll(x, 1) + e / 2)}, [1, 3])[0]
    graph = nx.DiGraph(EDGES)
    graph.add_node("x_lag3")
    rows = fit_model(table, graph).counterfactual(table, {"x_lag3": table["x_lag3"] + 1})
    assert (rows - table)["y"].mean() == pytest.approx(0.64, abs=0.06)


def test_the_oldest_parents_keep_their_dependence():
    a, b, c = np.random.default_rng(2).normal(size=(3, 600))
    x = lfilter([1], [1, -0.95], a)
    data = pd.DataFrame({"x": x, "z": np.roll(x, 1) + b / 3})
    data["y"] = (data["x"] - data["z"]).shift(fill_value=0) + c / 3
    table = with_lags(data[2:], 1)[0]
    edges = [("x_lag1", "x"), ("x_lag1", "z"), ("x_lag1", "y"), ("z_lag1", "y")]
    drawn = fit_model(table, nx.DiGraph([*edges, ("y_lag1", "y")])).sample(4000)
    assert drawn["y_lag1"].std() == pytest.approx(table["y"].std(), rel=0.15)


def test_a_forecast_has_the_true_path_and_bands(days, daily):
    ahead, (x, y) = daily.forecast(days, 6), days.iloc[-1]
    assert ahead.index.equals(pd.bdate_range("2024-03-04", periods=6))
    assert np.allclose(ahead["y", "mean"], (x + 0.8 * y) * 0.8 ** np.arange(6), atol=0.5)
    spreads = np.sqrt(np.cumsum(0.64 ** np.arange(6)) * 2 - 0.64 ** np.arange(6))
    assert np.allclose(ahead["y", "high"] - ahead["y", "low"], 3.92 * spreads, rtol=0.15)
    held = daily.forecast(days, 3, {"x": [2, 0, 0]})
    assert held["x"].to_numpy().tolist() == [[2] * 3, [0] * 3, [0] * 3]
    gained = held["y", "mean"] - daily.forecast(days, 3, {"x": 0})["y", "mean"]
    assert gained.tolist() == pytest.approx([0, 2, 1.6], abs=0.2)


def test_a_history_is_read_by_its_times_and_groups(days, daily):
    ahead = daily.forecast(days, 2)
    assert daily.forecast(days[::-1].rename(lambda day: f"{day:%Y-%m-%d}"), 2).equals(ahead)
    assert daily.forecast(days[-1:], 2).equals(ahead)
    coded = days.assign(y=[-999, *days["y"][1:]])
    assert daily.forecast(coded, 2, stand_ins=[-999]).equals(ahead)
    both = daily.forecast(
        pd.concat({"old": days[:9], "new": days}).sample(frac=1, random_state=0), 2
    )
    assert np.allclose(both.loc["new"], ahead)
    assert both.loc["old"].index.equals(days.index[9:11])


def test_a_bad_history_is_refused(days, daily, model):
    for history, words in [
        (days.assign(y=days["y"][:-1]), "needs 'y' at the last row"),
        (days[::5], "not one step apart"),
        (pd.concat([days, days]), "repeats a time"),
        (days.reset_index(), "could hold times or groups"),
        (days[["x"]], "lacks the columns 'y'"),
    ]:
        with pytest.raises(ValueError, match=words):
            daily.forecast(history, 2)
    with pytest.raises(ValueError, match="lies in the past"):
        daily.forecast(days, 2, {"x_lag1": 0})
    with pytest.raises(ValueError, match="model of a time series"):
        model.forecast(days, 2)


def test_trend_season_and_group_carry_on_and_are_saved(tmp_path):
    steps, rng = np.arange(132), np.random.default_rng(3)
    truth = {"a": steps / 10 + 5.0 * (steps % 12 == 11)}
    truth["b"] = truth["a"] + 8
    months = pd.date_range("2000-01-01", periods=132, freq="MS")
    data = pd.concat(
        pd.DataFrame({"month": months, "shop": shop, "y": own + rng.normal(size=132) / 2})[:120]
        for shop, own in truth.items()
    )
    settings = {"time": "month", "groups": "shop"}
    fitted = fit_model(data, series_graph(["y"], [], [12], settings, **dict.fromkeys(CONTEXT, "y")))
    ahead = fitted.forecast(data.groupby("shop").tail(1), 12)
    assert ahead.loc["b"].index.equals(months[120:])
    assert np.allclose(ahead["y", "mean"], np.r_[truth["a"][120:], truth["b"][120:]], atol=0.5)
    assert list(fitted.sample(2)) == ["y", "y_lag1"]
    rows = data.assign(y_lag1=0.0).query("shop == 'b'")
    assert fitted.root_causes(rows)["y"].mean() == pytest.approx(1, abs=0.3)
    fitted.save(path := tmp_path / "model.json")
    for copy in (load_model(path), pickle.loads(pickle.dumps(fitted))):
        assert copy.forecast(data, 2).equals(fitted.forecast(data, 2))
        assert copy.sample(3).equals(fitted.sample(3))
    assert not any(f"{value:.12f}"[:-3] in path.read_text() for value in data["y"])
    with pytest.raises(ValueError, match="has the groups 'c'"):
        fitted.forecast(data[:3].assign(shop="c"), 1)


def test_a_trend_needs_the_numbers_of_the_steps():
    data = pd.DataFrame({"y": np.arange(100) / 10 + np.random.default_rng(8).normal(size=100)})
    fitted = fit_model(data, series_graph(["y"], [], trend="y"))
    assert fitted.forecast(data[-3:], 1).loc[100, ("y", "mean")] == pytest.approx(10, abs=0.5)
    with pytest.raises(ValueError, match="row numbers may not be its times"):
        fitted.forecast(data[-3:].reset_index(drop=True), 1)


def test_each_of_many_groups_keeps_its_level():
    rng, firm = np.random.default_rng(4), np.arange(40).repeat(10)
    levels = 3 * rng.normal(size=41)
    data = pd.DataFrame({"firm": firm, "y": levels[firm] + rng.normal(size=400)})
    fitted = fit_model(data, series_graph(["y"], [], settings={"groups": "firm"}, group="y"))
    assert np.abs(fitted.forecast(data, 1)["y", "mean"] - levels[:40]).mean() < 0.6
    assert fitted.sample(2000).corr().iloc[0, 1] > 0.75


def panel(n_steps):
    """Firms whose own level moves both columns, and in which x adds 1 to y a step later."""
    rng = np.random.default_rng(0)
    level, (x, noise) = rng.normal(size=(60, 1)), rng.normal(size=(2, 60, 20 + n_steps))
    y = lfilter([1], [1, -0.6], np.roll(x + level, 1, 1) + 2 * level + noise / 2)
    columns = {"x": (x + level)[:, 20:].ravel(), "y": y[:, 20:].ravel()}
    graph = series_graph(["x", "y"], EDGES, settings={"groups": "firm"}, group=["x", "y"])
    return pd.DataFrame(columns).assign(firm=np.arange(60).repeat(n_steps)), graph


def test_a_short_panels_levels_do_not_inflate_an_effect(tmp_path):
    data, graph = panel(10)
    fitted = fit_model(data, graph)
    row = fitted.effect("x_lag1", "y", [1], reference=0).iloc[0]
    assert 0.9 < row["low"] < 1 < row["high"] < 1.15
    low, high = (fitted.forecast(data[:10], 3, {"x": x})["y", "mean"] for x in (0, 1))
    assert np.allclose(high - low, [0, 1, 1.6], atol=0.15)
    fitted.save(path := tmp_path / "model.json")
    assert load_model(path).forecast(data[:10], 3, {"x": 1})["y", "mean"].equals(high)


def test_times_that_were_no_column_are_asked_for(days):
    with pytest.raises(ValueError, match="a label for each row as time"):
        fit_model(days, series_graph(["x", "y"], EDGES, settings={"time": True}))


def test_two_steps_cannot_tell_a_lag_from_a_level():
    with pytest.raises(ValueError, match="to show the group's level"):
        fit_model(*panel(2))


def test_classes_are_forecast_as_chances():
    moves = np.random.default_rng(5).random(400) < 0.9
    # The first class of the lag is not the present's, so the two number their labels differently.
    data = pd.DataFrame({"state": np.array(list("abc"))[moves.cumsum() % 3]})
    fitted = fit_model(with_lags(data, 1)[0], nx.DiGraph([("state_lag1", "state")]))
    chances = fitted.forecast(pd.DataFrame({"state": ["a"]}), 2).xs("mean", axis=1, level=1)
    assert list(chances) == ["state = a", "state = b", "state = c"]
    assert np.allclose(chances, [[0.1, 0.9, 0], [0.01, 0.18, 0.81]], atol=0.08)


def test_two_waves_of_a_survey_are_no_series():
    before, change = np.random.default_rng(6).normal(size=(2, 200))
    data = {"pay_lag1": before, "pay": before + change + 50}
    drawn = fit_model(data, nx.DiGraph([("pay_lag1", "pay")])).sample(500)
    assert drawn.mean().tolist() == pytest.approx([0, 50], abs=0.4)


def test_a_curve_does_not_learn_clusters_by_heart():
    rng, school = np.random.default_rng(9), np.arange(50).repeat(10)
    t, level = rng.normal(size=(2, 50))[:, school]
    data = {"t": t, "y": t + level + rng.normal(size=500) / 3}
    fitted = fit_model(data, nx.DiGraph(["ty"]), clusters=school)
    means = [fitted.sample(500, {"t": value})["y"].mean() for value in np.linspace(-1, 1, 9)]
    assert (np.diff(means) > 0).all()


def test_intervals_count_clusters_and_repeats():
    rng, school = np.random.default_rng(7), np.arange(50).repeat(10)
    t, level = school % 2, rng.normal(size=50)[school]
    data = pd.DataFrame({"t": t, "y": t + level + rng.normal(size=500) / 3, "school": school})
    data = data.sample(frac=1, random_state=0)
    for rows, clusters in [(data, "school"), (data.assign(y=(t + level)[data.index]), None)]:
        fitted = fit_model(rows, nx.DiGraph(["ty"]), clusters=clusters)
        row = fitted.effect("t", "y", [1], reference=0).iloc[0]
        # The standard error is 0.28 for 50 schools, and would be 0.09 for 500 rows.
        assert 0.8 < row["high"] - row["low"] < 1.8
