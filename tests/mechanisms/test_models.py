import numpy as np
import pytest
import torch

from causallearn_pnlflow.mechanisms.models import constant_spread, post_nonlinear, varying_spread
from causallearn_pnlflow.mechanisms.own_units import OwnUnits, own_units
from causallearn_pnlflow.mechanisms.selection import fit_best_family
from causallearn_pnlflow.numerics.mixture import normal_log_density
from causallearn_pnlflow.numerics.ranks import normal_scores


def fit_alone(family, parents):
    """The first member's fit."""
    return fit_best_family([family], parents)[0][1]


def fit_post_nonlinear(effects, parents):
    return fit_alone(post_nonlinear(effects), parents)


def scores(*columns):
    return normal_scores(torch.tensor(np.stack(columns)))


@pytest.mark.parametrize("law", ["normal", "uniform", "laplace", "exponential"])
def test_the_true_noise_is_recovered_through_a_distortion(law, rng):
    x, z = rng.normal(size=(2, 1000))
    e = getattr(rng, law)(size=1000)
    y = np.exp(np.sin(2 * x) + np.tanh(x) * np.tanh(z) + 0.5 * e / e.std())
    fit = fit_post_nonlinear(scores(y), scores(x, z)[None])
    assert np.corrcoef(fit.noise, e)[0, 1] > 0.96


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
    torch.testing.assert_close(stacked.noise, alone.noise, atol=0.01, rtol=0)


def units_of(y):
    return OwnUnits(*(field[None] for field in own_units(y, scores(y)[0])))


def test_own_units_follow_the_values_and_report_their_slope(rng):
    y = rng.gamma(3, size=2000)
    points = scores(y)[0].requires_grad_()
    units = own_units(y, points)
    assert np.corrcoef(units.values.detach(), y)[0, 1] > 0.995
    # Weights that sum to zero cancel the centring, which autograd would also differentiate.
    signs = torch.tensor([1.0, -1.0]).repeat(1000)
    (slopes,) = torch.autograd.grad((signs * units.values).sum(), points)
    # The curve is piecewise linear, in about 40 pieces for each of its steps.
    errors = (signs * slopes).log() - units.log_slopes
    assert errors.abs().max() < 0.01
    assert errors.mean().abs() < 1e-4


def test_families_share_one_scale_of_evidence(rng):
    x, e = rng.normal(size=(2, 3000))
    y, parents = x + e, scores(x)[None]
    spreads = [family(units_of(y), parents) for family in (constant_spread, varying_spread)]
    families = [post_nonlinear(scores(y)), *spreads]
    evidence = [float(fit_alone(family, parents).log_likelihood.mean()) for family in families]
    assert np.ptp(evidence) < 0.01
    assert np.argmax(evidence) == fit_best_family(families, parents)[0][0] == 1


def test_the_true_noise_is_recovered_under_a_varying_spread(rng):
    x, z, e = rng.normal(size=(3, 1500))
    y, parents = np.sin(x) + (1.2 + np.tanh(z)) * e, scores(x, z)[None]
    fit = fit_alone(varying_spread(units_of(y), parents), parents)
    assert np.corrcoef(fit.noise, e)[0, 1] > 0.97
