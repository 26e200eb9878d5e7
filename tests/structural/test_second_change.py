import networkx as nx
import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import fit_model, prune_order

CURVES = {
    "line": lambda a: a,
    "square": lambda a: a**2 / 2,
    "cube": lambda a: a**3 / 4,
    "saturating": lambda a: 2 * np.tanh(a),
}


def rows(rng, n, curve, moved=0, off=0):
    """`moved` and `off` are in standard deviations of a's and of b's noise."""
    a, e, f = rng.laplace(size=(3, n)) / 2**0.5
    b = CURVES[curve](a + moved) + e + off
    return pd.DataFrame({"a": a + moved, "b": b, "c": b + f})


def blamed(rng, curve, off):
    """The columns that `root_causes` and `shifts` name, when a has moved by ten deviations."""
    usual, new = rows(rng, 800, curve), rows(rng, 200, curve, 10, off)
    surprises = fit_model(usual, nx.DiGraph(["ab", "bc"])).root_causes(new).median()
    labels = np.repeat(["usual", "new"], [800, 200])
    graph = prune_order(
        pd.concat([usual, new]), list("abc"), environments=labels, show_progress=False
    )
    return [list(named.index[named]) for named in (surprises > 7, graph.shifts.loc["new"])]


@pytest.mark.parametrize("curve", CURVES)
def test_a_child_that_follows_its_parent_is_not_named(rng, curve):
    assert blamed(rng, curve, 0) == [["a"], ["a"]]


@pytest.mark.parametrize("off", [-40, 30])
def test_a_child_far_off_its_line_is_named_beside_its_parent(rng, off):
    assert blamed(rng, "line", off) == [["a", "b"], ["a", "b"]]
