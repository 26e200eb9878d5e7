"""Newton's method for stacks of flows with Gaussian noise.

A model's noise is ``e = a @ terms - w @ units`` and its Jacobian is ``a @ slopes``, with ``a > 0``.
Under Gaussian noise and a Gaussian prior, ``w`` integrates out. What remains is the small convex
problem ``a Q a / 2 - sum(log(a @ slopes))``. The leading axis of every tensor is the stack.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .passes import sum_over_rows

# Weight of the log barrier that keeps every flow weight positive.
BARRIER = 0.5

# On the Newton decrement before a step, which leaves far less than this to gain.
_TOLERANCE = 0.3
_MAX_STEPS = 50


class Grams(NamedTuple):
    """Inner products over rows of units with units, units with terms, and terms with terms."""

    units: Tensor  # (m, p, p)
    cross: Tensor  # (m, p, k)
    terms: Tensor  # (m, k, k)


class Jacobian(NamedTuple):
    """The terms' slopes at some points, and how many rows each point stands for."""

    slopes: Tensor  # (m or 1, k, points)
    counts: Tensor  # (points,)

    def at(self, weights: Tensor) -> Tensor:
        """The Jacobian at each point: (m, k) -> (m, points)."""
        return weigh(weights, self.slopes)

    def objective(self, weights: Tensor) -> Tensor:
        """The summed log Jacobian plus the barrier: (m, k) -> (m,)."""
        return self.at(weights).log() @ self.counts + BARRIER * weights.log().sum(-1)

    def derivatives(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Gradient (m, k) and negative Hessian (m, k, k) of `objective`."""

        def sums(slopes: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
            ratios = slopes / (weights[:, None] @ slopes)
            counted = ratios * counts
            return counted.sum(-1), counted @ ratios.mT

        gradient, hessian = sum_over_rows(sums, self.slopes, self.counts)
        barrier = BARRIER / weights
        hessian.diagonal(0, -2, -1).addcdiv_(barrier, weights)
        return gradient.add_(barrier), hessian


class GaussianFit(NamedTuple):
    """A stack fitted under standard normal noise."""

    flow_weights: Tensor  # (m, k)
    unit_weights: Tensor  # (m, p)
    prior_variances: Tensor  # (m, p)
    log_evidence: Tensor  # (m,), without the noise density's constant


def weigh(weights: Tensor, rows: Tensor) -> Tensor:
    """Weighted sums of rows: (m, k) and (m or 1, k, n) -> (m, n)."""
    return (weights[:, None] @ rows)[:, 0]


def keep_positive(step: Tensor, weights: Tensor) -> Tensor:
    """Shorten each member's step so that its leading weights keep a tenth of their size."""
    overshoot = (step[:, : weights.shape[1]] / weights).amax(-1, keepdim=True) / 0.9
    return step / overshoot.clamp(min=1)


def solve_flow(
    quadratic: Tensor, jacobian: Jacobian, start: Tensor | None = None, max_steps: int = _MAX_STEPS
) -> Tensor:
    """Minimise ``a Q a / 2 - jacobian.objective(a)``: (m, k, k) -> weights (m, k)."""
    if start is None:
        start = torch.full_like(quadratic[:, 0], 0.2)
        start[:, 0] = 1
    # The best overall scale has a closed form, and Newton would take a step per doubling.
    size = (weigh(start, quadratic) * start).sum(-1, keepdim=True)
    weights = start * (jacobian.counts.sum() / size).sqrt()
    for _ in range(max_steps):
        pull, curvature = jacobian.derivatives(weights)
        gradient = weigh(weights, quadratic) - pull
        step = torch.linalg.solve(quadratic + curvature, gradient)
        weights = weights - keep_positive(step, weights)
        if (step * gradient).sum(-1).max() < _TOLERANCE:
            break
    return weights


def fit_gaussian(
    grams: Grams, jacobian: Jacobian, shapes: Tensor, rounds: int, interim_steps: int = _MAX_STEPS
) -> GaussianFit:
    """Fit the flow, h and the strength of each prior shape, by marginal likelihood.

    While the prior is still moving, the flow gets at most `interim_steps` steps a round.
    """
    strengths = shapes.new_ones(len(grams.units), len(shapes))
    flow_weights = None
    for remaining in reversed(range(rounds)):
        variances = strengths @ shapes
        factor = torch.linalg.cholesky(grams.units + variances.reciprocal().diag_embed())
        explained = torch.linalg.solve_triangular(factor, grams.cross, upper=False)
        quadratic = torch.baddbmm(grams.terms, explained.mT, explained, alpha=-1)
        max_steps = interim_steps if remaining else _MAX_STEPS
        flow_weights = solve_flow(quadratic, jacobian, flow_weights, max_steps)
        target = explained @ flow_weights[..., None]
        unit_weights = torch.linalg.solve_triangular(factor.mT, target, upper=True)[..., 0]
        if remaining:
            strengths = _restrengthen(strengths, shapes, factor, unit_weights)
    assert flow_weights is not None
    misfit = (weigh(flow_weights, quadratic) * flow_weights).sum(-1)
    occam = factor.diagonal(0, -2, -1).log().sum(-1) + variances.log().sum(-1) / 2
    log_evidence = jacobian.at(flow_weights).log() @ jacobian.counts - misfit / 2 - occam
    return GaussianFit(flow_weights, unit_weights, variances, log_evidence)


def _restrengthen(strengths: Tensor, shapes: Tensor, factor: Tensor, weights: Tensor) -> Tensor:
    """MacKay's fixed-point update: each shape's fitted size over the size that chance gives."""
    variances = strengths @ shapes
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    posterior = torch.linalg.solve_triangular(factor, identity, upper=False).square().sum(-2)
    fitted = (weights / variances).square() @ shapes.T
    chance = ((1 - posterior / variances).clamp(min=1e-12) / variances) @ shapes.T
    return (strengths * fitted / chance).clamp(1e-5, 1e5)
