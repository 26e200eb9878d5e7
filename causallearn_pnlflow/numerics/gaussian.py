"""Flows under Gaussian noise, where h integrates out and the data enter only as a Gram matrix.

The noise is ``e = w @ units + a @ terms`` with ``a > 0``, and its Jacobian is ``a @ slopes``. With
U the units, T the terms and a prior w ~ N(0, V), the log evidence is

    sum(log(a @ slopes)) - a'Qa / 2 - log det(I + V U U') / 2,
    Q = T T' - T U' (U U' + 1 / V)^-1 U T',

which is concave in a. V is a positive mixture of fixed variance profiles, whose strengths follow
MacKay's fixed-point rule (MacKay 1992, "Bayesian interpolation", section 5). The first axis of
every array is a stack of independent problems, padded as in `ragged`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .newton import BARRIER, JITTER, keep_positive
from .ragged import Cholesky, Floats, padded

# On the Newton decrement before a step, which leaves far less than this to gain.
_TOLERANCE = 0.3
_MAX_STEPS = 50
# While the prior is still moving, the flow need not converge.
_INTERIM_STEPS = 2


class Jacobian(NamedTuple):
    """The terms' slopes at some points, and how many rows each point stands for."""

    slopes: Floats  # (k, points)
    counts: Floats  # (m, points)

    def log_total(self, weights: Floats) -> Floats:
        """The summed log Jacobian: (m, k) -> (m,)."""
        return (np.log(weights @ self.slopes) * self.counts).sum(-1)

    def derivatives(self, weights: Floats) -> tuple[Floats, Floats]:
        """Gradient (m, k) and negative Hessian (m, k, k) of `log_total`."""
        totals = weights @ self.slopes
        shares = self.counts / totals
        return shares @ self.slopes.T, (self.slopes * (shares / totals)[:, None]) @ self.slopes.T


class GaussianFit(NamedTuple):
    """A stack fitted under standard normal noise."""

    unit_weights: Floats  # (m, p)
    flow_weights: Floats  # (m, k)
    prior_variances: Floats  # (m, p)
    strengths: Floats  # (m, s), of the profiles
    occam: Floats  # (m,), what the log evidence falls short of the log likelihood


@dataclass(frozen=True)
class Prior:
    """Variances that are mixtures of some profiles (m, s, p), with strengths (m, s)."""

    profiles: Floats
    strengths: Floats

    @cached_property
    def variances(self) -> Floats:
        """Shape (m, p), padded with ones."""
        variances = (self.strengths[:, None] @ self.profiles)[:, 0]
        return variances + (variances == 0)

    def updated(self, factor: Cholesky, weights: Floats) -> "Prior":
        """Multiply each strength by its profile's fitted size over the size that chance gives.

        `factor` is that of the weights' posterior precision.
        """
        precision = 1 / self.variances
        learnt = np.maximum(1 - factor.variances() * precision, 1e-12)
        fitted = self.profiles @ np.square(weights * precision)[..., None]
        chance = self.profiles @ (learnt * precision)[..., None]
        strengths = self.strengths * (fitted / (chance + (chance == 0)))[..., 0]
        return Prior(self.profiles, np.minimum(np.maximum(strengths, 1e-5), 1e5))

    def occam(self, factor: Cholesky, weights: Floats) -> Floats:
        """The Occam factor (m,) in nats, likewise."""
        variances = self.variances
        return (np.log(factor.pivots() ** 2 * variances) + weights**2 / variances).sum(-1) / 2


def solve_flow(
    quadratic: Floats, jacobian: Jacobian, start: Floats | None = None, max_steps: int = _MAX_STEPS
) -> Floats:
    """Maximise ``jacobian.log_total(a) - a Q a / 2`` and the barrier: (m, k, k) -> a (m, k)."""
    n_problems, k, _ = quadratic.shape
    weights = np.array([[1.0] + [0.2] * (k - 1)] * n_problems) if start is None else start
    # The best overall scale has a closed form, and Newton would take a step per doubling.
    size = (weights[:, None] @ quadratic @ weights[..., None])[:, 0]
    weights = weights * np.sqrt(jacobian.counts.sum(-1, keepdims=True) / np.maximum(size, 1e-12))
    moving = np.ones(n_problems, dtype=bool)
    for _ in range(max_steps if k > 1 else 0):
        rise, curvature = jacobian.derivatives(weights)
        barrier = BARRIER / weights
        curvature += quadratic
        curvature.reshape(n_problems, -1)[:, :: k + 1] += barrier / weights
        gradient = rise + barrier - (quadratic @ weights[..., None])[..., 0]
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        weights = weights + step * (keep_positive(step / weights) * moving)[:, None]
        moving &= (step * gradient).sum(-1) >= _TOLERANCE
        if not moving.any():
            break
    return weights


def fit_gaussian(
    grams: Sequence[Floats], jacobian: Jacobian, prior: Prior, rounds: int
) -> GaussianFit:
    """Fit the flow and h, and the prior's strengths in every round but the last.

    Each Gram matrix is of its units and then of the terms.
    """
    k, flow = len(jacobian.slopes), None
    of_units, crosses = [own[:-k, :-k] for own in grams], [own[:-k, -k:] for own in grams]
    of_terms, cross = np.array([own[-k:, -k:] for own in grams]), padded(crosses)
    of_terms.reshape(len(grams), -1)[:, :: k + 1] *= 1 + JITTER
    for remaining in reversed(range(rounds)):
        factor = Cholesky(of_units, 1 / prior.variances)
        quadratic = of_terms - [own.T @ own for own in factor.whiten(crosses)]
        flow = solve_flow(quadratic, jacobian, flow, _INTERIM_STEPS if remaining else _MAX_STEPS)
        weights = factor.solve(-(cross @ flow[..., None])[..., 0])
        if remaining:
            prior = prior.updated(factor, weights)
    assert flow is not None
    return GaussianFit(
        weights, flow, prior.variances, prior.strengths, prior.occam(factor, weights)
    )
