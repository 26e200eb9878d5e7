"""What any graph claims of a table's columns, whatever its marks."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import product
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.GraphClass import CausalGraph

from ..estimation.backdoor import add_hidden_cause
from ..estimation.orientations import Edge, directed_part, extension, undirected_edges
from ..inputs.names import choose_names, quoted
from ..interop.graphs import to_graph
from ..interop.lags import lagged_nodes
from ..interop.matching import named_like
from ..mechanisms.parent_sets import ParentSet
from ..results.decided_graph import DecidedGraph
from ..results.graph import ResultGraph
from ..results.hidden_causes import latent_names
from ..results.host_graph import ARROW, CIRCLE, TAIL
from ..results.parent_graph import ParentGraph
from ..results.series_graph import SeriesGraph
from .separation import blanket

PAST = "(the earlier past)"
# How alike a node's name and a spare column's must be for one to be the other, misspelt.
_MISSPELT = 0.8


class Claims(NamedTuple):
    """A graph, read against some columns. Every other node of `dag` and `possible` is hidden."""

    columns: tuple[str, ...]  # the measured nodes
    dag: nx.DiGraph  # one DAG that stands for the graph
    possible: nx.DiGraph  # that DAG, with the opposite arrow too wherever the other way matters
    marks: dict[Edge, str]  # each edge between columns, as "-->" or "o-o", in the DAG's direction
    notes: list[str]

    def parent_sets(self, names: Sequence[str]) -> list[ParentSet]:
        """A DAG on some of the columns, by position. It stands in for the nodes that it lacks.

        A hidden node makes its children depend on each other, so the earlier become parents of the
        later. The result implies no independence that the graph does not.
        """
        places = {name: j for j, name in enumerate(names)}
        order = nx.lexicographical_topological_sort(self.dag, lambda node: places.get(node, -1))
        earlier, parents = set[str](), dict[str, set[str]]()
        for node in order:
            earlier.add(node)
            if node in places:
                parents[node] = blanket(self.dag, node, earlier, places)
        return [
            ParentSet(j, tuple(sorted(places[parent] for parent in parents.get(name, ()))))
            for name, j in places.items()
        ]


def read_claims(given: object, columns: Sequence[str]) -> Claims:
    """From a graph in any form. One without names of its own takes the columns' by position."""
    source, graph = to_graph(given), named_like(given, columns).with_hidden()
    if isinstance(source, ParentGraph):
        raise ValueError(
            f"This graph has only the edges into {source.target}, so its missing edges claim "
            "nothing. Pass a whole graph."
        )
    names = choose_names(pd.Index(graph.get_node_names()), None)
    latent = latent_names(graph)
    notes = _check_nodes([name for name in names if name not in latent], columns)
    measured = tuple(name for name in columns if name in names and name not in latent)

    marks = graph.graph  # [i, j] is the mark at i
    both = (marks == ARROW) & (marks.T == ARROW)
    arrows = (marks != 0) & (marks != ARROW) & ~((marks == CIRCLE) & (marks.T == TAIL))
    # Sorted, so that the order of the nodes does not choose the DAG.
    mixed = nx.empty_graph(sorted(names), nx.DiGraph)
    mixed.add_edges_from(sorted((names[i], names[j]) for i, j in np.argwhere(arrows)))
    confounded = [(names[i], names[j]) for i, j in np.argwhere(np.triu(both))]
    # PC writes <-> where two of its colliders disagree, and then either arrow may be true.
    unsure = confounded if isinstance(given, CausalGraph) else []
    loops = [own for own in nx.strongly_connected_components(directed_part(mixed)) if len(own) > 1]
    for loop in loops:
        unsure = [*unsure, *mixed.subgraph(loop).edges]
        notes.append(f"The arrows among {quoted(sorted(loop))} form a cycle, so none is trusted.")
    mixed.add_edges_from(way for edge in sorted(unsure) for way in (edge, edge[::-1]))

    # This package's own undirected edges only say that a direction is in doubt.
    dag, possible = _oriented(mixed, graph, may_be_class=type(source) is ResultGraph)
    possible.add_edges_from(way for edge in unsure for way in (edge, edge[::-1]))
    for loop in loops:
        # Feedback carries whatever acts on one member to all the others (Forre and Mooij 2017).
        causes = loop.union(*(mixed.pred[node] for node in loop))
        possible.add_edges_from((a, b) for a, b in product(causes, loop) if a != b)
    for first, second in confounded:
        add_hidden_cause(possible, first, second)
        if not (dag.has_edge(first, second) or dag.has_edge(second, first)):
            add_hidden_cause(dag, first, second)
    for own in (dag, possible):
        own.add_edges_from(_context(source, measured))

    links = {}
    for i, j in np.argwhere(np.triu(marks != 0)).tolist():
        points_back = marks[i, j] == ARROW and not both[i, j]
        turned = points_back or (marks[i, j] == marks[j, i] and dag.has_edge(names[j], names[i]))
        a, b = (j, i) if turned else (i, j)
        if names[a] in measured and names[b] in measured:
            links[names[a], names[b]] = graph._link(a, b)
    return Claims(measured, dag, possible, links, notes)


def _check_nodes(nodes: Sequence[str], columns: Sequence[str]) -> list[str]:
    """What has to be assumed where the nodes and the columns differ."""
    absent = [name for name in nodes if name not in columns]
    spare = {name.casefold(): name for name in columns if name not in nodes}
    if lags := [name for name, (_, lag) in lagged_nodes(nodes).items() if lag and name in absent]:
        raise ValueError(
            f"The data lack the graph's lags: {quoted(lags)}. Pass the table that with_lags makes."
        )
    for name in absent:
        if alike := get_close_matches(name.casefold(), spare, 1, _MISSPELT):
            raise ValueError(
                f"The graph has {name!r} and the data have {spare[alike[0]]!r}. Give them one "
                "name, or drop that column if the node is not measured."
            )
    if len(nodes) - len(absent) < 2:
        raise ValueError(
            f"At least two of the graph's nodes need a column. The nodes are {quoted(nodes)}, and "
            f"the columns are {quoted(columns)}. to_graph(graph, node_names) names the nodes."
        )
    notes = [f"Nodes without a column are taken as hidden: {quoted(absent)}."] * bool(absent)
    return notes + [f"Columns without a node are left out: {quoted(spare.values())}."] * bool(spare)


def _oriented(
    mixed: nx.DiGraph, graph: ResultGraph, *, may_be_class: bool
) -> tuple[nx.DiGraph, nx.DiGraph]:
    """A DAG, and the same with both directions of the edges that no equivalence class covers.

    The DAGs of a class imply the same independences, so one speaks for all.
    """
    dag, doubtful = extension(mixed)
    loose = nx.Graph(undirected_edges(mixed))
    if isinstance(graph, DecidedGraph):
        likeliest = directed_part(mixed)
        for a, b in loose.edges:
            forward = graph._entry(graph._dag.astype(float), a, b) > 0
            likeliest.add_edge(*((a, b) if forward else (b, a)))
        dag = likeliest if nx.is_directed_acyclic_graph(likeliest) else dag
    # In a class, a --> b --- c would have been oriented unless a and c are adjacent.
    skeleton, possible = mixed.to_undirected(), dag.copy()
    into_loose = ((a, b) for a, b in directed_part(mixed).edges if b in loose)
    doubtful |= {b for a, b in into_loose if not set(loose[b]) <= set(skeleton[a])}
    for part in nx.connected_components(loose):
        if part & doubtful or not may_be_class:
            possible.add_edges_from(loose.subgraph(part).to_directed().edges)
    return dag, possible


def _context(graph: ResultGraph, columns: Sequence[str]) -> list[Edge]:
    """Edges from the causes that a graph allows for, but draws no node of."""
    places = lagged_nodes(columns) | getattr(graph, "lagged_nodes", {})
    past, children = [name for name in columns if places[name][1]], dict[str, list[str]]()
    if past:
        # A lagged graph gives only the edges into the present.
        children[PAST] = [*past, *(graph.settings.get("static") or ())]
    if isinstance(graph, SeriesGraph):
        for kind, follows in graph.context.items():
            if follows.any():
                children[f"(the {kind})"] = [*children.get(PAST, ()), *follows.index[follows]]
    elif "lags" in graph.settings:
        raise ValueError(
            "This graph has lost the series' trend, seasons and groups, which would pass for "
            "missing edges. Pass cafpono_series's own result."
        )
    if experiments := graph.settings.get("environments"):
        children["(the environment)"] = [*experiments["targets"], *experiments["shifts"]]
    return [(cause, child) for cause, own in children.items() for child in own if child in columns]
