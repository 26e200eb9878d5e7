import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from causallearn_pnlflow.mechanisms.additive_screen import AdditiveScreen
from causallearn_pnlflow.mechanisms.cdf_flow import flow_terms
from causallearn_pnlflow.mechanisms.hidden_layer import hidden_layer
from causallearn_pnlflow.numerics.gaussian import Grams, Jacobian, fit_gaussian, solve_flow
from causallearn_pnlflow.numerics.ranks import normal_scores


@pytest.fixture
def problem(rng):
    x = rng.normal(size=150)
    scores = normal_scores(torch.tensor(np.stack([x, x**2 + 0.4 * rng.normal(size=150)])))
    terms, slopes = flow_terms(scores[1:])
    units, shapes = hidden_layer(scores[None, :1])
    return terms, Jacobian(slopes, torch.ones_like(scores[0])), units, shapes


def test_derivatives_match_autograd(problem, rng):
    jacobian = problem[1]
    weights = torch.tensor(rng.uniform(0.2, 2, 16))
    gradient, curvature = jacobian.derivatives(weights[None])

    def objective(w):
        return jacobian.objective(w[None])[0]

    torch.testing.assert_close(gradient[0], torch.func.grad(objective)(weights))
    torch.testing.assert_close(curvature[0], -torch.autograd.functional.hessian(objective, weights))


def test_newton_finds_the_optimum_that_scipy_finds(problem):
    terms, jacobian, *_ = problem
    quadratic = terms @ terms.mT / 7

    def loss(weights):
        w = torch.as_tensor(weights)
        return float(w @ quadratic[0] @ w / 2 - jacobian.objective(w[None]))

    reference = minimize(loss, np.ones(16), bounds=[(1e-9, None)] * 16)
    assert loss(solve_flow(quadratic, jacobian)[0]) == pytest.approx(reference.fun, abs=0.01)


def test_evidence_is_the_gaussian_process_marginal_likelihood(problem):
    terms, jacobian, units, shapes = problem
    grams = Grams(units @ units.mT, units @ terms.mT, terms @ terms.mT)
    fit = fit_gaussian(grams, jacobian, shapes, rounds=3)
    covariance = torch.eye(150) + (units[0].T * fit.prior_variances[0]) @ units[0]
    exact = multivariate_normal(cov=covariance.numpy()).logpdf(
        (fit.flow_weights @ terms[0]).numpy()
    )
    exact += float(jacobian.at(fit.flow_weights).log().sum()) + 75 * np.log(2 * np.pi)
    assert float(fit.log_evidence) == pytest.approx(exact)


def test_screen_estimates_mutual_information_and_charges_for_idle_parents(rng):
    x, idle, e = rng.normal(size=(3, 9000))
    scores = normal_scores(torch.tensor(np.stack([x, idle, x + e])))
    screen = AdditiveScreen(scores, scores)
    alone = screen.gains(torch.tensor([2]), torch.tensor([[0]]))
    assert float(alone) / 9000 == pytest.approx(np.log(2) / 2, abs=0.02)
    assert screen.gains(torch.tensor([2]), torch.tensor([[0, 1]])) < alone + 2
