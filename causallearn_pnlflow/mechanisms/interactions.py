"""Products of parents, added to a fit whose noise they predict."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import torch
from scipy.special import chdtri
from torch import Tensor

from ..numerics.passes import sum_over_rows
from .basis import N_WAVES, Basis, Block, pair_products, stacked_causes
from .design import Design
from .families import CURVE_COST, PRIOR_ROUNDS, Regression, refitted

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


@cache
def product_threshold(n_columns: int) -> float:
    """The strength that the strongest pair rarely reaches by chance."""
    return float(chdtri(N_WAVES**2, _LEVEL / max(1, math.comb(n_columns, 2))))


def asked_pairs(
    designs: Sequence[Design], noises: Tensor, most: int = _MAX_PAIRS
) -> Iterator[tuple[int, np.ndarray, Tensor]]:
    """The designs whose noises (c, m, n) ask for products: their places, pairs and products."""
    columns = {id(c): c for own in designs if len(own.parents) > 1 for c in own.parents}
    if not columns:
        return
    basis = Basis(tuple(Block.of(column, 1) for column in columns.values()))
    factors = basis.factors(stacked_causes(columns.values()))[0]
    waves, places = factors[:, 1:].float(), {key: place for place, key in enumerate(columns)}
    for size in sorted({len(own.parents) for own in designs} - {0, 1}):
        alike = [k for k, own in enumerate(designs) if len(own.parents) == size]
        parents = np.array([[places[id(column)] for column in designs[k].parents] for k in alike])
        chosen = waves.index_select(0, designs[0].tensor(parents.ravel())).unflatten(0, (-1, size))
        row_weights = torch.stack([designs[k].row_weights for k in alike])
        each = [
            product_strengths(chosen, own, row_weights).cpu().numpy() for own in noises[:, alike]
        ]
        for k, own, strengths in zip(alike, parents, np.max(each, 0), strict=True):
            if n_asking := np.count_nonzero(strengths > product_threshold(size)):
                # A strong pair hides weaker ones in the noise, so two runners-up come too.
                n_pairs = min(n_asking + 2, most, math.comb(size, 2))
                pairs = np.array(divmod(np.argsort(-strengths, None, "stable")[:n_pairs], size)).T
                yield k, pairs, pair_products(factors, own[pairs])


def with_interactions(curves: Sequence[Regression], noises: Tensor) -> list[Regression]:
    """Those of some curved families whose noise (m, n) asks for products, with those added."""
    asked = asked_pairs([own.design for own in curves], noises[None])
    enlarged = [_enlarged(curves[k], pairs, products) for k, pairs, products in asked]
    return refitted(enlarged, PRIOR_ROUNDS - 1)


def _enlarged(regression: Regression, pairs: np.ndarray, products: Tensor) -> Regression:
    design, places, k = regression.design, regression.places, regression.n_terms
    (plain,), size = regression.functions, len(regression.functions[0]) + len(products)

    def sums(plain: Tensor, products: Tensor, rows: Tensor) -> list[Tensor]:
        weighted = products * rows
        return [torch.cat([weighted @ plain.T, weighted @ products.T], 1)]

    gram, old = np.empty((size, size)), len(plain)
    gram[:old, :old] = design.gram[:old, :old]
    gram[old:] = sum_over_rows(sums, plain, products, design.row_weights)[0].cpu().numpy()
    gram[:old, old:] = gram[old:, :old].T
    places = np.concatenate([places[:-k], np.arange(old, size), places[-k:]])
    return regression._replace(
        basis=regression.basis._replace(n_pairs=len(pairs)),
        pairs=pairs,
        functions=[plain, products],
        places=places,
        gram=gram.take(places, 0).take(places, 1),
        strengths=np.concatenate([regression.strengths, np.full(2 * len(pairs), 0.3)]),
        cost=regression.cost + CURVE_COST,
    )
