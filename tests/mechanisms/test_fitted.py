import pickle

import numpy as np
import pytest
import torch
from scipy.stats import kstest

from causallearn_pnlflow import cafpono_pair
from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms.parent_sets import ParentSet
from causallearn_pnlflow.search.local_score import LocalScore

CONTINUOUS = {
    "linear": lambda x, z, e: 1e6 * (x - z + e),
    "multiplicative": lambda x, z, e: x**2 / z * np.exp(0.1 * e),
    "distorted": lambda x, z, e: np.tanh((np.sin(3 * x) + z + 0.3 * e - 1.5) / 2),
    "interacting": lambda x, z, e: np.sin(2 * x) * np.sin(2 * z) + 0.1 * e,
    "varying spread": lambda x, z, e: np.sin(3 * x) + z**2 * e / 4,
}
DISCRETE = {
    "rating": lambda x, z, e: np.array([1, 2, 5, 10])[np.digitize(x + z + e, [2, 3, 4])],
    "count": lambda x, z, e: np.round(np.exp(x + 0.4 * e)),
    "rounded": lambda x, z, e: np.round(x + z + e, 1),
    "yes or no": lambda x, z, e: 3 + 4.0 * (x + e > 2),
}
POINT_MASS = {"mostly zeros": lambda x, z, e: np.maximum(x + z + e - 3.3, 0)}
EFFECTS = CONTINUOUS | DISCRETE | POINT_MASS


def draw(effect, n_rows, rng):
    parents = rng.uniform(0.5, 2.5, (2, n_rows))
    return EFFECTS[effect](*parents, rng.normal(size=n_rows)).astype(float), parents


def fitted(effect, rng, n_rows=1500, parents=(1, 2)):
    y, causes = draw(effect, n_rows, rng)
    score = LocalScore(read_table(np.column_stack([y, *causes])), 0, torch.device("cpu"))
    mechanism, order = score.mechanism(ParentSet(0, parents))
    assert order == list(parents)
    return mechanism


@pytest.mark.parametrize("effect", EFFECTS)
def test_noise_and_effect_undo_each_other_on_new_rows(effect, rng):
    mechanism, (y, parents) = fitted(effect, rng), draw(effect, 500, rng)
    if effect in CONTINUOUS:
        y[:2], parents[:, 2] = [y.min() - np.ptp(y), y.max() + np.ptp(y)], [-5, 20]
    noise = mechanism.noise(y, parents, rng)
    np.testing.assert_allclose(mechanism.effect(noise, parents), y, atol=1e-7 * np.ptp(y))


@pytest.mark.parametrize("parents", [(1, 2), ()])
@pytest.mark.parametrize("effect", EFFECTS)
def test_the_density_and_the_masses_add_up_to_1(effect, parents, rng):
    mechanism, y = fitted(effect, rng, parents=parents), draw(effect, 500, rng)[0]

    def at(values):
        return np.exp(mechanism.log_density(values, np.full((len(parents), len(values)), 1.6)))

    if effect in DISCRETE:
        grids = {
            "rating": np.arange(1.0, 11),
            "count": np.arange(1.0, 400),
            "yes or no": [3.0, 7.0],
        }
        total = at(np.array(grids.get(effect, np.arange(-200, 300) / 10))).sum()
    else:
        low = 1e-9 if effect in POINT_MASS else y.min() - np.ptp(y)
        grid = np.linspace(low, y.max() + np.ptp(y), 300_000)
        total = at(grid).sum() * (grid[1] - grid[0]) + (effect in POINT_MASS) * at(np.zeros(1))[0]
    assert total == pytest.approx(1, abs=0.004)


@pytest.mark.parametrize("effect", EFFECTS)
def test_draws_follow_the_true_mechanism(effect, rng):
    mechanism, (y, parents) = fitted(effect, rng), draw(effect, 4000, rng)
    drawn = mechanism.effect(mechanism.draw_noise(4000, rng), parents)
    high = parents[0] > 1.5
    assert (
        max(kstest(drawn[rows].round(6), y[rows].round(6)).statistic for rows in (high, ~high))
        < 0.08
    )


def test_a_line_carries_on_beyond_the_data(rng):
    mechanism = fitted("linear", rng)
    assert mechanism.effect(np.zeros(1), np.array([[50.0], [0]])) == pytest.approx(5e7, rel=0.1)


def test_a_mechanism_does_not_grow_with_the_rows(rng):
    few, many = (len(pickle.dumps(fitted("distorted", rng, n))) for n in (1000, 20_000))
    assert many < 1.3 * few


def test_a_binary_parent_gives_two_medians(rng):
    x, e = rng.random(2000) < 0.5, rng.normal(size=2000)
    assert len(np.unique(cafpono_pair(x, x + (1 + 3 * x) * e).forward.fitted.round(9))) == 2
