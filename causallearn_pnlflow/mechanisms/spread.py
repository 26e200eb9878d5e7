"""A spread that varies with the parents: ``y = m(parents) + exp(v @ units(parents)) * noise``.

The weights v follow Fisher scoring under Student's t, so that one large residual cannot pass for
a change of spread. They take turns with m, which is refitted with each row weighted by its
precision (Smyth 1989, "Generalized linear models with varying dispersion").
"""

from dataclasses import replace

import torch
from torch import Tensor

from ..numerics.gaussian import update_strengths, weigh
from ..numerics.passes import weighted_gram
from .families import Regression, cross_grams, refitted
from .stack import Stack

_FREEDOM = 8.0
# The Fisher information of one row about the log scale of Student's t.
_INFORMATION = 2 * _FREEDOM / (_FREEDOM + 3)
# Log prior odds against a varying spread. With little noise, small errors in m vary the residuals'
# size enough to earn a few nats in whichever direction has the worse m.
_VARYING_SPREAD_COST = 6.0
_ROUNDS, _STEPS = 2, 2
# No row's spread may be more than e**4, or 55, times another's typical one.
MAX_LOG_SPREAD = 4.0


def with_varying_spread(stack: Stack, regression: Regression) -> Regression | None:
    """For the members whose noise asks for it, a one-term family with a varying spread."""
    n_parents, members = len(stack.basis.blocks), regression.members
    chosen = stack.basis.slowest(max(3, 12 // max(1, n_parents)))
    profiles = stack.basis.profiles(stack.device)[:, chosen]
    profiles = profiles[profiles.any(1)]
    units, row_weights = stack.units[:, chosen][members], stack.row_weights[members]
    gram = _INFORMATION * stack.gram[:, chosen][:, :, chosen][members]
    strengths = gram.new_full((len(members), len(profiles)), 0.1)
    weights = torch.zeros_like(gram[:, 0])
    residual = regression.noise(regression.weights)

    for round_number in range(_ROUNDS):
        for _ in range(_STEPS):
            variances = strengths @ profiles
            factor = torch.linalg.cholesky(gram + variances.reciprocal().diag_embed())
            log_spread = weigh(weights, units).clamp_(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)
            slopes = weigh(_score(residual, log_spread) * row_weights, units.mT)
            working = slopes + weigh(weights, gram)
            weights = torch.cholesky_solve(working[..., None], factor)[..., 0]
            strengths = update_strengths(strengths, profiles, factor, weights)
        occam = factor.diagonal(0, -2, -1).log().sum(-1) + variances.log().sum(-1) / 2
        if not round_number:
            # The constant is left out, since it only trades the Gaussian's scale for Student's.
            varying = weights - torch.eye(1, len(chosen)).to(weights) * (
                weigh(weights, gram)[:, :1] / gram[:, 0, :1]
            )
            promise = (weigh(varying, gram) * varying).sum(-1) / 2 - occam
            asking = (promise > _VARYING_SPREAD_COST / 3).nonzero()[:, 0]
            if not len(asking):
                return None
            regression, kept = regression.among(asking), (units, row_weights, gram, strengths)
            units, row_weights, gram, strengths = (tensor[asking] for tensor in kept)
            weights, variances, occam = weights[asking], variances[asking], occam[asking]
        occam += (weights.square() / variances).sum(-1) / 2
        row_precision = weigh(weights, units).clamp_(-MAX_LOG_SPREAD, MAX_LOG_SPREAD).neg_().exp_()
        weighted = row_weights * row_precision.square()
        own = weighted_gram(regression.units, weighted)
        regression = refitted(
            regression, cross_grams(regression.terms, regression.units, weighted, own)
        )
        residual = regression.noise(regression.weights)
    log_spread = weights.new_zeros(len(weights), stack.basis.size)
    log_spread[:, chosen] = weights
    return replace(
        regression,
        log_spread=log_spread,
        row_precision=row_precision,
        cost=regression.cost + occam + _VARYING_SPREAD_COST,
    )


def _score(residual: Tensor, log_spread: Tensor) -> Tensor:
    """The log likelihood's derivative in the log spread, for noise of variance 1."""
    squares = (log_spread * -2).exp_().mul_(residual.square())
    return (_FREEDOM + 1) * squares / (_FREEDOM - 1.5 + squares) - 1
