"""A DAG's layers, each ordered so that few edges cross (Sugiyama et al. 1981)."""

from itertools import count, pairwise

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

Integers = NDArray[np.intp]

# The search starts afresh this often. Large drawings get fewer starts, to bound the time.
_MAX_STARTS = 12
_POINTS_IN_ALL_STARTS = 1000
_BARYCENTRE_SWEEPS = 4
_SIFTING_SWEEPS = 6


def ordered_layers(dag: nx.DiGraph) -> tuple[list[list[int]], list[list[int]]]:
    """For a connected DAG with an edge, whose nodes are 0, 1, ... in that order.

    A long edge gets a further point in each layer that it passes. Returns each edge's chain of
    points, and each layer's points from left to right. The nodes are the first points.
    """
    depths, new_points, chains = _depths(dag), count(len(dag)), []
    for i, j in dag.edges:
        passed = range(depths[i] + 1, depths[j])
        chains.append([i, *(next(new_points) for _ in passed), j])
        depths += passed
    pieces = np.array([piece for chain in chains for piece in pairwise(chain)])
    # A fixed seed gives a graph the same picture every time.
    rng, options = np.random.default_rng(0), []
    for _ in range(np.clip(_POINTS_IN_ALL_STARTS // len(depths), 1, _MAX_STARTS)):
        # The order of a depth-first walk keeps each branch together.
        shuffled = nx.Graph(rng.permutation(pieces).tolist())
        order = _Order(np.array(list(nx.dfs_preorder_nodes(shuffled))), np.array(depths), pieces)
        options.append(order.untangled())
        if not options[-1][0]:
            break
    return chains, min(options)[1]


def _depths(dag: nx.DiGraph) -> list[int]:
    """The nodes' layers that make the edges shortest in all (Gansner et al. 1993, section 2).

    The constraints are an incidence matrix, so the linear program's solution is whole.
    """
    spans = nx.incidence_matrix(dag, oriented=True).T
    # A cost on depth, too small to lengthen an edge, settles ties the same way in every solver.
    costs = spans.sum(axis=0) + 0.5 / len(dag)
    return [round(depth) for depth in linprog(costs, -spans, -np.ones(spans.shape[0])).x]


class _Order:
    """Points in layers, joined by pieces of edges: rows of an upper point and a lower one."""

    def __init__(self, points: Integers, depths: Integers, pieces: Integers) -> None:
        self.layers = [points[depths[points] == depth] for depth in range(depths.max() + 1)]
        # Each layer's pieces, as its own points and their other ends.
        self.above = [pieces[depths[pieces[:, 1]] == k].T[::-1] for k in range(len(self.layers))]
        self.below = [pieces[depths[pieces[:, 0]] == k].T for k in range(len(self.layers))]
        self.places = np.zeros_like(points)
        for layer in self.layers:
            self.places[layer] = range(len(layer))

    def untangled(self) -> tuple[int, list[list[int]]]:
        """Sweep down and up the layers. Returns the fewest crossings seen, and those layers."""
        downwards, seen = range(len(self.layers)), []
        for sweep in range(_BARYCENTRE_SWEEPS + _SIFTING_SWEEPS):
            step, behind = (-1, self.below) if sweep % 2 else (1, self.above)
            for k in downwards[::step]:
                if sweep < _BARYCENTRE_SWEEPS:
                    order = self._by_barycentre(k, behind[k])
                else:
                    order = self._sifted(k, step)
                self.layers[k] = self.layers[k][order]
                self.places[self.layers[k]] = range(len(order))
            seen.append((self._crossings(), [layer.tolist() for layer in self.layers]))
        return min(seen)

    def _by_barycentre(self, k: int, pieces: Integers) -> list[int]:
        """Sort a layer by the mean place of each point's neighbours. A point with none stays."""
        (own, other), order = self.places[pieces], np.arange(len(self.layers[k]))
        joined, degrees = np.unique(own, return_counts=True)
        means = np.bincount(own, other)[joined] / degrees
        order[joined] = joined[means.argsort(kind="stable")]
        return list(order)

    def _sifted(self, k: int, step: int) -> list[int]:
        """Move each point of a layer in turn to where its pieces cross the fewest others.

        Ties go left or right by `step`. Such free moves often make room for a gain in the next
        layer, which is how a long edge gets past an obstacle.
        """
        order = list(range(len(self.layers[k])))
        # How many more crossings there are with point a to the left of b than to its right.
        excess = np.zeros((len(order), len(order)), dtype=int)
        for own, other in self.places[self.above[k]], self.places[self.below[k]]:
            np.add.at(excess, (own[:, None], own), np.sign(other[:, None] - other))
        for point in order[::step]:
            order.remove(point)
            costs = excess[[point, *order], point].cumsum()
            order.insert(np.flatnonzero(costs == costs.min())[::step][0], point)
        return order

    def _crossings(self) -> int:
        ends = (self.places[pieces] for pieces in self.below)
        return sum(int(((a[:, None] < a) & (b[:, None] > b)).sum()) for a, b in ends)
