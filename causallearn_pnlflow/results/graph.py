"""The base of every result: a GeneralGraph that converts to arrays, frames and networkx."""

import os
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from itertools import compress
from typing import Any, Self

import networkx as nx
import numpy as np
import pandas as pd
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.graph.Node import Node
from causallearn.graph.NodeType import NodeType
from numpy.typing import ArrayLike, NDArray

from ..inputs.table import Table
from .display import as_html
from .dot import dot_source
from .graph_file import EVIDENCE_FIELDS, GRAPH_FILE
from .hidden_causes import HiddenCause, as_hidden_causes, latent_names, set_apart, through_latent
from .host_graph import ARROW, CIRCLE, TAIL, HostGraph, first_marks

Adjacency = NDArray[np.int64]

_MAX_EDGES_SHOWN = 30
_CONTEXT = ("settings", "kinds", "rows_used")


def adjacency_of(graph: GeneralGraph) -> Adjacency:
    """0/1 matrix of any causal-learn graph; both entries are set where an edge has no direction.

    An edge points from i to j when j's end is an arrowhead and i's end is not.
    """
    arrow_at_row = first_marks(graph.graph) == ARROW
    return ((graph.graph != 0) & ~(arrow_at_row & ~arrow_at_row.T)).astype(np.int64)


class ResultGraph(HostGraph):
    """A causal-learn graph with conversions.

    The conversions read the current edges, so they follow causal-learn's mutators. Evidence
    describes the search that built the graph, and does not change.

    Parameters
    ----------
    names : sequence of str
        Unique node names.
    adjacency : ndarray of shape (d, d)
        ``[i, j]`` is set when i causes j; both entries are set for an undirected edge.
    hidden_causes : sequence of HiddenCause
        Unmeasured common causes of the nodes. They are no nodes themselves.

    Attributes
    ----------
    settings : dict
        The options of the call that built the graph.
    kinds : dict of str to str
        How the search took each column: binary, nominal, ordinal or continuous.
    rows_used : dict of str to int
        For each node, the rows that are complete in it and its parents. Like `kinds`, it is empty
        for a graph that no search of a table built, or that release 0.1.0 saved.
    """

    _evidence_fields: tuple[str, ...] = ()
    # Pickles from release 0.1.0 lack these. They are replaced, and never changed in place.
    kinds: dict[str, str] = {}  # noqa: RUF012
    rows_used: dict[str, int] = {}  # noqa: RUF012
    _hidden: dict[str, HiddenCause] = {}  # noqa: RUF012

    def __init__(
        self, names: Sequence[str], adjacency: ArrayLike, hidden_causes: Sequence[HiddenCause] = ()
    ) -> None:
        labels = set_apart([f"H{k + 1}" for k in range(len(hidden_causes))], names)
        self._hidden = as_hidden_causes(dict(zip(labels, hidden_causes, strict=True)))
        self._names, self._found = tuple(names), np.array(adjacency, dtype=bool)
        self._positions = {name: j for j, name in enumerate(names)}
        self.settings: dict[str, Any] = {}
        self.kinds, self.rows_used = {}, {}
        directed = self._found & ~self._found.T
        self._set_edges(names, np.where(self._found, TAIL, np.where(directed.T, ARROW, 0)))

    @property
    def hidden_causes(self) -> pd.DataFrame:
        """A row for each hidden common cause: ``children``, a tuple of names, and ``probability``.

        The index has their names as nodes. A cause is listed while it has two children in the
        graph. Another library's latent node has a probability of NaN, and its children include
        those that it reaches through other latent nodes.
        """
        causes = self._named_causes()
        frame = pd.DataFrame(list(causes.values()), list(causes), list(HiddenCause._fields))
        return frame.astype({"probability": float})

    def with_hidden(self) -> Self:
        """The graph with a node for each hidden cause, of causal-learn's ``NodeType.LATENT``.

        Returns
        -------
        ResultGraph
            A copy, with the same evidence. The hidden causes are roots, and come last. They are
            called H1, H2 and so on, or HH1, HH2 if a column has one of those names.
        """
        graph, present = deepcopy(self), self.get_node_names()
        graph._hidden = self._named_causes()
        for name, cause in graph._hidden.items():
            if name not in present:
                node = GraphNode(name)
                node.set_node_type(NodeType.LATENT)
                graph.add_node(node)
                children = [present.index(child) for child in cause.children]
                graph.graph[-1, children], graph.graph[children, -1] = TAIL, ARROW
        return graph

    def remove_node(self, node: Node) -> None:
        """Remove a node and its edges. A hidden cause's node takes the cause with it."""
        super().remove_node(node)
        self._hidden = {name: own for name, own in self._hidden.items() if name != node.get_name()}

    def to_numpy(self) -> Adjacency:
        """The adjacency matrix.

        Returns
        -------
        ndarray of shape (d, d)
            ``[i, j]`` is 1 when i causes j. An undirected edge sets both entries.
        """
        return adjacency_of(self)

    def to_frame(self) -> pd.DataFrame:
        """The edges as a table.

        Returns
        -------
        DataFrame
            A row per edge: ``source``, ``target``, ``directed``, then the evidence for it. In a
            graph with hidden causes, ``confounded`` says whether one has both ends as children.
            `with_hidden` gives their own edges rows too.
        """
        names, causes = self.get_node_names(), self._named_causes()
        rows = [
            (names[i], names[j], directed, *self._facts(names[i], names[j], causes).values())
            for i, j, directed in self._edges()
        ]
        fields = [*self._evidence_fields, *["confounded"] * bool(causes)]
        return pd.DataFrame(rows, columns=["source", "target", "directed", *fields])

    def to_networkx(self) -> nx.DiGraph:
        """The graph for networkx, and for tools that accept it, such as DoWhy.

        Returns
        -------
        networkx.DiGraph
            Nodes are names, and edges carry the columns of `to_frame`. An undirected edge is
            two opposite edges with ``directed=False``. A latent node has ``observed="no"``, as in
            DoWhy. Hidden causes are left out, unless `with_hidden` has made them nodes.
        """
        names, adjacency = self.get_node_names(), self.to_numpy()
        graph, causes = nx.DiGraph(), self._named_causes()
        graph.add_nodes_from(names)
        graph.add_nodes_from(latent_names(self), observed="no")
        for i, j in np.argwhere(adjacency):
            facts = self._facts(names[i], names[j], causes)
            graph.add_edge(names[i], names[j], directed=not adjacency[j, i], **facts)
        return graph

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language, with names as they are and every end mark.

        Returns
        -------
        str
            Hidden causes are dashed nodes.
        """
        graph = self.with_hidden()
        return dot_source(graph.get_node_names(), graph.graph, graph._latent())

    def subgraph(self, nodes: list[Node]) -> "ResultGraph":
        """The edges among some nodes, and their hidden causes, without other evidence.

        Parameters
        ----------
        nodes : list of Node
            In the order that the new graph is to have.

        Returns
        -------
        ResultGraph
        """
        kept = [self.node_map[node] for node in dict.fromkeys(nodes)]
        return self._select(kept, [self.nodes[j].get_name() for j in kept])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph, its evidence and its settings as JSON, for `load_graph`.

        Parameters
        ----------
        path : str or Path
            An existing file is replaced, atomically.
        """
        names = self.get_node_names()
        edges = [
            [names[i], names[j], *(Endpoint(self.graph[end]).name for end in ((i, j), (j, i)))]
            for i, j in np.argwhere(np.triu(self.graph)).tolist()
        ]
        kind = next(c.__name__ for c in type(self).__mro__ if c.__name__ in EVIDENCE_FIELDS)
        arguments = self._arguments()
        evidence = {field: arguments[name] for field, name in EVIDENCE_FIELDS[kind].items()}
        record: dict[str, object] = {"type": kind, "nodes": names, "edges": edges}
        record |= {"latent": latent_names(self), "hidden_causes": self._hidden}
        GRAPH_FILE.write(path, record | self._context() | {"evidence": evidence})

    def _describe(self, table: Table) -> None:
        """Record what the search saw of a table whose columns are the nodes."""
        self.kinds = {name: kind.name for name, kind in zip(table.names, table.kinds, strict=True)}
        self.rows_used = {
            name: int(table.complete_rows([j, *np.flatnonzero(self._found[:, j])]).sum())
            for j, name in enumerate(table.names)
        }

    def _named_causes(self) -> dict[str, HiddenCause]:
        """The hidden causes of the current columns, whether or not they are nodes."""
        names, latent = self.get_node_names(), self._latent()
        columns = list(compress(names, ~latent))
        causes = dict(zip(set_apart([*self._hidden], columns), self._hidden.values(), strict=True))
        reached = through_latent(self.to_numpy(), latent)
        for k in np.flatnonzero(latent):
            chance = causes[names[k]].probability if names[k] in causes else np.nan
            causes[names[k]] = HiddenCause(tuple(compress(names, reached[k])), chance)
        return {
            name: cause._replace(children=children)
            for name, cause in causes.items()
            if len(children := tuple(filter(columns.__contains__, cause.children))) > 1
        }

    def _latent(self) -> NDArray[np.bool_]:
        return np.array([node.get_node_type() == NodeType.LATENT for node in self.nodes], bool)

    def _select(self, positions: Sequence[int], names: Sequence[str]) -> "ResultGraph":
        """Some nodes under new names, with their edges and hidden causes but no evidence."""
        own, marks = self.get_node_names(), self.graph[np.ix_(positions, positions)]
        renamed = dict(zip((own[j] for j in positions), names, strict=True))
        latent = list(compress(names, self._latent()[list(positions)]))
        graph, causes = ResultGraph._with_marks(names, marks, latent), self._named_causes()
        unseen = [name for name in causes if name not in renamed]
        labels = renamed | dict(zip(unseen, set_apart(unseen, names), strict=True))
        graph._hidden = {
            labels[name]: HiddenCause(tuple(renamed[c] for c in children if c in renamed), chance)
            for name, (children, chance) in causes.items()
        }
        return graph

    def _context(self) -> dict[str, Any]:
        """Copies of what a graph passes on to those derived from it, and to its file."""
        return {name: dict(getattr(self, name)) for name in _CONTEXT}

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Self:
        parameters = EVIDENCE_FIELDS[record["type"]]
        graph = cls(**{parameters[field]: value for field, value in record["evidence"].items()})
        graph.__dict__.update({name: record[name] for name in _CONTEXT})
        graph._hidden = as_hidden_causes(record["hidden_causes"])
        # The edges may have been changed since the search.
        names = record["nodes"]
        marks = np.zeros((len(names), len(names)), dtype=int)
        for first, second, *ends in record["edges"]:
            i, j = names.index(first), names.index(second)
            marks[i, j], marks[j, i] = (Endpoint[end].value for end in ends)
        graph._set_edges(names, marks, record["latent"])
        return graph

    @staticmethod
    def _with_marks(
        names: Sequence[str], marks: NDArray[np.int64], latent: Collection[str] = ()
    ) -> "ResultGraph":
        """A graph without evidence, from causal-learn's matrix of end marks."""
        graph = ResultGraph(names, np.zeros_like(marks))
        graph._set_edges(names, marks, latent)
        graph._found = graph.to_numpy() > 0
        return graph

    def _arguments(self) -> dict[str, Any]:
        """What the constructor needs to rebuild the graph as the search left it."""
        return {"names": self._names, "adjacency": self._found.astype(int)}

    def _set_edges(
        self, names: Sequence[str], marks: NDArray[np.int64], latent: Collection[str] = ()
    ) -> None:
        GeneralGraph.__init__(self, list(map(GraphNode, names)))
        self.graph = marks
        for node in self.nodes:
            if node.get_name() in latent:
                node.set_node_type(NodeType.LATENT)

    def _entry(self, matrix: NDArray[np.float64] | None, source: str, target: str) -> float:
        """An entry of a matrix over the search's nodes. Nodes added since have none."""
        if matrix is not None and {source, target} <= self._positions.keys():
            return float(matrix[self._positions[source], self._positions[target]])
        return np.nan

    def __repr__(self) -> str:
        edges, count = self._edge_lines(), len(self._edges())
        header = f"{type(self).__name__}: {self._extent()}, {count} edge" + "s" * (count != 1)
        if (more := len(edges) - _MAX_EDGES_SHOWN) > 0:
            edges[_MAX_EDGES_SHOWN:] = [f"... and {more} more; see to_frame()"]
        return "\n  ".join([header, *edges, *self._notes()])

    def _extent(self) -> str:
        return f"{self.num_vars} nodes"

    def _edge_lines(self) -> list[str]:
        names = self.get_node_names()
        return [
            f"{names[i]} {self._link(i, j)} {names[j]}{self._doubt(names[i], names[j])}"
            for i, j, _ in self._edges()
        ]

    def _link(self, i: int, j: int) -> str:
        marks = self.graph[[i, j], [j, i]]
        left, right = first_marks(marks)
        link = {ARROW: "<", CIRCLE: "o"}.get(left, "-") + "-"
        link += {ARROW: ">", CIRCLE: "o"}.get(right, "-")
        return link if left == marks[0] else f"{link} and <->"

    def _repr_html_(self) -> str:
        """A notebook shows the picture and the table."""
        return as_html(self)

    def _notes(self) -> list[str]:
        return [*self._about_hidden(), *self._remarks(), *self._about_columns()]

    def _about_hidden(self) -> list[str]:
        return [
            f"hidden cause {name} of: {', '.join(children)}"
            + ("" if np.isnan(chance) else f"  (probability {chance:.2f})")
            for name, (children, chance) in self._named_causes().items()
        ]

    def _about_columns(self) -> list[str]:
        lines = [
            f"{kind}: {', '.join(names)}"
            for kind in ("binary", "nominal", "ordinal")
            if (names := [name for name, own in self._column_kinds().items() if own == kind])
        ]
        if self.settings.get("missing") == "drop" and (counts := self.rows_used.values()):
            span = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
            lines.append(f"rows used: {span}")
        return lines

    def _column_kinds(self) -> dict[str, str]:
        return self.kinds

    def _edges(self) -> list[tuple[int, int, bool]]:
        adjacency = self.to_numpy()
        return [
            (i, j, not adjacency[j, i])
            for i, j in np.argwhere(adjacency).tolist()
            if i < j or not adjacency[j, i]
        ]

    def _facts(
        self, source: str, target: str, causes: Mapping[str, HiddenCause]
    ) -> dict[str, float | bool]:
        """An edge's evidence by field. That of a hidden cause's edge is the cause's probability."""
        facts = dict(zip(self._evidence_fields, self._evidence(source, target), strict=True))
        if source in causes:
            chance = causes[source].probability
            facts = {field: chance if field == "probability" else np.nan for field in facts}
        shared = any({source, target} <= set(cause.children) for cause in causes.values())
        return facts | ({"confounded": shared} if causes else {})

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return ()

    def _doubt(self, source: str, target: str) -> str:
        """What follows an edge in `repr`."""
        return ""

    def _remarks(self) -> list[str]:
        return []
