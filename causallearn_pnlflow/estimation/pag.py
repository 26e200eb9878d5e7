"""FCI's marks, by the generalised adjustment criterion (Perkovic et al. 2018).

Each path that may be causal must start with a visible edge: one whose ends cannot share a hidden
cause. A set that holds no possible effect of the treatment is then valid in all the graphs that the
marks allow if it is valid in one.
"""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from ..results.graph import ResultGraph
from ..results.host_graph import ARROW, CIRCLE, TAIL
from .backdoor import AdjustmentQuestion, add_hidden_cause


def representative(
    graph: ResultGraph, names: Sequence[str], question: AdjustmentQuestion
) -> tuple[nx.DiGraph, set[str]]:
    """One graph that the marks allow, and the treatment's possible effects."""
    marks = graph.graph  # [i, j] is the mark at i
    x, y = names.index(question.treatment), names.index(question.outcome)
    onward = nx.DiGraph((marks != 0) & (marks != ARROW))
    effects, dag = nx.descendants(onward, x), nx.empty_graph(names, nx.DiGraph)

    def edge(i: int, j: int) -> str:
        return f"{names[i]} {graph._link(i, j)} {names[j]}"

    for i, j in np.argwhere((marks == TAIL) & (marks.T != ARROW)):
        if nx.has_path(onward, i, x) or nx.has_path(onward, i, y):
            raise question.refusal(
                f"in a graph with FCI's marks, {edge(i, j)} says that the rows were selected by "
                "an effect of these columns."
            )
    if y not in effects:
        return dag, set()
    beyond = nx.restricted_view(onward, [x], [])
    for first in onward[x]:
        if nx.has_path(beyond, first, y) and not _is_visible(marks, x, first):
            raise question.refusal(
                f"the edge {edge(x, first)} may carry the effect, but FCI's marks allow a hidden "
                "common cause of its ends. If you know that there is none, pass a DAG or the "
                "names to adjust for."
            )
    place = _visiting_order(nx.Graph((marks == CIRCLE) & (marks.T == CIRCLE)), x)
    for i, j in np.argwhere(marks).tolist():
        if marks[i, j] == marks[j, i] == ARROW:
            add_hidden_cause(dag, names[min(i, j)], names[max(i, j)])
        elif marks[j, i] == ARROW or (marks[i, j] != ARROW and place[i] < place[j]):
            dag.add_edge(names[i], names[j])
    return dag, {names[j] for j in effects}


def _is_visible(marks: np.ndarray, source: int, target: int) -> bool:
    """Whether a node that is not adjacent to the target points into the source (Zhang 2008).

    It may do so through a chain of ``<->`` among the target's parents.
    """
    parents = (marks[:, target] == TAIL) & (marks[target] == ARROW)
    if not parents[source]:
        return False
    chains = nx.Graph((marks == ARROW) & (marks.T == ARROW) & np.outer(parents, parents))
    apart = (marks[target] == 0) & (np.arange(len(marks)) != target)
    return bool((marks[list(nx.node_connected_component(chains, source))] == ARROW)[:, apart].any())


def _visiting_order(graph: nx.Graph, first: int) -> dict[int, int]:
    """Maximum cardinality search. Edges that follow it form no unshielded collider."""
    place = {first: 0}
    while rest := [node for node in graph if node not in place]:
        place[max(rest, key=lambda node: len(place.keys() & graph[node]))] = len(place)
    return place
