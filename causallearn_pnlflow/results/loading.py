"""Open a saved graph as the type that it had."""

import os

from .consensus_graph import ConsensusGraph
from .decided_graph import DecidedGraph
from .graph import ResultGraph
from .graph_file import GRAPH_FILE
from .ordered_graph import OrderedGraph
from .pair_graph import PairGraph
from .parent_graph import ParentGraph
from .series_graph import SeriesGraph

_TYPES: dict[str, type[ResultGraph]] = {
    kind.__name__: kind
    for kind in (
        ResultGraph,
        ConsensusGraph,
        DecidedGraph,
        OrderedGraph,
        PairGraph,
        ParentGraph,
        SeriesGraph,
    )
}


def load_graph(path: str | os.PathLike[str]) -> ResultGraph:
    """Open a file that a graph's ``save`` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or Path
        The file.

    Returns
    -------
    GeneralGraph
        Of the saved type, with its names, edges, evidence and settings.

    Raises
    ------
    ValueError
        If the file is damaged, was edited, or comes from a newer release.
    """
    record = GRAPH_FILE.read(path)
    if record["type"] not in _TYPES:
        raise ValueError(f"{path} holds a {record['type']}, which this release does not know.")
    return _TYPES[record["type"]]._from_record(record)
