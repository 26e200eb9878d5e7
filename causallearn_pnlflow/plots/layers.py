"""Where a graph's boxes and edges go, in inches: in layers, or at the user's positions."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.path import Path
from matplotlib.transforms import Bbox
from scipy.optimize import linprog
from scipy.sparse import coo_array

from ..inputs.names import quoted
from ..inputs.table import Floats
from .layer_order import ordered_layers

Pair = tuple[int, int]

_BETWEEN_LAYERS = 0.7
_BETWEEN_BOXES = 0.16
# The width that an edge takes up where it passes a layer or meets a box.
PORT_WIDTH = 0.15
_LEAST_ROW_WIDTH = 4.0
_MAX_SIDE = 12.0


class Layout(NamedTuple):
    """The boxes' centres (d, 2), and a path for each edge from the rim of its first box."""

    centres: Floats
    paths: list[Path]


def layered(edges: Sequence[Pair], sizes: Floats) -> Layout:
    """For edges that form a DAG, and boxes' sizes (d, 2). Isolated nodes fill rows underneath."""
    centres, pitch = np.zeros_like(sizes), sizes[:, 1].max() + _BETWEEN_LAYERS
    bends: dict[Pair, Floats] = {}
    dag, left = nx.DiGraph(list(edges)), 0.0
    for nodes in sorted(map(sorted, nx.weakly_connected_components(dag)), key=len, reverse=True):
        chains, layers = ordered_layers(_renumbered(dag, nodes))
        widths = np.r_[sizes[nodes, 0], np.zeros(sum(map(len, layers)) - len(nodes))]
        points = np.column_stack([left + _across(chains, layers, widths), np.zeros(len(widths))])
        for depth, layer in enumerate(layers):
            points[layer, 1] = -depth * pitch
        centres[nodes], left = points[: len(nodes)], (points[:, 0] + widths / 2).max() + 0.4
        bends |= {(nodes[chain[0]], nodes[chain[-1]]): points[chain[1:-1]] for chain in chains}
    x, y = 0.0, centres[:, 1].min() - (pitch - 0.3) * bool(edges)
    for j in sorted(set(range(len(sizes))) - set(dag)):
        if x and x + sizes[j, 0] > max(left, _LEAST_ROW_WIDTH):
            x, y = 0.0, y - sizes[:, 1].max() - _BETWEEN_BOXES
        centres[j], x = (x + sizes[j, 0] / 2, y), x + sizes[j, 0] + _BETWEEN_BOXES
    routes = [np.vstack([centres[i], bends[i, j], centres[j]]) for i, j in edges]
    _spread_ports(edges, routes, sizes)
    return Layout(centres, [_curve(route, sizes[:, 1].max()) for route in routes])


def positioned(
    edges: Sequence[Pair],
    sizes: Floats,
    positions: Mapping[str, object],
    names: Sequence[str],
    latent: Sequence[bool],
) -> Layout:
    """The user's arrangement, enlarged until no boxes touch. Edges bend around boxes in the way.

    A latent node that has no position goes above the rest, over the middle of its neighbours.
    """
    if not isinstance(positions, Mapping):
        raise TypeError(f"positions must map each node's name to (x, y), not {positions!r:.60}.")
    given = {str(k): pd.to_numeric(np.ravel(np.array(v)), "coerce") for k, v in positions.items()}
    unplaced = [j for j, name in enumerate(names) if latent[j] and name not in given]
    given |= {names[j]: np.zeros(2) for j in unplaced}
    if bad := [n for n in names if np.isfinite(given.get(n, [])).tolist() != [True, True]]:
        raise ValueError(f"positions needs a finite (x, y) for {quoted(bad)}.")
    points = np.array([given[name] for name in names], dtype=float)
    if unplaced and len(placed := np.delete(points, unplaced, 0)):
        step = (np.ptp(placed, axis=0).max() or 1) / 4
        for height, j in enumerate(unplaced, 1):
            near = [k for edge in edges if j in edge for k in edge if k not in unplaced]
            x = (points[near] if near else placed)[:, 0].mean()
            points[j] = x, placed[:, 1].max() + height * step
    apart = (np.abs(points[:, None] - points) / ((sizes[:, None] + sizes) / 2 + 0.5)).max(-1)
    np.fill_diagonal(apart, np.inf)
    if not apart.all():
        raise ValueError(
            f"positions puts {quoted(names[j] for j in np.argwhere(apart == 0)[0])} together."
        )
    centres = points * min(1 / apart.min(), _MAX_SIDE / (np.ptp(points, axis=0).max() or 1))
    boxes = [
        Bbox([c - size / 2 - 0.03, c + size / 2 + 0.03])
        for c, size in zip(centres, sizes, strict=True)
    ]
    paths = []
    for i, j in edges:
        middle, normal = centres[[i, j]].mean(0), (centres[j] - centres[i])[::-1] * [1, -1]
        options = []
        for bend in (0, 0.25, -0.25, 0.5, -0.5):
            via = middle + bend * normal
            start, end = (_rim(centres[k], sizes[k], via) for k in (i, j))
            path = Path([start, via, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
            hits = sum(
                path.intersects_bbox(box, False) for k, box in enumerate(boxes) if k not in (i, j)
            )
            options.append((hits, path))
        paths.append(min(options, key=lambda option: option[0])[1])
    return Layout(centres, paths)


def _rim(centre: Floats, size: Floats, towards: Floats) -> Floats:
    return centre + (towards - centre) / (np.abs(towards - centre) / (size / 2 + 0.02)).max()


def _renumbered(dag: nx.DiGraph, nodes: Sequence[int]) -> nx.DiGraph:
    part = nx.empty_graph(nodes, nx.DiGraph)
    part.add_edges_from(dag.edges(nodes))
    return nx.convert_node_labels_to_integers(part)


def _across(chains: list[list[int]], layers: list[list[int]], widths: Floats) -> Floats:
    """Each point's x, with edges as upright as they can be (Gansner et al. 1993, section 4.2)."""
    pieces, n = [piece for chain in chains for piece in pairwise(chain)], len(widths)
    rows = [[(a, 1), (b, -1)] for layer in layers for a, b in pairwise(layer)]
    gaps = [-(widths[a] + widths[b]) / 2 - _BETWEEN_BOXES for (a, _), (b, _) in rows]
    # A piece's run is bounded by one variable, and its excess over each of some lengths by others.
    # Their sum is convex, which centres a box among its neighbours.
    lengths = (0.0, 0.3, 0.8, 1.6)
    for k, ((a, b), length) in enumerate(product(pieces, lengths)):
        rows += [[(a, sign), (b, -sign), (n + k, -1)] for sign in (1, -1)]
        gaps += [length, length]
    row, column, value = zip(
        *((r, *cell) for r, cells in enumerate(rows) for cell in cells), strict=True
    )
    costs = np.r_[np.zeros(n), np.ones(len(pieces) * len(lengths))]
    x: Floats = linprog(costs, coo_array((value, (row, column))), gaps).x[:n]
    return x - (x - widths / 2).min()


def _spread_ports(edges: Sequence[Pair], routes: Sequence[Floats], sizes: Floats) -> None:
    """Move the routes' ends to points of their own on the boxes' rims, without crossings."""
    onward = [(route[1, 0], route[-2, 0]) for route in routes]
    for j, side in product(range(len(sizes)), (0, 1)):
        meeting = sorted((onward[k][side], k) for k, edge in enumerate(edges) if edge[side] == j)
        for place, (_, k) in enumerate(meeting):
            routes[k][-side] += (
                sizes[j] * [(place + 0.5) / len(meeting) - 0.5, side - 0.5] * [0.86, 1]
            )


def _curve(route: Floats, height: float) -> Path:
    """Upright where it passes a layer, so that it clears the boxes there."""
    half, points = np.array([0, height / 2]), [route[0]]
    for k, point in enumerate(route[1:], 2):
        passing = k < len(route)
        start, end = points[-1], point + half * passing
        pull = np.array([0, 0.5 * (end - start)[1]])
        points += [start + pull, end - pull, end]
        points += [point + half / 2, point - half / 2, point - half] * passing
    return Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
