"""DAGs that give undirected edges a direction. Such an edge is a pair of opposite arrows here."""

from collections.abc import Iterator
from itertools import combinations, filterfalse, product

import networkx as nx
import numpy as np

Edge = tuple[str, str]


def undirected_edges(graph: nx.DiGraph) -> list[Edge]:
    """Each once."""
    return [(a, b) for a, b in graph.edges if a < b and graph.has_edge(b, a)]


def directed_part(graph: nx.DiGraph) -> nx.DiGraph:
    """A copy without the undirected edges."""
    part = nx.empty_graph(graph.nodes, nx.DiGraph)
    part.add_edges_from((a, b) for a, b in graph.edges if not graph.has_edge(b, a))
    return part


def class_members(graph: nx.DiGraph, treatment: str) -> list[nx.DiGraph]:
    """A DAG of an equivalence class for each set of parents that the treatment can have.

    DAGs that agree on those parents have the same valid sets (Perkovic, Kalisch and Maathuis 2017).
    The list is empty if the graph is no such class, as PC's output on a sample often is not.
    """
    arrows, skeleton = directed_part(graph), graph.to_undirected()
    # In a class, a --> b --- c would have been oriented unless a and c are adjacent.
    loose = nx.Graph(undirected_edges(graph))
    loose.add_nodes_from(graph)
    if any(not skeleton.has_edge(a, c) for a, b in arrows.edges for c in loose[b]):
        return []
    siblings, members = list(loose[treatment]), []
    cliques: list[list[str]] = [[], *nx.enumerate_all_cliques(skeleton.subgraph(siblings))]
    for parents in sorted(map(sorted, cliques), key=lambda own: (len(own), own)):
        local = graph.copy()
        local.remove_edges_from(
            (treatment, s) if s in parents else (s, treatment) for s in siblings
        )
        if nx.is_directed_acyclic_graph(directed_part(local)):
            dag, colliders = extension(local)
            members += [] if colliders else [dag]
    return members


def extension(graph: nx.DiGraph) -> tuple[nx.DiGraph, set[str]]:
    """A DAG, by taking sinks away (Dor and Tarsi 1992), and the nodes that became new colliders.

    There are none if any DAG has none. The graph's arrows must close no cycle.
    """
    dag, rest, colliders = directed_part(graph), graph.copy(), set()

    def new_colliders(node: str) -> int:
        loose = set(rest.succ[node])
        return sum(
            not (rest.has_edge(a, b) or rest.has_edge(b, a))
            for a, b in combinations(rest.pred[node], 2)
            if a in loose or b in loose
        )

    while rest:
        sinks = [node for node in rest if set(rest.succ[node]) <= set(rest.pred[node])]
        if (sink := next(filterfalse(new_colliders, sinks), None)) is None:
            colliders.add(sink := min(sinks, key=new_colliders))
        dag.add_edges_from((other, sink) for other in rest.succ[sink])
        rest.remove_node(sink)
    return dag, colliders


def all_orientations(graph: nx.DiGraph) -> Iterator[nx.DiGraph]:
    """Every choice of directions that closes no cycle."""
    arrows = directed_part(graph)
    for edges in product(*((edge, edge[::-1]) for edge in undirected_edges(graph))):
        dag = arrows.copy()
        dag.add_edges_from(edges)
        if nx.is_directed_acyclic_graph(dag):
            yield dag


def drawn_orientations(
    known: nx.DiGraph, chances: dict[Edge, float], count: int, rng: np.random.Generator
) -> list[nx.DiGraph]:
    """`known` with further edges, each in its share of the DAGs. `chances` has both directions.

    An edge that would close a cycle with surer ones is turned round, or else left out.
    """
    dags = [known.copy() for _ in range(count)]
    # Drawn before the sorting, so that a slight change in one chance changes few DAGs.
    uniforms = {
        (a, b): (rng.permutation(count) + rng.random()) / count for a, b in chances if a < b
    }
    for a, b in sorted(uniforms, key=lambda edge: -max(chances[edge], chances[edge[::-1]])):
        draws = uniforms[a, b]
        for k in np.flatnonzero(draws < chances[a, b] + chances[b, a]):
            cause, effect = (a, b) if draws[k] < chances[a, b] else (b, a)
            if not nx.has_path(dags[k], effect, cause):
                dags[k].add_edge(cause, effect)
            elif chances[effect, cause]:
                dags[k].add_edge(effect, cause)
    return dags
