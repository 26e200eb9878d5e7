import pickle
import runpy
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges

from causallearn_pnlflow import cafpono_order, compare_graphs, make_knowledge, metrics

compare = partial(compare_graphs, n_folds=3, show_progress=False)


def dag(*edges, nodes="abc"):
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from(edges)
    return graph


GRAPHS = {"true": dag("ab", "bc"), "less": dag("ab"), "turned": dag("ba", "bc"), "empty": dag()}


@pytest.fixture(scope="module")
def chain():
    a, e, f = np.random.default_rng(0).uniform(-1, 1, (3, 300))
    b = 2 * a**2 + a + 0.4 * e
    return pd.DataFrame({"a": a, "b": b, "c": b + f})


@pytest.fixture(scope="module")
def compared(chain):
    return compare(chain, GRAPHS, knowledge=make_knowledge([["a"], ["b", "c"]]))


def test_the_true_graph_wins_and_the_others_faults_show(compared):
    summary = compared.summary
    assert compared.best == "true"
    assert summary["edges"].tolist() == [2, 1, 2, 0]
    assert (summary["violated"] > 0).tolist() == [False, True, False, True]
    assert summary["against_knowledge"].tolist() == [0, 0, 1, 0]
    assert summary.loc["empty", ["score", "score_error"]].tolist() == [0, 0]
    assert "Flattered if learnt from these rows: true, less" in repr(compared)


def test_agreement_is_given_pair_by_pair(compared):
    assert compared.edges.loc["a", "b"].tolist() == ["-->", "-->", "<--", ""]
    for name, graph in GRAPHS.items():
        assert compared.distances.loc["less", name] == metrics.compare(GRAPHS["less"], graph).shd


def test_a_gaussian_pair_scores_its_mutual_information_and_has_no_winner(rng):
    data = rng.normal(size=(1000, 2)).cumsum(axis=1)
    found = compare(data, {"forward": np.eye(2, k=1), "backward": np.eye(2, k=-1)})
    assert found.summary["score"].tolist() == pytest.approx([np.log(2) / 2] * 2, abs=0.06)
    assert found.best is None
    assert "No winner" in repr(found)


def test_searches_take_a_frame_quietly_with_gaps_and_a_constant(chain, rng, capsys):
    data = chain.assign(c=chain["c"].mask(rng.random(300) < 0.2), k=1.0)[["k", "a", "b", "c"]]
    searches = {"pc": partial(pc, alpha=0.01), "ges": ges, "fci": fci, "ours": cafpono_order}
    with pytest.warns(UserWarning, match="Constant columns") as caught:
        found = compare(data, searches, missing="drop", n_folds=2)
    assert (len(caught), *capsys.readouterr()) == (1, "", "")
    assert found.edges.loc["b", "c"].tolist() == ["---", "---", "o-o", "-->"]
    assert found.summary["clean"].all()
    assert found.summary.loc["ours", "stability"] == 1
    assert "probability" in found.graphs["ours"].to_frame()


def test_a_search_never_sees_the_clusters_that_score_it(chain):
    seen = []

    def search(rows):
        seen.append(set(chain.index[chain["a"].isin(rows["a"])] % 30))
        assert len(rows) == 10 * len(seen[-1])
        return dag("ab") if len(seen) < 3 else dag()

    found = compare(chain, {"search": search, "empty": dag()}, clusters=np.arange(300) % 30)
    assert sorted(label for own in seen[1:] for label in seen[0] - own) == list(range(30))
    assert found.summary.loc["search", "stability"] == pytest.approx(1 / 3)


def test_one_wild_row_and_the_order_of_rows_change_little(chain, compared):
    wild = chain.copy()
    wild.loc[0] = [0.5, 1e6, -1e6]
    scores = compared.summary["score"].tolist()
    assert compare(wild, GRAPHS).summary["score"].tolist() == pytest.approx(scores, abs=0.15)
    assert compare(chain[::-1], GRAPHS).summary["score"].tolist() == pytest.approx(scores, abs=1e-4)


def test_labels_are_scored_and_parents_without_effect_gain_nothing(rng):
    a = rng.integers(3, size=400)
    data = {"a": np.array(list("xyz"))[a], "b": (a == 1) + 0.3 * rng.normal(size=400)}
    data["c"] = np.where(data["b"] > 0.5, np.nan, rng.poisson(2, 400))
    graphs = {"true": dag("ab"), "back": dag("ba"), "idle": dag("cb")}
    scores = compare(data, graphs, missing="drop").summary["score"]
    assert scores["true"] > 0.4 < scores["back"]
    assert scores["idle"] < 0.03


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([pc, ges], "dict from names"),
        ({"pc": pc}, "at least two"),
        ({"pc": pc, "mine": dag(nodes="abd")}, "'mine' has no node for 'c'"),
        ({"pc": pc, "mine": lambda rows: 1 / 0}, "'mine' failed, with ZeroDivisionError"),
        ({"pc": pc, "mine": lambda rows: pc(rows.to_numpy() * np.nan)}, "contains NaN"),
        ({"pc": pc, "ours": partial(cafpono_order, clusters="a")}, "Pass it to compare_graphs"),
    ],
)
def test_bad_candidates_are_named(chain, candidates, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(chain, candidates)


def test_a_stored_comparison_opens_whole():
    released = Path(__file__).parents[1] / "released"
    stored = pickle.loads((released / "samples/graph_comparison.pickle").read_bytes())
    fresh = runpy.run_path(str(released / "write_graph_comparison.py"))["comparison"]()
    assert repr(stored) == repr(fresh)
    for field in ("summary", "edges", "distances", "lead_errors"):
        pd.testing.assert_frame_equal(getattr(stored, field), getattr(fresh, field))
    assert repr(stored.graphs) == repr(fresh.graphs)
