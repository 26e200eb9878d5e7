"""`cafpono_series`. benchmarks/series.py measures it on more seeds."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from scipy.signal import lfilter

from benchmarks import series_problems as problems
from causallearn_pnlflow import cafpono_series, load_graph
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.inputs.times import read_index
from causallearn_pnlflow.search.series.periods import seasons_of

search = partial(cafpono_series, show_progress=False)


def links(graph):
    edges = graph.summary().edges(data="lags")
    return {(a, lag, b) for a, b, lags in edges for lag in lags if a != b}


@pytest.fixture
def river(rng):
    rain, noise = rng.uniform(-1, 1, (2, 240))
    return pd.DataFrame({"rain": rain, "flow": np.roll(rain, 1) + 0.6 * noise})


def test_a_trend_and_a_season_are_context_and_no_nodes(tmp_path):
    data, truth = problems.distorted(1, context=True, n_steps=500, d=3)
    graph = search(data[::-1], 2)
    assert links(graph) == truth
    assert graph.get_num_nodes() == 9
    assert graph.periods == (24,)
    assert graph.context["season"].all()
    assert graph.context.any().tolist() == [True, True, False]
    assert graph.settings["forbidden"] == []
    graph.save(tmp_path / "graph.json")
    assert load_graph(tmp_path / "graph.json").to_frame().equals(graph.to_frame())


@pytest.mark.parametrize("indep_test", ["lcit", "fisherz"])
def test_random_walks_follow_their_own_past_and_nothing_else(indep_test):
    graph = search(problems.walks(0).data, 1, indep_test=indep_test)
    assert list(graph.summary().edges) == [(name, name) for name in ("x0", "x1", "x2")]
    assert not graph.context.any(axis=None)


@pytest.mark.parametrize("options", [{}, {"indep_test": "fisherz"}])
def test_a_shared_season_without_stamps_makes_no_link(options):
    graph = search(problems.shared_season(0).data, 1, **options)
    assert not links(graph)
    assert graph.periods == (12,)


def test_a_peak_in_december_needs_no_option():
    data = problems.shared_season(0, sharp=True, n_steps=180).data
    graph = search(data.set_axis(pd.date_range("2000-01", periods=180, freq="MS")), 1)
    assert not links(graph)
    assert graph.context["season"].all()


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (lambda t: 0 * t, []),
        (lambda t: t / 100, []),
        (lambda t: 3.0 * (t % 7 == 6), [7]),
        (lambda t: np.sin(2 * np.pi * t / 29.53), [29.53]),
        (lambda t: np.sin(2 * np.pi * t / 24) + np.sin(2 * np.pi * t / 168), [24, 168]),
    ],
)
def test_periods_are_found_in_the_values(shape, expected, rng):
    steps = np.arange(2000)
    table = read_table(shape(steps)[:, None] + rng.normal(size=(2000, 2)))
    found = seasons_of(table, read_index(pd.RangeIndex(2000), 0 * steps), None)
    assert list(found) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("n_firms", "n_steps"), [(100, 10), (1000, 6), (4, 100)])
def test_other_columns_do_not_stand_in_for_a_groups_level(n_firms, n_steps):
    data, truth = problems.panel(0, n_firms, n_steps)
    graph = search(data, 1, groups="firm")
    assert links(graph) == truth
    assert graph.context["group"].all()


def test_a_faint_link_between_slow_series_is_kept_and_its_lag_doubted(rng):
    slow = partial(lfilter, [1], [1, -0.97])
    x = slow(rng.normal(size=1000))
    graph = search({"x": x, "y": slow(0.05 * np.roll(x, 1) + rng.normal(size=1000))}, 2)
    edges = graph.to_frame(near_misses=True).query("target == 'y' and source < 'y'")
    assert len(edges) > 1
    assert edges["probability"].max() < 0.9
    assert edges["in_graph"].sum() == 1


def test_what_a_column_may_not_cause_its_lags_may_not(river):
    rain, flow, lag = map(GraphNode, ["rain", "flow", "rain_lag2"])
    knowledge = BackgroundKnowledge().add_forbidden_by_node(rain, flow)
    graph = search(river, 2, background_knowledge=knowledge.add_required_by_node(lag, flow))
    assert links(graph) == {("rain", 2, "flow")}
    backwards = BackgroundKnowledge().add_required_by_node(flow, lag)
    with pytest.raises(ValueError, match="Required, but also forbidden"):
        search(river, 2, background_knowledge=backwards)


def test_labels_and_gaps_follow_their_rows(river, rng):
    data = river.assign(day=np.arange(240) % 20, site=np.arange(240) // 20)
    data.loc[120:, "flow"] *= 4
    data.loc[::17, "rain"] = -99
    data = data.iloc[rng.permutation(240)]
    graph = search(
        data,
        1,
        time="day",
        groups="site",
        clusters="site",
        environments=np.where(data["site"] < 6, "north", "south"),
        stand_ins=[-99],
        missing="drop",
    )
    assert links(graph) == {("rain", 1, "flow")}
    assert graph.shifts["flow"].any()
    assert not graph.shifts["rain"].any()
    assert [graph.settings[own] for own in ("time", "groups", "lags")] == ["day", "site", [1]]


def test_a_column_that_tells_the_time_must_be_static(river):
    data = river.assign(month=np.arange(240) % 12)
    data["flow"] += np.sin(data["month"] * np.pi / 6)
    with pytest.raises(ValueError, match="'month', each value follows"):
        search(data, 1)
    assert links(search(data, 1, static=["month"])) == {("rain", 1, "flow"), ("month", 0, "flow")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 1, "period": 1}, "at least 2 steps"),
        ({"lags": 1, "period": "year"}, "number of steps"),
        ({"lags": [220]}, "20 of the 240 rows"),
        ({"lags": 1, "clusters": [0, 1]}, "each of the 240 rows"),
    ],
)
def test_bad_options_are_refused(river, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        search(river, **options)
