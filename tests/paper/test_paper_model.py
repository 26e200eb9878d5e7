import numpy as np
import pytest
import torch
from scipy.special import log_ndtr, logsumexp, softmax
from scipy.stats import norm

from causallearn_pnlflow.numerics.mixture import LogitFlow, Mixture
from causallearn_pnlflow.paper.adam import autograd
from causallearn_pnlflow.paper.model import loss_gradients, noise_and_log_likelihood


@pytest.fixture
def mixture(rng):
    return Mixture(*torch.tensor(rng.normal(size=(3, 1, 5, 1))))


def test_mixture_matches_scipy_far_into_the_tails(mixture):
    logits, means, log_scales = (parameter[0].numpy() for parameter in mixture)
    y = np.array([-500, -40, -3, 0, 0.5, 6, 40, 500])
    weights, z = softmax(logits), (y - means) / np.exp(log_scales)
    below, above = (logsumexp(log_ndtr(side), 0, weights) for side in (z, -z))
    values = torch.tensor(y)[None, None]
    assert LogitFlow(mixture, values).value[0, 0].numpy() == pytest.approx(below - above, rel=1e-4)
    assert mixture.cdf(values)[0].numpy() == pytest.approx(np.exp(below))
    density = logsumexp(norm.logpdf(z) - log_scales, 0, weights)
    assert mixture.log_density(values)[0].numpy() == pytest.approx(density)


def test_log_slope_matches_autograd(mixture):
    values = torch.linspace(-3, 3, 50, dtype=torch.float64)[None, None].requires_grad_()
    flow = LogitFlow(mixture, values)
    (slope,) = torch.autograd.grad(flow.value.sum(), values)
    torch.testing.assert_close(flow.log_slope, slope.log())


def test_written_gradients_match_autograd(rng):
    shapes = [(5, 1)] * 3 + [(7, 2), (7, 1), (1, 7), (1, 1)]
    parameters = [torch.tensor(rng.normal(size=(3, *shape))) for shape in shapes]
    rows = torch.tensor(rng.normal(size=(3, 3, 40)))
    expected = autograd(lambda *args: -noise_and_log_likelihood(*args)[1], parameters, rows)
    torch.testing.assert_close(loss_gradients(parameters, rows), expected)
