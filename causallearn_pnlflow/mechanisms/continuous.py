"""Choose a numeric effect's family by evidence, under a learnt noise law.

Every family gets a Gaussian fit, whose noise is then appraised by a histogram. Only the leaders are
enlarged, and only those that could still win are fitted together with a smooth noise law.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.gaussian import weigh
from ..numerics.newton import Evaluation, maximise
from ..numerics.noise_law import (
    NoiseLaw,
    Placement,
    fit_noise_law,
    normal_law,
    rough_log_likelihood,
)
from .families import Regression, additive, post_nonlinear
from .interactions import with_interactions
from .scales import MEASURED, NORMAL_SCORES
from .spread import spread_basis, with_varying_spread
from .stack import Fit, Parameters, Stack

# How far behind the leader a family may be and go on: in nats, plus nats per row.
_MARGIN, _MARGIN_PER_ROW = 6.0, 0.004
_JOINT_STEPS = 2
_MAX_FINALISTS = 2
# Newton steps for a noise law from scratch, and after the weights have moved.
_FIRST_LAW_STEPS, _LAST_LAW_STEPS = 4, 2


class _Candidate(NamedTuple):
    regression: Regression
    noise: Tensor
    evidence: Tensor  # a rough figure for each member of the stack, or -inf if it has no such fit

    def places(self, wanted: Tensor) -> Tensor:
        """Where the stack's wanted members are among this candidate's."""
        return wanted[self.regression.members].nonzero()[:, 0]


def fit_continuous(
    stack: Stack, scales: set[int], lines: Callable[[int], Regression]
) -> Iterator[tuple[int, Fit]]:
    """Each member's place, with its best fits among the families on some scales.

    `lines` gives the linear family on a scale.
    """
    candidates = _candidates(stack, scales, lines)
    evidence = torch.stack([candidate.evidence for candidate in candidates])
    ranked = evidence.topk(min(_MAX_FINALISTS, len(evidence)), 0).values
    cutoff = torch.maximum(ranked[-1], ranked[0] - _MARGIN - _MARGIN_PER_ROW * stack.n_rows)
    wanted = (evidence >= cutoff) & (evidence > -torch.inf)
    finalists = [(c, c.places(own)) for c, own in zip(candidates, wanted, strict=True) if own.any()]
    regressions = [candidate.regression.among(places) for candidate, places in finalists]
    noises = [candidate.noise.index_select(0, places) for candidate, places in finalists]
    # One stack holds the noise laws of all the families.
    sizes = [len(regression.members) for regression in regressions]
    row_weights = stack.row_weights[torch.cat([regression.members for regression in regressions])]
    law = fit_noise_law(Placement.of(torch.cat(noises)), row_weights, steps=_FIRST_LAW_STEPS)
    moved = list(map(partial(_fit_to_law, stack), regressions, law.split(sizes)))
    noise = torch.cat([regression.noise(regression.weights) for regression in moved])
    placement = Placement.of(noise)
    law = fit_noise_law(placement, row_weights, steps=_LAST_LAW_STEPS, start=law)
    parts = law.split(sizes), noise.split(sizes), placement.read(law.log_density).split(sizes)
    for regression, own_law, own_noise, log_densities in zip(moved, *parts, strict=True):
        gains = log_densities + jacobian_gains(stack, regression, regression.weights)
        complexity = regression.occam + own_law.complexity + regression.cost
        yield from member_fits(stack, regression, own_law, own_noise, gains, complexity)


def fit_normal_lines(stack: Stack, line: Regression) -> Iterator[tuple[int, Fit]]:
    """Each member's place, with its line in the normal scores under Gaussian noise."""
    noise = line.noise(line.weights)
    law = normal_law(stack.n_rows)
    gains = Placement.of(noise).read(law.log_density) + jacobian_gains(stack, line, line.weights)
    return member_fits(stack, line, law, noise, gains, line.occam)


def _candidates(
    stack: Stack, scales: set[int], lines: Callable[[int], Regression]
) -> list[_Candidate]:
    usable = [scale for scale in sorted(scales) if len(stack.having(scale))]
    straight = [_appraised(stack, lines(scale)) for scale in usable]
    flow = post_nonlinear(stack) if NORMAL_SCORES in scales else None
    plain = [additive(stack, scale, flow) for scale in usable if scale != NORMAL_SCORES]
    curved = [_appraised(stack, regression) for regression in (flow, *plain) if regression]
    for candidate, leading in zip(list(curved), _leading(curved), strict=True):
        enlarged = with_interactions(
            stack, candidate.regression, candidate.noise, candidate.places(leading)
        )
        curved += [_appraised(stack, regression) for regression in enlarged]
    candidates = straight + curved
    if not plain:
        return candidates
    best = torch.stack([candidate.evidence for candidate in candidates]).amax(0)
    for group in (straight, curved):
        measured = [candidate for candidate in group if candidate.regression.scale == MEASURED]
        for candidate, leading in zip(measured, _leading(measured), strict=True):
            places, shortfall = candidate.places(leading), best - candidate.evidence
            enlarged = with_varying_spread(
                stack, candidate.regression, candidate.noise, places, shortfall
            )
            candidates += [_appraised(stack, regression) for regression in enlarged]
    return candidates


def _leading(candidates: list[_Candidate]) -> Tensor:
    """Whether each candidate is each member's best, shape (candidates, m)."""
    evidence = torch.stack([candidate.evidence for candidate in candidates])
    return evidence == evidence.amax(0)


def _appraised(stack: Stack, regression: Regression) -> _Candidate:
    noise, row_weights = regression.noise(regression.weights), stack.row_weights[regression.members]
    own = (jacobian_gains(stack, regression, regression.weights) * row_weights).sum(-1)
    own += rough_log_likelihood(noise, row_weights) - regression.occam - regression.cost
    evidence = torch.full_like(stack.n_rows, -torch.inf)
    return _Candidate(
        regression, noise, evidence.index_copy_(0, regression.members, own.nan_to_num(-1e300))
    )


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


def _fit_to_law(stack: Stack, regression: Regression, law: NoiseLaw) -> Regression:
    likelihood = partial(noise_likelihood, regression, law, stack.row_weights[regression.members])
    posterior = maximise(
        likelihood, regression.weights, regression.precision, regression.n_terms, _JOINT_STEPS
    )
    occam = regression.occam if regression.family == "linear" else posterior.complexity
    return replace(regression, weights=posterior.weights, occam=occam)


def member_fits(
    stack: Stack,
    regression: Regression,
    law: NoiseLaw,
    noise: Tensor,
    gains: Tensor,
    complexity: Tensor,
) -> Iterator[tuple[int, Fit]]:
    """Each member's place in its stack, and its own fit."""
    k, basis = regression.n_terms, regression.basis
    row_weights = stack.row_weights[regression.members]
    evidence = ((gains * row_weights).sum(-1) - complexity).nan_to_num(-torch.inf).tolist()
    for j, member in enumerate(regression.members.tolist()):
        parameters = Parameters(
            regression.family,
            regression.scale,
            basis,
            regression.pairs[j],
            regression.weights[j, :k],
            regression.weights[j, k:],
            spread_basis(stack.basis),
            None if regression.log_spread is None else regression.log_spread[j],
            law.unfloored[j],
        )
        yield member, Fit(parameters, noise[j], gains[j], float(complexity[j]), evidence[j])


def jacobian_gains(stack: Stack, regression: Regression, weights: Tensor) -> Tensor:
    """What turns each row's log density of the noise into its gain over the baseline."""
    log_slopes = regression.log_slopes(weights)
    gains = stack.offsets[:, regression.scale].index_select(0, regression.members).add_(log_slopes)
    return (
        gains + roughness(stack, regression, log_slopes)
        if regression.scale == NORMAL_SCORES
        else gains
    )


def roughness(stack: Stack, regression: Regression, log_slopes: Tensor) -> Tensor:
    """The log likelihood that each row is expected to lose by being ranked.

    Noise of size 1 / slope reorders the rows near a score s, which adds a variance of about
    1 / (slope n phi(s)) to their scores. That costs a model of ranks about 30 nats where noise is a
    tenth of the signal. A model of measured values pays no such price, so the loss is given back.
    """
    rank_spacing = stack.rank_spacing.index_select(0, regression.members)
    return rank_spacing.mul_(log_slopes.expm1().clamp_(min=0)).log1p_().mul_(0.5)
