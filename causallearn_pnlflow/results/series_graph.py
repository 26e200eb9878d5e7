"""The result of searching time series: a DAG on the columns' present and past values."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd

from ..inputs.names import abridged
from .ordered_graph import OrderedGraph

CONTEXT = ("trend", "season", "group")
_MAX_NAMES_SHOWN = 12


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
        The lengths in steps of the seasons that some column follows.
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
        graph, context = nx.DiGraph(summary=True), self.context.to_dict("index")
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

    def _tiers(self) -> np.ndarray:
        """Static columns, the present, and each step of the past."""
        varying = {column for column, lag in self.lagged_nodes.values() if lag}
        steps = [lag + (own in varying) for own, lag in map(self._place, self.get_node_names())]
        return np.where(self._latent(), super()._tiers(), steps)

    def _extent(self) -> str:
        count, lags = len(self.context), sorted({lag for _, lag in self.lagged_nodes.values()})
        span = f"0 to {lags[-1]}" if lags[-1] == len(lags) - 1 else ", ".join(map(str, lags))
        return f"{count} column{'s' * (count != 1)} (lags {span})"

    def _edge_lines(self) -> list[str]:
        """A line for each pair of columns. Those of a column's own past come last."""
        names, pairs = self.get_node_names(), dict[tuple[str, str, str], list[str]]()
        for i, j, _ in sorted(self._edges(), key=lambda e: self._lag(names[e[0]], names[e[1]])):
            ends = names[i], names[j]
            pair = self._place(ends[0])[0], self._link(i, j), self._place(ends[1])[0]
            doubt = self._doubt(*ends).replace("  ", " ")
            pairs.setdefault(pair, []).append(f"{self._lag(*ends)}{doubt}")
        place = {column: k for k, column in enumerate(self.summary())}
        return [
            f"{' '.join(pair)}  at lag{'s' * (len(pairs[pair]) > 1)} {', '.join(pairs[pair])}"
            for pair in sorted(pairs, key=lambda p: (p[0] == p[2], place[p[0]], place[p[2]]))
        ]

    def _remarks(self) -> list[str]:
        periods = " or ".join(f"{period:g}" for period in self.periods)
        season = f"a season of {periods} steps" if periods else "a season"
        labels = {"trend": "a trend", "season": season, "group": "a level in each group"}
        return [
            f"with {labels[kind]}: {abridged(columns, _MAX_NAMES_SHOWN)}"
            for kind, columns in self._followers.items()
            if columns
        ] + self._about_mechanisms()

    def _column_kinds(self) -> dict[str, str]:
        return {name: kind for name, kind in self.kinds.items() if not self._place(name)[1]}

    def _arguments(self) -> dict[str, Any]:
        own = {"nodes": self.lagged_nodes, "context": self._followers, "periods": self.periods}
        return super()._arguments() | own
