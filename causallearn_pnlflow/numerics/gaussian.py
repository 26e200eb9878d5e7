"""Flows under Gaussian noise, where h integrates out and the data enter only as Gram matrices.

The noise is ``e = a @ terms - w @ units`` with ``a > 0``, and its Jacobian is ``a @ slopes``. With
U the units, T the terms and a prior w ~ N(0, V), the log evidence is

    sum(log(a @ slopes)) - a'Qa / 2 - log det(I + V U U') / 2,
    Q = T T' - T U' (U U' + 1 / V)^-1 U T',

which is concave in a. V is a positive mixture of fixed variance profiles, whose strengths follow
MacKay's fixed-point rule (MacKay 1992, "Bayesian interpolation", section 5). The first axis of
every tensor is a stack of independent problems.
"""

from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from .newton import BARRIER, JITTER, keep_positive

Array = TypeVar("Array", Tensor, np.ndarray)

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
        return _jacobian_derivatives(self.slopes, self.counts, weights)


def _jacobian_derivatives(slopes: Array, counts: Array, weights: Array) -> tuple[Array, Array]:
    ratios = slopes / (weights[:, None] @ slopes)
    counted = ratios * counts[:, None]
    return counted.sum(-1), counted @ ratios.swapaxes(1, 2)


class GaussianFit(NamedTuple):
    """A stack fitted under standard normal noise."""

    flow_weights: Tensor  # (m, k)
    unit_weights: Tensor  # (m, p)
    prior_variances: Tensor  # (m, p)
    strengths: Tensor  # (m, s), of the profiles
    log_evidence: Tensor  # (m,), without the noise density's constant


def weigh(weights: Tensor, rows: Tensor) -> Tensor:
    """Weighted sums of rows: (m, k) and (m or 1, k, n) -> (m, n)."""
    return (weights.unsqueeze(1) @ rows).squeeze(1)


def with_diagonal(matrices: Tensor, diagonal: Tensor) -> Tensor:
    """A copy of matrices (..., p, p), with (..., p) added to their diagonals."""
    total = matrices.clone()
    total.diagonal(0, -2, -1).add_(diagonal)
    return total


@np.errstate(all="ignore")
def solve_flow(
    quadratic: Tensor, jacobian: Jacobian, start: Tensor | None = None, max_steps: int = _MAX_STEPS
) -> Tensor:
    """Maximise ``jacobian.log_total(a) - a Q a / 2`` and the barrier: (m, k, k) -> a (m, k).

    The steps see no rows, and NumPy's calls cost less than torch's at these sizes.
    """
    form, slopes, counts = (tensor.cpu().numpy() for tensor in (quadratic, *jacobian))
    n_members, k, _ = form.shape
    weights = np.full((n_members, k), 0.2)
    weights[:, 0] = 1
    if start is not None:
        weights = start.cpu().numpy()
    # The best overall scale has a closed form, and Newton would take a step per doubling.
    size = (weights[:, None] @ form @ weights[..., None])[:, 0]
    weights = weights * np.sqrt(counts.sum(-1, keepdims=True) / np.maximum(size, 1e-12))
    moving = np.ones_like(size, dtype=bool)
    for _ in range(max_steps if k > 1 else 0):
        rise, curvature = _jacobian_derivatives(slopes, counts, weights)
        barrier = BARRIER / weights
        np.einsum("mii->mi", curvature)[...] += barrier / weights
        gradient = (weights[:, None] @ form)[:, 0] - rise - barrier
        step = np.linalg.solve(curvature + form, gradient[..., None])[..., 0]
        weights = weights - keep_positive(step, weights) * moving
        moving &= (step * gradient).sum(-1, keepdims=True) >= _TOLERANCE
        if not moving.any():
            break
    return torch.as_tensor(weights, device=quadratic.device)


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
        factor = torch.linalg.cholesky(with_diagonal(grams.units, variances.reciprocal()))
        explained = torch.linalg.solve_triangular(factor, grams.cross, upper=False)
        quadratic = torch.baddbmm(grams.terms, explained.mT, explained, alpha=-1)
        quadratic.diagonal(0, -2, -1).add_(grams.terms.diagonal(0, -2, -1), alpha=JITTER)
        max_steps = _INTERIM_STEPS if remaining else _MAX_STEPS
        flow_weights = solve_flow(quadratic, jacobian, flow_weights, max_steps)
        target = flow_weights.unsqueeze(1) @ explained.mT
        unit_weights = torch.linalg.solve_triangular(factor.mT, target.mT, upper=True).squeeze(2)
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
    inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
    learnt = (variances - inverse.square_().sum(-2)).div_(variances).clamp_(min=1e-12)
    fitted = (weights / variances).square_() @ profiles.T
    chance = learnt.div_(variances) @ profiles.T
    return fitted.mul_(strengths).div_(chance).clamp_(1e-5, 1e5)
