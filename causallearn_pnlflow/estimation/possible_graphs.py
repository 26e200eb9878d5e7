"""The DAGs that a graph allows, whatever its marks and probabilities."""

from collections.abc import Collection, Mapping, Sequence
from itertools import permutations
from typing import Literal, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.GraphClass import CausalGraph

from ..inputs.names import choose_names, quoted
from ..interop.graphs import to_graph
from ..interop.matching import named_like
from ..results.graph import ResultGraph
from ..results.hidden_causes import latent_names
from ..results.host_graph import ARROW, CIRCLE
from ..results.ordered_graph import OrderedGraph
from ..results.parent_graph import ParentGraph
from .backdoor import AdjustmentQuestion, add_hidden_cause
from .orientations import (
    Edge,
    all_orientations,
    class_members,
    directed_part,
    drawn_orientations,
    undirected_edges,
)
from .pag import representative
from .time_steps import TimeSteps

Basis = Literal["list", "dag", "class", "undirected", "pag", "probabilities"]

# With this many draws, a set's weight has a standard error of at most 0.025.
_N_DRAWS = 400
# All the directions of this many edges take about a second to try.
_MAX_ENUMERATED = 10


class PossibleGraphs(NamedTuple):
    """DAGs of equal weight, with a node for each hidden cause."""

    dags: list[nx.DiGraph]
    basis: Basis
    question: AdjustmentQuestion  # in which no latent node counts as measured
    learnt: bool  # whether a missing edge may only have been too weak to find
    barred: Collection[str]  # possible effects of the treatment that the DAGs do not show
    notes: list[str]


def possible_graphs(
    given: object, columns: Sequence[str], question: AdjustmentQuestion, rng: np.random.Generator
) -> PossibleGraphs:
    """The DAGs of a graph in any form, or enough of them to stand for all in this question."""
    # Matching names by position drops the evidence, so that is read from the graph as it came.
    source, graph = to_graph(given), named_like(given, columns).with_hidden()
    names = choose_names(pd.Index(graph.get_node_names()), None)
    latent = latent_names(graph)
    question = question._replace(measured=question.measured.difference(latent))
    notes = _check_nodes(source, [name for name in names if name not in latent], question)
    steps, barred = TimeSteps.of(graph, question), set[str]()
    learnt = type(source) is not ResultGraph or isinstance(given, CausalGraph | Mapping)
    basis: Basis
    # Background knowledge can leave FCI's result, which is a pair, without circles.
    from_fci = isinstance(given, tuple) and hasattr(given[0], "nodes") and not latent
    if from_fci or (graph.graph == CIRCLE).any():
        if steps:
            raise question.refusal("FCI's marks say nothing of the edges among the lags.")
        dag, barred = representative(graph, names, question)
        dags, basis = [_relevant(dag, question)], "pag"
    else:
        mixed = _mixed_graph(graph, names, isinstance(given, CausalGraph))
        if isinstance(source, OrderedGraph) and source.probabilities is not None:
            _refuse_cycle(mixed, question)
            dags, basis = _probable_dags(source, mixed, names, rng), "probabilities"
        else:
            mixed = mixed if steps else _relevant(mixed, question)
            learnt |= bool(undirected_edges(mixed))
            # This package's own undirected edges only say that a direction is in doubt.
            may_be_class = type(source) is ResultGraph and not steps
            dags, basis = _oriented(mixed, question, may_be_class, notes, rng)
    if steps:
        dags = list(map(steps.unrolled, dags))
        notes.append("The treatment is set at one step, and every step has the same edges.")
    for dag in dags:
        dag.add_nodes_from(question.given)
    return PossibleGraphs(dags, basis, question, learnt and basis != "pag", barred, notes)


def _check_nodes(
    graph: ResultGraph, nodes: Sequence[str], question: AdjustmentQuestion
) -> list[str]:
    """What has to be assumed where the nodes and the columns differ."""
    if absent := [name for name in (question.treatment, question.outcome) if name not in nodes]:
        raise ValueError(
            f"The graph has no measured node for {quoted(absent)}. Its nodes are {quoted(nodes)}."
        )
    if isinstance(graph, ParentGraph):
        raise question.refusal(
            f"it has only the edges into {graph.target}, so it cannot tell a confounder from a "
            "mediator. Pass a whole graph, or the names to adjust for."
        )
    notes = [caution] if (caution := getattr(graph, "caution", None)) else []
    if unmeasured := [name for name in nodes if name not in question.measured]:
        notes.append(f"Nodes without a column are taken as hidden: {quoted(unmeasured)}.")
    return notes + [
        f"The graph lacks {name}, which is taken to be settled before the treatment."
        for name in question.given.difference(nodes)
    ]


def _mixed_graph(graph: ResultGraph, names: Sequence[str], from_pc: bool) -> nx.DiGraph:
    """Arrows, opposite arrows for an undirected edge, and a hidden cause for each ``<->``."""
    both = (graph.graph == ARROW) & (graph.graph.T == ARROW)
    edges = (graph.to_numpy() > 0) & ~both
    # PC also writes <-> where two of its colliders disagree, and then either arrow may be true.
    if from_pc or (edges & edges.T).any():
        edges |= both
    mixed = nx.empty_graph(names, nx.DiGraph)
    mixed.add_edges_from((names[i], names[j]) for i, j in np.argwhere(edges))
    for i, j in np.argwhere(np.triu(both)):
        add_hidden_cause(mixed, names[i], names[j])
    return mixed


def _relevant(graph: nx.DiGraph, question: AdjustmentQuestion) -> nx.DiGraph:
    """Only possible ancestors of the question's nodes can confound it."""
    asked = {question.treatment, question.outcome, *question.given} & set(graph)
    kept = asked.union(*(nx.ancestors(graph, node) for node in asked))
    part = graph.copy()
    part.remove_nodes_from(set(graph) - kept)
    _refuse_cycle(part, question)
    return part


def _refuse_cycle(graph: nx.DiGraph, question: AdjustmentQuestion) -> None:
    if cycle := next(nx.simple_cycles(directed_part(graph)), None):
        raise question.refusal(
            f"it has the cycle {' --> '.join([*cycle, cycle[0]])}. Remove or turn one of its edges."
        )


def _oriented(
    mixed: nx.DiGraph,
    question: AdjustmentQuestion,
    may_be_class: bool,
    notes: list[str],
    rng: np.random.Generator,
) -> tuple[list[nx.DiGraph], Basis]:
    """Undirected edges form no new collider in an equivalence class. Elsewhere they may."""
    _refuse_cycle(mixed, question)
    if not (loose := undirected_edges(mixed)):
        return [mixed], "dag"
    if may_be_class and (members := class_members(mixed, question.treatment)):
        return members, "class"
    if len(loose) <= _MAX_ENUMERATED:
        return list(all_orientations(mixed)), "undirected"
    count = 2**_MAX_ENUMERATED
    notes.append(f"Of the ways to direct {len(loose)} edges, {count:,} were drawn at random.")
    chances = {way: 0.5 for edge in loose for way in (edge, edge[::-1])}
    return drawn_orientations(directed_part(mixed), chances, count, rng), "undirected"


def _probable_dags(
    graph: OrderedGraph, mixed: nx.DiGraph, names: Sequence[str], rng: np.random.Generator
) -> list[nx.DiGraph]:
    """The graph itself, and then draws. Hidden causes and the user's changes are taken as known."""
    own, now = graph.get_node_names(), graph.to_numpy()
    chances: dict[Edge, float] = {}
    for i, j in permutations(range(len(own)), 2):
        a, b = (graph._positions.get(own[k]) for k in (i, j))
        if a is None or b is None:
            continue
        if (now[i, j], now[j, i]) == (graph._found[a, b], graph._found[b, a]):
            chances[names[i], names[j]] = graph._known_probabilities()[a, b]
    for edge in undirected_edges(mixed):
        chances[edge] = chances[edge[::-1]] = 0.5
    known = directed_part(mixed)
    known.remove_edges_from(chances)
    draws = drawn_orientations(known, chances, _N_DRAWS - 1, rng)
    return [draws[0] if undirected_edges(mixed) else mixed, *draws]
