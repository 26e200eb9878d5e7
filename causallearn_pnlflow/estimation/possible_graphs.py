"""The DAGs that a graph allows, whatever its marks and probabilities."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np

from ..inputs.names import quoted
from ..results.graph import ResultGraph
from .backdoor import Question

Basis = Literal["list", "dag", "class", "undirected", "pag", "probabilities"]


class PossibleGraphs(NamedTuple):
    """DAGs of equal weight, with a node for each hidden cause."""

    dags: list[nx.DiGraph]
    basis: Basis
    learnt: bool = False  # whether a missing edge may only have been too weak to find
    barred: Collection[str] = ()  # possible effects of the treatment that the DAGs do not show
    notes: Sequence[str] = ()


def possible_graphs(
    graph: ResultGraph, question: Question, rng: np.random.Generator
) -> PossibleGraphs:
    """The graph's DAGs, or enough of them to stand for all in this question."""
    dag = graph.with_hidden().to_networkx()
    if absent := [name for name in question[:2] if name not in dag]:
        raise ValueError(f"The graph lacks {quoted(absent)}. Its nodes are {quoted(dag)}.")
    if not nx.is_directed_acyclic_graph(dag):
        raise question.refusal("it has undirected edges or a cycle.")
    dag.add_nodes_from(question.given)
    return PossibleGraphs([dag], "dag")
