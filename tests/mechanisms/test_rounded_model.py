import numpy as np
import torch
from scipy.stats import norm

from causallearn_pnlflow.inputs.readers import read_table
from causallearn_pnlflow.mechanisms import rounded_model
from causallearn_pnlflow.numerics.ranks import spread_scores


def test_derivatives_match_autograd(rng):
    end_terms = torch.tensor(rng.uniform(size=(2, 3, 20)).cumsum(axis=0))
    units, weights = torch.tensor(rng.normal(size=(4, 20))), torch.tensor(rng.uniform(size=7))

    def ends(weights):
        return weights[:3] @ end_terms + weights[3:] @ units

    def loss(weights):
        return -torch.special.ndtr(ends(weights)).diff(dim=0).log().sum()

    log_mass = rounded_model._log_mass(*ends(weights))
    gradient, hessian = rounded_model._derivatives(ends(weights), log_mass, end_terms, units)
    torch.testing.assert_close(gradient, torch.autograd.functional.jacobian(loss, weights))
    torch.testing.assert_close(hessian, torch.autograd.functional.hessian(loss, weights))


def test_evidence_is_close_to_the_true_models(rng):
    x, e = rng.normal(size=(2, 3000))
    y = np.round(2 * x + 0.2 * e)
    table = read_table(np.column_stack([x, y]))
    scores = spread_scores(table, 0, torch.device("cpu"))
    intervals = rounded_model.Intervals.of(torch.tensor(table.levels[1]))
    log_likelihood = rounded_model.fit_rounded(scores[1], intervals, scores[:1]).log_likelihood
    mass = norm.cdf(y + 0.5, 2 * x, 0.2) - norm.cdf(y - 0.5, 2 * x, 0.2)
    exact = np.log(mass / (intervals.through - intervals.below).numpy()) + norm.logpdf(scores[1])
    assert abs(float(log_likelihood.mean()) - exact.mean()) < 0.03
