import pickle
import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy.signal import lfilter

from causallearn_pnlflow import cafpono_series, check_graph, with_lags
from causallearn_pnlflow.checks.examiner import holm

RELEASED = Path(__file__).parents[1] / "released"


def dag(*edges, nodes="abc"):
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(edges)
    return graph


def test_the_true_graph_passes(chain):
    found = check_graph(chain, dag("ab", "bc"))
    assert found.independences[["x", "y", "given"]].values.tolist() == [["c", "a", ("b",)]]
    assert "Nothing speaks against" in repr(found)
    assert (found.edges["against"] < -20).all()


def test_a_missing_edge_is_named_first(chain):
    found = check_graph(chain, dag("ab"))
    assert repr(found).splitlines()[1].startswith("  c and b are dependent given a")
    assert found.nodes["violations"]["c"] == 2


def test_a_reversed_edge_gains_what_the_true_one_would_lose(chain):
    found, true = (check_graph(chain, dag(edge, "bc")) for edge in ("ba", "ab"))
    worst = found.edges.iloc[0]
    assert (worst["source"], worst["target"], worst["backwards"]) == ("b", "a", True)
    assert worst["against"] == pytest.approx(-true.edges.set_index("source")["against"]["a"])
    assert found.nodes["misfit"].to_dict() == {"a": True, "b": False, "c": False}


def test_a_needless_edge_has_no_support(chain):
    found = check_graph(chain, dag("ab", "bc", "ac"))
    assert found.edges.query("unsupported")[["source", "target"]].values.tolist() == [["a", "c"]]
    assert "no independence to test" in repr(found)


def test_a_hidden_cause_excuses_a_dependence_and_the_check_says_so(chain):
    found = check_graph(chain, dag("ab", "Ub", "Uc"))
    assert found.independences[["x", "y", "violated"]].values.tolist() == [["c", "a", True]]
    assert found.edges["against"].isna().all()
    assert "nothing to test for 1 of the 2 pairs" in repr(found)


def test_the_order_of_columns_and_the_workers_change_nothing(chain):
    with parallel_config(backend="threading"):
        other = check_graph(chain[[*"abc"]], dag("ab"), n_jobs=2)
    one = check_graph(chain, dag("ab"))
    pd.testing.assert_frame_equal(one.edges, other.edges)
    assert one.independences["p_value"].equals(other.independences["p_value"])


def test_an_awkward_table(chain, rng):
    labels = np.array(["low", "high", "mid"])[np.digitize(chain["a"], [-0.3, 0.3])]
    data = chain.assign(d=labels, e=1.0, remark=None, b=chain["b"].mask(rng.random(400) < 0.1, -99))
    graph = dag("ab", "bc", "dc", "ec", "Uc", nodes="abcdeU")
    found = check_graph(data, graph, missing="drop", stand_ins=[-99])
    assert found.independences.loc[0, ["x", "y", "violated"]].tolist() == ["a", "d", True]
    assert found.edges.set_index("source").loc["e"].isna()["p_value"]
    assert all(name in " ".join(found.notes) for name in ("'U'", "'remark'", "'e'"))


def test_columns_that_are_never_seen_together_are_not_passed(chain):
    early = np.arange(400) % 2 == 0
    data = chain.assign(a=chain["a"].where(early), c=chain["c"].mask(early))
    found = check_graph(data, dag("ab", "bc"), missing="drop")
    assert found.independences["p_value"].isna().all()
    assert "too few rows to test 1" in repr(found)


def test_clusters_fake_no_violation_and_no_support(rng):
    site = rng.permutation(np.arange(600) % 20)
    values = rng.normal(size=(20, 5))[site] + 0.5 * rng.normal(size=(600, 5))
    data = pd.DataFrame(values, columns=[*"abcde"]).assign(site=site)
    found = check_graph(data, dag("ab", nodes="abcde"), clusters="site")
    assert not found.independences["violated"].any()
    assert found.edges[["unsupported", "backwards"]].values.tolist() == [[True, False]]


def test_series_are_checked_with_their_lags(rng):
    noise = rng.normal(size=(2, 400))
    x = lfilter([1], [1, -0.7], noise[0])
    data = pd.DataFrame({"x": x, "y": lfilter([1], [1, -0.5], np.roll(x, 1) + noise[1])})
    graph, lagged = cafpono_series(data, 1, show_progress=False), with_lags(data, 1)[0]
    assert not check_graph(lagged, graph).independences["violated"].any()
    apart = check_graph(lagged, nx.DiGraph([("x_lag1", "x"), ("y_lag1", "y")]))
    assert apart.independences.loc[0, ["x", "y", "violated"]].tolist() == ["y", "x_lag1", True]
    with pytest.raises(ValueError, match="with_lags"):
        check_graph(data, graph)


def test_random_walks_are_refused(rng):
    with pytest.raises(ValueError, match="cafpono_series"):
        check_graph(rng.normal(size=(400, 2)).cumsum(0), np.zeros((2, 2)))


def test_a_column_without_noise_is_refused(chain):
    with pytest.raises(ValueError, match="A formula ties"):
        check_graph(chain.assign(c=chain["a"] + chain["b"]), dag("ac", "bc"))


def test_holm_steps_down_and_skips_what_was_not_tested():
    adjusted = holm([0.04, np.nan, 0.01, 0.03, 0.7])
    np.testing.assert_allclose(adjusted, [0.09, np.nan, 0.04, 0.09, 0.7])


def test_a_stored_check_opens_whole():
    stored = pickle.loads((RELEASED / "samples" / "graph_check.pickle").read_bytes())
    fresh = runpy.run_path(str(RELEASED / "write_graph_check.py"))["graph_check"]()
    for name in ("independences", "edges", "nodes"):
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(fresh, name))
    assert b"checks" not in pickle.dumps(stored)
    assert repr(stored).splitlines() == [
        "GraphCheck: 1 of 1 independences violated at 0.05",
        "  a and c are dependent given b  (p = 1e-09)",
        "  a --> b fits better reversed  (by 40 +/- 8 nats)",
        "  b does not fit: its noise depends on its parents  (p = 0.0001)",
        "  b --> c has no support  (p = 0.4)",
        "  Columns without a node are left out: 'd'.",
    ]
