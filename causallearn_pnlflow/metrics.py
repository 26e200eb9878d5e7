"""How close a result is to the truth.

Graphs may be in any form that `to_graph` takes. They are matched by node name; only a form that
cannot hold names, such as a matrix or a lingam model, is matched by position.
"""

from collections.abc import Iterable
from typing import NamedTuple

import gadjid
import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score

from .inputs.names import read_order
from .interop.graphs import to_graph
from .interop.matching import aligned
from .interop.summaries import aligned_summaries, are_summaries
from .results.graph import Adjacency

__all__ = ["Comparison", "SummaryComparison", "compare", "order_divergence", "sid", "two_way_auc"]


class Comparison(NamedTuple):
    """An estimated graph against the truth. Returned by `compare`.

    Attributes
    ----------
    shd : int
        Structural Hamming distance: ``missing + extra + reversed + misoriented``.
    sid : int or None
        Structural intervention distance, or None unless both graphs are DAGs.
    missing, extra : int
        Adjacent pairs in the truth alone, and in the estimate alone.
    reversed : int
        Edges that are directed in both graphs, in opposite ways.
    misoriented : int
        Edges that are directed in one graph and undirected in the other.
    precision, recall : float
        The share of the estimate's edges, and of the truth's, that the other graph has with the
        same orientation. A share of no edges is 1.
    """

    shd: int
    sid: int | None
    missing: int
    extra: int
    reversed: int
    misoriented: int
    precision: float
    recall: float


class SummaryComparison(NamedTuple):
    """A time series' summary graph against the truth. Returned by `compare`.

    Each arrow counts by itself, so a pair that act on each other are two arrows.

    Attributes
    ----------
    shd : int
        ``missing + extra``. A reversed arrow is one of each.
    missing, extra : int
        Arrows in the truth alone, and in the estimate alone.
    precision, recall, f1 : float
        The share of the estimate's arrows, and of the truth's, that the other graph has, and the
        harmonic mean of the two. A share of no arrows is 1.
    self_loops : bool
        Whether self-loops were counted. They are if the truth has any: one that has none is taken
        to be silent on whether a column follows its own past.
    """

    shd: int
    missing: int
    extra: int
    precision: float
    recall: float
    f1: float
    self_loops: bool


def compare(truth: object, estimate: object) -> Comparison | SummaryComparison:
    """Score a graph against the truth.

    An undirected edge where the truth has a directed one is one error, as in causal-learn's SHD.
    To spare PC or GES that, pass ``dag2cpdag(truth)``. Of FCI's edges, ``o->`` counts as directed,
    and ``o-o`` and ``<->`` as undirected.

    A `SeriesGraph` is scored by its summary, unless the other graph has lagged nodes too.

    Parameters
    ----------
    truth, estimate : graph
        Graphs over the same names, in any order.

    Returns
    -------
    Comparison or SummaryComparison
        The latter for summary graphs: a `SeriesGraph`'s, or any graph with a self-loop.

    Examples
    --------
    >>> from causallearn_pnlflow import simulate
    >>> truth = simulate.graph(4).truth
    >>> compare(truth, truth).shd
    0
    """
    if are_summaries(truth, estimate):
        return _compare_arrows(*aligned_summaries(truth, estimate))
    true, found = aligned(truth, estimate)
    in_truth, in_estimate = np.triu(true | true.T) > 0, np.triu(found | found.T) > 0
    shared = in_truth & in_estimate
    forward_differs, backward_differs = true != found, (true != found).T
    errors = {
        "missing": int((in_truth & ~shared).sum()),
        "extra": int((in_estimate & ~shared).sum()),
        "reversed": int((shared & forward_differs & backward_differs).sum()),
        "misoriented": int((shared & (forward_differs ^ backward_differs)).sum()),
    }
    right = (shared & ~forward_differs & ~backward_differs).sum()
    return Comparison(
        shd=sum(errors.values()),
        sid=sid(truth, estimate) if _is_dag(true) and _is_dag(found) else None,
        precision=float(right / in_estimate.sum()) if in_estimate.any() else 1.0,
        recall=float(right / in_truth.sum()) if in_truth.any() else 1.0,
        **errors,
    )


def sid(truth: object, estimate: object) -> int:
    """Structural intervention distance between two DAGs, computed by gadjid.

    Parameters
    ----------
    truth, estimate : graph
        DAGs over the same names. An undirected edge or a cycle is an error.

    Returns
    -------
    int
        The ordered pairs (i, j) for which adjusting for the estimate's parents of i misstates
        the effect of i on j.
    """
    true, found = aligned(truth, estimate)
    _require_dag("truth", true)
    _require_dag("estimate", found)
    if len(true) < 2:
        return 0
    matrices = (np.ascontiguousarray(matrix, dtype=np.int8) for matrix in (true, found))
    return int(gadjid.sid(*matrices, edge_direction="from row to column")[1])


def order_divergence(truth: object, order: Iterable[str | int]) -> int:
    """Count the true edges that point against an order.

    Parameters
    ----------
    truth : graph
        A DAG.
    order : list of str or int
        Every node once, causes first, as names or as positions in `truth`.

    Returns
    -------
    int
    """
    truth = to_graph(truth)
    true = truth.to_numpy()
    _require_dag("truth", true)
    positions = read_order(order, truth.get_node_names())
    return int(np.tril(true[np.ix_(positions, positions)]).sum())


def two_way_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The mean of the ROC AUCs for detecting x --> y and for detecting y --> x.

    Parameters
    ----------
    labels : array-like
        1 where x causes y, -1 where y causes x, and 0 where neither does. 1 and -1 must occur.
    scores : array-like
        Finite, and larger for x --> y, like `PairGraph.score`.

    Returns
    -------
    float
        Between 0 and 1; chance is 0.5.
    """
    labels, scores = np.asarray(labels), np.asarray(scores, dtype=float)
    if not {-1, 1} <= set(labels.tolist()) <= {-1, 0, 1}:
        raise ValueError("labels must be 1, -1 or 0, and must include both 1 and -1.")
    return float(roc_auc_score(labels == 1, scores) + roc_auc_score(labels == -1, -scores)) / 2


def _compare_arrows(true: Adjacency, found: Adjacency) -> SummaryComparison:
    if not (self_loops := bool(true.diagonal().any())):
        np.fill_diagonal(found, 0)
    right, missing, extra = (int(own.sum()) for own in (true & found, true > found, found > true))

    def share(errors: float) -> float:
        return right / (right + errors) if errors else 1.0

    shares = share(extra), share(missing), share((missing + extra) / 2)
    return SummaryComparison(missing + extra, missing, extra, *shares, self_loops)


def _is_dag(adjacency: Adjacency) -> bool:
    return bool(nx.is_directed_acyclic_graph(nx.DiGraph(adjacency)))


def _require_dag(role: str, adjacency: Adjacency) -> None:
    if not _is_dag(adjacency):
        raise ValueError(
            f"The {role} must be a DAG, but has undirected edges or a cycle. "
            "compare() takes any graph."
        )
