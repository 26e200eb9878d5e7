import numpy as np
import pytest
import torch
from scipy import stats

from causallearn_pnlflow.numerics.noise_law import Placement, fit_noise_law

LAWS = [stats.norm(), stats.laplace(scale=0.7), stats.uniform(-1.7, 3.4), stats.gumbel_r(-0.5, 0.8)]


@pytest.mark.parametrize("law", LAWS)
def test_density_is_normalised_and_close_to_the_truth(law, rng):
    sample = law.rvs(size=(1, 4000), random_state=rng)
    noise = Placement.of(torch.tensor(sample))
    table = fit_noise_law(noise, steps=12).log_density
    grid = torch.linspace(-12, 12, 5000, dtype=torch.float64)[None]
    assert float(torch.trapezoid(Placement.of(grid).read(table).exp(), grid)) == pytest.approx(
        1, 0.01
    )
    assert float(noise.read(table).mean()) == pytest.approx(law.logpdf(sample).mean(), abs=0.06)


def test_an_outlier_has_a_bounded_cost(rng):
    noise = Placement.of(torch.tensor(np.append(rng.normal(size=999), 1e200))[None])
    assert noise.read(fit_noise_law(noise, steps=5).log_density).min() > -11
