import re

import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import cafpono_order, metrics, prune_order, simulate

CHAIN = {("a", "b"), ("b", "c")}


def search(data, *args, **options):
    return cafpono_order(data, *args, show_progress=False, **options)


def edges(graph):
    return set(graph.to_networkx().edges)


@pytest.mark.parametrize(
    "options", [{}, {"interactions": True, "noise": "mixed"}, {"varying_spread": True}]
)
def test_recovers_simulated_graphs(options):
    problems = [simulate.graph(7, random_state=seed, **options) for seed in range(50, 53)]
    assert sum(metrics.compare(truth, search(data)).shd for data, truth in problems) <= 2


def test_finds_parents_that_act_only_together(rng):
    a, b, e = rng.uniform(-1, 1, (3, 800))
    graph = search(pd.DataFrame({"y": np.exp(a * b + 0.2 * e), "a": a, "b": b}))
    assert edges(graph) == {("a", "y"), ("b", "y")}


def test_units_column_order_threads_and_an_outlier_change_nothing(chain):
    expected = search(chain)
    altered = chain.assign(a=chain.a * 1e150 + 5e149, b=(chain.b - 3) * 1e-150)
    altered.loc[chain.c.idxmax(), "c"] = 1e300
    found = search(altered[["b", "c", "a"]], n_jobs=2)
    assert found.order == expected.order == ["a", "b", "c"]
    realigned = found.p_values[np.ix_([1, 2, 0], [1, 2, 0])]
    np.testing.assert_allclose(realigned, expected.p_values, rtol=1e-4)


def test_constant_columns_are_isolated(chain):
    with pytest.warns(UserWarning, match="isolated nodes: 'flat'"):
        graph = search(chain.assign(flat=0.1))
    assert edges(graph) == CHAIN
    assert sorted(graph.order) == ["a", "b", "c", "flat"]
    assert np.isnan(graph.p_values[3]).all()


def test_one_column_is_a_graph_without_edges(chain):
    assert search(chain[["a"]]).order == ["a"]


def test_no_test_keeps_the_complete_dag(chain):
    graph = search(chain, indep_test=None)
    assert edges(graph) == CHAIN | {("a", "c")}
    with pytest.raises(ValueError, match="prune_order"):
        graph.with_alpha(0.01)


@pytest.mark.parametrize("indep_test", ["lcit", "fisherz", "kci", "rcit"])
def test_prunes_a_given_order_with_any_test(indep_test, rng):
    a, b, c = rng.normal(size=(3, 250)).cumsum(axis=0) * 1e150
    data = pd.DataFrame({"c": c, "a": a, "b": b})
    by_name = prune_order(data, ["a", "b", "c"], indep_test=indep_test, show_progress=False)
    by_position = prune_order(data, np.array([1, 2, 0]), 0.001, indep_test, show_progress=False)
    assert edges(by_name) == CHAIN
    np.testing.assert_array_equal(by_name.p_values, by_position.p_values)
    assert np.isfinite(by_name.p_values).sum() == 3


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (["a", "b"], "'c' 0 times"),
        (["a", "b", "c", 0], "'c' 2 times"),
        (["a", "b", "z"], "unknown entries: 'z'"),
        ([0, 1, -1], "unknown entries: -1"),
        ([0, 1, 2.0], "unknown entries: 2.0"),
        ("abc", "must be a list"),
        ({"a", "b", "c"}, "must be a list"),
    ],
)
def test_a_bad_order_is_explained(chain, order, message):
    with pytest.raises((TypeError, ValueError), match=message):
        prune_order(chain, order)


def test_an_unknown_test_fails_before_any_fitting(chain, capsys):
    with pytest.raises(ValueError, match="lcitt"):
        cafpono_order(chain, indep_test="lcitt")
    assert capsys.readouterr().err == ""


def test_progress_is_shown_unless_declined(chain, capsys):
    search(chain)
    assert capsys.readouterr() == ("", "")
    cafpono_order(chain)
    shown = capsys.readouterr().err
    assert re.search(r"Ordering \(stage 1 of 3\): .* 0/3 rounds", shown)
    assert re.search(r"Refining \(stage 2 of 3\): .* 0/2 passes", shown)
    assert re.search(r"Pruning \(stage 3 of 3\): 100%.* (\d+)/\1 tests \[[\d:]+\]\s*$", shown)


def test_a_reversed_mechanism_is_reported_as_not_fitting(chain):
    assert all(search(chain).mechanism_fits.values())
    backwards = prune_order(chain[["a", "b"]], ["b", "a"], show_progress=False)
    assert backwards.mechanism_fits == {"a": False, "b": True}
    assert "does not fit a" in repr(backwards)


def test_rounding_a_linear_gaussian_column_does_not_settle_the_order(rng):
    chances = []
    for _ in range(48):
        x, e = rng.normal(size=(2, 600))
        data = {"fine": x, "coarse": np.round(1.5 * (x + 0.5 * e))}
        chances.append(search(data, indep_test=None).probabilities[0, 1])
    assert np.median(chances) == pytest.approx(0.5, abs=0.1)
    assert np.sum(np.abs(np.subtract(chances, 0.5)) >= 0.4) <= 3


def test_a_rounded_effect_fits_its_mechanism(rng):
    x, e = rng.normal(size=(2, 1000))
    data = {"x": x, "y": np.round(2 * x + 0.2 * e)}
    assert prune_order(data, ["x", "y"], show_progress=False).mechanism_fits["y"]


@pytest.mark.parametrize("indep_test", ["fisherz", "cam"])
def test_an_outlier_does_not_blind_other_tests(indep_test, rng):
    data = rng.normal(size=(400, 2)).cumsum(axis=1)
    data[0, 0] = 1e12
    assert edges(prune_order(data, [0, 1], indep_test=indep_test, show_progress=False))


def test_tests_for_categories_refuse_continuous_columns(chain):
    with pytest.raises(ValueError, match="for categories"):
        search(chain, indep_test="chisq")


def test_an_integer_that_is_also_another_columns_name_is_ambiguous(chain):
    with pytest.raises(ValueError, match="position or another column's name"):
        prune_order(chain.set_axis([2, 0, 1], axis=1), [0, 1, 2])


def test_returning_to_the_searched_level_restores_the_diagnostics(chain):
    graph = search(chain)
    assert graph.with_alpha(1 - 1e-9).with_alpha(0.001).noise_p_values == graph.noise_p_values
