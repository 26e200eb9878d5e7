"""Match a graph's nodes to a table's columns, or to another graph's nodes.

Names go by name, and a form without any goes by position. Two kinds of label could be either: the
integers 0..d-1, and the X1..Xd that searches make up for an array. Where the two readings differ
and nothing tells which is meant, the graph is refused.
"""

import re
from collections.abc import Sequence

import networkx as nx
import pandas as pd

from ..inputs.frames import as_pandas
from ..inputs.names import quoted
from ..results.graph import Adjacency, ResultGraph, adjacency_of
from ..results.hidden_causes import latent_names, set_apart
from .graphs import bare_names, has_node_names, host_graph, node_numbers, to_graph

_MADE_UP = re.compile(r"X[1-9]\d*")


def named_like(graph: object, names: Sequence[str], *, searched: bool = False) -> ResultGraph:
    """`to_graph`, with each node that stands for a column under that column's name.

    The nodes keep their order. `searched` says that a search has just made the graph from these
    very columns, which it got as an array or with their names as text.
    """
    found, names = to_graph(graph), list(names)
    nodes, latent = found.get_node_names(), latent_names(found)
    measured = [node for node in nodes if node not in latent]
    if (numbers := node_numbers(graph)) is not None:
        numbered = {node: k for node, k in zip(nodes, numbers, strict=True) if node in measured}
        columns = _by_number(graph, numbered, names, searched)
    elif has_node_names(graph):
        columns = _by_name(graph, measured, names, bool(latent), searched)
    else:
        columns = _by_position(measured, names)
    if columns is None:
        return found
    renamed = dict(zip([*measured, *latent], [*columns, *set_apart(latent, names)], strict=True))
    return found._select(range(len(nodes)), [renamed[node] for node in nodes])


def aligned(first: object, second: object) -> tuple[Adjacency, Adjacency]:
    """Both graphs' matrices in the first one's node order, as `matched` pairs their nodes."""
    one, other = matched(first, second)
    return adjacency_of(one), adjacency_of(other)


def matched(first: object, second: object) -> tuple[ResultGraph, ResultGraph]:
    """Both graphs in the first one's node order. One without names is `named_like` the other."""
    one, other = to_graph(first), to_graph(second)
    if _naming(first) < _naming(second):
        one = named_like(first, bare_names(other))
    elif not has_node_names(second):
        other = named_like(second, bare_names(one))
    names, others = bare_names(one), bare_names(other)
    if sorted(names) != sorted(others):
        raise ValueError(
            f"Both graphs need the same unique names. One has {quoted(names)}; the other has "
            f"{quoted(others)}. Pass node_names to the search, or to to_graph."
        )
    positions = [others.index(name) for name in names]
    return one, other._select(positions, one.get_node_names())


def _naming(graph: object) -> tuple[bool, bool]:
    """How much a form says of its nodes. Numbers that are out of order were put there by a user."""
    numbers = node_numbers(graph) or []
    return has_node_names(graph), numbers != sorted(numbers)


def _by_number(
    graph: object, numbered: dict[str, int], names: list[str], searched: bool
) -> list[str] | None:
    """Integers are the columns' labels if the columns have them all, and else positions."""
    labels = [str(k) for k in numbered.values()]
    frame = None if isinstance(graph, nx.Graph) else as_pandas(graph)  # type: ignore[arg-type]
    # pandas numbers the columns of any frame that was given no labels.
    by_default = isinstance(getattr(frame, "columns", None), pd.RangeIndex)
    misplaced = any(own in names and names.index(own) != int(own) for own in labels)
    if set(labels) <= set(names) and not (misplaced and (searched or by_default)):
        return labels
    if misplaced:
        raise _ambiguous(
            list(numbered.values()), names, "Label its nodes with the columns' names as text"
        )
    if sorted(numbered.values()) == list(range(len(names))):
        return [names[k] for k in numbered.values()]
    made_up = [f"X{k + 1}" for k in numbered.values()]
    _refuse_chance_matches(made_up, names)
    return made_up


def _by_position(nodes: list[str], names: list[str]) -> list[str] | None:
    """A graph of another size, or with lags, keeps the names that an array's columns would have."""
    if nodes == _made_up(len(names)):
        return names
    _refuse_chance_matches(list(filter(_MADE_UP.fullmatch, nodes)), names)
    return None


def _by_name(
    graph: object, nodes: list[str], names: list[str], has_latent: bool, searched: bool
) -> list[str] | None:
    """None unless the nodes are X1..Xd and stand for positions."""
    made_up = _made_up(len(nodes))
    # GIN lists its columns cluster by cluster, so only their numbers give their positions.
    if (nodes != made_up and not (has_latent and set(nodes) == set(made_up))) or made_up == names:
        return None
    is_ours = isinstance(graph, ResultGraph)
    from_host = host_graph(graph) is not None and not is_ours
    if not (from_host or is_ours or searched):
        return None
    shared = [name for name in names if name in made_up]
    in_order = "Put the columns in the order that the graph's search had"
    # causal-learn's searches make these names up for any array, but ours take them from a frame.
    if len(shared) == len(nodes) and not (searched and from_host and len(nodes) == len(names)):
        if shared != made_up and (from_host or searched):
            raise _ambiguous(nodes, names, f"{in_order}, or give the search their names")
        return None
    if len(nodes) != len(names):
        return None
    if is_ours and shared and not searched:
        if any(names.index(name) != made_up.index(name) for name in shared):
            raise _ambiguous(nodes, names, "Name its nodes with to_graph(graph, node_names)")
        return None
    # A frame that is labelled 0..d-1 gets these names too, and may have been reordered since.
    labels = [str(k) for k in range(len(names))]
    if not searched and names != labels and set(names) == set(labels):
        raise _ambiguous(nodes, names, "Name its nodes with to_graph(graph, node_names)")
    return [names[made_up.index(node)] for node in nodes]


def _refuse_chance_matches(made_up: list[str], names: list[str]) -> None:
    """A name that stands for a position must not meet a real name in another position."""
    numbers = [int(name[1:]) for name in names if _MADE_UP.fullmatch(name)]
    # An array's names have gaps once a column of labels is taken out.
    from_array = len(numbers) == len(names) and numbers == sorted(numbers)
    if not from_array and any(n in names and names.index(n) != int(n[1:]) - 1 for n in made_up):
        raise ValueError(
            f"The graph has no names, and its {len(made_up)} variables cannot be matched by "
            f"position to {quoted(names)}. Name them with to_graph(graph, node_names)."
        )


def _made_up(count: int) -> list[str]:
    return [f"X{j + 1}" for j in range(count)]


def _ambiguous(nodes: Sequence[object], names: Sequence[str], advice: str) -> ValueError:
    return ValueError(
        f"The graph's nodes {quoted(nodes)} are ambiguous: as positions and as labels, they stand "
        f"for different ones of {quoted(names)}. {advice}. A 0/1 matrix always goes by position."
    )
