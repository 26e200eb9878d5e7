from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
import torch

from causallearn_pnlflow import cafpono_order, metrics, simulate
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet, adjacency
from causallearn_pnlflow.mechanisms.quick import curve_units, quick_scores, ridges
from causallearn_pnlflow.search.changes import changes
from causallearn_pnlflow.search.hints import Hints
from causallearn_pnlflow.search.local_score import LocalScore
from causallearn_pnlflow.search.order_search import OrderSearch, climb_together
from causallearn_pnlflow.search.pool import Pool
from causallearn_pnlflow.search.prices import leaked_evidence, leakiness, pairwise_evidence
from causallearn_pnlflow.search.prospects import promising
from causallearn_pnlflow.search.stepwise import Choice, Stepwise

CPU = torch.device("cpu")


def scores(data):
    score = LocalScore(read_table(data), 0, CPU)
    return score, Stepwise(score.ridges, Constraints.none(data.shape[1]))


@pytest.mark.parametrize("seed", range(5))
def test_annealing_finds_the_best_of_all_orders(seed):
    rng, free = np.random.default_rng(seed), Constraints.none(6)
    free.precedes[0, 1] = True
    table = {
        ParentSet(j, parents): size * rng.exponential(10)
        for j in range(6)
        for size in range(3)
        for parents in combinations(set(range(6)) - {j}, size)
    }
    search = OrderSearch(lambda sets: [table[s] for s in sets], None, free, rng)
    search.add(list(table))

    def total(places):
        allowed = [s for s in table if all(places[i] < places[s.effect] for i in s.parents)]
        return sum(max(table[s] for s in allowed if s.effect == j) for j in range(6))

    best = max(total(places) for places in permutations(range(6)) if places[0] < places[1])
    assert total(search.best_orders(np.arange(6)[None])[0]) == pytest.approx(best)


def test_the_search_repairs_a_reversed_order(rng):
    data, truth = simulate.graph(6, 600, random_state=7)
    backwards = list(nx.topological_sort(nx.DiGraph(truth.to_numpy())))[::-1]
    search = OrderSearch(*scores(data), Constraints.none(6), rng)
    places = climb_together([search], [np.argsort(backwards)[None]])[0][0]
    assert metrics.order_divergence(truth, places.argsort().tolist()) == 0


def test_the_better_start_wins_even_if_it_proposes_nothing_new():
    for seed in range(8):
        dose, noise = np.random.default_rng(seed).uniform(-1, 1, (2, 200))
        data = {"dose": dose, "response": 3 * dose**2 + noise}
        assert cafpono_order(data, show_progress=False).order == ["dose", "response"]


def test_the_quick_score_of_a_toggled_set_is_that_sets_own():
    score, quick = scores(simulate.graph(6, 300).data)
    start = ParentSet(0, (2, 4))
    direct = quick([start.toggled(j) for j in range(1, 6)])
    np.testing.assert_allclose(quick_scores(score.ridges, [start])[1][0, 1:], direct, atol=1e-6)


@pytest.mark.parametrize("n_groups", [0, 3])
def test_a_quick_score_is_its_regressions_evidence_however_many_passes_it_takes(rng, n_groups):
    data = simulate.graph(4, 2500).data.mask(rng.random((2500, 4)) < [0, 0.1, 0, 0.2])
    columns = LocalScore(read_table(data, missing="drop"), 0, CPU).columns
    groups = torch.as_tensor(rng.integers(n_groups, size=2500)) if n_groups else None
    units, variances = (own.numpy() for own in curve_units(columns, groups))
    design = (units * np.sqrt(variances)[..., None])[[1, 3]].reshape(-1, 2500)
    gram, target = design @ design.T + np.eye(len(design)), units[0, 0]
    explained = design @ target @ np.linalg.solve(gram, design @ target) / (target @ target)
    expected = -1250 * np.log1p(-explained) - np.linalg.slogdet(gram)[1] / 2
    # With its scores in place of its measured values, the effect has one target.
    columns[0] = columns[0]._replace(causes=columns[0].causes[[1, 1, 1]])
    found = quick_scores(ridges(columns, groups)[2:], [ParentSet(0, (1, 3)), ParentSet(0, (1,))])
    np.testing.assert_allclose([found[0][0], found[1][1, 3]], expected)


def test_no_change_closes_a_cycle(rng):
    free, (_, quick) = (
        Constraints.none(8),
        scores(simulate.graph(8, 300, edge_probability=0.6).data),
    )
    for places in (rng.permutation(8) for _ in range(5)):
        before = [sum(1 << i for i in range(8) if places[i] < place) for place in places]
        graph = list(quick.best(Choice(ParentSet(j, ()), before[j]) for j in range(8)).values())
        nearby = changes(graph, places, quick, free)
        assert max(map(len, nearby)) > 2
        for change in nearby:
            changed = {own.effect: own for own in (*graph, *change)}
            assert nx.is_directed_acyclic_graph(nx.DiGraph(adjacency(list(changed.values()))))


def test_a_quick_tie_is_always_fitted_and_a_costly_change_only_if_the_quick_score_is_off():
    cause, noise = np.random.default_rng(0).normal(size=(2, 300))
    _, quick = scores(np.column_stack([cause, cause + noise]))
    graph = [ParentSet(0, ()), ParentSet(1, (0,))]
    drop, reversal = (ParentSet(1, ()),), (ParentSet(1, ()), ParentSet(0, (1,)))
    exact = dict(zip(graph, quick(graph), strict=True))
    assert promising([drop, reversal], graph, exact, quick) == [reversal]
    underrated = exact | {graph[1]: 9 * exact[graph[1]], drop[0]: 0}
    assert promising([reversal], graph, underrated, quick) == [reversal]
    overrated = exact | {graph[1]: 0.2 * exact[graph[1]]}
    assert drop in promising([drop, reversal], graph, overrated, quick)


def test_annealing_keeps_a_set_that_wins_in_one_replicate_only(rng):
    pool = Pool([ParentSet(0, ()), ParentSet(0, (1,)), ParentSet(1, ())], np.zeros((2, 2), bool))
    replicates = np.array([[0.0, 0, 0], [-50, -50, 5], [0, 0, 0]])
    orders = pool.annealed(np.tile([0, 1], (3, 1)), replicates, np.full((1, 1), 1e-6), rng)
    assert pool.totals(orders, replicates).tolist() == [0, 0, 5]


def test_a_parent_shares_its_probability_with_a_near_copy_that_no_quick_score_sees():
    a, b, error, noise = np.random.default_rng(0).normal(size=(4, 400))
    data = {"a": a, "copy": a + 0.01 * error, "b": b, "y": a * b + 0.5 * noise}
    chances = cafpono_order(data, hidden=False, show_progress=False).probabilities[:2, 3]
    assert chances.sum() == pytest.approx(1, abs=0.1)
    assert chances.max() < 0.9


def test_quick_scores_keep_the_parents_in_a_wide_table():
    data, truth = simulate.graph(30, 500, random_state=3)
    dag = nx.DiGraph(truth.to_numpy())
    order = list(nx.topological_sort(dag))
    choices = [
        Choice(ParentSet(j, ()), sum(1 << i for i in order[:k])) for k, j in enumerate(order)
    ]
    chosen = scores(data)[1].best(choices).values()
    assert {(cause, effect) for effect, parents in chosen for cause in parents} >= set(dag.edges)


@pytest.mark.parametrize(("error", "expected"), [(0, 0), (0.4, 1)])
def test_measurement_error_shows_as_leaks(error, expected):
    data, truth = simulate.graph(8, 3000, linear=True, noise_level=0.6, measurement_noise=error)
    (score, quick), order = scores(data), list(nx.topological_sort(nx.DiGraph(truth.to_numpy())))
    choices = [
        Choice(ParentSet(j, ()), sum(1 << i for i in order[:k])) for k, j in enumerate(order)
    ]
    graph, leaked = (
        sorted(quick.best(choices).values()),
        leaked_evidence(pairwise_evidence(score.ridges)),
    )
    assert leakiness(score.ridges, graph, leaked) == pytest.approx(expected, abs=0.3)


def test_a_product_is_hinted_wherever_its_columns_lie(monkeypatch):
    monkeypatch.setattr("causallearn_pnlflow.search.hints._SCAN_WIDTH", 4)
    data, pairs = np.random.default_rng(0).normal(size=(300, 11)), [(4, 5), (6, 8), (7, 10)]
    data[:, :3] += 2 * data[:, pairs].prod(2)
    smaller, fresh, resumed = (
        Hints(LocalScore(read_table(data[:, :d]), 0, CPU), Constraints.none(d))
        for d in (10, 11, 11)
    )
    graph = [ParentSet(j, ()) for j in range(3)]
    smaller(graph)
    resumed.resume(smaller)
    assert resumed(graph) == fresh(graph)
    assert set(map(ParentSet, range(3), pairs)) <= set(fresh(graph))
