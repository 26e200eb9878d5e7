"""Other libraries' graphs, as result graphs."""

from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.NodeType import NodeType

from ..inputs.frames import as_pandas
from ..inputs.names import choose_names, quoted
from ..results.graph import ResultGraph
from ..results.host_graph import ARROW
from .constraints import Mask
from .lingam_models import lingam_class, lingam_marks
from .search_results import (
    camuv_edges,
    refuse_what_is_no_graph,
    unmeasured_names,
    with_single_edges,
)

_FORMS = (
    "a causal-learn graph or search result, a networkx graph, a square frame, a 0/1 matrix or a "
    "fitted lingam model"
)
# Its result is a bare array, which nothing tells from another.
_ABOUT_GRANGER = "granger_lasso's weights are by lag, with an effect in each row, and no graph."


def to_graph(graph: object, node_names: Iterable[str] | None = None) -> ResultGraph:
    """Convert any library's graph to a causal-learn graph with this package's conversions.

    Parameters
    ----------
    graph : object
        A causal-learn graph, or what one of its searches returns, whose end marks and latent nodes
        are kept. A ``<->`` beside another edge of the same pair becomes a hidden cause of both.
        A networkx graph, in which ``observed="no"`` marks a latent node.
        A 0/1 matrix or a labelled square frame, in which a row causes a column
        and an undirected edge sets both entries. Or a fitted lingam model, whose hidden common
        causes become ``<->``, and whose unordered pairs become ``o-o``.
    node_names : list of str, optional
        Names for the nodes, by position. The default is the graph's own, or X1..Xd.

    Returns
    -------
    ResultGraph
        The same object, if it is one already and keeps its names.

    Raises
    ------
    TypeError
        For a result that is no one graph, such as p-values or a matrix for each group, and for a
        model of an unknown class.

    Examples
    --------
    >>> to_graph([[0, 1], [0, 0]], ["rain", "flood"])
    ResultGraph: 2 nodes, 1 edge
      rain --> flood
    """
    found = with_single_edges(_converted(graph))
    own = bare_names(found)
    if (names := choose_names(pd.Index(own), node_names)) == own:
        return found
    if set(names) == set(own) and has_node_names(graph):
        raise ValueError(
            f"The graph already has these names, in another order: {quoted(own)}. node_names goes "
            "by position, so leave it out."
        )
    return found._select(range(len(names)), names)


def bare_names(graph: ResultGraph) -> tuple[str, ...]:
    """A graph that an earlier release stored may have spaces around its names."""
    return choose_names(pd.Index(graph.get_node_names()), None)


def has_node_names(graph: object) -> bool:
    """Whether the form names its nodes, with anything but the integers 0..d-1."""
    if _labels(graph) is None:
        return host_graph(graph) is not None
    return node_numbers(graph) is None


def node_numbers(graph: object) -> list[int] | None:
    """Each node's label, in `to_graph`'s order, if the labels are the integers 0..d-1."""
    if (labels := _labels(graph)) is None or set(labels) != set(range(len(labels))):
        return None
    return list(map(int, sorted(labels) if isinstance(graph, nx.Graph) else labels))


def _labels(graph: object) -> list[Any] | None:
    if isinstance(graph, nx.Graph):
        return list(graph)
    frame = as_pandas(graph)  # type: ignore[arg-type]
    return list(frame.columns) if isinstance(frame, pd.DataFrame) else None


def host_graph(result: object) -> GeneralGraph | None:
    """Each of causal-learn's searches wraps its graph in its own way."""
    match result:
        case GeneralGraph():
            return result
        case {"G": GeneralGraph() as graph} | (GeneralGraph() as graph, *_):
            return graph
        case object(G=GeneralGraph() as graph):
            return graph
    return None


def _converted(graph: object) -> ResultGraph:
    if isinstance(host := host_graph(graph), ResultGraph):
        return host
    if host:
        names = choose_names(pd.Index(map(str, host.get_node_names())), None)
        latent = unmeasured_names(graph, host)
        return ResultGraph._with_marks(names, host.graph.astype(int), latent)
    if isinstance(graph, nx.Graph):
        nodes = list(graph) if has_node_names(graph) else sorted(graph)
        edges = nx.to_numpy_array(graph, nodes, weight=None) > 0
        found = _from_matrix(edges, pd.Index(nodes, tupleize_cols=False))
        for node, own in zip(nodes, found.nodes, strict=True):
            if graph.nodes[node].get("observed") == "no":
                own.set_node_type(NodeType.LATENT)
        return found
    if lingam_class(graph) or hasattr(graph, "adjacency_matrix_"):
        return ResultGraph._with_marks(*lingam_marks(graph))
    refuse_what_is_no_graph(graph)
    match graph:
        case (np.ndarray() as matrix, dict()):  # bic_exact_search
            return _from_matrix(matrix)
        case ([set(), *_] as parents, list() as pairs):
            return _with_confounding(*camuv_edges(parents, pairs))  # type: ignore[arg-type]
    if isinstance(frame := as_pandas(graph), pd.DataFrame):  # type: ignore[arg-type]
        return _from_frame(frame)
    if not isinstance(graph, np.ndarray | list | tuple):
        raise TypeError(f"Expected {_FORMS}, not {type(graph).__name__}.")
    return _from_matrix(np.array(graph, dtype=object))


def _with_confounding(directed: Mask, confounded: Mask) -> ResultGraph:
    graph = _from_matrix(directed)
    marks = np.where(confounded, ARROW, graph.graph)
    return ResultGraph._with_marks(graph.get_node_names(), marks)


def _from_frame(frame: pd.DataFrame) -> ResultGraph:
    rows, columns = (list(map(str, labels)) for labels in (frame.index, frame.columns))
    if sorted(rows) == sorted(columns):
        frame = frame.iloc[[rows.index(name) for name in columns]]
    elif not frame.index.equals(pd.RangeIndex(len(columns))):
        raise ValueError(
            f"A graph's frame needs the same names on its rows and columns, not {quoted(rows)} and "
            f"{quoted(columns)}. Read such a file with read_csv(..., index_col=0)."
        )
    return _from_matrix(frame.to_numpy(), frame.columns)


def _from_matrix(matrix: np.ndarray, labels: pd.Index | None = None) -> ResultGraph:
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1]:
        raise ValueError(
            f"A graph's matrix must be square, not of shape {matrix.shape}. {_ABOUT_GRANGER}"
        )
    if not (binary := pd.DataFrame(matrix).isin([0, 1]).to_numpy()).all():
        raise ValueError(
            f"A graph's matrix holds 0 and 1, not {matrix[~binary].tolist()[0]!r}. For weights "
            "pass matrix != 0; for lingam or causal-learn pass the model or graph itself. "
            f"{_ABOUT_GRANGER}"
        )
    names = choose_names(pd.RangeIndex(len(matrix)) if labels is None else labels, None)
    if len(loops := np.flatnonzero(matrix.diagonal())):
        raise ValueError(f"A node cannot cause itself: {quoted(names[j] for j in loops)}.")
    return ResultGraph(names, matrix.astype(bool))
