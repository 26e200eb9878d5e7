"""Products of parents, added to a fit whose noise they predict."""

import math
from dataclasses import replace

import torch
from scipy.special import chdtri
from torch import Tensor

from ..numerics.passes import sum_over_rows, weighted_gram
from .families import CURVE_COST, Regression, cross_grams, refitted
from .stack import Stack

# The chance that additive parents get a second fit, which costs time but not accuracy.
_LEVEL = 0.01
# Enough for every pair among four parents.
_MAX_PAIRS = 6


def product_strengths(factors: Tensor, noise: Tensor, row_weights: Tensor) -> Tensor:
    """How well each two columns' products predict the noise, as a chi-square statistic.

    Takes factors (m or 1, columns, f, n), and noise and weights (m, n). The result is (m, columns,
    columns) with f * f degrees of freedom, and 0 on and below the diagonal.
    """
    _, n_columns, n_factors, _ = factors.shape
    factors = factors.flatten(1, 2).float()
    factors = factors - factors.mean(-1, keepdim=True)

    def moments(factors: Tensor, noise: Tensor) -> list[Tensor]:
        weighted = factors * noise[:, None]
        return [weighted @ factors.mT, weighted.square_() @ factors.square().mT]

    sums, chance = sum_over_rows(moments, factors, (noise.clamp(-4, 4) * row_weights).float())
    strengths = sums.square_() / chance.clamp(min=1e-12)
    return strengths.view(-1, n_columns, n_factors, n_columns, n_factors).sum((2, 4)).triu(1)


def product_threshold(n_columns: int, n_factors: int) -> float:
    """The strength that the strongest pair rarely reaches by chance."""
    return float(chdtri(n_factors**2, _LEVEL / max(1, math.comb(n_columns, 2))))


def with_interactions(stack: Stack, regression: Regression) -> Regression | None:
    """For the members that ask for it, a curved family with its strongest pairs of parents."""
    n_parents = len(stack.basis.blocks)
    if n_parents < 2:
        return None
    causes, row_weights = stack.causes[regression.members], stack.row_weights[regression.members]
    factors = stack.basis.factors(causes)[:, :, 1:3]
    noise = regression.noise(regression.weights)
    strengths = product_strengths(factors, noise, row_weights).flatten(1)
    asking = (strengths.amax(1) > product_threshold(n_parents, 2)).nonzero()[:, 0]
    if not len(asking):
        return None
    regression, row_weights = regression.among(asking), row_weights[asking]
    n_pairs = min(_MAX_PAIRS, math.comb(n_parents, 2))
    places = strengths[asking].topk(n_pairs).indices
    pairs = torch.stack([places // n_parents, places % n_parents], -1)
    units = torch.cat([regression.units, stack.basis.products(causes[asking], pairs)], 1)
    enlarged = replace(
        regression,
        basis=stack.basis._replace(n_pairs=n_pairs),
        pairs=pairs,
        units=units,
        cost=regression.cost + CURVE_COST,
    )
    own = weighted_gram(units, row_weights)
    return refitted(enlarged, cross_grams(regression.terms, units, row_weights, own))
