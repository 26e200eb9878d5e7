import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

from causallearn_pnlflow.mechanisms.basis import Basis, Block
from causallearn_pnlflow.numerics.cdf_flow import flow_terms
from causallearn_pnlflow.numerics.gaussian import Grams, Jacobian, fit_gaussian, solve_flow
from causallearn_pnlflow.numerics.newton import BARRIER, Evaluation, maximise
from causallearn_pnlflow.numerics.ranks import normal_scores


@pytest.fixture
def problem(rng):
    x = rng.normal(size=150)
    scores = normal_scores(torch.tensor(np.stack([x, x**2 + 0.4 * rng.normal(size=150)])))
    terms, slopes = flow_terms(scores[1:])
    basis = Basis((Block(False, 20),))
    units = basis.units(scores[0].expand(1, 1, 3, -1))
    return (
        terms,
        Jacobian(slopes, torch.ones_like(scores[:1])),
        units,
        basis.profiles(scores.device),
    )


def test_derivatives_match_autograd(problem, rng):
    jacobian = problem[1]
    weights = torch.tensor(rng.uniform(0.2, 2, 16))
    gradient, curvature = jacobian.derivatives(weights[None])

    def objective(w):
        return jacobian.log_total(w[None])[0]

    torch.testing.assert_close(gradient[0], torch.func.grad(objective)(weights))
    torch.testing.assert_close(curvature[0], -torch.autograd.functional.hessian(objective, weights))


def test_newton_finds_the_optimum_that_scipy_finds(problem):
    terms, jacobian, *_ = problem
    quadratic = terms @ terms.mT / 7

    def loss(weights):
        w = torch.as_tensor(weights)
        return float(
            w @ quadratic[0] @ w / 2 - jacobian.log_total(w[None]) - BARRIER * w.log().sum()
        )

    reference = minimize(loss, np.ones(16), bounds=[(1e-9, None)] * 16)
    assert loss(solve_flow(quadratic, jacobian)[0]) == pytest.approx(reference.fun, abs=0.01)


def test_evidence_is_the_gaussian_process_marginal_likelihood(problem):
    terms, jacobian, units, profiles = problem
    grams = Grams(units @ units.mT, units @ terms.mT, terms @ terms.mT)
    fit = fit_gaussian(grams, jacobian, profiles, rounds=3)
    covariance = torch.eye(150) + (units[0].T * fit.prior_variances[0]) @ units[0]
    exact = multivariate_normal(cov=covariance.numpy()).logpdf(
        (fit.flow_weights @ terms[0]).numpy()
    )
    exact += float(jacobian.log_total(fit.flow_weights)) + 75 * np.log(2 * np.pi)
    assert float(fit.log_evidence) == pytest.approx(exact)


def test_the_solvers_laplace_evidence_is_exact_for_a_gaussian_likelihood(rng):
    units, target = torch.tensor(rng.normal(size=(4, 30))), torch.tensor(3 * rng.normal(size=30))
    precision = torch.tensor(rng.uniform(0.5, 2, (1, 4)))

    def likelihood(weights):
        residual = target - weights @ units
        return Evaluation(
            -residual.square().sum(1) / 2, lambda: (residual @ units.T, (units @ units.T)[None])
        )

    posterior = maximise(likelihood, 5 + 0 * precision, precision, 0, 5)
    evidence = likelihood(posterior.weights).log_likelihood - posterior.complexity
    exact = multivariate_normal(cov=(torch.eye(30) + units.T / precision @ units).numpy())
    assert float(evidence) - 15 * np.log(2 * np.pi) == pytest.approx(exact.logpdf(target))
