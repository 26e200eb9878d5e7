"""Fit the flow, h and the noise law together, starting from the Gaussian fit."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.gaussian import BARRIER, GaussianFit, Jacobian, keep_positive, weigh
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law
from ..numerics.passes import gram, sum_over_rows

# Whether each step computes the noise's curvature afresh, which is most of its cost.
_JOINT_STEPS = (True, False, True)
_MIN_CURVATURE = 0.2
_BACKTRACKS = (1.0, 0.3, 0.09)


class JointFit(NamedTuple):
    """A fitted stack."""

    noise: Tensor  # (m, n)
    log_density: Tensor  # (m, n), of the noise
    flow_weights: Tensor  # (m, k)
    complexity: Tensor  # (m,), what the log evidence falls short of the log likelihood


def fit_jointly(
    terms: Tensor, units: Tensor, jacobian: Jacobian, start: GaussianFit, law: NoiseLaw
) -> JointFit:
    """Fit a stack of models whose noise is ``a @ terms - w @ units``.

    `terms` is (m, k, n) and `units` is (m, p, n). `law` fits the start's noise.
    Complexity is the Laplace approximation's Occam factor for h and for the noise law, plus one
    per effective parameter of the flow, whose prior is improper.
    """
    k = start.flow_weights.shape[1]
    precision = torch.cat([torch.zeros_like(start.flow_weights), 1 / start.prior_variances], 1)
    problem = _Problem(terms, units, jacobian, precision, k)

    weights = torch.cat([start.flow_weights, -start.unit_weights], 1)
    noise = problem.place(weights)
    for fresh_curvature in _JOINT_STEPS:
        first, second = law.derivatives(noise)
        if fresh_curvature:
            curvature = problem.noise_curvature(second)
        gradient, hessian = problem.derivatives(weights, first, curvature)
        step = keep_positive(torch.linalg.solve(hessian, gradient), weights[:, :k])
        weights, noise = problem.descend(weights, step, noise, law)
        law = fit_noise_law(noise, steps=1, start=law)

    occam = (precision * weights.square()).sum(-1) + hessian[:, k:, k:].logdet()
    occam += start.prior_variances.log().sum(-1)
    held_by_barrier = BARRIER * hessian.inverse().diagonal(0, -2, -1)[:, :k] / weights[:, :k] ** 2
    return JointFit(
        noise=problem.noise(weights),
        log_density=noise.read(law.log_density),
        flow_weights=weights[:, :k],
        complexity=occam / 2 + law.complexity + (1 - held_by_barrier).clamp(min=0).sum(-1),
    )


class _Problem(NamedTuple):
    """The negative log posterior of the flow's k weights and h's, for a fixed noise law."""

    terms: Tensor
    units: Tensor
    jacobian: Jacobian
    precision: Tensor
    k: int

    def noise(self, weights: Tensor) -> Tensor:
        return weigh(weights[:, : self.k], self.terms) + weigh(weights[:, self.k :], self.units)

    def place(self, weights: Tensor) -> Placement:
        return Placement.of(self.noise(weights))

    def loss(self, weights: Tensor, noise: Placement, law: NoiseLaw) -> Tensor:
        prior = (self.precision * weights.square()).sum(-1) / 2
        log_jacobian = self.jacobian.objective(weights[:, : self.k])
        return prior - noise.read(law.log_density).sum(-1) - log_jacobian

    def noise_curvature(self, second: Tensor) -> Tensor:
        # A law with several modes or heavy tails is not log-concave everywhere.
        roots = second.clamp(min=_MIN_CURVATURE).sqrt_()
        return sum_over_rows(_weighted_gram, self.terms, self.units, roots)[0]

    def derivatives(
        self, weights: Tensor, first: Tensor, noise_curvature: Tensor
    ) -> tuple[Tensor, Tensor]:
        gradient = torch.cat([weigh(first, self.terms.mT), weigh(first, self.units.mT)], 1)
        gradient.addcmul_(self.precision, weights)
        hessian = noise_curvature + self.precision.diag_embed()
        pull, curvature = self.jacobian.derivatives(weights[:, : self.k])
        gradient[:, : self.k] -= pull
        hessian[:, : self.k, : self.k] += curvature
        return gradient, hessian

    def descend(
        self, weights: Tensor, step: Tensor, noise: Placement, law: NoiseLaw
    ) -> tuple[Tensor, Placement]:
        """Take as much of each member's step as lowers its loss."""
        ceiling = self.loss(weights, noise, law) + 0.05
        moved, waiting = weights, torch.ones_like(ceiling, dtype=torch.bool)
        for length in _BACKTRACKS:
            moved = torch.where(waiting[:, None], weights - length * step, moved)
            noise = self.place(moved)
            waiting = self.loss(moved, noise, law) > ceiling
            if not waiting.any():
                return moved, noise
        moved = torch.where(waiting[:, None], weights, moved)
        return moved, self.place(moved)


def _weighted_gram(terms: Tensor, units: Tensor, roots: Tensor) -> list[Tensor]:
    return [gram(torch.cat([terms, units], 1).mul_(roots[:, None]))]
