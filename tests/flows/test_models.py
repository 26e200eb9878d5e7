import numpy as np
import pytest
import torch

from causallearn_pnlflow.flows.mixture import normal_log_density
from causallearn_pnlflow.flows.models import fit_post_nonlinear
from causallearn_pnlflow.flows.ranks import normal_scores


def scores(*columns):
    return normal_scores(torch.tensor(np.stack(columns)))


@pytest.mark.parametrize("law", ["normal", "uniform", "laplace", "exponential"])
def test_the_true_noise_is_recovered_through_a_distortion(law, rng):
    x, z = rng.normal(size=(2, 1000))
    e = getattr(rng, law)(size=1000)
    y = np.exp(np.sin(2 * x) + np.tanh(x) * np.tanh(z) + 0.5 * e / e.std())
    fit = fit_post_nonlinear(scores(y), scores(x, z)[None])
    assert np.corrcoef(fit.noise[0], e)[0, 1] > 0.96


def test_likelihood_gain_is_the_mutual_information(rng):
    x, e = rng.normal(size=(2, 5000))
    effect = scores(2 * x + e)
    fit = fit_post_nonlinear(effect, scores(x)[None])
    gain = (fit.log_likelihood - normal_log_density(effect)).mean()
    assert float(gain) == pytest.approx(np.log(5) / 2, abs=0.03)


def test_a_member_fits_the_same_alone_and_in_a_stack(chain):
    c, a, b = scores(*chain.to_numpy().T)
    stacked = fit_post_nonlinear(torch.stack([b, c]), torch.stack([a, b])[:, None])
    alone = fit_post_nonlinear(b[None], a[None, None])
    torch.testing.assert_close(stacked.noise[0], alone.noise[0], atol=0.01, rtol=0)
