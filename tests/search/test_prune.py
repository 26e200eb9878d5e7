import networkx as nx
import numpy as np
import torch

from causallearn_pnlflow import prune_order
from causallearn_pnlflow.independence.edge_tests import complete_parent_sets
from causallearn_pnlflow.independence.lcit.tester import FastLcit
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.local_score import LocalScore
from causallearn_pnlflow.search.prune import corroborated, retested_p_values


def test_retesting_with_an_oracle_finds_the_true_parents_from_any_start(rng):
    free = Constraints.none(7)
    complete = complete_parent_sets(range(7), free)
    for _ in range(20):
        adjacency = np.triu(rng.random((7, 7)) < 0.4, 1)
        dag = nx.DiGraph(adjacency)

        def oracle(queries, dag=dag):
            return [float(nx.is_d_separator(dag, {q.x}, {q.y}, set(q.given))) for q in queries]

        for start in (complete, [ParentSet(j, ()) for j in range(7)]):
            p_values = retested_p_values(
                complete, start, oracle, 0.01, free.required, ~free.forbidden
            )
            assert np.array_equal(p_values <= 0.01, adjacency)


def test_the_likelihood_settles_only_likely_edges_that_it_supports(chain):
    noise = np.random.default_rng(0).normal(size=len(chain))
    table = read_table(chain[["a", "b"]].assign(idle=noise))
    search = LocalScore(table, 0, torch.device("cpu"))
    real, idle = Query(0, 1, ()), Query(2, 1, (0,))
    likely = np.ones((3, 3), dtype=bool)

    def borderline(queries):
        return [0.01] * len(queries)

    settled = corroborated(borderline, search, likely)([real, idle])
    assert settled[0] < 1e-6
    assert settled[1] == 0.01
    assert corroborated(borderline, search, ~likely)([real]) == [0.01]


def test_pruning_asks_the_likelihood_about_borderline_edges(rng, monkeypatch):
    x, e = rng.normal(size=(2, 1000))
    monkeypatch.setattr(FastLcit, "__call__", lambda self, queries: [0.01] * len(queries))
    graph = prune_order({"x": x, "y": 0.18 * x + e}, ["x", "y"], show_progress=False)
    assert 1e-8 < graph.p_values[0, 1] < 0.001


def test_what_leaks_past_a_mismeasured_mediator_is_no_edge(rng):
    a, b, c = rng.normal(size=(3, 10_000)).cumsum(0)
    data = {"a": a, "b": b + 0.3 * rng.normal(size=10_000), "c": c}
    by_fisher, ours = (
        prune_order(data, ["a", "b", "c"], indep_test=test, show_progress=False).to_numpy()
        for test in ("fisherz", "lcit")
    )
    assert by_fisher[0, 2]
    assert ours.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
