import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, norm

from causallearn_pnlflow.mechanisms.basis import Basis, Block
from causallearn_pnlflow.numerics.cdf_flow import flow_terms, term_slopes
from causallearn_pnlflow.numerics.gaussian import Jacobian, Prior, fit_gaussian, solve_flow
from causallearn_pnlflow.numerics.newton import BARRIER, Evaluation, maximise
from causallearn_pnlflow.numerics.ranks import normal_scores


@pytest.fixture
def problem(rng):
    x = rng.normal(size=150)
    scores = normal_scores(torch.tensor(np.stack([x, x**2 + 0.4 * rng.normal(size=150)])))
    terms, slopes = flow_terms(scores[1]), term_slopes(scores[1])
    basis = Basis((Block(False, 20),))
    units = basis.units(scores[0].expand(1, 1, 3, -1))[0]
    return terms.numpy(), Jacobian(slopes.numpy(), np.ones((1, 150))), units.numpy(), basis


def test_derivatives_match_autograd(problem, rng):
    jacobian = problem[1]
    weights = torch.tensor(rng.uniform(0.2, 2, 16))
    gradient, curvature = jacobian.derivatives(weights[None].numpy())

    def objective(w):
        return (w @ torch.tensor(jacobian.slopes)).log().sum()

    np.testing.assert_allclose(jacobian.log_total(weights[None].numpy())[0], objective(weights))
    np.testing.assert_allclose(gradient[0], torch.func.grad(objective)(weights))
    np.testing.assert_allclose(curvature[0], -torch.autograd.functional.hessian(objective, weights))


def test_newton_finds_the_optimum_that_scipy_finds(problem):
    terms, jacobian, *_ = problem
    quadratic = terms @ terms.T / 7

    def loss(w):
        return w @ quadratic @ w / 2 - jacobian.log_total(w[None])[0] - BARRIER * np.log(w).sum()

    reference = minimize(loss, np.ones(16), bounds=[(1e-9, None)] * 16)
    assert loss(solve_flow(quadratic[None], jacobian)[0]) == pytest.approx(reference.fun, abs=0.01)


def test_evidence_is_the_gaussian_process_marginal_likelihood(problem):
    terms, jacobian, units, basis = problem
    functions, profiles = np.vstack([units, terms]), basis.profiles()[None]
    prior = Prior(profiles, np.ones(profiles.shape[:2]))
    fit = fit_gaussian([functions @ functions.T], jacobian, prior, rounds=3)
    transformed = fit.flow_weights[0] @ terms
    evidence = norm.logpdf(transformed + fit.unit_weights[0] @ units).sum() - fit.occam[0]
    covariance = np.eye(150) + (units.T * fit.prior_variances[0]) @ units
    assert evidence == pytest.approx(multivariate_normal(cov=covariance).logpdf(transformed))


def test_the_solvers_laplace_evidence_is_exact_for_a_gaussian_likelihood(rng):
    units, target = rng.normal(size=(4, 30)), 3 * rng.normal(size=30)
    precision = rng.uniform(0.5, 2, (1, 4))

    def likelihood(weights):
        residual = target - weights @ units
        return Evaluation(
            norm.logpdf(residual).sum(1), lambda: (residual @ units.T, [units @ units.T])
        )

    posterior = maximise(likelihood, 5 + 0 * precision, precision, precision < 0, 5)
    evidence = likelihood(posterior.weights).log_likelihood - posterior.complexity
    exact = multivariate_normal(cov=np.eye(30) + units.T / precision @ units)
    assert evidence[0] == pytest.approx(exact.logpdf(target))
