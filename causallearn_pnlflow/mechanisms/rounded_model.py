"""The post-nonlinear model of an effect that is seen only after rounding.

A tied row says that its score lies in an interval. Spreading ties at random would add noise that
no cause explains, and make every coarse column look like a cause.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.special import log_ndtr, ndtr, ndtri

from ..numerics.gaussian import BARRIER, Grams, Jacobian, fit_gaussian, keep_positive
from ..numerics.mixture import normal_log_density
from ..numerics.noise_law import Placement, fit_noise_law
from ..numerics.passes import sum_over_rows
from .cdf_flow import N_TERMS, binned_slopes, flow_terms
from .hidden_layer import hidden_layer
from .models import ModelFit

_MAX_STEPS = 12
_TOLERANCE = 0.1
# Stands in for an infinite end of an interval, in units of the noise.
_FAR = 1e3


class Intervals(NamedTuple):
    """For each row (n,), the share of rows below its value, and the share up to and with it."""

    below: Tensor
    through: Tensor

    @classmethod
    def of(cls, levels: Tensor) -> "Intervals":
        """From each row's position among the column's distinct values."""
        counts = levels.bincount().double()
        ends = counts.cumsum(0)
        return cls((ends - counts)[levels] / len(levels), ends[levels] / len(levels))


def fit_rounded(scores: Tensor, intervals: Intervals, parents: Tensor) -> ModelFit:
    """Fit an effect's scores (n,) to its parents' scores (parents, n).

    The weights are fitted under Gaussian noise, which makes the problem convex. The noise's value
    within a row's interval is unknown, and is drawn by the place that `scores` gives the row among
    its ties. A law learnt from those values is kept if it has more evidence.
    """
    (units,), shapes = hidden_layer(parents[None])
    terms = flow_terms(scores)[0]
    grams = Grams((units @ units.T)[None], (units @ terms.T)[None], (terms @ terms.T)[None])
    start = fit_gaussian(grams, Jacobian(*binned_slopes(scores)), shapes, rounds=3)
    weights = torch.cat([start.flow_weights[0], -start.unit_weights[0]])
    precision = torch.cat([weights.new_zeros(N_TERMS), 1 / start.prior_variances[0]])

    shares = torch.stack(intervals)
    open_ends = _FAR * ((shares == 1).double() - (shares == 0).double())
    end_terms = flow_terms(ndtri(shares).clamp(-6, 6))[0]
    for _ in range(_MAX_STEPS):
        flow = weights[:N_TERMS]
        location = -weights[N_TERMS:] @ units
        ends = flow @ end_terms - location + open_ends
        log_mass = _log_mass(*ends)
        gradient, hessian = sum_over_rows(_derivatives, ends, log_mass, end_terms, units)
        gradient += precision * weights
        gradient[:N_TERMS] -= BARRIER / flow
        hessian += precision.diag()
        hessian.diagonal()[:N_TERMS] += BARRIER / flow.square()
        step = torch.linalg.solve(hessian, gradient)
        if step @ gradient < _TOLERANCE:
            break
        weights = weights - keep_positive(step[None], flow[None])[0]

    occam = precision @ weights.square() + hessian[N_TERMS:, N_TERMS:].logdet()
    occam += start.prior_variances.log().sum()
    held_by_barrier = BARRIER * hessian.inverse().diagonal()[:N_TERMS] / flow.square()
    complexity = occam / 2 + (1 - held_by_barrier).clamp(min=0).sum()
    widths = intervals.through - intervals.below
    place = (ndtr(scores) - intervals.below) / widths
    noise = ndtri(ndtr(ends[0]).lerp(ndtr(ends[1]), place).clamp(1e-12, 1 - 1e-12))
    law = fit_noise_law(Placement.of(noise[None]), steps=5)
    lower, upper = (law.cdf(Placement.of(end[None]))[0] for end in ends)
    learnt = (upper - lower).clamp(min=1e-300).log() - law.complexity / len(scores)
    # One row's worth of mass caps what an outlier can cost, as it does for a learnt noise law.
    floor = -widths.new_tensor(len(scores)).log()
    gains = (torch.stack([log_mass, learnt]) - widths.log()).logaddexp(floor)
    gain = gains[gains.sum(-1).argmax()]
    log_likelihood = gain + normal_log_density(scores) - complexity / len(scores)
    return ModelFit(noise, log_likelihood, flow @ terms, location + noise.median())


def _log_mass(lower: Tensor, upper: Tensor) -> Tensor:
    """Of the standard normal between two ends, mirrored into the tail where it is accurate."""
    near, far = log_ndtr(torch.minimum(upper, -lower)), log_ndtr(torch.minimum(lower, -upper))
    return near + (-(far - near).expm1()).clamp(min=1e-300).log()


def _derivatives(
    ends: Tensor, log_mass: Tensor, end_terms: Tensor, units: Tensor
) -> tuple[Tensor, Tensor]:
    """Gradient and Hessian of the negative log mass, in the flow's weights and then h's."""
    signs = ends.new_tensor([[-1.0], [1.0]])
    pulls = signs * (normal_log_density(ends) - log_mass).exp()
    bends = pulls * ends
    by_row = torch.cat([(pulls[:, None] * end_terms).sum(0), pulls.sum(0) * units])
    bent = bends[:, None] * end_terms
    cross = bent.sum(0) @ units.T
    upper_block = torch.cat([(bent @ end_terms.mT).sum(0), cross], 1)
    lower_block = torch.cat([cross.T, (bends.sum(0) * units) @ units.T], 1)
    return -by_row.sum(-1), by_row @ by_row.T + torch.cat([upper_block, lower_block])
