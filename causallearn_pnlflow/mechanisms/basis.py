"""The units of h, and the prior on their weights.

    h(parents) = w0 + sum over parents of (line + cosines) + sum over some pairs of products

A parent's line is its value on one of the three scales. Its cosines have rising frequencies in a
squashed normal score, so they level off beyond the data, where the line carries on. A nominal
parent has an indicator for each class but the commonest.
"""

import math
from functools import cache
from itertools import accumulate, groupby
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.cosines import cosines
from .columns import Column
from .scales import MEASURED, NORMAL_SCORES

# For each of one, two, three and more parents.
_N_COSINES = (21, 11, 9, 7)
# The frequencies of the two parents' cosines in each product. Their lines are multiplied too.
_PRODUCTS = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2)]
# How many of each parent's cosines enter those products.
N_WAVES = 3
# Above 1, this leaves the tails more of the cosines' range than their share of the rows.
_SQUASH = 1.3


class Block(NamedTuple):
    """One parent's units."""

    nominal: bool
    width: int

    @classmethod
    def of(cls, column: Column, n_parents: int) -> "Block":
        """Each of many parents gets fewer cosines, since the rows must teach all of them."""
        if column.kind.name == "nominal":
            return cls(True, column.n_levels - 1)
        n_cosines = _N_COSINES[min(n_parents, len(_N_COSINES)) - 1]
        return cls(False, 1 + (column.n_levels > 2) * min(n_cosines, 3 * column.n_levels // 2))


class Basis(NamedTuple):
    """The layout of h's units: a constant, a block for each parent, and one for each pair."""

    blocks: tuple[Block, ...]
    scale: int = NORMAL_SCORES  # of the lines
    n_pairs: int = 0

    @property
    def starts(self) -> list[int]:
        """Where each parent's block begins, and where the last one ends."""
        return list(accumulate((block.width for block in self.blocks), initial=1))

    def limited(self, n_cosines: int, scale: int = NORMAL_SCORES) -> "Basis":
        """The additive basis with at most so many cosines for each parent."""
        widths = (width if nominal else min(width, 1 + n_cosines) for nominal, width in self.blocks)
        return Basis(tuple(map(Block, (b.nominal for b in self.blocks), widths)), scale)

    def places(self, limited: "Basis") -> list[int]:
        """Where the units of a `limited` basis with the same lines are among this one's."""
        spans = zip(self.starts, limited.blocks, strict=False)
        return [0, *(start + j for start, block in spans for j in range(block.width))]

    def units(self, causes: Tensor) -> Tensor:
        """The additive units (m, p, n), from the parents' `causes` (m, parents, 3, n)."""
        units = causes.new_empty(len(causes), self.starts[-1], causes.shape[-1])
        units[:, 0], done = 1, 0
        for (nominal, width), alike in groupby(self.blocks):
            count, start = len(list(alike)), self.starts[done]
            own = units[:, start : start + count * width].unflatten(1, (count, width))
            cause, done = causes[:, done : done + count], done + count
            if nominal:
                classes = torch.arange(1, width + 1, device=cause.device)
                own.copy_(cause[:, :, :1] == classes[:, None])
            else:
                own[:, :, 0] = cause[:, :, self.scale]
                if width > 1:
                    cosines(_angles(cause[:, :, NORMAL_SCORES]), width - 1, own[:, :, 1:])
        return units

    def waves(self, causes: Tensor) -> Tensor:
        """Each parent's first cosines or centred indicators, shape (m, parents, N_WAVES, n)."""
        waves = cosines(_angles(causes[:, :, NORMAL_SCORES]), N_WAVES)
        for j, block in enumerate(self.blocks):
            if block.nominal:
                waves[:, j] = (
                    causes[:, j, :1] == torch.arange(N_WAVES, device=causes.device)[:, None]
                )
                waves[:, j] -= 1 / 3
        return waves

    def factors(self, causes: Tensor) -> Tensor:
        """Each parent's line and waves, shape (m, parents, 1 + N_WAVES, n)."""
        numeric = causes.new_tensor([not block.nominal for block in self.blocks])[:, None, None]
        return torch.cat([causes[:, :, MEASURED, None] * numeric, self.waves(causes)], 2)

    def factor_weights(self, weights: Tensor) -> Tensor:
        """From h's weights (..., p), a matrix (..., pairs, f, f) on each pair's `factors`."""
        by_pair = weights[..., self.starts[-1] :].unflatten(-1, (self.n_pairs, -1))
        matrices = weights.new_zeros(*by_pair.shape[:-1], 1 + N_WAVES, 1 + N_WAVES)
        left, right = zip((0, 0), *_PRODUCTS, strict=True)
        matrices[..., left, right] = by_pair
        return matrices

    def products(self, causes: Tensor, pairs: Tensor) -> Tensor:
        """The units (m, p, n) of each member's pairs of parents (m, pairs, 2)."""
        return pair_products(self.factors(causes), pairs)

    def profiles(self, device: torch.device) -> Tensor:
        """Variance profiles, shape (profiles, p), whose positive mixtures are the priors on h.

        The data sets their strengths, so a weak parent or an absent interaction costs little.
        """
        return _profiles(self, device)


def pair_products(factors: Tensor, pairs: Tensor) -> Tensor:
    """`Basis.products`, from the parents' `factors`."""
    n_members, n_parents, _, n_rows = factors.shape
    places = pairs + n_parents * torch.arange(n_members, device=pairs.device)[:, None, None]
    left, right = (
        factors.flatten(0, 1).index_select(0, side.flatten()).unbind(1) for side in places.unbind(2)
    )
    products = factors.new_empty(len(left[0]), 1 + len(_PRODUCTS), n_rows)
    for (i, j), product in zip([(0, 0), *_PRODUCTS], products.unbind(1), strict=True):
        torch.mul(left[i], right[j], out=product)
    return products.unflatten(0, pairs.shape[:2]).flatten(1, 2)


def _angles(scores: Tensor) -> Tensor:
    return (scores / (_SQUASH * math.sqrt(2))).erf_().add_(1).mul_(math.pi / 2)


@cache
def _profiles(basis: Basis, device: torch.device) -> Tensor:
    one = torch.ones(1, 1, dtype=torch.float64, device="cpu")
    blocks = [one]
    for nominal, width in basis.blocks:
        if nominal:
            blocks.append(one.expand(1, width))
            continue
        blocks.append(one)
        if width > 1:
            frequency = torch.arange(1, width, dtype=torch.float64, device="cpu")
            smooth, rough = (-((frequency / 4) ** 2)).exp(), frequency.clamp(min=2) ** -3
            blocks.append(torch.stack([smooth, rough]))
    blocks += [one, one.new_tensor([[(i * j) ** -1.5 for i, j in _PRODUCTS]])] * basis.n_pairs
    return torch.block_diag(*blocks).to(device)
