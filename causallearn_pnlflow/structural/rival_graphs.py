"""The graphs that edges' probabilities leave possible. Every matrix has the shape (d, d)."""

from collections.abc import Iterable

import networkx as nx
import numpy as np

from ..inputs.table import Floats

# Of the edges that a graph lacks, so many for each column are tried, the likeliest first.
_ADDITIONS_PER_COLUMN = 2


def drawn_dags(dag: np.ndarray, chances: Floats, count: int) -> list[np.ndarray]:
    """Each pair is joined each way in its share of the graphs, unless that closes a cycle.

    A pair stays as it is in `dag` for the chances that are too small to fill one graph.
    """
    rng, states = np.random.default_rng(0), _states(chances)
    own = np.where(dag, 0, np.where(dag.T, 1, 2))
    edges: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for i, j in _surest_first(chances + dag):
        shares = np.where(states[:, i, j] * count < 1, 0, states[:, i, j])
        shares[own[i, j]] += 1 - shares.sum()
        drawn = np.searchsorted(shares.cumsum()[:2], (rng.permutation(count) + 0.5) / count)
        for k in np.flatnonzero(drawn < 2):
            edges[k].append((j, i) if drawn[k] else (i, j))
    return [_acyclic(own, chances) for own in edges]


def rare_dags(dag: np.ndarray, chances: Floats, count: int) -> list[tuple[np.ndarray, float]]:
    """A graph for each chance that `drawn_dags` leaves out, and that chance."""
    states = _states(chances)
    forward, _, absent = (states > 0) & (states * count < 1)
    arrows = [(i, j) if dag[i, j] else (j, i) for i, j in _surest_first(dag * (1 + chances))]
    additions = sorted(np.argwhere(forward & ~dag & ~dag.T).tolist(), key=lambda e: -chances[*e])
    changes = [(j, i) for i, j in arrows if forward[j, i]]
    changes += [(i, j) for i, j in additions[: _ADDITIONS_PER_COLUMN * len(dag)]]
    found = [
        (_acyclic([(i, j), *(own for own in arrows if own != (j, i))], chances), chances[i, j])
        for i, j in changes
    ]
    for i, j in np.argwhere(dag & absent):
        found.append((without := dag.copy(), states[2, i, j]))
        without[i, j] = False
    return [(own, float(chance)) for own, chance in found]


def _states(chances: Floats) -> Floats:
    """The chances that each pair is joined forwards, backwards and not at all: shape (3, d, d)."""
    return np.array([chances, chances.T, (1 - chances - chances.T).round(12).clip(min=0)])


def _surest_first(weights: Floats) -> list[tuple[int, int]]:
    surest = np.triu(np.maximum(weights, weights.T))
    return sorted(((i, j) for i, j in np.argwhere(surest).tolist()), key=lambda e: -surest[e])


def _acyclic(edges: Iterable[tuple[int, int]], chances: Floats) -> np.ndarray:
    """An edge that would close a cycle with earlier ones turns round if it may, or is left out."""
    dag = nx.empty_graph(len(chances), nx.DiGraph)
    for cause, effect in edges:
        if not nx.has_path(dag, effect, cause):
            dag.add_edge(cause, effect)
        elif chances[effect, cause]:
            dag.add_edge(effect, cause)
    return nx.to_numpy_array(dag) > 0
