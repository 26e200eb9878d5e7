import pickle
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pydot
import pytest
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GraphNode import GraphNode

from causallearn_pnlflow import to_graph


def random_dag(rng, names="abcdefg"):
    order = rng.permutation(list(names)).tolist()
    dag = nx.DiGraph()
    dag.add_nodes_from(names)
    dag.add_edges_from(pair for pair in combinations(order, 2) if rng.random() < 0.35)
    return dag, order


def assert_agrees(graph, dag, rng):
    node = graph.get_node

    def named(nodes):
        return {n.get_name() for n in nodes}

    assert set(graph.to_networkx().edges) == set(dag.edges)
    assert graph.get_num_edges() == len(dag.edges)
    assert not graph.exists_directed_cycle()
    order = [n.get_name() for n in graph.get_causal_ordering()]
    above = {a: nx.ancestors(dag, a) | {a} for a in dag}
    for a in dag:
        assert named(graph.get_ancestors([node(a)])) == above[a]
        assert named(graph.get_parents(node(a))) == set(dag.pred[a])
        assert named(graph.get_children(node(a))) == set(dag[a])
        assert graph.get_indegree(node(a)) == dag.in_degree(a)
    for a, b in permutations(dag, 2):
        x, y = node(a), node(b)
        assert graph.is_ancestor_of(x, y) == graph.is_descendant_of(y, x) == (a in above[b])
        assert graph.dpath[graph.node_map[y], graph.node_map[x]] == (a in above[b])
        assert a not in above[b] or order.index(a) < order.index(b)
        assert graph.exists_trek(x, y) == bool(above[a] & above[b])
        assert (graph.get_directed_edge(x, y) is not None) == dag.has_edge(a, b)
        z = {c for c in dag if c not in (a, b) and rng.random() < 0.3}
        assert graph.is_dseparated_from(x, y, list(map(node, z))) == nx.is_d_separator(dag, a, b, z)
        if graph.is_adjacent_to(x, y):
            assert graph.get_sepset(x, y) is None
        else:
            assert nx.is_minimal_d_separator(dag, a, b, named(graph.get_sepset(x, y)))
    for b in dag:
        for a, c in combinations(nx.all_neighbors(dag, b), 2):
            collider = dag.has_edge(a, b) and dag.has_edge(c, b)
            assert graph.is_def_collider(*map(node, (a, b, c))) == collider
            assert graph.is_def_noncollider(*map(node, (a, b, c))) != collider


@pytest.mark.parametrize("seed", range(8))
def test_every_query_matches_networkx_after_every_edit(seed):
    rng = np.random.default_rng(seed)
    dag, order = random_dag(rng)
    graph = to_graph(dag)
    node = graph.get_node
    assert_agrees(graph, dag, rng)
    kept = rng.permutation(order)[:5].tolist()
    part = graph.subgraph(list(map(node, kept)))
    assert part.get_node_names() == kept
    assert_agrees(part, dag.subgraph(kept), rng)

    first, second, *_ = dag.edges
    graph.remove_edge(graph.get_edge(*map(node, first)))
    graph.remove_connecting_edge(*map(node, second))
    graph.remove_node(node(order[3]))
    dag.remove_edges_from([first, second])
    dag.remove_node(order[3])
    assert_agrees(graph, dag, rng)
    graph.add_node(GraphNode("new"))
    graph.add_directed_edge(node("new"), node(order[-2]))
    graph.add_edge(Edge(node(order[0]), node("new"), Endpoint.TAIL, Endpoint.ARROW))
    nx.add_path(dag, [order[0], "new", order[-2]])
    assert_agrees(graph, dag, rng)
    graph.set_nodes([GraphNode(name.upper()) for name in graph.get_node_names()])
    assert_agrees(graph, nx.relabel_nodes(dag, str.upper), rng)
    graph.remove_nodes(graph.get_nodes())
    assert not graph.get_nodes()


def test_undirected_edges_are_no_colliders():
    graph = to_graph(nx.path_graph("abc"))
    a, b, c = graph.nodes
    assert graph.is_dconnected_to(a, c, [])
    assert graph.get_sepset(a, c) == [b]
    assert graph.is_def_noncollider(a, b, c)
    assert to_graph(nx.cycle_graph("abc", nx.DiGraph)).exists_directed_cycle()


def test_dot_keeps_names_as_text():
    names = ["C:\\data\\", 'say "hi"', "<b>", "a:b", "größe"]
    graph = pickle.loads(pickle.dumps(to_graph(np.eye(5, k=1), names)))
    assert graph.get_node_names() == names
    (ours,) = pydot.graph_from_dot_data(graph.to_dot())
    labels = [node.get_label() for node in ours.get_nodes()]
    assert labels == [r'"C:\\data\\"', r'"say \"hi\""', '"<b>"', '"a:b"', '"größe"']
    assert len(ours.get_edges()) == 4
