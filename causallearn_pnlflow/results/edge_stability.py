"""What resampling found: each edge's frequency, and the graph that most resamples agree on."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .consensus_graph import ConsensusGraph
from .display import as_html

_MAX_ROWS_SHOWN = 30


@dataclass(frozen=True, eq=False, repr=False)
class EdgeStability:
    """The graphs of many subsamples. Built by `edge_stability`.

    Attributes
    ----------
    names : tuple of str
        The nodes, in column order.
    adjacencies : ndarray of shape (resamples, d, d)
        The graph of each resample that succeeded, as ``to_numpy`` gives it.
    failures : tuple of str
        The error of each that did not. Frequencies leave those out.
    settings : dict
        ``n_resamples``, the ``n_rows`` of each, and ``random_state``.
    """

    names: tuple[str, ...]
    adjacencies: NDArray[np.bool_]
    failures: tuple[str, ...]
    settings: Mapping[str, int]

    @property
    def n_failed(self) -> int:
        """The number of resamples on which the search raised an error."""
        return len(self.failures)

    @property
    def frequencies(self) -> pd.DataFrame:
        """The share of resamples with a directed edge from each row's node to each column's."""
        return self._shares(self.adjacencies & ~self.adjacencies.swapaxes(1, 2))

    @property
    def undirected_frequencies(self) -> pd.DataFrame:
        """The share of resamples that join two nodes without a direction."""
        return self._shares(self.adjacencies & self.adjacencies.swapaxes(1, 2))

    def to_frame(self) -> pd.DataFrame:
        """Every pair of nodes that some resample joined, the most stable first.

        Returns
        -------
        DataFrame
            ``source`` and ``target`` give the commoner direction, and ``frequency`` its share of
            the resamples. ``reversed`` and ``undirected`` are the other shares, and ``adjacent``
            is the sum of all three.
        """
        directed = self.frequencies.to_numpy()
        undirected = self.undirected_frequencies.to_numpy()
        adjacent = (self.adjacencies | self.adjacencies.swapaxes(1, 2)).mean(axis=0)
        rows = []
        for i, j in np.argwhere(np.triu(adjacent, 1)):
            if directed[j, i] > directed[i, j]:
                i, j = j, i
            shares = directed[i, j], directed[j, i], undirected[i, j], adjacent[i, j]
            rows.append((self.names[i], self.names[j], *shares))
        columns = ["source", "target", "frequency", "reversed", "undirected", "adjacent"]
        return pd.DataFrame(rows, columns=columns).sort_values(
            ["frequency", "adjacent", "source", "target"],
            ascending=[False, False, True, True],
            ignore_index=True,
        )

    def consensus(self, threshold: float = 0.5) -> ConsensusGraph:
        """The graph of the edges whose frequency is at least the threshold.

        Edges enter from the most frequent down, and one that would close a cycle is left out. An
        edge is undirected only if the search itself left it so that often, as PC and GES can.

        Parameters
        ----------
        threshold : float
            Above 0, and at most 1.

        Returns
        -------
        ConsensusGraph
            A ``GeneralGraph`` whose edges carry their frequencies.
        """
        if not isinstance(threshold, Real) or not 0 < threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {threshold!r}.")
        kept = np.full((len(self.names),) * 2, np.nan)
        dag = nx.empty_graph(len(self.names), nx.DiGraph)
        for edge in self.to_frame().itertuples():
            i, j = self.names.index(edge.source), self.names.index(edge.target)
            if edge.undirected >= threshold and edge.undirected > edge.frequency:
                kept[i, j] = kept[j, i] = edge.undirected
            elif edge.frequency >= threshold and not nx.has_path(dag, j, i):
                dag.add_edge(i, j)
                kept[i, j] = edge.frequency
        graph = ConsensusGraph(self.names, kept)
        graph.settings = {**self.settings, "n_failed": self.n_failed, "threshold": float(threshold)}
        return graph

    def __repr__(self) -> str:
        table = self.to_frame()
        header = (
            f"EdgeStability: {len(self.adjacencies)} resamples, and {self.n_failed} that failed"
        )
        body = table[:_MAX_ROWS_SHOWN].to_string(index=False, float_format="{:.2f}".format)
        lines = [header, body if len(table) else "no edges"]
        if (hidden := len(table) - _MAX_ROWS_SHOWN) > 0:
            lines.append(f"... and {hidden} more; see to_frame()")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """A notebook shows the heat map and the table."""
        return as_html(self)

    def _shares(self, found: NDArray[np.bool_]) -> pd.DataFrame:
        return pd.DataFrame(found.mean(axis=0), list(self.names), list(self.names))
