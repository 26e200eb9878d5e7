import numpy as np
import pytest
from causallearn.graph.Edge import Edge
from causallearn.graph.Endpoint import Endpoint
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.FCMBased import lingam
from causallearn.search.FCMBased.ANM.ANM import ANM
from causallearn.search.FCMBased.lingam import CAMUV
from causallearn.search.Granger.Granger import Granger
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.PermutationBased.GRaSP import grasp
from causallearn.search.ScoreBased.ExactSearch import bic_exact_search
from joblib import Parallel

from causallearn_pnlflow import load_graph, to_graph, with_lags
from causallearn_pnlflow.interop.host_tests import seeded_globally

# These come from the host's searches, which call their own dependencies in outdated ways.
pytestmark = pytest.mark.filterwarnings("ignore")
COLLIDER = [[0, 0, 0], [1, 0, 0], [1, 0, 0]]


@pytest.fixture
def data(rng):
    a, b = rng.permutation(np.mgrid[-1:1:17j, -1:1:17j].reshape(2, -1), axis=1)
    return np.column_stack([a + b + rng.uniform(-1, 1, len(a)), a, b])


SEARCHES = {
    "exact": bic_exact_search,
    "boss": boss,
    "grasp": grasp,
    "dges": lambda x: pytest.importorskip("causallearn.search.ScoreBased.DGES").dges(x),
    "cdnod": lambda x: cdnod(x, np.arange(len(x))[:, None] % 2, 0.001),
    "ica": lambda x: lingam.ICALiNGAM(0).fit(x),
    "parce": lambda x: lingam.BottomUpParceLiNGAM(alpha=0.001).fit(x),
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_arrows_keep_their_direction(search, data):
    with seeded_globally(0):
        assert to_graph(search(data)).to_numpy()[:3, :3].tolist() == COLLIDER


def test_rcd_keeps_its_confounded_pairs(rng):
    hidden, *noise = rng.uniform(-1, 1, (3, 200)) ** 3
    assert "X1 <-> X2" in repr(to_graph(lingam.RCD().fit((hidden + noise).T)))


def test_camuv(rng):
    a, e = rng.uniform(-1, 1, (2, 200))
    found = CAMUV.execute(np.column_stack([a**2 + e / 5, a]), 0.01, 2)
    assert to_graph(found).to_numpy().tolist() == [[0, 0], [1, 0]]
    shown = repr(to_graph(([set(), {0}, set()], [{1, 2}]), list("abc")))
    assert shown.split("\n  ")[1:] == ["a --> b", "b <-> c"]


def test_rlcd_keeps_a_column_whose_name_begins_with_l(rng, monkeypatch):
    rlcd = pytest.importorskip("causallearn.search.HiddenCausal.RLCD.RLCD_alg")
    # It would start a process for every core.
    monkeypatch.setattr(rlcd, "Parallel", lambda **_: Parallel(1))
    names = ["Length", "b", "c", "d", "e"]
    data = rng.normal(size=(500, 1)) + 0.7 * rng.normal(size=(500, 5))
    with seeded_globally(0):
        graph = to_graph(rlcd.RLCD(data, node_names=names))
    assert graph.hidden_causes["children"].to_dict() == {"L1": tuple(names)}


def test_var_lingam_is_a_graph_on_lags(rng):
    series = rng.uniform(-1, 1, (400, 2))
    series[2:, 0] += series[:-2, 1]
    graph = to_graph(lingam.VARLiNGAM(lags=2, criterion=None, prune=True).fit(series))
    assert set(graph.get_node_names()) == set(with_lags(series, 2)[0])
    assert list(graph.to_networkx().edges) == [("X2_lag2", "X1")]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        # The host's granger_test_2d fails on current statsmodels, so this is its result's form.
        (lambda _: (np.zeros((2, 4)), np.ones((2, 4), int)), "granger_test_2d"),
        (lambda x: Granger().granger_lasso(x), "granger_lasso"),
        (lambda x: ANM().cause_or_effect(x[:40, :1], x[:40, 1:2]), "ANM"),
        (lambda x: lingam.MultiGroupDirectLiNGAM().fit([x, x]), "MultiGroupDirectLiNGAM"),
        (lambda x: lingam.DirectLiNGAM().bootstrap(x, 2), "BootstrapResult"),
        (lambda _: lingam.VARMALiNGAM(), "VARMALiNGAM"),
        (lambda _: lingam.VARLiNGAM(), "not been fitted"),
    ],
)
def test_what_is_no_one_graph_is_named(search, message, data):
    result = search(data)
    with pytest.raises((TypeError, ValueError), match=message):
        to_graph(result)


@pytest.mark.parametrize("ours", [False, True])
def test_a_confounded_arrow_stays_an_arrow(ours, tmp_path):
    host = GeneralGraph([GraphNode("H1"), GraphNode("b")])
    host = to_graph(host) if ours else host
    host.add_directed_edge(*host.nodes[::-1])
    host.add_edge(Edge(*host.nodes, Endpoint.ARROW, Endpoint.ARROW))
    to_graph(host).save(tmp_path / "g")
    graph = load_graph(tmp_path / "g")
    assert graph.to_frame().to_numpy().tolist() == [["b", "H1", True, True]]
    assert len(host.get_graph_edges()) == 2
    if ours:
        assert repr(host).endswith("b --> and <-> H1")
        assert host.to_numpy().tolist() == [[0, 0], [1, 0]]
        assert host.to_dot().count('"b" -> "H1"') == 2
