import networkx as nx
import numpy as np
import torch

from causallearn_pnlflow import metrics, simulate
from causallearn_pnlflow.independence.query import Query
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.mechanisms.stack import ParentSet
from causallearn_pnlflow.search.local_score import LocalScore
from causallearn_pnlflow.search.parent_search import ParentSearch
from causallearn_pnlflow.search.prune import complete_parent_sets, corroborated, retested_p_values
from causallearn_pnlflow.search.refine import refine_order


def parent_search(table):
    return ParentSearch(
        LocalScore(table, 0, torch.device("cpu")), Constraints.none(len(table.names))
    )


def test_refinement_repairs_a_reversed_order():
    data, truth = simulate.graph(6, 600, random_state=7)
    backwards = list(nx.topological_sort(nx.DiGraph(truth.to_numpy())))[::-1]
    fitter = parent_search(read_table(data))
    order = refine_order(fitter, backwards, np.zeros((6, 6), bool), lambda: None)
    assert metrics.order_divergence(truth, order) == 0


def test_retesting_with_an_oracle_finds_the_true_parents_from_any_start(rng):
    free = Constraints.none(7)
    complete = complete_parent_sets(range(7), free)
    for _ in range(20):
        adjacency = np.triu(rng.random((7, 7)) < 0.4, 1)
        dag = nx.DiGraph(adjacency)

        def oracle(queries, dag=dag):
            return [float(nx.is_d_separator(dag, {x}, {y}, set(given))) for x, y, given in queries]

        for start in (complete, [ParentSet(j, ()) for j in range(7)]):
            p_values = retested_p_values(complete, start, oracle, 0.01, free.required)
            assert np.array_equal(p_values <= 0.01, adjacency)


def test_the_likelihood_settles_only_borderline_edges_that_it_supports(chain):
    noise = np.random.default_rng(0).normal(size=len(chain))
    table = read_table(chain[["a", "b"]].assign(idle=noise))
    search = parent_search(table)
    real, idle = Query(0, 1, ()), Query(2, 1, (0,))
    borderline = corroborated(lambda queries: [0.01, 0.01], search)([real, idle])
    assert borderline[0] < 1e-6
    assert borderline[1] == 0.01
    assert corroborated(lambda queries: [0.3], search)([real]) == [0.3]


def test_shortlists_keep_the_parents_in_a_wide_table():
    data, truth = simulate.graph(30, 500, random_state=3)
    search = parent_search(read_table(data))
    order = list(nx.topological_sort(nx.DiGraph(truth.to_numpy())))
    chosen = search.quick_parents(complete_parent_sets(order, Constraints.none(30)))
    found = {(cause, effect) for effect, parents in chosen for cause in parents}
    assert found >= set(nx.DiGraph(truth.to_numpy()).edges)
