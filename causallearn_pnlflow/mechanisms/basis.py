"""The units of h, and the prior on their weights.

    h(parents) = w0 + sum over parents of (lines + cosines) + sum over some pairs of products

A parent's lines are its values on the three scales. Its cosines have rising frequencies in a
squashed normal score, so they level off beyond the data, where the lines carry on. A nominal parent
has an indicator for each class but the commonest.
"""

import math
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from ..numerics.cosines import cosines
from .columns import Column
from .scales import MEASURED, SCORES

N_LINES = 3
LINES = {1: [[1e-14, 1, 1e-14]], 0: [[1e-14, 1, 1e-14]]}
N_FACTORS = 3

# The frequencies of the two parents' cosines in each product. Their lines are multiplied too.
_PRODUCTS = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2)]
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
        if column.n_levels == 2:
            return cls(False, N_LINES)
        n_cosines = max(3, min(21, 9 + 18 // n_parents, 160 // n_parents - 1))
        return cls(False, N_LINES + min(n_cosines, 3 * column.n_levels // 2))


class Basis(NamedTuple):
    """The layout of h's units: a constant, a block for each parent, and one for each pair."""

    blocks: tuple[Block, ...]
    n_pairs: int = 0

    @property
    def starts(self) -> list[int]:
        """Where each parent's block begins, and where the last one ends."""
        return list(accumulate((block.width for block in self.blocks), initial=1))

    @property
    def size(self) -> int:
        """The number of units."""
        return self.starts[-1] + self.n_pairs * (1 + len(_PRODUCTS))

    def lines(self, scale: int) -> list[int]:
        """The units of a model that is linear on one scale."""
        chosen = [0]
        for start, (nominal, width) in zip(self.starts, self.blocks, strict=False):
            chosen += range(start, start + width) if nominal else [start + scale]
        return chosen

    def slowest(self, n_cosines: int) -> list[int]:
        """The constant, the indicators, and each parent's score and first cosines."""
        chosen = [0]
        for start, (nominal, width) in zip(self.starts, self.blocks, strict=False):
            waves = range(start + N_LINES, start + min(width, N_LINES + n_cosines))
            chosen += range(start, start + width) if nominal else [start + SCORES, *waves]
        return chosen

    def units(self, causes: Tensor) -> Tensor:
        """The additive units (m, p, n), from the parents' `causes` (m, parents, 3, n)."""
        units = causes.new_empty(len(causes), self.starts[-1], causes.shape[-1])
        units[:, 0] = 1
        for start, block, cause in zip(self.starts, self.blocks, causes.unbind(1), strict=False):
            own = units[:, start : start + block.width]
            if block.nominal:
                own.copy_(cause[:, :1] == torch.arange(1, block.width + 1).to(cause)[:, None])
            else:
                own[:, :N_LINES] = cause
                cosines(_angles(cause[:, SCORES]), block.width - N_LINES, own[:, N_LINES:])
        return units

    def factors(self, causes: Tensor) -> Tensor:
        """What products are made of: (m, parents, 3, n) -> (m, parents, 1 + N_FACTORS, n)."""
        factors = torch.cat(
            [causes[:, :, MEASURED, None], cosines(_angles(causes[:, :, SCORES]), N_FACTORS)], 2
        )
        for j, block in enumerate(self.blocks):
            if block.nominal:
                classes = causes.new_tensor([3, 0, 1, 2])[:, None]
                factors[:, j] = (causes[:, j, :1] == classes) - 0.25
        return factors

    def products(self, causes: Tensor, pairs: Tensor) -> Tensor:
        """The units (m, p, n) of each member's pairs of parents (m, pairs, 2)."""
        factors, members = self.factors(causes), torch.arange(len(causes), device=pairs.device)
        left, right = (factors[members[:, None], pairs[..., side]] for side in (0, 1))
        first, second = (list(side) for side in zip((0, 0), *_PRODUCTS, strict=True))
        return left[:, :, first].mul_(right[:, :, second]).flatten(1, 2)

    def profiles(self, device: torch.device, scale: int = 1) -> Tensor:
        """Variance profiles, shape (profiles, p), whose positive mixtures are the priors on h.

        The data sets their strengths, so a weak parent or an absent interaction costs little.
        """
        return _profiles(self, scale, device)


def _angles(scores: Tensor) -> Tensor:
    return (scores / (_SQUASH * math.sqrt(2))).erf_().add_(1).mul_(math.pi / 2)


@cache
def _profiles(basis: Basis, scale: int, device: torch.device) -> Tensor:
    one = torch.ones(1, 1, dtype=torch.float64)
    blocks = [one]
    for nominal, width in basis.blocks:
        if nominal:
            blocks.append(one.expand(1, width))
            continue
        blocks.append(torch.tensor(LINES[scale]).double())
        if width > N_LINES:
            frequency = torch.arange(1, width - N_LINES + 1).double()
            smooth, rough = (-((frequency / 4) ** 2)).exp(), frequency.clamp(min=2) ** -3
            blocks.append(torch.stack([smooth, rough]))
    blocks += [one, one.new_tensor([[(i * j) ** -1.5 for i, j in _PRODUCTS]])] * basis.n_pairs
    return torch.block_diag(*blocks).to(device)
