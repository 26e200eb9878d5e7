import random
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import EdgeStability, cafpono_order, edge_stability
from causallearn_pnlflow.results.graph import ResultGraph


def stability(data, *search, n_resamples=6, **options):
    return edge_stability(data, *search, n_resamples=n_resamples, show_progress=False, **options)


def test_true_edges_are_stable(chain, capsys):
    found = stability(chain)
    assert set(found.consensus(0.8).to_networkx().edges) == {("a", "b"), ("b", "c")}
    assert found.frequencies.loc["a", "b"] == 1
    assert capsys.readouterr() == ("", "")


def test_rows_are_distinct_and_differ_between_resamples(chain):
    seen = []

    def search(rows):
        seen.append(frozenset(rows["a"]))
        return ResultGraph(["b", "a", "c"], np.eye(3, k=2))

    assert stability(chain, search).frequencies.loc["b", "c"] == 1
    assert [len(rows) for rows in set(seen)] == [200] * 6


def test_workers_change_nothing_even_for_a_search_that_draws_globally(chain):
    def search(rows):
        graph = pc(rows.to_numpy(), random.random(), "lcit", show_progress=False).G
        return graph if np.random.random() < 0.7 else ResultGraph(list(rows), np.zeros((3, 3)))  # noqa: NPY002

    alone, together = (stability(chain, search, n_jobs=n_jobs) for n_jobs in (None, 2))
    assert len(np.unique(alone.adjacencies, axis=0)) > 1
    assert np.array_equal(alone.adjacencies, together.adjacencies)


@pytest.mark.parametrize("search", [pc, ges])
def test_a_hosts_search_keeps_its_undirected_edges(search, rng):
    found = stability(rng.normal(size=(400, 2)).cumsum(axis=1), search)
    assert found.to_frame().iloc[0].tolist() == ["X1", "X2", 0, 0, 1, 1]
    assert found.consensus().to_numpy().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("search", [pc, lambda rows: pc(rows)])
def test_pc_takes_a_frame_quietly(search, chain, capsys):
    on_array = stability(chain.to_numpy(), pc)
    assert np.array_equal(stability(chain, search).adjacencies, on_array.adjacencies)
    assert capsys.readouterr() == ("", "")


def test_default_node_names_mean_positions(rng):
    a, e, idle = rng.normal(size=(3, 400))
    found = stability(pd.DataFrame({"X3": a, "X1": a + e, "X2": idle}), ges)
    assert found.undirected_frequencies.loc["X3", "X1"] == 1


def test_failures_are_counted_and_reported(chain):
    calls = iter(range(6))

    def search(rows):
        return ResultGraph(list(rows), np.eye(3, k=1) * (1 / (next(calls) % 3)))

    with pytest.warns(UserWarning, match="2 of 6 resamples failed.*ZeroDivisionError"):
        found = stability(chain, search)
    assert (found.n_failed, found.frequencies.loc["c", "a"]) == (2, 1)
    with pytest.raises(ValueError, match=r"6 of 6.*KeyError"):
        stability(chain, lambda rows: rows["absent"])


def test_a_searchs_node_names_name_an_arrays_columns(chain):
    named = partial(cafpono_order, node_names=list(chain))
    found = stability(chain.to_numpy(), named, n_resamples=2)
    assert found.frequencies.equals(stability(chain, n_resamples=2).frequencies)


def test_the_consensus_is_acyclic_and_drops_a_cycles_weakest_edge(rng):
    cycle = np.roll(np.eye(3, dtype=bool), 1, axis=1)
    graphs = np.array([cycle & (np.arange(3) != left_out) for left_out in (0, 0, 0, 1, 1, 2)])
    assert not EdgeStability(tuple("abc"), graphs, (), {}).consensus().to_numpy()[2, 0]
    noisy = EdgeStability(
        tuple("abcdefg"), (rng.random((9, 7, 7)) < 0.3) & ~np.eye(7, dtype=bool), (), {}
    )
    edges = noisy.consensus(0.1).to_frame().query("directed")
    assert nx.is_directed_acyclic_graph(nx.from_pandas_edgelist(edges, create_using=nx.DiGraph))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples"),
        ({"sample_fraction": 1}, "strictly between"),
        ({"sample_fraction": 0.05}, "20 of the 400 rows"),
        ({"search": "pc"}, "function of the data"),
    ],
)
def test_bad_options_are_explained(chain, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        stability(chain, **options)
