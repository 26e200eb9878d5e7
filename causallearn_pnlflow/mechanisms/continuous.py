"""Fit a numeric effect's finalists together with a smooth noise law."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..numerics.newton import Evaluation
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law, normal_law
from ..numerics.ragged import Floats
from .families import Regression, Stack
from .finalists import Candidate
from .parameters import Fit, Parameters
from .scales import NORMAL_SCORES
from .spread import spread_basis

_JOINT_STEPS = 2
# Newton steps for a noise law from scratch, and after the weights have moved.
_FIRST_LAW_STEPS, _LAST_LAW_STEPS = 4, 2


def fit_continuous(finalists: Sequence[Candidate]) -> list[Fit]:
    """The law and the weights take turns."""
    regressions, noises, _ = zip(*finalists, strict=True)
    stack = Stack(regressions)
    noise = _Noise(stack, torch.stack(noises))
    law = fit_noise_law(noise.placement, stack.row_weights, _FIRST_LAW_STEPS)
    stack.maximise(partial(_likelihood, stack, noise, law), _JOINT_STEPS)
    law = fit_noise_law(noise.at(stack.weights), stack.row_weights, _LAST_LAW_STEPS, start=law)
    gains = noise.placement.read(law.log_density) + jacobian_gains(stack)
    return as_fits(stack, law, noise.values, gains)


def fit_normal_lines(lines: Sequence[Candidate]) -> list[Fit]:
    """Lines as they are, under Gaussian noise."""
    regressions, noises, _ = zip(*lines, strict=True)
    stack, noise = Stack(regressions), torch.stack(noises)
    law = normal_law(noise.new_tensor(stack.n_rows))
    gains = Placement.of(noise).read(law.log_density) + jacobian_gains(stack)
    return as_fits(stack, law, noise, gains)


class _Noise:
    """A stack's noise under the last weights asked for. Each stage starts where the last ended."""

    def __init__(self, stack: Stack, values: Tensor) -> None:
        self._stack, self._weights = stack, stack.weights
        self.values, self.placement = values, Placement.of(values)

    def at(self, weights: Floats) -> Placement:
        if weights is not self._weights:
            self._weights, self.values = weights, self._stack.noise(weights)
            self.placement = Placement.of(self.values)
        return self.placement


def _likelihood(stack: Stack, noises: _Noise, law: NoiseLaw, weights: Floats) -> Evaluation:
    """``sum(log f(noise) + log Jacobian)``, for a fixed noise law f.

    The curvature is Fisher's: the Gram matrix times the law's information about a shift. It is
    positive even where the law has several modes, and needs no new pass over pairs of units.
    """
    noise, flows = noises.at(weights), stack.flows(weights)
    total = noise.read(law.log_density).mul_(stack.row_weights).sum(-1).cpu().numpy()

    def derivatives() -> tuple[Floats, list[Floats]]:
        slopes = noise.read(law.slopes)
        weighted = slopes * stack.row_weights
        information = slopes.mul_(weighted).sum(-1).cpu().numpy() / stack.n_rows
        gradient = stack.functions.project(stack.scaled(weighted))
        rise, bends = stack.jacobian.derivatives(flows)
        gradient[stack.is_flow] += rise[stack.has_term]
        curvatures = []
        for own, factor, bend in zip(stack.regressions, information.tolist(), bends, strict=True):
            k, curvature = own.n_terms, own.gram * max(1.0, factor)
            curvature[-k:, -k:] += bend[:k, :k]
            curvatures.append(curvature)
        return gradient, curvatures

    return Evaluation(total + stack.jacobian.log_total(flows), derivatives)


def as_fits(stack: Stack, law: NoiseLaw, noise: Tensor, gains: Tensor) -> list[Fit]:
    """From each regression's law, and its noise and gains (m, n)."""
    complexity = law.complexity.cpu().numpy() + [own.occam + own.cost for own in stack.regressions]
    evidence = np.fmax((gains * stack.row_weights).sum(-1).cpu().numpy() - complexity, -np.inf)
    parameters = map(_parameters, stack.regressions, law.unfloored.unbind())
    rows = noise.unbind(), gains.unbind(), complexity.tolist(), evidence.tolist()
    return list(map(Fit, parameters, *rows))


def _parameters(own: Regression, log_density: Tensor) -> Parameters:
    tensor = own.design.tensor
    return Parameters(
        own.family,
        own.scale,
        own.basis,
        tensor(own.pairs),
        tensor(own.flow),
        tensor(-own.weights[: -own.n_terms]),
        spread_basis(own.design.basis),
        None if own.log_spread is None else tensor(own.log_spread),
        log_density,
    )


def jacobian_gains(stack: Stack) -> Tensor:
    """What turns each row's log density of the noise into its gain over the baseline: (m, n)."""
    slopes = stack.slopes()
    gains = torch.stack([own.design.effect.offsets[own.scale] for own in stack.regressions])
    return gains.add_(roughness(stack, slopes)).add_(slopes.log_())


def roughness(stack: Stack, slopes: Tensor) -> Tensor:
    """The log likelihood that each row is expected to lose by being ranked, shape (m, n).

    Noise of size 1 / slope reorders the rows near a score s, which adds a variance of about
    1 / (slope n phi(s)) to their scores. That costs a model of ranks about 30 nats where noise is a
    tenth of the signal. A model of measured values pays no such price, so the loss is given back.
    """
    offsets = torch.stack([own.design.effect.offsets[NORMAL_SCORES] for own in stack.regressions])
    shares = [[(own.scale == NORMAL_SCORES) / own.design.n_rows] for own in stack.regressions]
    rank_spacing = offsets.exp_().mul_(offsets.new_tensor(shares))
    return rank_spacing.mul_((slopes - 1.0).clamp_(min=0)).log1p_().mul_(0.5)
