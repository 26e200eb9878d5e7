"""The result of searching time series: a DAG on the columns' present and past values."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from .ordered_graph import OrderedGraph

CONTEXT = ("trend", "season", "group")


class SeriesGraph(OrderedGraph):
    """Which columns act on which, and after how many steps. Built by `cafpono_series`.

    It is an `OrderedGraph` on nodes that are named as by `with_lags`. Every arrow ends in the
    present, and stands for the same arrow at every time.

    Attributes
    ----------
    lagged_nodes : dict of str to (str, int)
        Each node's column and lag.
    context : DataFrame of bool
        A row for each column. ``trend``, ``season`` and ``group`` say whether it follows a slow
        change, a season, or a level of its own in each group. These are parents, but no nodes.
    periods : tuple of float
        The lengths in steps of the seasons that a column could follow.
    """

    def __init__(
        self,
        nodes: Mapping[str, tuple[str, int]],
        context: Mapping[str, Sequence[str]],
        periods: Sequence[float],
        **evidence: Any,  # noqa: ANN401
    ) -> None:
        super().__init__(**evidence)
        # The name `nodes` is causal-learn's.
        self.lagged_nodes = {name: (nodes[name][0], int(nodes[name][1])) for name in self._names}
        self._followers = {kind: list(context[kind]) for kind in CONTEXT}
        self.periods = tuple(map(float, periods))

    @classmethod
    def _from_search(
        cls,
        graph: OrderedGraph,
        nodes: Mapping[str, tuple[str, int]],
        context: pd.DataFrame,
        periods: Sequence[float],
    ) -> Self:
        """A search's graph on `nodes` alone, with its evidence, settings and hidden causes."""
        followers = {kind: context.index[context[kind].astype(bool)].tolist() for kind in CONTEXT}
        series = cls(nodes, followers, periods, **graph._arguments())
        series.__dict__.update(graph._context(), _hidden=graph._hidden)
        return series

    @property
    def context(self) -> pd.DataFrame:
        """For each column, whether it follows the trend, a season and its group."""
        columns = pd.Index([column for column, _ in self.lagged_nodes.values()]).unique()
        return pd.DataFrame(
            {kind: columns.isin(self._followers[kind]) for kind in CONTEXT}, columns
        )

    def summary(self) -> nx.DiGraph:
        """The graph on the columns, with an arrow where one acts on another at any lag.

        Returns
        -------
        networkx.DiGraph
            It can have cycles, and a self-loop where a column follows its own past. An edge has
            ``lags``, a sorted list in which 0 is the same step, and ``probability``, the largest
            among those lags' arrows. That is a lower bound on the chance that any of them is
            true. Nodes carry their row of `context`.
        """
        graph, context = nx.DiGraph(), self.context.to_dict("index")
        for name in self.get_node_names():
            column = self._place(name)[0]
            graph.add_node(column, **context.get(column, {}))
        for source, target, facts in self.to_networkx().edges(data=True):
            ends = self._place(source)[0], self._place(target)[0]
            known = graph.get_edge_data(*ends, {"lags": [], "probability": np.nan})
            lags = sorted({*known["lags"], self._lag(source, target)})
            chance = float(np.fmax(known["probability"], facts["probability"]))
            graph.add_edge(*ends, lags=lags, probability=chance)
        return graph

    def to_frame(self, near_misses: bool = False) -> pd.DataFrame:
        """The edges as a table.

        Parameters
        ----------
        near_misses : bool
            Append the absent edges whose probability is at least 0.1.

        Returns
        -------
        DataFrame
            As for an `OrderedGraph`, with ``lag``: the steps from the source to the target.
        """
        edges = super().to_frame(near_misses)
        lags = list(map(self._lag, edges["source"], edges["target"]))
        edges.insert(2, "lag", np.array(lags, dtype=int))
        return edges

    def _place(self, name: str) -> tuple[str, int]:
        """A node that was added since the search, such as a hidden cause, is in the present."""
        return self.lagged_nodes.get(name, (name, 0))

    def _lag(self, source: str, target: str) -> int:
        return self._place(source)[1] - self._place(target)[1]

    def _known_roots(self) -> np.ndarray:
        past = [self._place(name)[1] > 0 for name in self.get_node_names()]
        return np.logical_or(super()._known_roots(), past)

    def _arguments(self) -> dict[str, Any]:
        own = {"nodes": self.lagged_nodes, "context": self._followers, "periods": self.periods}
        return super()._arguments() | own
