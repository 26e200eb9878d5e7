from itertools import chain, combinations

import networkx as nx
import numpy as np
import pytest
from causallearn.graph.GraphClass import CausalGraph

from causallearn_pnlflow import DecidedGraph, ResultGraph, to_graph
from causallearn_pnlflow.checks.claims import read_claims
from causallearn_pnlflow.checks.separation import implied_queries
from causallearn_pnlflow.results.host_graph import ARROW, CIRCLE, TAIL

ENDS = {"-": TAIL, "<": ARROW, ">": ARROW, "o": CIRCLE}


def marked(*edges):
    names = sorted({edge[k] for edge in edges for k in (0, 4)})
    marks = np.zeros((len(names),) * 2, int)
    for a, left, _, right, b in edges:
        i, j = names.index(a), names.index(b)
        marks[i, j], marks[j, i] = ENDS[left], ENDS[right]
    return ResultGraph._with_marks(names, marks)


def implied(graph, names):
    return {
        names[x] + names[y]: "".join(names[j] for j in given)
        for x, y, given in implied_queries(read_claims(graph, list(names)).possible, names)
    }


@pytest.mark.parametrize("seed", range(12))
def test_just_the_separable_pairs_get_a_set_that_separates_them(seed):
    rng = np.random.default_rng(seed)
    dag = nx.DiGraph(np.triu(rng.random((8, 8)) < 0.35, 1))
    dag = nx.relabel_nodes(dag, dict(enumerate(rng.permutation(list("abcdefUV")).tolist())))
    names, found = "abcdef", implied(dag, "abcdef")
    for x, y in combinations(names, 2):
        others = set(names) - {x, y}
        subsets = chain.from_iterable(combinations(others, k) for k in range(5))
        assert (x + y in found) == any(nx.is_d_separator(dag, x, y, set(s)) for s in subsets)
    assert all(nx.is_d_separator(dag, *pair, set(given)) for pair, given in found.items())

    sets = read_claims(dag, list(names)).parent_sets(names)
    stand_in = nx.empty_graph(names, nx.DiGraph)
    stand_in.add_edges_from((names[i], names[j]) for j, parents in sets for i in parents)
    for pair, given in implied(stand_in, names).items():
        assert nx.is_d_separator(dag, *pair, set(given))


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        (["a---b", "b---c"], {"ac": "b"}),
        (["ao-ob", "bo-oc"], {"ac": "b"}),
        (["ao->b", "co->b"], {"ac": ""}),
        (["ao->b", "b<->c", "do->c"], {"ac": "d", "ad": "", "bd": "a"}),
        # No equivalence class has these, so b may or may not be a collider.
        (["a-->b", "b---c"], {}),
        (["a---b", "b---c", "c---d", "a---d"], {}),
        (["a-->b", "b-->c", "c-->d", "d-->b", "d-->e"], {"ae": "d", "be": "d", "ce": "d"}),
    ],
)
def test_marks_claim_only_what_holds_in_every_graph_that_they_allow(edges, expected):
    graph = marked(*edges)
    names = graph.get_node_names()
    assert implied(graph, names) == expected
    claims = read_claims(graph, names)
    assert nx.is_directed_acyclic_graph(claims.dag)
    assert len(claims.marks) == len(edges)


def test_an_undecided_edge_may_form_a_collider_and_stands_the_likelier_way():
    dag = np.array([[0, 1, 0], [0, 0, 0], [0, 1, 0]])
    decided = DecidedGraph("abc", dag, 0.6 * dag + 0.4 * dag.T, 0.9)
    assert implied(decided, "abc") == {}
    assert set(read_claims(decided, list("abc")).dag.edges) == {("a", "b"), ("c", "b")}


def test_a_conflict_between_colliders_in_pc_is_no_claim_of_a_hidden_cause():
    result = CausalGraph(4, list("abcd"))
    result.G.graph = marked("a-->b", "b<->c", "d-->c").graph
    assert not {"ac", "bd"} & implied(result, "abcd").keys()


def test_lags_may_depend_on_each_other():
    names = ["x", "y", "x_lag1", "y_lag1"]
    graph = nx.DiGraph([("x_lag1", "x"), ("y_lag1", "y")])
    assert implied(graph, names).keys() == {"xy", "xy_lag1", "yx_lag1"}
    with pytest.raises(ValueError, match="with_lags"):
        read_claims(graph, ["x", "y"])


def test_columns_that_shift_between_environments_may_depend_on_each_other():
    graph = to_graph(np.zeros((3, 3)), list("abc"))
    graph.settings = {"environments": {"targets": {"a": [1]}, "shifts": {"b": [1]}}}
    assert implied(graph, "abc").keys() == {"ac", "bc"}


def test_names_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="'Rainfal' and the data have 'rainfall'"):
        read_claims(nx.DiGraph([("Rainfal", "a"), ("a", "b")]), ["rainfall", "a", "b"])
    with pytest.raises(ValueError, match="At least two"):
        read_claims(nx.DiGraph([("p", "q")]), ["a", "b"])
