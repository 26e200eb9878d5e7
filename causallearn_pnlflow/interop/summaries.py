"""Summary graphs of time series, which may have cycles and self-loops."""

import networkx as nx
import numpy as np
import pandas as pd

from ..inputs.frames import as_pandas
from ..results.graph import Adjacency
from ..results.series_graph import SeriesGraph
from .graphs import to_graph
from .lags import lagged_nodes
from .matching import aligned, matched


def is_summary(graph: object) -> bool:
    """Whether the graph is from `SeriesGraph.summary`, or has a self-loop, as no other kind can."""
    marked = isinstance(graph, nx.DiGraph) and graph.graph.get("summary", False)
    return bool(marked or _split_loops(graph)[1].any())


def are_summaries(first: object, second: object) -> bool:
    """A `SeriesGraph` stands for its summary, unless the other graph has lagged nodes too."""
    if is_summary(first) or is_summary(second):
        return True
    series, other = (first, second) if isinstance(first, SeriesGraph) else (second, first)
    if not isinstance(series, SeriesGraph):
        return False
    names = to_graph(other).get_node_names()
    return len(names) != series.num_vars and not any(lag for _, lag in lagged_nodes(names).values())


def aligned_summaries(first: object, second: object) -> tuple[Adjacency, Adjacency]:
    """As `aligned`, with self-loops on the diagonals."""
    (one, loops), (other, other_loops) = (
        _split_loops(graph.summary() if isinstance(graph, SeriesGraph) else graph)
        for graph in (first, second)
    )
    matrices = aligned(one, other)
    names, others = matched(one, other)[0].get_node_names(), matched(other, one)[0].get_node_names()
    if loops.any():
        np.fill_diagonal(matrices[0], loops)
    if other_loops.any():
        np.fill_diagonal(matrices[1], other_loops[[others.index(name) for name in names]])
    return matrices


def _split_loops(graph: object) -> tuple[object, np.ndarray]:
    """The graph without self-loops, and which of its nodes had one, in `to_graph`'s order."""
    if isinstance(graph, nx.Graph):
        rest = graph.copy()
        rest.remove_edges_from(list(nx.selfloop_edges(graph)))
        nodes = sorted(graph) if set(graph) == set(range(len(graph))) else list(graph)
        return rest, np.array([graph.has_edge(node, node) for node in nodes])
    frame = as_pandas(graph)  # type: ignore[arg-type]
    if isinstance(graph, np.ndarray | list) and np.array(graph, dtype=object).ndim == 2:
        frame = pd.DataFrame(graph)
    if not isinstance(frame, pd.DataFrame) or len(frame) != frame.shape[1]:
        return graph, np.array([])
    rows, columns = (labels.astype(str) for labels in (frame.index, frame.columns))
    named = set(rows) == set(columns)
    diagonal = (
        np.array(rows)[:, None] == np.array(columns) if named else np.eye(len(rows), dtype=bool)
    )
    loops = diagonal & frame.isin([1]).to_numpy()
    return frame.astype(object).mask(loops, 0), loops.any(axis=0)
