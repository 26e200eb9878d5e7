"""Choose a numeric effect's family by evidence, under a learnt noise law.

Every family gets a Gaussian fit and a noise law. Fitting the two together costs more than both, so
it is kept for the families that could still win.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ..numerics.gaussian import weigh
from ..numerics.newton import Evaluation, maximise
from ..numerics.noise_law import NoiseLaw, Placement, fit_noise_law
from .families import Regression, additive, linear, post_nonlinear
from .interactions import with_interactions
from .scales import LOGS, MEASURED, SCORES
from .spread import with_varying_spread
from .stack import Fit, Parameters, Stack

# How far behind the leader a family may be and go on: in nats, plus nats per row.
_MARGIN, _MARGIN_PER_ROW = 6.0, 0.004
_JOINT_ROUNDS, _JOINT_STEPS = 2, 2


def fit_continuous(stack: Stack, scales: set[int]) -> list[Fit]:
    """Each member's best fit among the families on some scales."""
    regressions = [
        r
        for r in _families(stack, scales)
        if r
        and len(r.members)
        and r.family[0] + str(r.scale) + ("s" if r.log_spread is not None else "-") not in OFF
    ]
    members = torch.cat([regression.members for regression in regressions])
    row_weights = stack.row_weights[members]
    noise = Placement.of(torch.cat([r.noise(r.weights) for r in regressions]))
    law = fit_noise_law(noise, row_weights, steps=3)
    others = [_jacobian_gains(stack, r, r.weights) for r in regressions]
    gains = noise.read(law.log_density).add_(torch.cat(others))
    evidence = gains.mul_(row_weights).sum(-1) - law.complexity
    evidence -= torch.cat([regression.occam + regression.cost for regression in regressions])
    leaders = torch.full_like(stack.n_rows, -torch.inf).scatter_reduce(0, members, evidence, "amax")
    contending = evidence >= (leaders - _MARGIN - _MARGIN_PER_ROW * stack.n_rows)[members]

    best: dict[int, Fit] = {}
    places = torch.arange(len(members), device=stack.device)
    for regression, own in zip(
        regressions, places.split([len(r.members) for r in regressions]), strict=True
    ):
        if len(kept := contending[own].nonzero()[:, 0]):
            start = NoiseLaw(*(field[own[kept]] for field in law))
            for member, fit in _fit_jointly(stack, regression.among(kept), start):
                if member not in best or fit.evidence > best[member].evidence:
                    best[member] = fit
    return [best[member] for member in range(len(stack.effects))]


def _families(stack: Stack, scales: set[int]) -> Iterator[Regression | None]:
    if SCORES in scales:
        flow = post_nonlinear(stack)
        yield from (linear(stack, SCORES), flow, with_interactions(stack, flow))
    if LOGS in scales:
        yield linear(stack, LOGS)
    if MEASURED in scales:
        straight, curved = linear(stack, MEASURED), additive(stack)
        joint = with_interactions(stack, curved)
        yield from (straight, curved, joint)
        if stack.basis.blocks:
            yield from (with_varying_spread(stack, r) for r in (straight, curved, joint) if r)


def noise_likelihood(
    regression: Regression, law: NoiseLaw, row_weights: Tensor, weights: Tensor
) -> Evaluation:
    """``sum(log f(noise) + log Jacobian)``, for a fixed noise law f.

    The curvature is Fisher's: the Gram matrix times the law's information about a shift. It is
    positive even where the law has several modes, and needs no new pass over pairs of units.
    """
    noise, jacobian, k = (
        Placement.of(regression.noise(weights)),
        regression.jacobian,
        regression.n_terms,
    )
    total = (noise.read(law.log_density) * row_weights).sum(-1) + jacobian.log_total(weights[:, :k])

    def derivatives() -> tuple[Tensor, Tensor]:
        slopes = law.slope(noise)
        weighted = slopes * row_weights
        information = ((weighted * slopes).sum(-1) / row_weights.sum(-1)).clamp(min=1)
        if regression.row_precision is not None:
            weighted *= regression.row_precision
        rise, bend = jacobian.derivatives(weights[:, :k])
        on_flow, on_units = (weigh(weighted, r.mT) for r in (regression.terms, regression.units))
        curvature = regression.gram * information[:, None, None]
        curvature[:, :k, :k] += bend
        return torch.cat([on_flow + rise, -on_units], 1), curvature

    return Evaluation(total, derivatives)


def _fit_jointly(stack: Stack, regression: Regression, law: NoiseLaw) -> Iterator[tuple[int, Fit]]:
    row_weights, weights = stack.row_weights[regression.members], regression.weights
    for _ in range(_JOINT_ROUNDS):
        likelihood = partial(noise_likelihood, regression, law, row_weights)
        posterior = maximise(
            likelihood, weights, regression.precision, regression.n_terms, _JOINT_STEPS
        )
        weights = posterior.weights
        noise = regression.noise(weights)
        placement = Placement.of(noise)
        law = fit_noise_law(placement, row_weights, steps=1, start=law)
    gains = placement.read(law.log_density).add_(_jacobian_gains(stack, regression, weights))
    occam = posterior.complexity if regression.chosen is None else regression.occam
    complexity = occam + law.complexity + regression.cost
    return member_fits(
        replace(regression, weights=weights), law, noise, gains, complexity, row_weights
    )


def member_fits(
    regression: Regression,
    law: NoiseLaw,
    noise: Tensor,
    gains: Tensor,
    complexity: Tensor,
    row_weights: Tensor,
) -> Iterator[tuple[int, Fit]]:
    """Each member's place in its stack, and its own fit."""
    k, basis = regression.n_terms, regression.basis
    weights = regression.weights.new_zeros(len(noise), basis.size)
    weights[:, regression.chosen or slice(None)] = regression.weights[:, k:]
    evidence = ((gains * row_weights).sum(-1) - complexity).nan_to_num(-torch.inf).tolist()
    for j, member in enumerate(regression.members.tolist()):
        parameters = Parameters(
            regression.family,
            regression.scale,
            basis,
            regression.pairs[j],
            regression.weights[j, :k],
            weights[j],
            None if regression.log_spread is None else regression.log_spread[j],
            law.unfloored[j],
        )
        yield member, Fit(parameters, noise[j], gains[j], float(complexity[j]), evidence[j])


OFF = ""


def _jacobian_gains(stack: Stack, regression: Regression, weights: Tensor) -> Tensor:
    """What turns each row's log density of the noise into its gain over the baseline."""
    log_slopes = regression.log_slopes(weights)
    gains = log_slopes + stack.offsets[regression.members, regression.scale]
    return gains + roughness(stack, regression, log_slopes) if regression.scale == SCORES else gains


def roughness(stack: Stack, regression: Regression, log_slopes: Tensor) -> Tensor:
    """The log likelihood that each row is expected to lose by being ranked.

    Noise of size 1 / slope reorders the rows near a score s, which adds a variance of about
    1 / (slope n phi(s)) to their scores. That costs a model of ranks about 30 nats where noise is a
    tenth of the signal. A model of measured values pays no such price, so the loss is given back.
    """
    inverse_density = stack.offsets[regression.members, SCORES].exp()
    n_rows = stack.n_rows[regression.members, None]
    return (log_slopes.expm1().clamp(min=0) * inverse_density / n_rows).log1p_().div_(2)
