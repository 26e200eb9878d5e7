"""The chosen sets, against brute force and against the algebra of linear models."""

from contextlib import suppress
from itertools import chain, combinations, permutations, product

import networkx as nx
import numpy as np
import pytest
from causallearn.graph.GraphClass import CausalGraph
from causallearn.search.ConstraintBased.FCI import fci

from causallearn_pnlflow import DecidedGraph, OrderedGraph, ParentGraph, ResultGraph
from causallearn_pnlflow.estimation.adjustment import adjustment_sets
from causallearn_pnlflow.results.hidden_causes import HiddenCause
from causallearn_pnlflow.results.series_graph import SeriesGraph

MARKS = {"-": -1, "<": 1, ">": 1, "o": 2}


def marked(text):
    """A graph from edges such as "a o-> b, b --> c"."""
    edges = [edge.split() for edge in text.split(",")]
    names = sorted({name for a, _, b in edges for name in (a, b)})
    marks = np.zeros((len(names),) * 2, int)
    for a, link, b in edges:
        i, j = names.index(a), names.index(b)
        marks[i, j], marks[j, i] = MARKS[link[0]], MARKS[link[2]]
    return ResultGraph._with_marks(names, marks)


def chosen(graph, treatment="x", outcome="y", names=None, **options):
    graph = marked(graph) if isinstance(graph, str) else graph
    names = names or graph.get_node_names()
    return [own.columns for own in adjustment_sets(graph, names, treatment, outcome, **options)]


def random_dag(rng, size, density=0.5):
    names = rng.permutation(list("abcdefgh"[:size])).tolist()
    dag = nx.empty_graph(sorted(names), nx.DiGraph)
    dag.add_edges_from(edge for edge in combinations(names, 2) if rng.random() < density)
    return dag


def is_valid(dag, x, y, columns):
    """Pearl's back-door criterion."""
    if columns is None:
        return not nx.has_path(dag, x, y)
    cut = nx.restricted_view(dag, [], list(dag.out_edges(x)))
    return not nx.descendants(dag, x) & set(columns) and nx.is_d_separator(cut, x, y, set(columns))


def is_unbiased(dag, x, y, columns):
    """Whether regression gives the total effect, in a linear model with arbitrary weights."""
    names = list(dag)
    weights = nx.to_numpy_array(dag) * np.random.default_rng(0).uniform(0.5, 1.5, (len(dag),) * 2)
    totals = np.linalg.inv(np.eye(len(dag)) - weights)
    covariance, truth = totals.T @ totals, totals[names.index(x), names.index(y)]
    if columns is None:
        return abs(truth) < 1e-9
    used = [names.index(name) for name in (x, *columns)]
    slopes = np.linalg.solve(covariance[np.ix_(used, used)], covariance[used, names.index(y)])
    return abs(slopes[0] - truth) < 1e-9


def subsets(items):
    return chain.from_iterable(combinations(items, k) for k in range(len(items) + 1))


def orientations(arrows, loose):
    for edges in product(*((edge, edge[::-1]) for edge in loose)):
        dag = arrows.copy()
        dag.add_edges_from(edges)
        if nx.is_directed_acyclic_graph(dag):
            yield dag


def colliders(dag):
    return {
        (a, b, c)
        for b in dag
        for a, c in combinations(sorted(dag.pred[b]), 2)
        if not dag.has_edge(a, c) and not dag.has_edge(c, a)
    }


def test_a_dag_gives_the_set_of_least_variance():
    graph = "i --> x, z --> x, z --> w, w --> y, x --> m, m --> y, p --> m, q --> y, y --> c"
    assert chosen(graph) == [("p", "q", "w")]
    assert chosen(graph, "y", "x") == [None]


def test_with_hidden_nodes_a_set_is_found_exactly_when_one_exists(rng):
    refused = 0
    for _ in range(350):
        dag = random_dag(rng, 7)
        by = "c" if rng.random() < 0.3 and nx.has_path(dag, "a", "b") else None
        sets = [own for own in subsets("cde") if by is None or by in own]
        if nx.has_path(dag, "a", "b") and not any(is_valid(dag, "a", "b", own) for own in sets):
            refused += 1
            with pytest.raises(ValueError, match="does not identify the effect of a on b"):
                chosen(dag, "a", "b", list("abcde"), by=by)
        else:
            (columns,) = chosen(dag, "a", "b", list("abcde"), by=by)
            assert is_valid(dag, "a", "b", columns)
            assert is_unbiased(dag, "a", "b", columns)
            assert by is None or by in columns
    assert refused > 30


def test_every_dag_of_an_equivalence_class_has_its_set_and_every_set_its_dag(rng):
    several = 0
    for _ in range(80):
        truth = random_dag(rng, 5, 0.45)
        every = orientations(nx.empty_graph(truth.nodes, nx.DiGraph), truth.edges)
        members = [dag for dag in every if colliders(dag) == colliders(truth)]
        sets = chosen(nx.compose_all(members), "a", "b", list(truth))
        right = np.array([[is_unbiased(dag, "a", "b", own) for own in sets] for dag in members])
        assert right.any(0).all()
        assert right.any(1).all()
        several += len(sets) > 1
    assert several > 15


def test_undecided_edges_may_form_any_collider(rng):
    for _ in range(60):
        dag = random_dag(rng, 6)
        matrix = nx.to_numpy_array(dag)
        graph = DecidedGraph(list(dag), matrix, matrix * rng.uniform(0.8, 1, matrix.shape), 0.9)
        loose = [edge for edge in dag.edges if graph.to_networkx().has_edge(*edge[::-1])]
        dag.remove_edges_from(loose)
        sets = chosen(graph, "a", "b")
        for member in orientations(dag, loose):
            assert any(is_valid(member, "a", "b", own) for own in sets)


def test_edges_that_are_no_equivalence_class_may_point_either_way():
    assert chosen("a --> x, x --- y") == [(), None]
    assert len(chosen("x --- a, a --- y, y --- b, b --- x")) > 2


def test_too_many_directions_to_try_are_drawn_and_too_many_sets_are_refused():
    chain_of_causes = ", ".join(f"c{k} --- c{k + 1}" for k in range(12))
    graph = marked(f"r --> c0, {chain_of_causes}, c12 --- x, c12 --> y, x --> y")
    sets = adjustment_sets(graph, graph.get_node_names(), "x", "y")
    assert {"c12" in own.columns for own in sets} == {True, False}
    assert "drawn at random" in sets.notes[0]
    with pytest.raises(ValueError, match="leave 32 different sets"):
        chosen(", ".join(f"x --- c{k}, c{k} --> y" for k in range(5)) + ", r --> x")


def test_fci_marks_give_an_unbiased_set_or_a_refusal(rng):
    answered = 0
    for _ in range(40):
        dag = random_dag(rng, 8, 0.33)
        oracle = nx.convert_node_labels_to_integers(dag)
        pag = fci(rng.normal(size=(20, 6)), "d_separation", true_dag=oracle, show_progress=False)
        for x, y in permutations("abcdef", 2):
            with suppress(ValueError):
                (columns,) = chosen(pag, x, y, list("abcdef"))
                assert is_unbiased(dag, x, y, columns)
                answered += columns is not None
    assert answered > 10


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ("i o-> x, z o-> x, z --> y, x --> y", ("z",)),
        ("v o-> q, q <-> x, q --> y, x --> y", ("q",)),
        ("a o-> x, x <-> y, b o-> y", None),
        ("z --> x, z <-> y, x --> y", ("z",)),
    ],
)
def test_marks_that_identify(graph, expected):
    assert chosen(graph) == [expected]


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        ("x o-> y, z o-> y", "the edge x o-> y may carry"),
        ("z o-> x, z o-> y, x --> y", "the edge x --> y may carry"),
        ("a o-o b, b --- x, x --> y", "rows were selected"),
        ("x --> m, m --> y, x <-> y", r"x <-- \(a cause of x and y\) --> y"),
        ("x --> y, y --> z, z --> x", "the cycle"),
    ],
)
def test_a_refusal_names_the_edge_or_the_path(graph, reason):
    with pytest.raises(ValueError, match=reason):
        chosen(graph)


def test_a_conflict_in_pc_is_not_read_as_no_effect():
    result = CausalGraph(4)
    result.G = marked("a --> x, x <-> y, b --> y")
    with pytest.raises(ValueError, match="for some directions"):
        chosen(result, names=list("abxy"))


def test_names_and_groups():
    assert chosen(["z", "w"], names=list("wxyzg"), by="g") == [("w", "z", "g")]
    assert chosen([], names=list("xy")) == [()]
    for names, fault in [(["y"], "include the treatment or the outcome"), (["q"], "unknown")]:
        with pytest.raises(ValueError, match=fault):
            chosen(names, names=list("xy"))
    with pytest.raises(ValueError, match="x can affect m"):
        chosen("x --> m, x --> y", by="m")
    with pytest.raises(ValueError, match="no measured node for 'y'"):
        chosen("x --> m", names=list("xmy"))
    with pytest.raises(ValueError, match="only the edges into y"):
        chosen(ParentGraph(list("xyz"), "y", ["x", "z"], 0.5, 0.05))


def evidence(names, chances, hidden=()):
    matrix = np.array([[chances.get((a, b), 0) for b in names] for a in names])
    return {
        "names": names,
        "order": names,
        "p_values": matrix * np.nan,
        "alpha": None,
        "required": matrix > 1,
        "diagnosed": matrix > 0.5,
        "noise_p_values": dict.fromkeys(names, 1.0),
        "probabilities": matrix,
        "strengths": matrix,
        "hidden_causes": hidden,
    }


@pytest.mark.parametrize("nodes", [list("zxy"), ["X1", "X2", "X3"]])
def test_sets_take_the_probabilities_of_their_graphs(nodes):
    z, x, y = nodes
    graph = OrderedGraph(**evidence(nodes, {(z, x): 0.7, (x, z): 0.3, (z, y): 1, (x, y): 1}))
    sets = adjustment_sets(graph, list("zxy"), "x", "y")
    assert dict(sets) == pytest.approx({("z",): 0.7, (): 0.3}, abs=0.01)


def test_an_edge_that_a_search_may_have_missed_is_adjusted_for_and_estimated():
    graph = OrderedGraph(**evidence(list("zxy"), {("z", "x"): 1, ("z", "y"): 0.2}))
    assert chosen(graph) == [("z",)]


def test_an_edge_that_the_user_turned_is_known():
    graph = OrderedGraph(**evidence(list("xy"), {("y", "x"): 0.6, ("x", "y"): 0.4}))
    assert chosen(graph) == [None, ()]
    graph.remove_connecting_edge(*graph.nodes)
    graph.add_directed_edge(*graph.nodes)
    assert chosen(graph) == [()]


def test_a_hidden_cause_from_a_search_is_named():
    hidden = [HiddenCause(("x", "y", "z"), 0.8)]
    with pytest.raises(ValueError, match="x <-- H1 --> y"):
        chosen(OrderedGraph(**evidence(list("zxy"), {("x", "y"): 1}, hidden)))


def series(edges, trend=()):
    nodes = {"x": ("x", 0), "y": ("y", 0), "x_lag1": ("x", 1), "y_lag1": ("y", 1)}
    context = {"trend": trend, "season": (), "group": ()}
    return SeriesGraph(nodes, context, (), **evidence(list(nodes), dict.fromkeys(edges, 1)))


def test_earlier_steps_have_the_edges_of_the_present():
    memory = [("x_lag1", "x"), ("y_lag1", "y")]
    assert chosen(series([*memory, ("x_lag1", "y")]), "x_lag1") == [("y_lag1",)]
    # Now y_lag1 is a mediator, and the confounders lie a step further back.
    graph = series([*memory, ("x", "y")])
    assert chosen(graph) == [("y_lag1",)]
    with pytest.raises(ValueError, match="no column for x_lag2"):
        chosen(graph, "x_lag1")
    assert chosen(graph, "x_lag1", names=[*graph.get_node_names(), "y_lag2"]) == [("y_lag2",)]
    with pytest.raises(ValueError, match="with_lags"):
        chosen(graph, names=["x", "y"])


def test_a_shared_trend_needs_a_column():
    graph = series([("x", "y")], trend=["x", "y"])
    with pytest.raises(ValueError, match=r"x <-- \(trend\) --> y"):
        chosen(graph)
    assert chosen(graph, names=[*graph.get_node_names(), "(trend)"]) == [("(trend)",)]


def test_the_probability_of_what_is_left_out_is_stated():
    causes = [f"c{k}" for k in range(5)]
    chances = {edge: 0.5 for c in causes for edge in [(c, "x"), ("x", c)]}
    chances |= {(c, "y"): 1 for c in [*causes, "x"]}
    names = [*causes, "x", "y"]
    sets = adjustment_sets(OrderedGraph(**evidence(names, chances)), names, "x", "y")
    weights = [own.weight for own in sets]
    assert weights == sorted(weights, reverse=True)
    assert (len(sets), sum(weights)) == (12, pytest.approx(1))
    assert "rarer sets, of probability 0.5" in sets.notes[0]


def test_the_seed_barely_moves_the_sets_or_their_weights():
    chances = {("a", "x"): 0.7, ("x", "a"): 0.25, ("b", "x"): 0.3, ("x", "b"): 0.2}
    chances |= {("a", "b"): 0.4, ("b", "a"): 0.4, ("a", "y"): 0.7, ("b", "y"): 0.4, ("x", "y"): 0.8}
    graph = OrderedGraph(**evidence(list("abxy"), chances))
    first, *others = (dict(adjustment_sets(graph, list("abxy"), "x", "y", k)) for k in range(5))
    for other in others:
        assert other == pytest.approx(first, abs=0.06)
