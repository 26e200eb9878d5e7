"""causal-learn's GeneralGraph, with the methods that are faulty there put right."""

from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.Node import Node
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

TAIL, ARROW, CIRCLE = (end.value for end in (Endpoint.TAIL, Endpoint.ARROW, Endpoint.CIRCLE))
# The host has two more marks, for the ends of an edge that has a <-> beside it.
TAIL_AND_ARROW, ARROW_AND_ARROW = Endpoint.TAIL_AND_ARROW.value, Endpoint.ARROW_AND_ARROW.value


def first_marks(marks: NDArray[np.int64]) -> NDArray[np.int64]:
    """The end marks without any ``<->`` that lies beside another edge."""
    return np.select([marks == TAIL_AND_ARROW, marks == ARROW_AND_ARROW], [TAIL, ARROW], marks)


class HostGraph(GeneralGraph):
    """Every answer is read from the current end marks, so that no edit can leave it stale.

    ``graph[i, j]`` is the mark at i's end of its edge with j.
    """

    graph: NDArray[np.int64]
    num_vars: int

    @property
    def dpath(self) -> NDArray[np.int64]:
        """``[j, i]`` is 1 if i is j or an ancestor of j."""
        directed = np.ascontiguousarray(self._directed())
        return np.isfinite(shortest_path(directed, unweighted=True)).T.astype(int)

    @dpath.setter
    def dpath(self, table: NDArray[np.int64]) -> None:
        """The host keeps its own table up to date, wrongly for some orders of edits."""

    def adjust_dpath(self, i: int, j: int) -> None:
        """Nothing to do."""

    def reconstitute_dpath(self, edges: list[Edge]) -> None:
        """Nothing to do."""

    def add_node(self, node: Node) -> bool:
        """Add an isolated node, unless the graph has it. Says whether it was added."""
        if node in self.node_map:
            return False
        self.graph, self.num_vars = np.pad(self.graph, (0, 1)), self.num_vars + 1
        self.set_nodes([*self.nodes, node])
        return True

    def set_nodes(self, nodes: list[Node]) -> None:
        """Replace the nodes, by position."""
        super().set_nodes(list(nodes))
        self.node_map = {node: j for j, node in enumerate(nodes)}

    def remove_nodes(self, nodes: list[Node]) -> None:
        """Remove some nodes, which may be the graph's own list."""
        super().remove_nodes(list(nodes))

    def remove_attribute(self, key: object) -> None:
        """Remove an attribute."""
        del self.attributes[key]

    def is_ancestor_of(self, node1: Node, node2: Node) -> bool:
        """Whether node1 is node2, or has a directed path to it."""
        return bool(self._ancestors([self.node_map[node2]])[self.node_map[node1]])

    def exists_trek(self, node1: Node, node2: Node) -> bool:
        """Whether the nodes share an ancestor."""
        first, second = (self._ancestors([self.node_map[node]]) for node in (node1, node2))
        return bool((first & second).any())

    def exists_directed_cycle(self) -> bool:
        """Whether a directed path leads from some node back to it."""
        return not nx.is_directed_acyclic_graph(nx.DiGraph(self._directed()))

    def get_directed_edge(self, node1: Node, node2: Node) -> Edge | None:
        """The edge node1 --> node2, if there is one."""
        return self.get_edge(node1, node2) if self.is_directed_from_to(node1, node2) else None

    def is_def_noncollider(self, node1: Node, node2: Node, node3: Node) -> bool:
        """Whether node2 is no collider between the others, however doubtful marks are resolved."""
        i, j, k = (self.node_map[node] for node in (node1, node2, node3))
        marks = self.graph[j, [i, k]]
        open_ends = (marks != ARROW).all() and not self.graph[i, k]
        return bool(marks.all() and (self._directed()[j, [i, k]].any() or open_ends))

    def is_dconnected_to(self, node1: Node, node2: Node, z: list[Node]) -> bool:
        """Whether some path is open given z. Only two arrowheads make a collider."""
        start, end, *given = (self.node_map[node] for node in (node1, node2, *z))
        opening = self._ancestors(given)
        frontier = [(start, j) for j in np.flatnonzero(self.graph[start]).tolist()]
        seen = set(frontier)
        while frontier and start != end:
            i, j = frontier.pop()
            if j == end:
                return True
            for k in np.flatnonzero(self.graph[j]).tolist():
                collider = self.graph[j, i] == self.graph[j, k] == ARROW
                if k != i and (j, k) not in seen and (opening[j] if collider else j not in given):
                    seen.add((j, k))
                    frontier.append((j, k))
        return start == end

    def get_sepset(self, node1: Node, node2: Node) -> list[Node] | None:
        """A minimal set that separates two nodes, or None if there is none."""
        if self.is_adjacent_to(node1, node2):
            return None
        for z in self._separators(node1, node2):
            if self.is_dseparated_from(node1, node2, z):
                for node in list(z):
                    fewer = [other for other in z if other != node]
                    z = fewer if self.is_dseparated_from(node1, node2, fewer) else z
                return z
        return None

    def _separators(self, node1: Node, node2: Node) -> Iterator[list[Node]]:
        """Candidate separating sets: the two nodes' ancestors, and then their anterior set.

        The anterior set adds the nodes that reach them along edges with no arrowhead pointing back.
        If any set separates the two nodes, this one does (Richardson and Spirtes 2002).
        """
        ends = [self.node_map[node] for node in (node1, node2)]
        anterior = self._reach((self.graph != 0) & (self.graph != ARROW), ends)
        for inside in (self._ancestors(ends), anterior):
            yield [self.nodes[j] for j in np.flatnonzero(inside) if j not in ends]

    def _directed(self) -> NDArray[np.bool_]:
        marks = first_marks(self.graph)
        directed: NDArray[np.bool_] = (marks == TAIL) & (marks.T == ARROW)
        return directed

    def _ancestors(self, columns: Sequence[int]) -> NDArray[np.bool_]:
        return self._reach(self._directed(), columns)

    def _reach(self, links: NDArray[np.bool_], columns: Sequence[int]) -> NDArray[np.bool_]:
        """The columns, and all from which links lead to them."""
        reached = np.isin(np.arange(self.num_vars), columns)
        while (fresh := links[:, reached].any(1) & ~reached).any():
            reached |= fresh
        return reached
