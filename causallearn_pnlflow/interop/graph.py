"""The base of every result: a GeneralGraph that converts to arrays, frames and networkx."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

Adjacency = NDArray[np.int64]

_TAIL, _ARROW = Endpoint.TAIL.value, Endpoint.ARROW.value
_MAX_EDGES_SHOWN = 30


def adjacency_of(graph: GeneralGraph) -> Adjacency:
    """0/1 matrix of any causal-learn graph; both entries are set where an edge has no direction.

    An edge points from i to j when j's end is an arrowhead and i's end is not.
    """
    arrow_at_row = graph.graph == _ARROW
    return ((graph.graph != 0) & ~(arrow_at_row & ~arrow_at_row.T)).astype(np.int64)


class ResultGraph(GeneralGraph):
    """A causal-learn graph with conversions.

    The conversions read the current edges, so they follow causal-learn's mutators. Evidence
    describes the search that built the graph, and does not change.

    Parameters
    ----------
    names : sequence of str
        Unique node names.
    adjacency : ndarray of shape (d, d)
        ``[i, j]`` is set when i causes j; both entries are set for an undirected edge.
    """

    _evidence_fields: tuple[str, ...] = ()

    def __init__(self, names: Sequence[str], adjacency: NDArray[np.generic]) -> None:
        super().__init__([GraphNode(name) for name in names])
        linked = adjacency.astype(bool)
        directed = linked & ~linked.T
        self.graph = np.where(linked, _TAIL, np.where(directed.T, _ARROW, 0))
        # The host's incremental update of this table misses ancestors in some insertion orders.
        reachable = np.isfinite(shortest_path(np.ascontiguousarray(directed), unweighted=True))
        self.dpath = reachable.T.astype(int)

    def to_numpy(self) -> Adjacency:
        """The adjacency matrix.

        Returns
        -------
        ndarray of shape (d, d)
            ``[i, j]`` is 1 when i causes j. An undirected edge sets both entries.
        """
        return adjacency_of(self)

    def to_frame(self) -> pd.DataFrame:
        """The edges as a table.

        Returns
        -------
        DataFrame
            A row per edge: ``source``, ``target``, ``directed``, then the evidence for it.
        """
        names = self.get_node_names()
        rows = [
            (names[i], names[j], directed, *self._evidence(names[i], names[j]))
            for i, j, directed in self._edges()
        ]
        return pd.DataFrame(rows, columns=["source", "target", "directed", *self._evidence_fields])

    def to_networkx(self) -> nx.DiGraph:
        """The graph for networkx, and for tools that accept it, such as DoWhy.

        Returns
        -------
        networkx.DiGraph
            Nodes are names, and edges carry the columns of `to_frame`. An undirected edge is
            two opposite edges with ``directed=False``.
        """
        names, adjacency = self.get_node_names(), self.to_numpy()
        graph = nx.DiGraph()
        graph.add_nodes_from(names)
        for i, j in np.argwhere(adjacency):
            evidence = zip(self._evidence_fields, self._evidence(names[i], names[j]), strict=True)
            graph.add_edge(names[i], names[j], directed=not adjacency[j, i], **dict(evidence))
        return graph

    def __repr__(self) -> str:
        names = self.get_node_names()
        edges = [
            f"{names[i]} {'-->' if directed else '---'} {names[j]}"
            for i, j, directed in self._edges()
        ]
        header = f"{type(self).__name__}: {len(names)} nodes, {len(edges)} edge"
        header += "" if len(edges) == 1 else "s"
        if (hidden := len(edges) - _MAX_EDGES_SHOWN) > 0:
            edges[_MAX_EDGES_SHOWN:] = [f"... and {hidden} more; see to_frame()"]
        return "\n  ".join([header, *edges, *self._remarks()])

    def _edges(self) -> list[tuple[int, int, bool]]:
        adjacency = self.to_numpy()
        return [
            (i, j, not adjacency[j, i])
            for i, j in np.argwhere(adjacency).tolist()
            if i < j or not adjacency[j, i]
        ]

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return ()

    def _remarks(self) -> list[str]:
        return []
