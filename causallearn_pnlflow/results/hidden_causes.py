"""Unmeasured common causes, and the names that they take as nodes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.NodeType import NodeType
from numpy.typing import NDArray


class HiddenCause(NamedTuple):
    """An unmeasured common cause of some columns. Its probability is NaN if none was stated."""

    children: tuple[str, ...]
    probability: float


def as_hidden_causes(
    causes: Mapping[str, tuple[Sequence[str], float | None]],
) -> dict[str, HiddenCause]:
    """In plain Python types, whether they come from a search or from a file."""
    return {
        name: HiddenCause(tuple(map(str, children)), np.nan if chance is None else float(chance))
        for name, (children, chance) in causes.items()
    }


def set_apart(names: Sequence[str], taken: Collection[str]) -> list[str]:
    """Hidden causes' names, with as many H's before them all as keep them from those taken."""
    while any(name in taken for name in names):
        names = [f"H{name}" for name in names]
    return list(names)


def latent_names(graph: GeneralGraph) -> list[str]:
    """The names of any causal-learn graph's nodes that stand for no column."""
    return [node.get_name() for node in graph.nodes if node.get_node_type() == NodeType.LATENT]


def through_latent(adjacency: NDArray[np.int64], latent: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """``[i, j]`` says that a path leads from i to j with only latent nodes between them."""
    reached = adjacency > 0
    for k in np.flatnonzero(latent):
        reached |= np.outer(reached[:, k], reached[k])
    return reached
