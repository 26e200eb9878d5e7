import numpy as np
import pandas as pd
import pytest
import torch
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from scipy.stats import multivariate_normal, norm

from causallearn_pnlflow import cafpono_order, fit_model, prune_order, read_knowledge, simulate
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.inputs.table import Table
from causallearn_pnlflow.interop.constraints import Constraints
from causallearn_pnlflow.mechanisms.basis import Basis, Block
from causallearn_pnlflow.mechanisms.columns import prepare_columns
from causallearn_pnlflow.mechanisms.parameters import Parameters
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.hidden.likelihood import _at_points, log_likelihoods
from causallearn_pnlflow.search.hidden.posterior import HiddenPosterior
from causallearn_pnlflow.search.local_score import LocalScore

CHILDREN = ("a", "b", "c", "d", "e")


def search(data, **options):
    return cafpono_order(data, show_progress=False, **options)


def edges(graph):
    return set(graph.to_networkx().edges)


def confounded(rng, n_rows=1500, classes=False):
    """One hidden cause of a to e, and the arrows x --> a and e --> y."""
    hidden = rng.choice([-1.0, 1.0], n_rows) if classes else rng.normal(size=n_rows)
    noise = rng.uniform(-2, 2, (7, n_rows))
    data = pd.DataFrame(dict(zip(CHILDREN, hidden + noise[:5], strict=True)))
    return data.assign(a=data.a + noise[5], x=noise[5], y=data.e + noise[6])


@pytest.fixture(scope="module")
def data():
    return confounded(np.random.default_rng(0))


@pytest.fixture(scope="module")
def graph(data):
    return search(data)


def test_a_hidden_cause_is_named_and_its_false_edges_go(graph):
    assert graph.hidden_causes["children"].tolist() == [CHILDREN]
    assert graph.hidden_causes["probability"].iloc[0] > 0.8
    assert edges(graph) == {("x", "a"), ("e", "y")}
    # The tests allow for it too.
    assert np.nanmin(graph.p_values[:5, :5]) > 1e-4


def test_the_textbook_model_joins_the_children(data):
    graph = search(data, hidden=False)
    assert graph.hidden_causes.empty
    assert graph.to_numpy()[:5, :5].sum() >= 6


def test_a_model_of_the_graph_answers_only_what_it_can(graph, data):
    model = fit_model(data, graph)
    assert model.effect("e", "y", [1], reference=0)["mean"].iloc[0] == pytest.approx(1, abs=0.15)


VARIANTS = {
    "two populations": lambda rng: confounded(rng, classes=True),
    "distorted": lambda rng: np.exp(confounded(rng) / 2),
    "kinds": lambda rng: confounded(rng).assign(b=lambda d: d.b > 0, c=lambda d: d.c.round()),
    "gaps": lambda rng: confounded(rng).mask(rng.random((1500, 7)) < [0, 0.1, 0.1, 0, 0, 0, 0]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_it_is_found_in_other_tables(variant, rng):
    graph = search(VARIANTS[variant](rng), missing="drop")
    assert graph.hidden_causes["children"].tolist() == [CHILDREN]
    assert not graph.to_numpy()[:5, :5].any()


def test_it_is_found_within_environments_and_is_no_shift(data):
    site = np.arange(len(data)) % 2
    graph = search(data.assign(y=data.y + 3 * site), environments=site)
    assert graph.hidden_causes["children"].tolist() == [CHILDREN]
    assert graph.shifts.columns[graph.shifts.any()].tolist() == ["y"]


def test_knowledge_and_a_given_order_hold_beside_it(data, tmp_path):
    (path := tmp_path / "knowledge.txt").write_text("/knowledge\nrequiredirect\nb c\n")
    order = ["x", *CHILDREN, "y"]
    graph = prune_order(data, order, background_knowledge=read_knowledge(path), show_progress=False)
    assert graph.hidden_causes["children"].tolist() == [CHILDREN]
    assert edges(graph) == {("x", "a"), ("e", "y"), ("b", "c")}


@pytest.mark.parametrize("options", [{"linear": True}, {"interactions": True}, {"rounding": 0.5}])
def test_none_is_invented_in_a_dense_graph(options):
    data, _ = simulate.graph(6, 500, edge_probability=0.7, noise="mixed", **options)
    assert search(data).hidden_causes.empty


@pytest.mark.parametrize("seed", range(4))
def test_none_is_invented_to_sum_up_many_weak_edges(seed):
    rng = np.random.default_rng(seed)
    weights = np.triu(rng.random((7, 7)) < 0.6, 1) * rng.uniform(0.15, 0.4, (7, 7))
    data = rng.normal(size=(450, 7)) @ np.linalg.inv(np.eye(7) - weights)
    assert search(data).hidden_causes.empty


def test_nothing_hidden_causes_a_column_that_may_have_no_parents(data):
    knowledge = BackgroundKnowledge().add_forbidden_by_pattern(".*", "b")
    graph = search(data, background_knowledge=knowledge)
    assert not any("b" in children for children in graph.hidden_causes["children"])


def test_one_root_is_never_the_parent_of_another():
    forbidden = Constraints.none(3).with_root().with_root().forbidden
    assert forbidden[4, 3]
    assert forbidden[3, 4]
    assert not forbidden[3:, :3].any()


def test_a_hub_that_is_measured_with_error_keeps_its_arrows(rng):
    hub = rng.uniform(-2, 2, 800)
    data = {name: hub + rng.laplace(size=800) for name in CHILDREN}
    graph = search(data | {"hub": hub + 0.4 * rng.normal(size=800)})
    assert graph.hidden_causes.empty
    assert edges(graph) == {("hub", name) for name in CHILDREN}


def test_the_textbook_model_keeps_an_edge_that_could_be_a_leak(rng):
    a, b, c = rng.laplace(size=(3, 20_000)).cumsum(0)
    graph = search({"a": a, "b": b, "c": c + 0.06 * a}, hidden=False)
    assert edges(graph.decided()) == {("a", "b"), ("b", "c"), ("a", "c")}


def test_hidden_must_be_a_boolean(data):
    with pytest.raises(TypeError, match="hidden must be True or False"):
        search(data, hidden=2)


def test_the_bound_is_the_marginal_likelihood_of_a_gaussian_factor(rng):
    columns = rng.normal(size=300) + rng.normal(size=(3, 300))
    points = np.linspace(-3.5, 3.5, 57)
    each = norm.logpdf(columns[:, None] - points[:, None]).sum(0)
    posterior = HiddenPosterior.of(
        HiddenPosterior.near(torch.zeros(1).double(), 1).prior, torch.tensor(each)
    )
    draw = posterior.draw(torch.tensor(rng.random((2, 300))))
    drawn = draw.table.values[:, 0].astype(int)
    bound = each[drawn, np.arange(300)].sum() - float(posterior.information(draw.points).sum())
    exact = multivariate_normal(cov=np.eye(3) + 1).logpdf(columns.T).sum()
    assert bound == pytest.approx(exact, abs=0.5)


@pytest.mark.parametrize("interacting", [False, True])
def test_the_likelihood_on_the_grid_is_the_true_mechanisms(interacting, rng):
    hidden, x, e = rng.normal(size=(3, 3000))
    y = hidden + x + interacting * hidden * x + 0.7 * e
    score = LocalScore(read_table(np.c_[y, x, hidden]), 0, torch.device("cpu"))
    own, values = ParentSet(0, (1, 2)), np.array([-0.5, 0.5])
    (fit,), points = score.fits([own]), torch.tensor(score.columns[2].coding.causes(values))
    parents = score.parent_columns(own, fit)
    found = log_likelihoods(fit, score.columns[0], parents, score.columns[2], points).numpy()
    true = norm.logpdf(y - x - values[:, None] * (1 + interacting * x), scale=0.7)
    assert np.median(np.abs(np.diff(found - true, axis=0))) < 0.15


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("place", range(3))
def test_the_grid_is_as_if_each_point_were_evaluated_alone(classes, place, rng):
    basis, points = Basis((Block(False, 4),) * 3, n_pairs=2), torch.tensor(rng.normal(size=(3, 5)))
    weights = torch.tensor(rng.normal(size=(3,) * classes + (basis.starts[-1] + 18,)))
    spread, pairs = torch.tensor(rng.normal(size=7)), torch.tensor([[0, 1], [1, 2]])
    parameters = Parameters("", 0, basis, pairs, None, weights, basis.limited(1), spread, None)
    causes = torch.tensor(rng.normal(size=(3, 3, 40)))
    on_grid = _at_points(parameters, causes, place, points)
    for k, point in enumerate(points.T):
        causes[place] = point[:, None]
        for found, alone in zip(on_grid, parameters.h_and_log_spread(causes[None]), strict=True):
            torch.testing.assert_close(found[..., k, :], alone)


def test_scores_with_roots_share_only_the_fits_that_are_the_same(rng):
    x, cause, other, noise = rng.normal(size=(4, 300))
    cpu, own = torch.device("cpu"), ParentSet(0, (2,))
    score = LocalScore(read_table(np.c_[x + cause + noise, x]), 0, cpu)
    roots = (Table(values[:, None], ("hidden",)) for values in (cause, other))
    right, wrong = (score.with_root(root, *prepare_columns(root, 0, cpu)) for root in roots)
    assert right([own])[0] > 30
    assert wrong([own])[0] < 3
    assert right.fits([ParentSet(0, (1,))])[0] is score.fits([ParentSet(0, (1,))])[0]
    assert np.array_equal(right.table.values, np.c_[score.table.values, cause])
