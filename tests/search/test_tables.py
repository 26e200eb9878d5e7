"""Tables as scientists have them: categories, gaps and time."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from causallearn.search.ConstraintBased.PC import pc
from scipy.signal import lfilter

from causallearn_pnlflow import (
    cafpono_order,
    cafpono_pair,
    edge_stability,
    load_graph,
    metrics,
    simulate,
    with_lags,
)
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.local_score import LocalScore

search = partial(cafpono_order, show_progress=False)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def edges(graph):
    return set(graph.to_networkx().edges)


def five_classes(rng):
    x = rng.normal(size=1000)
    return x, (np.outer(x, [-2, -1, 0, 1, 2]) + rng.gumbel(size=(1000, 5))).argmax(1)


def test_a_rare_outcome_is_the_effect_of_its_causes():
    true, exact = {("a", "outcome"), ("b", "outcome")}, 0
    for r in map(np.random.default_rng, range(10)):
        a, b = r.normal(size=(2, 1500))
        graph = search({"a": a, "b": b, "outcome": 1.5 * a + 1.5 * b + r.logistic(size=1500) > 4.8})
        assert edges(graph.decided()) >= true
        exact += edges(graph) == true
    assert exact >= 9


def test_whether_and_how_much_may_have_different_causes(rng):
    a, b, e = rng.normal(size=(3, 1000))
    spent = (2 * a + rng.logistic(size=1000) > 0) * np.exp(b + 0.3 * e)
    score = LocalScore(read_table({"a": a, "b": b, "spent": spent}), 0, torch.device("cpu"))
    mechanism, _ = score.mechanism(ParentSet(2, (0, 1)))
    parents = np.ones((2, 5000))
    draws = mechanism.effect(mechanism.draw_noise(5000, rng), parents)
    assert (draws > 0).mean() == pytest.approx(0.88, abs=0.04)
    assert np.log(draws[draws > 0]).mean() == pytest.approx(1, abs=0.08)
    np.testing.assert_allclose(
        mechanism.effect(mechanism.noise(draws, parents, rng), parents), draws, rtol=1e-5
    )
    graph = search({"a": a, "b": b, "spent": spent})
    assert edges(graph) == {("a", "spent"), ("b", "spent")}
    assert graph.mechanism_fits["spent"]


@pytest.mark.parametrize("labels", [list("vwxyz"), [0, 1, 2, 3, 4], [3, 0, 4, 1, 2]])
def test_a_five_class_effect_is_right_or_undecided(labels, rng):
    for _ in range(3):
        x, classes = five_classes(rng)
        data = {"x": x, "y": np.array(labels)[classes]}
        assert ("x", "y") in edges(search(data).decided())
        assert ("x", "y") in edges(cafpono_pair(data))


def test_relabelling_a_category_changes_nothing(rng):
    x, classes = five_classes(rng)
    z = classes % 2 + rng.normal(size=1000)
    codings = [np.array(list("edcba"))[classes], pd.Categorical(np.array([7, 1, 9, 3, 4])[classes])]
    first, second = (search({"x": x, "y": y, "z": z}) for y in codings)
    np.testing.assert_array_equal(first.probabilities, second.probabilities)
    np.testing.assert_array_equal(first.p_values, second.p_values)


def test_two_binary_columns_cannot_be_oriented(rng):
    a = rng.random(2000) < 0.3
    (edge,) = search({"a": a, "b": a ^ (rng.random(2000) < 0.2)}).to_frame().itertuples()
    assert edge.direction < 0.8


def test_counts_ratings_and_hundreds_of_levels_are_found_and_their_kinds_kept(rng, tmp_path):
    town, x = rng.integers(200, size=2000), rng.uniform(-1, 1, 2000)
    income = rng.normal(size=200)[town] + rng.normal(size=2000)
    rating = pd.cut(income + 2 * x**2 + rng.logistic(size=2000), 4, labels=list("dcba"))
    visits = rng.poisson(np.exp(1 + 1.5 * np.sin(3 * x)))
    data = {"town": town.astype(str).astype(object) + "ville", "x": x, "income": income}
    search(data | {"rating": rating, "visits": visits}).save(tmp_path / "graph.json")
    graph = load_graph(tmp_path / "graph.json")
    expected = {("town", "income"), ("income", "rating"), ("x", "rating"), ("x", "visits")}
    assert edges(graph) == expected
    assert (graph.kinds["town"], graph.kinds["rating"]) == ("nominal", "ordinal")
    assert "nominal: town" in repr(graph)


def test_all_the_dummies_of_a_category_are_refused_by_name(rng):
    dummies = pd.get_dummies(rng.choice(list("abc"), 300))
    with pytest.raises(ValueError, match="'a', 'b', 'c' together"):
        search(dummies.assign(y=dummies["a"] + rng.normal(size=300)))


@pytest.mark.parametrize(
    "options", [{"recipe": "paper"}, {"indep_test": "fisherz"}, {"indep_test": "cam"}]
)
@pytest.mark.parametrize("labels", [np.array(list("vwxyz")), pd.Categorical(range(5))])
def test_methods_for_numbers_refuse_labels(options, labels, rng):
    x, classes = five_classes(rng)
    with pytest.raises(TypeError, match="categories in 'y'"):
        search({"x": x, "y": labels[classes]}, **options)


@pytest.mark.parametrize("indep_test", ["lcit", "rcit"])
def test_gaps_in_every_row_cost_little(indep_test, rng):
    data, truth = simulate.graph(6, 1200, linear=True, random_state=4)
    gappy = data.mask(rng.integers(6, size=(1200, 1)) == np.arange(6))
    graph = search(gappy, missing="drop", indep_test=indep_test)
    assert metrics.compare(truth, graph).shd <= 1
    for name, parents in graph.to_networkx().pred.items():
        assert graph.rows_used[name] == len(gappy[[name, *parents]].dropna())


def test_rival_parents_are_compared_on_the_same_rows(rng):
    a, b, c = rng.normal(size=(3, 2000)).cumsum(0)
    table = read_table(
        {"a": a, "b": np.where(np.arange(2000) % 2, b, np.nan), "c": c}, None, "drop"
    )
    both, mediator = LocalScore(table, 0, torch.device("cpu"))(
        [ParentSet(2, (0, 1)), ParentSet(2, (1,))]
    )
    assert both < mediator
    assert mediator / 2000 == pytest.approx(np.log(3) / 2, abs=0.05)


def test_a_question_that_only_one_group_answers_makes_no_edge(rng):
    group, answer = rng.choice(list("abc"), 900), rng.normal(size=900)
    assert not edges(
        search({"group": group, "answer": np.where(group != "a", answer, np.nan)}, missing="drop")
    )


def test_columns_that_are_nearly_empty_or_never_meet_get_no_edges(chain):
    rows = np.arange(len(chain))
    data = chain.assign(
        a=chain.a.where(rows < 200), c=chain.c.where(rows >= 200), d=chain.a[:9] ** 2
    )
    with pytest.warns(UserWarning, match="under 30 values.*'d'"):
        assert edges(search(data, missing="drop")) == {("a", "b"), ("b", "c")}
    assert len(edges(search(data.iloc[:, :3], missing="drop", indep_test=None))) == 3


def test_a_pair_drops_its_incomplete_rows(chain):
    graph = cafpono_pair(chain.a.mask(chain.index < 50), chain.b, missing="drop")
    assert graph.score == cafpono_pair(chain.a[50:], chain.b[50:]).score
    assert "rows used: 350" in repr(graph)


@pytest.mark.parametrize("call", [search, cafpono_pair])
def test_the_published_recipe_has_no_gaps(call, chain):
    with pytest.raises(ValueError, match="needs recipe='fast'"):
        call(chain[["a", "b"]], missing="drop", recipe="paper")


@pytest.fixture
def series(rng):
    return pd.DataFrame(
        lfilter([1], [1, -0.95], rng.normal(size=(5, 1000))).T, columns=list("abcde")
    )


def test_independent_series_get_no_likely_edge(series):
    chances = search(series).probabilities
    assert (chances + chances.T).max() < 0.5


def test_with_lags_only_a_true_cross_edge_is_found(series):
    series["e"] = lfilter(
        [1], [1, -0.5], series["a"].shift(fill_value=0) + series["e"].diff().fillna(0)
    )
    table, knowledge = with_lags(series.iloc[:, :4], 1)
    own = {(f"{name}_lag1", name) for name in "abcd"}
    assert edges(search(table, background_knowledge=knowledge)) == own
    table, knowledge = with_lags(series[["a", "e"]], 1)
    expected = {("a_lag1", "a"), ("a_lag1", "e"), ("e_lag1", "e")}
    assert edges(search(table, background_knowledge=knowledge)) == expected
    options = {"node_names": list(table), "background_knowledge": knowledge, "show_progress": False}
    assert (pc(table.to_numpy(), 0.001, **options).G.graph[2:, :2] == [[-1, -1], [0, -1]]).all()


def test_lags_stay_within_interleaved_groups_and_keep_dtypes():
    data = pd.DataFrame(
        {"who": list("pqpqp"), "dose": range(5), "mood": pd.Categorical(list("uuvvw"))}
    )
    table, _ = with_lags(data, 1, groups="who")
    assert table.to_numpy().tolist() == [[2, "v", 0, "u"], [3, "v", 1, "u"], [4, "w", 2, "v"]]
    assert table.dtypes.tolist() == [data.dose.dtype, data.mood.dtype] * 2
    assert list(data) == ["who", "dose", "mood"]


@pytest.mark.parametrize(
    ("data", "lags", "message"),
    [
        ({"a": [1, 2]}, 0, "lags must be"),
        ({"a": [1, 2]}, 2, "leaves no rows"),
        (np.zeros(50_000), 10_000, "10,001 columns from 50,000 rows"),
        ({"a": [1, 2], "a_lag1": [0, 1]}, 1, "already has the columns 'a_lag1'"),
        (pd.Series([1, 2], pd.to_datetime(["2020-01", "2020-01"])), 1, "Pass groups"),
    ],
)
def test_bad_lags_are_explained(data, lags, message):
    with pytest.raises(ValueError, match=message):
        with_lags(data, lags)


def test_stability_draws_whole_blocks_and_keeps_labels(rng):
    data = pd.DataFrame({"time": np.arange(400.0), "label": rng.choice(list("abc"), 400)})
    seen = []
    truth = simulate.graph(2).truth
    edge_stability(
        data,
        lambda rows: seen.append(rows) or truth,
        n_resamples=3,
        block_size=50,
        show_progress=False,
    )
    for rows in seen:
        assert len(rows) == 200
        assert (rows["time"].diff() > 1).sum() <= 5
        assert rows["label"].tolist() == data["label"][rows["time"]].tolist()


def test_a_warning_comes_once_for_all_resamples(chain):
    with warnings.catch_warnings(record=True, action="always") as caught:
        edge_stability(chain.assign(unit=1.0), n_resamples=2, show_progress=False)
    assert [str(w.message)[:16] for w in caught] == ["Constant columns"]
