"""The units of h, and the prior on their weights.

    h(parents) = w0 + sum over parents of (line + cosines) + sum over some pairs of products

A parent's line is its value on one of the three scales. Its cosines have rising frequencies in a
squashed normal score, so they level off beyond the data, where the line carries on. A nominal
parent has an indicator for each class but the commonest.
"""

import math
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.linalg import block_diag
from torch import Tensor

from ..numerics.cosines import cosines
from ..numerics.passes import map_over_rows
from ..numerics.ragged import Floats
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
        blocks = (
            b if b.nominal else Block(False, min(b.width, 1 + n_cosines)) for b in self.blocks
        )
        return Basis(tuple(blocks), scale)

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
                    parent_cosines(cause, width - 1, own[:, :, 1:])
        return units

    def waves(self, causes: Tensor) -> Tensor:
        """Each parent's first cosines or centred indicators, shape (m, parents, N_WAVES, n)."""
        waves = parent_cosines(causes, N_WAVES)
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

    def profiles(self) -> Floats:
        """Variance profiles, shape (profiles, p), whose positive mixtures are the priors on h.

        The data sets their strengths, so a weak parent or an absent interaction costs little.
        """
        return _profiles(self)


def stacked_causes(parents: Iterable[Column]) -> Tensor:
    """Their `causes`, shape (1, parents, 3, n)."""
    return torch.stack([parent.causes for parent in parents])[None]


def pair_products(factors: Tensor, pairs: np.ndarray) -> Tensor:
    """The units (p, n) of some pairs (pairs, 2) of parents, from `factors` (parents, f, n)."""
    places = factors.shape[1] * pairs[:, None] + np.array([(0, 0), *_PRODUCTS])
    left, right = torch.as_tensor(places.reshape(-1, 2).T, device=factors.device)
    return map_over_rows(
        lambda rows: [rows.index_select(0, left).mul_(rows.index_select(0, right))],
        factors.flatten(0, 1),
    )[0]


def parent_cosines(causes: Tensor, count: int, out: Tensor | None = None) -> Tensor:
    """From numeric parents' `causes` (m, parents, 3, n), shape (m, parents, count, n)."""
    squashed = (causes[:, :, NORMAL_SCORES] / (_SQUASH * math.sqrt(2))).erf_()
    return cosines(squashed.add_(1.0).mul_(math.pi / 2), count, out)


@cache
def _profiles(basis: Basis) -> Floats:
    blocks: list[ArrayLike] = [1.0]
    for nominal, width in basis.blocks:
        blocks.append(np.ones(width if nominal else 1))
        if width > 1 and not nominal:
            frequency = np.arange(1.0, width)
            blocks.append([np.exp(-((frequency / 4) ** 2)), frequency.clip(min=2) ** -3])
    blocks += [1.0, [(i * j) ** -1.5 for i, j in _PRODUCTS]] * basis.n_pairs
    return block_diag(*blocks)
