"""The likelihood of an effect with ties: a rating, a count, a rounded value or a point mass.

A tied row says only that its normal score lies in an interval (l, u), so

    P(row) = F(flow(u) - h(parents)) - F(flow(l) - h(parents)),

which is an ordered probit with smooth thresholds (McCullagh 1980, "Regression models for ordinal
data"). Spreading ties at random instead would add noise that no cause explains.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from ..numerics.cdf_flow import flow_terms
from ..numerics.gaussian import weigh
from ..numerics.mixture import normal_log_density
from ..numerics.newton import Evaluation, maximise
from ..numerics.noise_law import Placement, fit_noise_law
from ..numerics.passes import sum_over_rows, weighted_gram
from .continuous import member_fits, roughness
from .families import Regression, linear, post_nonlinear
from .interactions import with_interactions
from .scales import NORMAL_SCORES
from .stack import Fit, Stack

_MAX_STEPS = 8
# Stands in for an infinite end of an interval, in units of the noise.
_FAR = 1e3
# A row whose interval has less mass than this is an outlier, and stops pulling on the fit.
_LEAST_MASS = 1e-14


def fit_intervals(stack: Stack) -> Iterator[tuple[int, Fit]]:
    """Each member's place, with its fit by each family on the normal scores."""
    flow = post_nonlinear(stack)
    for regression in (
        linear(stack, NORMAL_SCORES),
        flow,
        *with_interactions(stack, flow, flow.noise(flow.weights), flow.members),
    ):
        yield from _fit(stack, regression)


def interval_likelihood(
    end_terms: Tensor, open_ends: Tensor, units: Tensor, row_weights: Tensor, weights: Tensor
) -> Evaluation:
    """Under Gaussian noise, which makes it concave.

    `end_terms` (m, 2, k, n) are the flow's terms at each row's ends, and `open_ends` (m, 2, n) is
    added to the noise there.
    """
    ends = _noise_at_ends(end_terms, open_ends, units, weights)
    mass = _normal_mass(ends)

    def sums(
        ends: Tensor, mass: Tensor, terms: Tensor, units: Tensor, rows: Tensor
    ) -> list[Tensor]:
        # The log mass's first derivatives in its two ends, and its negated second derivatives.
        slopes = normal_log_density(ends.clamp(-10, 10)).exp_() / mass[:, None]
        slopes[:, 0].neg_()
        own = slopes * (ends + slopes) * rows[:, None]
        mixed = (slopes.prod(1) * rows)[:, None]
        slopes *= rows[:, None]
        bent = terms.flip(1).mul_(mixed[:, :, None]).addcmul_(own[:, :, None], terms)
        cross = -(torch.add(*bent.unbind(1)) @ units.mT)
        on_units = weighted_gram(units, (own.sum(1) + 2 * mixed[:, 0]).clamp(min=0))
        top = torch.cat([(bent @ terms.mT).sum(1), cross], 2)
        rises = (slopes[:, :, None] @ terms.mT).sum((1, 2)), -weigh(slopes.sum(1), units.mT)
        return [torch.cat(rises, 1), torch.cat([top, torch.cat([cross.mT, on_units], 2)], 1)]

    def derivatives() -> tuple[Tensor, Tensor]:
        rows = row_weights * (mass > _LEAST_MASS)
        gradient, curvature = sum_over_rows(sums, ends, mass, end_terms, units, rows)
        return gradient, curvature

    return Evaluation((mass.log() * row_weights).sum(-1), derivatives)


def _fit(stack: Stack, regression: Regression) -> Iterator[tuple[int, Fit]]:
    """The noise within a row's interval is unknown, and is drawn by the row's place among its ties.

    The noise law is then learnt from those values.
    """
    members, k = regression.members, regression.n_terms
    shares = torch.stack([stack.effects[j].shares for j in members.tolist()])
    row_weights, n_rows = stack.row_weights[members], stack.n_rows[members, None]
    open_ends = _FAR * ((shares == 1).double() - (shares == 0).double())
    end_scores = ndtri(shares).clamp(-6, 6)
    end_terms = end_scores[:, :, None] if k == 1 else flow_terms(end_scores)[0]
    likelihood = partial(interval_likelihood, end_terms, open_ends, regression.units, row_weights)
    posterior = maximise(likelihood, regression.weights, regression.precision, k, _MAX_STEPS)

    ends = _noise_at_ends(end_terms, open_ends, regression.units, posterior.weights)
    widths = shares[:, 1] - shares[:, 0]
    place = (ndtr(stack.targets[members, NORMAL_SCORES]) - shares[:, 0]) / widths
    noise = ndtri(ndtr(ends[:, 0]).lerp(ndtr(ends[:, 1]), place).clamp(1e-12, 1 - 1e-12))
    law = fit_noise_law(Placement.of(noise), row_weights, steps=4)
    lower, upper = (law.cdf(Placement.of(end)) for end in ends.unbind(1))
    # One row's worth of mass caps what an outlier can cost, as it does for a density.
    gains = ((upper - lower).clamp(min=0) / widths + 1 / n_rows).log()
    # The flow's own slope is arbitrary within a tie, so the rows' mean gain stands for its log.
    gains += roughness(stack, regression, (gains * row_weights).sum(-1, keepdim=True) / n_rows)
    complexity = regression.occam if regression.family == "linear" else posterior.complexity
    complexity = complexity + law.complexity + regression.cost
    fitted = replace(regression, weights=posterior.weights)
    return member_fits(stack, fitted, law, noise, gains, complexity)


def _noise_at_ends(end_terms: Tensor, open_ends: Tensor, units: Tensor, weights: Tensor) -> Tensor:
    k = end_terms.shape[2]
    flowed = (weights[:, None, None, :k] @ end_terms)[:, :, 0]
    return flowed - weigh(weights[:, k:], units)[:, None] + open_ends


def _normal_mass(ends: Tensor) -> Tensor:
    """Between the two ends, mirrored into the lower tail, where the CDF is accurate."""
    mirrored = torch.minimum(ends, -ends.flip(1)).clamp_(min=-10)
    tails = mirrored.mul_(-(0.5**0.5)).erfc_()
    return ((tails[:, 1] - tails[:, 0]) / 2).clamp_(min=_LEAST_MASS)
