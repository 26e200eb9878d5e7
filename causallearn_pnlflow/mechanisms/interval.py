"""The likelihood of an effect with ties: a rating, a count, a rounded value or a point mass.

A tied row says only that its normal score lies in an interval (l, u), so

    P(row) = F(flow(u) - h(parents)) - F(flow(l) - h(parents)),

which is an ordered probit with smooth thresholds (McCullagh 1980, "Regression models for ordinal
data"). Spreading ties at random instead would add noise that no cause explains.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from ..numerics.cdf_flow import flow_terms
from ..numerics.mixture import normal_log_density
from ..numerics.newton import Evaluation
from ..numerics.noise_law import Placement, fit_noise_law
from ..numerics.passes import sum_over_rows, weighted_gram
from ..numerics.ragged import Floats
from .columns import Column
from .continuous import as_fits, roughness
from .families import Regression, Stack
from .finalists import Candidate
from .parameters import Fit
from .scales import NORMAL_SCORES

_MAX_STEPS = 8
# Stands in for an infinite end of an interval, in units of the noise.
_FAR = 1e3
# A row whose interval has less mass than this is an outlier, and stops pulling on the fit.
_LEAST_MASS = 1e-14


def fit_intervals(finalists: Sequence[Candidate]) -> list[Fit]:
    """The noise within a row's interval is unknown, and is drawn by the row's place among its ties.

    The noise law is then learnt from those values.
    """
    effects = {id(own.regression.design.effect): own.regression.design.effect for own in finalists}
    at_ends = {key: _at_ends(effect) for key, effect in effects.items()}
    fits = (_fit(own, *at_ends[id(own.design.effect)]) for own, _, _ in finalists)
    regressions, each = zip(*fits, strict=True)
    stack, ends = Stack(regressions), torch.stack(each, 1)
    designs, row_weights = stack.designs, stack.row_weights
    shares = torch.stack([own.effect.shares for own in designs], 1)
    scores = torch.stack([own.effect.effects[NORMAL_SCORES] for own in designs])
    widths, n_rows = shares[1] - shares[0], row_weights.sum(-1, keepdim=True)
    place = (ndtr(scores) - shares[0]) / widths
    noise = ndtri(ndtr(ends[0]).lerp(ndtr(ends[1]), place).clamp(1e-12, 1 - 1e-12))
    law = fit_noise_law(Placement.of(noise), row_weights, steps=4)
    lower, upper = (law.cdf(Placement.of(end)) for end in ends)
    # One row's worth of mass caps what an outlier can cost, as it does for a density.
    gains = ((upper - lower).clamp(min=0) / widths + 1 / n_rows).log()
    # The flow's own slope is arbitrary within a tie, so the rows' mean gain stands for its log.
    gains += roughness(stack, ((gains * row_weights).sum(-1, keepdim=True) / n_rows).exp())
    return as_fits(stack, law, noise, gains)


def interval_likelihood(
    end_terms: Tensor, open_ends: Tensor, units: Tensor, row_weights: Tensor, weights: Floats
) -> Evaluation:
    """Under Gaussian noise, which makes it concave.

    `end_terms` (2, k, n) are the flow's terms at each row's ends, and `open_ends` (2, n) is added
    to the noise there.
    """
    ends = _noise_at_ends(end_terms, open_ends, units, weights)
    mass = _normal_mass(ends)

    def sums(
        ends: Tensor, mass: Tensor, terms: Tensor, units: Tensor, rows: Tensor
    ) -> list[Tensor]:
        # The log mass's first derivatives in its two ends, and its negated second derivatives.
        slopes = normal_log_density(ends.clamp(-10, 10)).exp_().div_(mass)
        slopes[0].neg_()
        weighted = slopes * rows
        own, mixed = weighted * (ends + slopes), weighted[0] * slopes[1]
        bent = terms.flip(0).mul_(mixed).addcmul_(own[:, None], terms)
        cross = torch.add(*bent) @ units.T
        on_units = weighted_gram(units, own.sum(0).add_(mixed, alpha=2).clamp_(min=0))
        rises = [units @ weighted.sum(0), (terms @ weighted[..., None]).sum((0, 2))]
        of_terms = torch.cat([cross, (bent @ terms.mT).sum(0)], 1)
        return [torch.cat(rises), torch.cat([torch.cat([on_units, cross.T], 1), of_terms])]

    def derivatives() -> tuple[Floats, list[Floats]]:
        rows = row_weights * (mass > _LEAST_MASS)
        gradient, curvature = sum_over_rows(sums, ends, mass, end_terms, units, rows)
        return gradient[None].cpu().numpy(), [curvature.cpu().numpy()]

    return Evaluation((mass.log() @ row_weights)[None].cpu().numpy(), derivatives)


def _at_ends(effect: Column) -> tuple[Tensor, Tensor]:
    """The `end_terms` and `open_ends` of its rows."""
    shares = effect.shares
    open_ends = _FAR * ((shares == 1).double() - (shares == 0).double())
    return flow_terms(ndtri(shares).clamp(-6, 6)), open_ends


def _fit(regression: Regression, end_terms: Tensor, open_ends: Tensor) -> tuple[Regression, Tensor]:
    """With the weights that suit the intervals, and the noise (2, n) at their ends."""
    design, k, stack = regression.design, regression.n_terms, Stack([regression])
    end_terms = end_terms[:, :k]
    units = regression.gathered(*regression.functions)[:-k]
    likelihood = partial(interval_likelihood, end_terms, open_ends, units, design.row_weights)
    stack.maximise(likelihood, _MAX_STEPS)
    return stack.regressions[0], _noise_at_ends(end_terms, open_ends, units, stack.weights)


def _noise_at_ends(end_terms: Tensor, open_ends: Tensor, units: Tensor, weights: Floats) -> Tensor:
    on_units, flow = units.new_tensor(weights[0]).split([len(units), end_terms.shape[1]])
    return (flow @ end_terms).add_(on_units @ units).add_(open_ends)


def _normal_mass(ends: Tensor) -> Tensor:
    """Between the two ends, mirrored into the lower tail, where the CDF is accurate."""
    mirrored = torch.minimum(ends, -ends.flip(0)).clamp_(min=-10)
    lower, upper = mirrored.mul_(-(0.5**0.5)).erfc_()
    return (upper - lower).mul_(0.5).clamp_(min=_LEAST_MASS)
