"""Products of parents, added to a fit whose noise they predict."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from scipy.special import chdtri
from torch import Tensor

from ..numerics.gaussian import Grams
from ..numerics.passes import sum_over_rows
from .basis import N_WAVES, pair_products
from .families import CURVE_COST, PRIOR_ROUNDS, Regression, refitted
from .stack import Stack

# The chance that additive parents get a second fit, which costs time but not accuracy.
_LEVEL = 0.01
# Enough for every pair among four parents.
_MAX_PAIRS = 6


def product_strengths(
    factors: Tensor, noise: Tensor, row_weights: Tensor, first: int = 0
) -> Tensor:
    """How well each two columns' products predict the noise, as a chi-square statistic.

    Takes factors (m or 1, columns, f, n), and noise and weights (m, n). The result is (m, columns,
    columns from the `first` on) with f * f degrees of freedom, and 0 unless the second is later.
    """
    _, n_columns, n_factors, _ = factors.shape
    factors = factors.flatten(1, 2).float()
    factors = factors - factors.mean(-1, keepdim=True)

    def moments(factors: Tensor, noise: Tensor) -> list[Tensor]:
        weighted, later = factors * noise[:, None], factors[:, first * n_factors :]
        return [weighted @ later.mT, weighted.square_() @ later.square().mT]

    sums, chance = sum_over_rows(moments, factors, (noise.clamp(-4, 4) * row_weights).float())
    strengths = sums.square_() / chance.clamp(min=1e-12)
    by_pair = strengths.view(-1, n_columns, n_factors, n_columns - first, n_factors)
    return by_pair.sum((2, 4)).triu(1 - first)


def product_threshold(n_columns: int) -> float:
    """The strength that the strongest pair rarely reaches by chance."""
    return float(chdtri(N_WAVES**2, _LEVEL / max(1, math.comb(n_columns, 2))))


def asked_pairs(stack: Stack, members: Tensor, noises: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Places among some members whose noises (m, c, n) ask for products, and their pairs."""
    n_parents = len(stack.basis.blocks)
    if n_parents < 2 or not len(members):
        return
    waves, row_weights = (
        stack.factors[:, :, 1:].index_select(0, members),
        stack.row_weights[members],
    )
    each = [product_strengths(waves, noise, row_weights) for noise in noises.unbind(1)]
    strengths = torch.stack(each).amax(0).flatten(1)
    n_asking = (strengths > product_threshold(n_parents)).sum(1)
    # A strong pair hides weaker ones in the noise, so two runners-up come too.
    sizes = (n_asking + 2 * (n_asking > 0)).clamp(max=min(_MAX_PAIRS, math.comb(n_parents, 2)))
    sizes[sizes > 2] = sizes.max()
    for n_pairs in sorted(set(sizes.tolist()) - {0}):
        asking = (sizes == n_pairs).nonzero()[:, 0]
        places = strengths[asking].topk(n_pairs).indices
        yield asking, torch.stack([places // n_parents, places % n_parents], -1)


def with_interactions(
    stack: Stack, regression: Regression, noise: Tensor, places: Tensor
) -> Iterator[Regression]:
    """A curved family with the pairs that stand out, at those places whose noise asks for it."""
    for asking, pairs in asked_pairs(stack, regression.members[places], noise[places, None]):
        fewer = regression.among(places[asking])
        products = pair_products(stack.factors.index_select(0, fewer.members), pairs)
        yield _enlarged(fewer, pairs, products, stack.row_weights[fewer.members])


def _enlarged(
    regression: Regression, pairs: Tensor, products: Tensor, row_weights: Tensor
) -> Regression:
    k, n_pairs, gram = regression.n_terms, pairs.shape[1], regression.gram
    units = torch.cat([regression.units, products], 1)
    with_terms, with_units = sum_over_rows(
        lambda new, terms, units: [new @ terms.mT, new @ units.mT],
        products if (row_weights == 1).all() else products * row_weights[:, None],
        regression.terms,
        units,
    )
    upper = torch.cat([gram[:, k:, k:], with_units[..., : -products.shape[1]].mT], 2)
    cross = torch.cat([-gram[:, k:, :k], with_terms], 1)
    assert regression.strengths is not None
    enlarged = replace(
        regression,
        basis=regression.basis._replace(n_pairs=n_pairs),
        pairs=pairs,
        units=units,
        strengths=torch.nn.functional.pad(regression.strengths, (0, 2 * n_pairs), value=0.3),
        cost=regression.cost + CURVE_COST,
    )
    grams = Grams(torch.cat([upper, with_units], 1), cross, gram[:, :k, :k])
    return refitted(enlarged, grams, PRIOR_ROUNDS - 1)
