"""Flows under Gaussian noise, where h integrates out and the data enter only as Gram matrices.

The noise is ``e = a @ terms - w @ units`` with ``a > 0``, and its Jacobian is ``a @ slopes``. With
U the units, T the terms and a prior w ~ N(0, V), the log evidence is

    sum(log(a @ slopes)) - a'Qa / 2 - log det(I + V U U') / 2,
    Q = T T' - T U' (U U' + 1 / V)^-1 U T',

which is concave in a. V is a positive mixture of fixed variance profiles, whose strengths follow
MacKay's fixed-point rule (MacKay 1992, "Bayesian interpolation", section 5). The first axis of
every tensor is a stack of independent problems.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .newton import BARRIER, JITTER, keep_positive

# On the Newton decrement before a step, which leaves far less than this to gain.
_TOLERANCE = 0.3
_MAX_STEPS = 50
# While the prior is still moving, the flow need not converge.
_INTERIM_STEPS = 2


class Grams(NamedTuple):
    """Inner products over rows of units with units, units with terms, and terms with terms."""

    units: Tensor  # (m, p, p)
    cross: Tensor  # (m, p, k)
    terms: Tensor  # (m, k, k)


class Jacobian(NamedTuple):
    """The terms' slopes at some points, and how many rows each point stands for."""

    slopes: Tensor  # (1, k, points)
    counts: Tensor  # (m or 1, points)

    @classmethod
    def of_a_line(cls, n_rows: Tensor) -> "Jacobian":
        """For one term of slope 1, and each member's rows (m,)."""
        return cls(n_rows.new_ones(1, 1, 1), n_rows[:, None])

    def log_total(self, weights: Tensor) -> Tensor:
        """The summed log Jacobian: (m, k) -> (m,)."""
        return ((weights @ self.slopes[0]).log() * self.counts).sum(-1)

    def derivatives(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Gradient (m, k) and negative Hessian (m, k, k) of `log_total`."""
        ratios = self.slopes / (weights @ self.slopes[0])[:, None]
        counted = ratios * self.counts[:, None]
        return counted.sum(-1), counted @ ratios.mT


class GaussianFit(NamedTuple):
    """A stack fitted under standard normal noise."""

    flow_weights: Tensor  # (m, k)
    unit_weights: Tensor  # (m, p)
    prior_variances: Tensor  # (m, p)
    strengths: Tensor  # (m, s), of the profiles
    log_evidence: Tensor  # (m,), without the noise density's constant


def weigh(weights: Tensor, rows: Tensor) -> Tensor:
    """Weighted sums of rows: (m, k) and (m or 1, k, n) -> (m, n)."""
    return (weights[:, None] @ rows)[:, 0]


def with_diagonal(matrices: Tensor, diagonal: Tensor) -> Tensor:
    """A copy of matrices (..., p, p), with (..., p) added to their diagonals."""
    total = matrices.clone()
    total.diagonal(0, -2, -1).add_(diagonal)
    return total


def solve_flow(
    quadratic: Tensor, jacobian: Jacobian, start: Tensor | None = None, max_steps: int = _MAX_STEPS
) -> Tensor:
    """Maximise ``jacobian.log_total(a) - a Q a / 2`` and the barrier: (m, k, k) -> a (m, k)."""
    if start is None:
        start = torch.full_like(quadratic[:, 0], 0.2)
        start[:, 0] = 1
    # The best overall scale has a closed form, and Newton would take a step per doubling.
    size = (weigh(start, quadratic) * start).sum(-1, keepdim=True)
    weights = start * (jacobian.counts.sum(-1, keepdim=True) / size.clamp(min=1e-12)).sqrt()
    moving = torch.ones_like(size, dtype=torch.bool)
    for _ in range(max_steps if weights.shape[1] > 1 else 0):
        rise, curvature = jacobian.derivatives(weights)
        barrier = BARRIER / weights
        curvature.diagonal(0, -2, -1).addcdiv_(barrier, weights)
        gradient = weigh(weights, quadratic) - rise - barrier
        step = torch.linalg.solve_ex(curvature.add_(quadratic), gradient).result
        weights = weights - keep_positive(step, weights) * moving
        moving &= (step * gradient).sum(-1, keepdim=True) >= _TOLERANCE
        if not moving.any():
            break
    return weights


def fit_gaussian(
    grams: Grams,
    jacobian: Jacobian,
    profiles: Tensor,
    rounds: int,
    strengths: Tensor | None = None,
) -> GaussianFit:
    """Fit the flow, h and the strength of each of the prior's profiles (s, p).

    The strengths start at 1 unless they are given, and change in every round but the last.
    """
    if strengths is None:
        strengths = profiles.new_ones(len(grams.units), len(profiles))
    flow_weights = None
    for remaining in reversed(range(rounds)):
        variances = strengths @ profiles
        factor = torch.linalg.cholesky(with_diagonal(grams.units, 1 / variances))
        explained = torch.linalg.solve_triangular(factor, grams.cross, upper=False)
        quadratic = torch.baddbmm(grams.terms, explained.mT, explained, alpha=-1)
        quadratic.diagonal(0, -2, -1).add_(grams.terms.diagonal(0, -2, -1), alpha=JITTER)
        max_steps = _INTERIM_STEPS if remaining else _MAX_STEPS
        flow_weights = solve_flow(quadratic, jacobian, flow_weights, max_steps)
        target = explained @ flow_weights[..., None]
        unit_weights = torch.linalg.solve_triangular(factor.mT, target, upper=True)[..., 0]
        if remaining:
            strengths = update_strengths(strengths, profiles, factor, unit_weights)
    assert flow_weights is not None
    misfit = (weigh(flow_weights, quadratic) * flow_weights).sum(-1)
    occam = factor.diagonal(0, -2, -1).log().sum(-1) + variances.log().sum(-1) / 2
    log_evidence = jacobian.log_total(flow_weights) - misfit / 2 - occam
    return GaussianFit(flow_weights, unit_weights, variances, strengths, log_evidence)


def update_strengths(
    strengths: Tensor, profiles: Tensor, factor: Tensor, weights: Tensor
) -> Tensor:
    """Multiply each strength by its profile's fitted size over the size that chance gives.

    `factor` is the Cholesky factor of the weights' posterior precision.
    """
    variances = strengths @ profiles
    identity = torch.eye(factor.shape[-1], dtype=factor.dtype, device=factor.device)
    posterior = torch.linalg.solve_triangular(factor, identity, upper=False).square().sum(-2)
    fitted = (weights / variances).square() @ profiles.T
    chance = ((1 - posterior / variances).clamp(min=1e-12) / variances) @ profiles.T
    return (strengths * fitted / chance).clamp(1e-5, 1e5)
