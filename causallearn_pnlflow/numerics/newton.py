"""One penalised Newton solver for any likelihood, with the Laplace approximation of its evidence.

For a log likelihood l(w) and a Gaussian prior of diagonal precision A, the solver maximises

    l(w) - w'Aw / 2 + BARRIER * sum(log w[:k]),

where the barrier keeps the k weights of a flow positive. With H the negative Hessian at the
optimum, the log evidence is l(w) less the complexity

    w'Aw / 2 + log det(H / A) / 2

over the weights that have a prior (MacKay 1992, "Bayesian interpolation"). The flow's prior is
improper, so it pays one nat for each weight that the data, and not the barrier, holds in place.

The first axis of every tensor is a stack of independent problems.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# This is a Gamma(1.5) prior on each positive weight: enough to keep it off zero, and no more.
BARRIER = 0.5
# A flow's term that is constant on the rows has no curvature of its own, and rounding can make that
# negative. Raising each diagonal by this share keeps a matrix positive definite.
JITTER = 1e-12

# A step that promises under a tenth of a nat is not worth its cost.
_TOLERANCE = 0.2
_STEP_LENGTHS = (1.0, 0.3, 0.09)


class Evaluation(NamedTuple):
    """A likelihood at weights (m, ..., p). Middle axes are blocks whose curvatures are separate."""

    log_likelihood: Tensor  # (m,)
    # The gradient (m, ..., p), and a positive stand-in for the negative Hessian (m, ..., p, p).
    derivatives: Callable[[], tuple[Tensor, Tensor]]


Likelihood = Callable[[Tensor], Evaluation]


class Posterior(NamedTuple):
    """The Laplace approximation."""

    weights: Tensor
    hessian: Tensor
    precision: Tensor
    n_positive: int

    @property
    def complexity(self) -> Tensor:
        """What the log evidence falls short of the log likelihood, shape (m, ...)."""
        k = self.n_positive
        weights, precision = self.weights[..., k:], self.precision[..., k:]
        # With the flow last, the factor's two corners give both a determinant and its variances.
        factor = torch.linalg.cholesky_ex(self.hessian.roll((-k, -k), (-2, -1))).L
        free = weights.shape[-1]
        occam = factor.diagonal(0, -2, -1)[..., :free].log().sum(-1)
        occam += (precision * weights.square() - precision.log()).sum(-1) / 2
        if not k:
            return occam
        variances = torch.cholesky_inverse(factor[..., free:, free:]).diagonal(0, -2, -1)
        held_by_barrier = BARRIER * variances / self.weights[..., :k].square()
        return occam + (1 - held_by_barrier).clamp(min=0).sum(-1)


@np.errstate(all="ignore")
def maximise(
    likelihood: Likelihood, weights: Tensor, precision: Tensor, n_positive: int, max_steps: int
) -> Posterior:
    """Take damped Newton steps from some weights. Each member stops on its own.

    The bookkeeping is in NumPy, whose calls cost less than torch's at these sizes.
    """
    k, per_member = n_positive, (-1,) + (1,) * (weights.dim() - 1)
    tensor, own_axes = (
        partial(torch.as_tensor, device=weights.device),
        tuple(range(1, weights.dim())),
    )
    point, penalty = weights.cpu().numpy(), precision.expand_as(weights).cpu().numpy()

    def evaluate(point: np.ndarray) -> tuple[Evaluation, np.ndarray]:
        at = likelihood(tensor(point))
        prior = BARRIER * np.log(point[..., :k]).sum(own_axes)
        prior -= (penalty * point**2).sum(own_axes) / 2
        return at, at.log_likelihood.cpu().numpy() + prior

    at, current = evaluate(point)
    moving = np.ones_like(current, dtype=bool)
    for _ in range(max_steps):
        rise, curvature = at.derivatives()
        gradient, diagonal = rise.cpu().numpy() - penalty * point, penalty.copy()
        gradient[..., :k] += BARRIER / point[..., :k]
        diagonal[..., :k] += BARRIER / point[..., :k] ** 2
        hessian = curvature.clone()
        hessian.diagonal(0, -2, -1).add_(tensor(diagonal)).mul_(1 + JITTER)
        step = torch.linalg.solve_ex(hessian, tensor(gradient)).result.cpu().numpy()
        moving &= (step * gradient).sum(own_axes) > _TOLERANCE
        if not moving.any():
            break
        step = -keep_positive(-step, point[..., :k]) if k else step
        moved, waiting = point, moving
        for length in _STEP_LENGTHS:
            moved = np.where(waiting.reshape(per_member), point + length * step, moved)
            at, reached = evaluate(moved)
            waiting = waiting & ~(reached >= current)
            if not waiting.any():
                break
        else:
            moved, moving = np.where(waiting.reshape(per_member), point, moved), moving & ~waiting
            at, reached = evaluate(moved)
        point, current = moved, reached
    return Posterior(tensor(point), hessian, precision, k)


def keep_positive(step: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shorten a step that is to be subtracted, so that the leading weights keep a tenth."""
    overshoot = (step[..., : weights.shape[-1]] / weights).max(-1, keepdims=True) / 0.9
    return step / np.maximum(overshoot, 1)
