import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import PaperRecipe, cafpono_order, metrics, prune_order, simulate
from causallearn_pnlflow.search.report import pointed_order


def search(data, **options):
    return cafpono_order(data, show_progress=False, **options)


@pytest.fixture(scope="module")
def gaussian():
    """a --> b, which no data could orient, and the collider c --> e <-- d."""
    a, b, c, d, e = np.random.default_rng(3).normal(size=(5, 1000))
    return search(pd.DataFrame({"a": a, "b": a + b, "c": c, "d": d, "e": c + d + e}))


def test_only_the_arrows_of_a_linear_gaussian_collider_are_decided(gaussian):
    edges = gaussian.decided().to_frame()[["source", "target", "directed"]]
    assert edges.to_numpy().tolist() == [["a", "b", False], ["c", "e", True], ["d", "e", True]]
    assert repr(gaussian).count("in doubt") == 1
    assert gaussian.decided(0) == gaussian


def test_probabilities_are_chances_of_exclusive_events(gaussian):
    chances = gaussian.probabilities
    assert (chances >= 0).all()
    assert (chances + chances.T <= 1).all()
    assert chances[0, 1] + chances[1, 0] > 0.95
    assert not chances.diagonal().any()


def test_strength_is_the_partial_r_squared(gaussian):
    np.testing.assert_allclose(gaussian.to_frame()["strength"], 0.5, atol=0.06)


def test_an_edge_that_a_strict_level_drops_is_a_near_miss(rng):
    x, e = rng.normal(size=(2, 500))
    graph = search({"x": x, "y": 0.25 * x + e}, alpha=1e-20)
    assert graph.to_frame().empty
    (miss,) = graph.to_frame(near_misses=True).itertuples()
    assert not miss.in_graph
    assert miss.strength == pytest.approx(0.06, abs=0.04)


def test_a_given_order_leaves_no_doubt_about_directions(rng):
    graph = prune_order(rng.normal(size=(300, 2)).cumsum(1), [1, 0], show_progress=False)
    assert graph.to_frame()["direction"].tolist() == [1]


def test_the_published_recipe_says_why_it_decides_nothing(chain):
    graph = search(chain, recipe=PaperRecipe(epochs=1), indep_test=None)
    assert graph.probabilities is None
    with pytest.raises(ValueError, match="published recipe"):
        graph.decided()


@pytest.mark.parametrize("level", [-0.1, 90, "high", True])
def test_a_bad_level_is_named(gaussian, level):
    with pytest.raises(ValueError, match="level must be"):
        gaussian.decided(level)


@pytest.mark.parametrize("noise_level", [0.2, 1.0])
def test_linear_graphs_with_uniform_noise_come_out_exactly(noise_level):
    data, truth = simulate.graph(7, linear=True, noise_level=noise_level, random_state=1)
    assert metrics.compare(truth, search(data)).shd == 0


def test_sensors_are_explained_by_their_settings():
    data, truth = simulate.sensors(3, 4)
    assert metrics.compare(truth, search(data)).shd <= 1


@pytest.mark.parametrize(
    "formula", [lambda a, b: a + b, lambda a, b: a / b**2, lambda a, b: np.round(3 * a - b, 6)]
)
def test_an_exact_relation_is_refused_by_name(formula, rng):
    a, b, other = rng.uniform(1, 2, (3, 200))
    with pytest.raises(ValueError, match="ties the columns 'a', 'b', 'derived' together"):
        search({"a": a, "other": other, "b": b, "derived": formula(a, b)})


def test_a_gaussian_chain_stays_undecided_from_end_to_end(rng):
    chains = rng.normal(size=(6, 500, 5)).cumsum(2)
    graphs = [cafpono_order(chain, show_progress=False).decided().to_frame() for chain in chains]
    assert np.mean([edges["directed"].mean() for edges in graphs]) < 0.2


@pytest.fixture(scope="module")
def tangled():
    """Dense, rounded and mismeasured, so that many graphs fit about equally well."""
    options = {"linear": True, "noise": "gaussian", "measurement_noise": 0.4, "rounding": 0.1}
    return simulate.graph(9, 400, edge_probability=0.5, random_state=2, **options).data


def test_the_graph_agrees_with_its_probabilities(tangled):
    graph = search(tangled)
    chances, arrows = graph.probabilities, graph.to_numpy() > 0
    likely = chances + chances.T > 0.5
    assert np.array_equal(arrows, likely & (graph.p_values <= graph.alpha))
    assert (chances >= chances.T)[arrows].all()
    marks = graph.decided(0.6).to_numpy()
    assert np.array_equal(marks > marks.T, arrows & (chances >= 0.6))
    assert repr(graph).count("in doubt") == (chances[arrows] < 0.9).sum() > 0


def test_seeds_and_the_order_of_rows_and_columns_barely_move_probabilities(tangled):
    shuffled = tangled.sample(frac=1, random_state=0).iloc[:, ::-1]
    first, second = search(tangled), search(shuffled, random_state=1)
    low, high = np.sort([first.probabilities, second.probabilities[::-1, ::-1]], 0)
    assert (high - low)[high > 0.25].mean() < 0.08


def test_an_arrow_turns_only_if_it_would_close_a_cycle_with_surer_ones():
    chances = np.array([[0, 0.9, 0.3, 0], [0, 0, 0.8, 0], [0.6, 0, 0, 0], [0.7, 0, 0, 0]])
    assert pointed_order(chances, chances > 1) == [3, 0, 1, 2]
    assert pointed_order(chances, np.eye(4, k=3, dtype=bool)) == [0, 1, 2, 3]


def test_wide_noise_has_next_to_no_edges(rng):
    assert search(rng.normal(size=(40, 30))).get_num_edges() <= 2


def test_no_price_enters_the_p_value_of_a_weak_edge_on_many_rows(rng):
    a, b, c = rng.laplace(size=(3, 20_000)).cumsum(0)
    graph = search({"a": a, "b": b, "c": c + 0.15 * a})
    assert graph.p_values[0, 2] < 1e-6
    assert graph.probabilities[0, 2] >= 0.3


def test_an_edge_is_undecided_if_a_column_that_could_explain_it_is_never_seen_with_it(rng):
    (a, b, c), early = rng.laplace(size=(3, 1000)).cumsum(0), np.arange(1000) < 500
    data = {"a": a, "b": np.where(early, b, np.nan), "c": np.where(early, np.nan, c)}
    graph = search(data, missing="drop")
    assert graph.get_num_edges() == 2
    assert not graph.decided().to_frame()["directed"].any()


def test_a_cause_of_the_spread_alone_is_found(rng):
    x, z, e = rng.normal(size=(3, 800))
    graph = search({"x": x, "z": z, "y": z**2 + np.exp(np.tanh(x)) * e})
    assert set(graph.to_networkx().edges) == {("x", "y"), ("z", "y")}
