"""One penalised Newton solver for any likelihood, with the Laplace approximation of its evidence.

For a log likelihood l(w) and a Gaussian prior of diagonal precision A, the solver maximises

    l(w) - w'Aw / 2 + BARRIER * sum(log a),

where the barrier keeps the weights a of a flow positive. With H the negative Hessian at the
optimum, the log evidence is l(w) less the complexity

    w'Aw / 2 + log det(H / A) / 2

over the weights that have a prior (MacKay 1992, "Bayesian interpolation"). The flow's prior is
improper, so it pays one nat for each weight that the data, and not the barrier, holds in place.

Weights are a padded stack of blocks, as in `ragged`. Each block is a problem of its own, or else
they all belong to one problem whose Hessian is taken to be block diagonal.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .ragged import Cholesky, Floats, inverse_diagonal

# This is a Gamma(1.5) prior on each positive weight: enough to keep it off zero, and no more.
BARRIER = 0.5
# A flow's term that is constant on the rows has no curvature of its own, and rounding can make that
# negative. Raising each diagonal by this share keeps a matrix positive definite.
JITTER = 1e-12

# A step that promises under a quarter of a nat is not worth its cost.
_TOLERANCE = 0.5
_STEP_LENGTHS = (1.0, 0.3, 0.09)


class Evaluation(NamedTuple):
    """A likelihood at weights (blocks, p)."""

    log_likelihood: Floats  # (blocks,) or (1,)
    # The gradient (blocks, p), and a positive stand-in for each block of the negative Hessian.
    derivatives: Callable[[], tuple[Floats, Sequence[Floats]]]


class Posterior(NamedTuple):
    """The Laplace approximation."""

    weights: Floats
    factor: Cholesky  # of the negative Hessian
    precision: Floats
    flow: np.ndarray

    @property
    def complexity(self) -> Floats:
        """What the log evidence falls short of the log likelihood, shape (blocks,)."""
        each = np.log(self.factor.pivots() ** 2 / self.precision) + self.precision * self.weights**2
        sizes = self.flow.sum(1)
        if sizes.any():
            # With the flow last, the factor's corner gives its variances.
            corners = (own[-k:, -k:] for own, k in zip(self.factor.lowers, sizes, strict=True))
            variances = np.concatenate(list(map(inverse_diagonal, corners)))
            held_by_barrier = BARRIER * variances / self.weights[self.flow] ** 2
            each[self.flow] = 2 * np.maximum(1 - held_by_barrier, 0)
        return each.sum(1) / 2


def maximise(
    likelihood: Callable[[Floats], Evaluation],
    weights: Floats,
    precision: Floats,
    flow: np.ndarray,
    max_steps: int,
) -> Posterior:
    """Take damped Newton steps from some weights. Each problem stops on its own.

    `flow` marks the weights that stay positive, which are the last in their blocks. `precision` is
    padded with ones.
    """

    def by_problem(values: Floats) -> Floats:
        return values.reshape(len(at.log_likelihood), -1).sum(1)

    def log_prior(point: Floats) -> Floats:
        return by_problem(BARRIER * np.log(np.where(flow, point, 1)) - precision * point**2 / 2)

    at = likelihood(weights)
    current = at.log_likelihood + log_prior(weights)
    moving = np.ones(len(current), dtype=bool)
    for _ in range(max_steps):
        rise, blocks = at.derivatives()
        inverse = flow / np.where(flow, weights, 1)
        gradient = rise - precision * weights + BARRIER * inverse
        factor = Cholesky(blocks, precision + BARRIER * inverse**2, JITTER)
        step = factor.solve(gradient)
        moving &= by_problem(step * gradient) > _TOLERANCE
        if not moving.any():
            break
        step *= keep_positive(step * inverse)[:, None]
        moved, waiting = weights, moving
        for length in _STEP_LENGTHS:
            moved = np.where(waiting[:, None], weights + length * step, moved)
            at = likelihood(moved)
            reached = at.log_likelihood + log_prior(moved)
            waiting = waiting & ~(reached >= current)
            if not waiting.any():
                break
        else:
            moved, moving = np.where(waiting[:, None], weights, moved), moving & ~waiting
            at, reached = likelihood(moved), np.where(waiting, current, reached)
        weights, current = moved, reached
    return Posterior(weights, factor, precision, flow)


def keep_positive(changes: Floats) -> Floats:
    """The share (m,) of some relative changes (m, p) that leaves each weight at least a tenth."""
    return -0.9 / changes.min(-1, initial=-0.9)
