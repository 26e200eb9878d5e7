import numpy as np
import pytest
import torch
from scipy import stats

from causallearn_pnlflow.numerics.noise_distribution import NoiseDistribution
from causallearn_pnlflow.numerics.noise_law import Placement, fit_noise_law, noise_grid

LAWS = [stats.norm(), stats.laplace(scale=0.7), stats.uniform(-1.7, 3.4), stats.gumbel_r(-0.5, 0.8)]


@pytest.mark.parametrize("law", LAWS)
def test_density_is_normalised_and_close_to_the_truth(law, rng):
    sample = law.rvs(size=(1, 4000), random_state=rng)
    noise = Placement.of(torch.tensor(sample))
    table = fit_noise_law(noise, torch.ones_like(noise.fraction), steps=12).log_density
    grid = torch.linspace(-12, 12, 5000, dtype=torch.float64)[None]
    assert float(torch.trapezoid(Placement.of(grid).read(table).exp(), grid)) == pytest.approx(
        1, 0.01
    )
    assert float(noise.read(table).mean()) == pytest.approx(law.logpdf(sample).mean(), abs=0.06)


def test_an_outlier_has_a_bounded_cost(rng):
    noise = Placement.of(torch.tensor(np.append(rng.normal(size=999), 1e200))[None])
    assert (
        noise.read(fit_noise_law(noise, torch.ones_like(noise.fraction), steps=5).log_density).min()
        > -11
    )


def test_a_tabulated_normal_is_scipys_far_into_both_tails():
    normal, noise = NoiseDistribution(stats.norm.logpdf(noise_grid()) + 3), np.linspace(-9, 9, 101)
    np.testing.assert_allclose(normal.log_density(noise), stats.norm.logpdf(noise), atol=0.02)
    np.testing.assert_allclose(normal.log_below(noise), stats.norm.logcdf(noise), atol=0.02)
    np.testing.assert_allclose(normal.log_above(noise), stats.norm.logsf(noise), atol=0.02)
    shares = np.linspace(0.001, 0.999, 101)
    np.testing.assert_allclose(np.exp(normal.log_below(normal.quantile(shares))), shares)
    far = normal.within(np.array([30.0, -np.inf]), np.array([31.0, -50]), np.full(2, 0.5))
    assert 30 < far[0] < 30.5
    assert -50.5 < far[1] < -50
