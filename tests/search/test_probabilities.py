import numpy as np
import pandas as pd
import pytest

from causallearn_pnlflow import PaperRecipe, cafpono_order, metrics, prune_order, simulate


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
    assert repr(gaussian).count("direction in doubt") == 1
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
