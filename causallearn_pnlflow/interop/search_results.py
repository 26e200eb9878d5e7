"""What causal-learn's searches return, where that is not one of its graphs or is a faulty one."""

from collections.abc import Sequence
from copy import deepcopy
from numbers import Real

import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph

from ..results.graph import ResultGraph
from ..results.hidden_causes import HiddenCause, latent_names, set_apart
from ..results.host_graph import ARROW_AND_ARROW, TAIL_AND_ARROW, first_marks
from .constraints import Mask


def unmeasured_names(result: object, graph: GeneralGraph) -> list[str]:
    """RLCD marks every name that begins with L as latent, but its first stage has the columns."""
    first_stage = getattr(result, "stage1_cg", None)
    columns = first_stage.G.get_node_names() if first_stage else []
    return [str(name).strip() for name in latent_names(graph) if name not in columns]


def with_single_edges(graph: ResultGraph) -> ResultGraph:
    """Where a pair has ``<->`` beside another edge, the ``<->`` becomes a hidden cause of both."""
    if not (doubled := np.isin(graph.graph, [TAIL_AND_ARROW, ARROW_AND_ARROW])).any():
        return graph
    graph, names = deepcopy(graph), graph.get_node_names()
    graph.graph[doubled] = first_marks(graph.graph[doubled])
    pairs = [HiddenCause((names[i], names[j]), np.nan) for i, j in np.argwhere(np.triu(doubled))]
    labels = [f"H{len(graph._hidden) + k + 1}" for k in range(len(pairs))]
    labels = set_apart(labels, [*names, *graph._hidden])
    graph._hidden = graph._hidden | dict(zip(labels, pairs, strict=True))
    return graph


def camuv_edges(parents: Sequence[set[int]], pairs: Sequence[set[int]]) -> tuple[Mask, Mask]:
    """CAM-UV's directed edges, and the pairs between which it found an unobserved path."""
    directed, confounded = np.zeros((2, len(parents), len(parents)), dtype=bool)
    places = set(range(len(parents)))
    if not all(own <= places for own in [*parents, *pairs]) or any(len(p) != 2 for p in pairs):
        raise ValueError("CAM-UV's result is each column's parents, then pairs, all as positions.")
    for effect, causes in enumerate(parents):
        directed[list(causes), effect] = True
    for i, j in pairs:
        confounded[i, j] = confounded[j, i] = True
    return directed, confounded


def refuse_what_is_no_graph(result: object) -> None:
    """Raise, saying what it is instead, for a result that holds no one graph."""
    match result:
        case (np.ndarray(ndim=2), np.ndarray(ndim=2)):
            raise TypeError(
                "Two matrices, as from granger_test_2d, are p-values and links by lag, and no one "
                "graph. For the links at lag k, pass result[1][:, 2 * k - 2 : 2 * k].T."
            )
        case (Real() | np.ndarray(size=1), Real() | np.ndarray(size=1)):
            raise TypeError(
                "Two numbers, as from the cause_or_effect of ANM or PNL, are p-values and no "
                "graph. Decide on the direction and pass a matrix, or use cafpono_pair."
            )
