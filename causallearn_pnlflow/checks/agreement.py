"""Where graphs agree with each other and with knowledge. All have the same nodes, in one order."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..interop.constraints import Constraints
from ..results.graph import ResultGraph


def marks_by_pair(graphs: Mapping[str, ResultGraph]) -> pd.DataFrame:
    """A row for each pair that some graph joins, which is written the way most arrows point."""
    nodes = next(iter(graphs.values())).get_node_names()
    joined = np.sum([graph.graph != 0 for graph in graphs.values()], axis=0)
    arrows = np.sum([_arrows(graph) for graph in graphs.values()], axis=0)
    pairs = [
        (j, i) if arrows[j, i] > arrows[i, j] else (i, j) for i, j in np.argwhere(np.triu(joined))
    ]
    pairs.sort(key=lambda pair: (-joined[pair], -arrows[pair]))
    marks = [[own._link(*p) if own.graph[p] else "" for own in graphs.values()] for p in pairs]
    ends = [[nodes[pair[k]] for pair in pairs] for k in (0, 1)]
    return pd.DataFrame(
        marks, pd.MultiIndex.from_arrays(ends, names=["source", "target"]), list(graphs)
    )


def distances(graphs: Mapping[str, ResultGraph]) -> pd.DataFrame:
    """The pairs that each two graphs join or direct differently."""
    adjacencies = np.array([graph.to_numpy() for graph in graphs.values()])
    differs = adjacencies[:, None] != adjacencies
    counts = (differs | differs.swapaxes(2, 3)).sum((2, 3)) // 2
    return pd.DataFrame(counts, list(graphs), list(graphs))


def shared_edges(one: ResultGraph, other: ResultGraph) -> float:
    """The F1 of one graph's edges against the other's. Both end marks must match."""
    same = (one.graph == other.graph) & (one.graph != 0)
    total = np.count_nonzero(one.graph) + np.count_nonzero(other.graph)
    return float(2 * (same & same.T).sum() / total) if total else 1.0


def against_knowledge(graph: ResultGraph, constraints: Constraints) -> int:
    """The arrows that are forbidden, or that point against a chain of tiers and required edges."""
    return int((_arrows(graph) & (constraints.forbidden | constraints.precedes.T)).sum())


def _arrows(graph: ResultGraph) -> np.ndarray:
    adjacency = graph.to_numpy()
    return adjacency > adjacency.T
