from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
from matplotlib.transforms import Bbox

from causallearn_pnlflow.plots.layers import layered

ASIA = nx.Graph([(0, 2), (1, 3), (1, 4), (2, 5), (3, 5), (5, 6), (5, 7), (4, 7)])


def laid_out(graph, seed=0):
    """Edges point to the higher node. The nodes are then shuffled, and get unequal widths."""
    rng, graph = np.random.default_rng(seed), nx.convert_node_labels_to_integers(graph, 0, "sorted")
    numbers = rng.permutation(len(graph)).tolist()
    edges = sorted((numbers[min(edge)], numbers[max(edge)]) for edge in graph.edges)
    sizes = np.column_stack([rng.uniform(0.4, 2, len(graph)), np.full(len(graph), 0.3)])
    return edges, sizes, layered(edges, sizes)


def crossings(paths):
    """How often two drawn edges change sides."""
    total = 0
    for one, other in combinations((path.vertices[::-3] for path in paths), 2):
        heights = np.linspace(max(one[0, 1], other[0, 1]), min(one[-1, 1], other[-1, 1]), 200)
        if heights[0] < heights[-1]:
            a, b = (np.interp(heights, line[:, 1], line[:, 0]) for line in (one, other))
            total += sum(before != after for before, after in pairwise(a < b))
    return total


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("graph", "fewest"),
    [
        (nx.path_graph(2), 0),
        (ASIA, 0),
        (nx.balanced_tree(3, 3), 0),
        (nx.grid_2d_graph(4, 4), 0),
        (nx.complete_graph(4), 0),
        (nx.complete_graph(5), 1),
        # In two layers, any two causes and any two effects make one crossing.
        (nx.complete_bipartite_graph(3, 4), 3 * 6),
    ],
)
def test_known_graphs_get_their_fewest_crossings(graph, fewest, seed):
    assert crossings(laid_out(graph, seed)[2].paths) == fewest


def test_a_tangled_graph_gets_few_crossings():
    assert crossings(laid_out(nx.gnm_random_graph(30, 45, seed=0))[2].paths) <= 18


def test_a_late_cause_sits_just_above_its_effect():
    heights = layered([(0, 1), (1, 2), (2, 3), (4, 3)], np.ones((5, 2))).centres[:, 1]
    assert heights[4] == heights[2]


@pytest.mark.parametrize(("n_nodes", "n_edges"), [(12, 0), (30, 18), (10, 45), (50, 75)])
def test_edges_point_down_and_nothing_overlaps_a_box(n_nodes, n_edges):
    edges, sizes, (centres, paths) = laid_out(nx.gnm_random_graph(n_nodes, n_edges, seed=0))
    boxes = [Bbox(corners) for corners in np.stack([centres - sizes / 2, centres + sizes / 2], 1)]
    assert all(centres[i, 1] > centres[j, 1] for i, j in edges)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    for box in boxes:
        assert not any(path.intersects_bbox(box.padded(-0.01), filled=False) for path in paths)


def test_a_graph_always_gets_the_same_picture():
    graph = nx.gnm_random_graph(20, 35, seed=0)
    first, second = (laid_out(graph)[2] for _ in range(2))
    np.testing.assert_array_equal(first.centres, second.centres)
    for one, other in zip(first.paths, second.paths, strict=True):
        np.testing.assert_array_equal(one.vertices, other.vertices)
