"""The base of every result: a GeneralGraph that converts to arrays, frames and networkx."""

import os
from collections.abc import Collection, Mapping, Sequence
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
from .dot import BackslashedName, dot_source
from .graph_file import EVIDENCE_FIELDS, GRAPH_FILE
from .hidden_causes import HiddenCause, as_hidden_causes, hidden_names
from .host_graph import ARROW, CIRCLE, TAIL, HostGraph

Adjacency = NDArray[np.int64]

_MAX_EDGES_SHOWN = 30
_CONTEXT = ("settings", "kinds", "rows_used")


def adjacency_of(graph: GeneralGraph) -> Adjacency:
    """0/1 matrix of any causal-learn graph; both entries are set where an edge has no direction.

    An edge points from i to j when j's end is an arrowhead and i's end is not.
    """
    arrow_at_row = graph.graph == ARROW
    return ((graph.graph != 0) & ~(arrow_at_row & ~arrow_at_row.T)).astype(np.int64)


def latent_names(graph: GeneralGraph) -> list[str]:
    """The names of any causal-learn graph's nodes that stand for no column."""
    return [node.get_name() for node in graph.nodes if node.get_node_type() == NodeType.LATENT]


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
    _hidden: tuple[HiddenCause, ...] = ()

    def __init__(
        self, names: Sequence[str], adjacency: ArrayLike, hidden_causes: Sequence[HiddenCause] = ()
    ) -> None:
        self._hidden = as_hidden_causes(hidden_causes)
        self._names, self._found = tuple(names), np.array(adjacency, dtype=bool)
        self._positions = {name: j for j, name in enumerate(names)}
        self.settings: dict[str, Any] = {}
        self.kinds, self.rows_used = {}, {}
        directed = self._found & ~self._found.T
        self._set_edges(names, np.where(self._found, TAIL, np.where(directed.T, ARROW, 0)))

    @property
    def hidden_causes(self) -> pd.DataFrame:
        """A row for each hidden common cause: ``children``, a tuple of names, and ``probability``.

        The index has the names that `with_hidden` gives them. A cause is listed while at least two
        of its children are in the graph.
        """
        causes = self._named_causes()
        frame = pd.DataFrame(list(causes.values()), list(causes), list(HiddenCause._fields))
        return frame.astype({"probability": float})

    def with_hidden(self) -> "ResultGraph":
        """The graph with a node for each hidden cause, of causal-learn's ``NodeType.LATENT``.

        Returns
        -------
        ResultGraph
            A new graph, without evidence. The hidden causes are roots, and come last. They are
            called H1, H2 and so on, or HH1, HH2 if the graph has one of those names.
        """
        causes = self._named_causes()
        names, marks = [*self.get_node_names(), *causes], np.pad(self.graph, (0, len(causes)))
        for i, cause in enumerate(causes.values(), self.num_vars):
            children = [names.index(child) for child in cause.children]
            marks[i, children], marks[children, i] = TAIL, ARROW
        graph = ResultGraph._with_marks(names, marks, [*latent_names(self), *causes])
        graph.__dict__.update(self._context())
        return graph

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
            A row per edge: ``source``, ``target``, ``directed``, then the evidence for it.
        """
        names = self.get_node_names()
        rows = [
            (names[i], names[j], directed, *self._evidence(names[i], names[j]))
            for i, j, directed in self._edges()
        ]
        return pd.DataFrame(rows, columns=["source", "target", "directed", *self._evidence_fields])

    def to_networkx(self) -> nx.DiGraph:
        """The graph for networkx, and for tools that accept it, such as DoWhy.

        Returns
        -------
        networkx.DiGraph
            Nodes are names, and edges carry the columns of `to_frame`. An undirected edge is
            two opposite edges with ``directed=False``.
        """
        names, adjacency = self.get_node_names(), self.to_numpy()
        graph = nx.DiGraph()
        graph.add_nodes_from(names)
        for i, j in np.argwhere(adjacency):
            evidence = zip(self._evidence_fields, self._evidence(names[i], names[j]), strict=True)
            graph.add_edge(names[i], names[j], directed=not adjacency[j, i], **dict(evidence))
        return graph

    def to_dot(self) -> str:
        """The graph in Graphviz's DOT language, with names as they are and every end mark.

        Returns
        -------
        str
        """
        return dot_source(self.get_node_names(), self.graph)

    def subgraph(self, nodes: list[Node]) -> "ResultGraph":
        """The edges among some nodes, without their evidence.

        Parameters
        ----------
        nodes : list of Node
            In the order that the new graph is to have.

        Returns
        -------
        ResultGraph
        """
        kept = [self.node_map[node] for node in dict.fromkeys(nodes)]
        names = [self.nodes[j].get_name() for j in kept]
        return ResultGraph._with_marks(names, self.graph[np.ix_(kept, kept)])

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
        """The hidden causes of the current nodes."""
        present = self.get_node_names()
        return {
            name: cause._replace(children=children)
            for name, cause in zip(
                hidden_names(len(self._hidden), present), self._hidden, strict=True
            )
            if len(children := tuple(filter(present.__contains__, cause.children))) > 1
        }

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
        texts = (BackslashedName(name) if "\\" in str(name) else name for name in names)
        GeneralGraph.__init__(self, list(map(GraphNode, texts)))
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
        names = self.get_node_names()
        edges = [
            f"{names[i]} {self._link(i, j)} {names[j]}{self._doubt(names[i], names[j])}"
            for i, j, _ in self._edges()
        ]
        header = f"{type(self).__name__}: {len(names)} nodes, {len(edges)} edge"
        header += "" if len(edges) == 1 else "s"
        if (hidden := len(edges) - _MAX_EDGES_SHOWN) > 0:
            edges[_MAX_EDGES_SHOWN:] = [f"... and {hidden} more; see to_frame()"]
        return "\n  ".join([header, *edges, *self._remarks(), *self._about_columns()])

    def _link(self, i: int, j: int) -> str:
        left = {ARROW: "<", CIRCLE: "o"}.get(self.graph[i, j], "-")
        return left + "-" + {ARROW: ">", CIRCLE: "o"}.get(self.graph[j, i], "-")

    def _repr_html_(self) -> str:
        """A notebook shows the picture and the table."""
        # The pictures import the results, so this import waits for the call.
        from ..plots.notebook import graph_html

        return graph_html(self, [*self._remarks(), *self._about_columns()])

    def _about_columns(self) -> list[str]:
        lines = [
            f"{kind}: {', '.join(names)}"
            for kind in ("binary", "nominal", "ordinal")
            if (names := [name for name, own in self.kinds.items() if own == kind])
        ]
        if self.settings.get("missing") == "drop" and (counts := self.rows_used.values()):
            span = " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
            lines.append(f"rows used: {span}")
        return lines

    def _edges(self) -> list[tuple[int, int, bool]]:
        adjacency = self.to_numpy()
        return [
            (i, j, not adjacency[j, i])
            for i, j in np.argwhere(adjacency).tolist()
            if i < j or not adjacency[j, i]
        ]

    def _evidence(self, source: str, target: str) -> tuple[float, ...]:
        return ()

    def _doubt(self, source: str, target: str) -> str:
        """What follows an edge in `repr`."""
        return ""

    def _remarks(self) -> list[str]:
        return []
