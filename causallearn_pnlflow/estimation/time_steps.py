"""A lagged graph gives the edges into the present. Each earlier step has the same edges."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import networkx as nx

from ..inputs.names import quoted
from ..interop.lags import lagged_nodes
from ..results.graph import ResultGraph
from ..results.series_graph import SeriesGraph
from .backdoor import AdjustmentQuestion

_PAST = "(the earlier past)"


class TimeSteps(NamedTuple):
    """Each node's column and lag, and the columns that follow each kind of context."""

    places: Mapping[str, tuple[str, int]]
    followers: Mapping[str, Collection[str]]

    @classmethod
    def of(cls, graph: ResultGraph, question: AdjustmentQuestion) -> Self | None:
        """None unless the graph has lags, and no column causes any of them."""
        names = [name.strip() for name in graph.get_node_names()]
        places = lagged_nodes([*sorted(question.measured), *names])
        places |= getattr(graph, "lagged_nodes", {})
        past = [j for j, name in enumerate(names) if places[name][1]]
        if not past or graph.to_numpy()[~graph._latent()][:, past].any():
            return None
        if question.treatment in (graph.settings.get("static") or ()):
            raise question.refusal(
                f"{question.treatment} is static, so it has acted at every earlier step too. Use "
                "fit_model, or pass the names to adjust for."
            )
        if not isinstance(graph, SeriesGraph):
            if "lags" in graph.settings:
                raise question.refusal(
                    "it has lost the series' trend, seasons and groups. Pass cafpono_series's own "
                    "result, whose doubts then widen the interval."
                )
            return cls(places, {})
        if lacking := [names[j] for j in past if names[j] not in question.measured]:
            raise ValueError(
                f"The data lack the graph's lags: {quoted(lacking)}. Pass the table that with_lags "
                "makes."
            )
        context = graph.context
        return cls(places, {f"({kind})": set(context.index[context[kind]]) for kind in context})

    def unrolled(self, dag: nx.DiGraph) -> nx.DiGraph:
        """With the edges into each step that the graph reaches, and a hidden cause before."""
        names = {place: name for name, place in self.places.items()}
        places = {node: self.places.get(node, (node, 0)) for node in dag}
        depth, whole = max(lag for _, lag in places.values()), dag.copy()
        lagged = {column for column, lag in places.values() if lag}

        def earlier(node: str, steps: int) -> str:
            column, lag = places[node][0], places[node][1] + steps
            name = names.get((column, lag), f"{column}_lag{lag}") if steps else node
            places[name] = column, lag
            return name

        for steps in range(1, depth + 1):
            whole.add_edges_from((earlier(a, steps), earlier(b, steps)) for a, b in dag.edges)
        for node, (column, lag) in places.items():
            # A column without lags may be the same at every step, or persist in any other way.
            if lag > depth or column not in lagged:
                whole.add_edge(_PAST, node)
            whole.add_edges_from((k, node) for k, own in self.followers.items() if column in own)
        return whole
