"""The fixed hidden layer of h, and the prior on its output weights.

A parent's units are its normal score and cosines of rising frequency. Products of the slowest
cosines of two parents let them interact.
"""

import math
from functools import cache
from itertools import combinations

import torch
from torch import Tensor

from ..numerics.passes import map_over_rows

_INTERACTION_ORDERS = [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2)]
_MAX_INTERACTING_PARENTS = 6
_MAX_ADDITIVE_UNITS = 160
_SQUASH = 1.3


def column_units(scores: Tensor, n_units: int) -> Tensor:
    """The units of single columns: (..., n) -> (..., n_units, n)."""
    frequencies = torch.arange(n_units, dtype=scores.dtype, device=scores.device)
    angles = math.pi * torch.special.ndtr(scores / _SQUASH)
    units = (angles.unsqueeze(-2) * frequencies[:, None]).cos_()
    units[..., 0, :] = scores
    return units


def hidden_layer(parents: Tensor) -> tuple[Tensor, Tensor]:
    """The units (m, p, n) and prior shapes (s, p) of h, for parents' scores (m, parents, n)."""
    n_parents = parents.shape[1]
    n_units = max(4, min(22, 10 + 18 // n_parents, _MAX_ADDITIVE_UNITS // n_parents))
    interactions = 1 < n_parents <= _MAX_INTERACTING_PARENTS
    (units,) = map_over_rows(lambda rows: [_units(rows, n_units, interactions)], parents)
    return units, prior_shapes(n_parents, n_units, interactions, parents.device)


def _units(parents: Tensor, n_units: int, interactions: bool) -> Tensor:
    units = column_units(parents, n_units)
    blocks = [torch.ones_like(parents[:, :1]), units.flatten(1, 2)]
    if interactions:
        left, right = (units[:, :, list(side)] for side in zip(*_INTERACTION_ORDERS, strict=True))
        blocks += [left[:, i] * right[:, j] for i, j in combinations(range(parents.shape[1]), 2)]
    return torch.cat(blocks, 1)


@cache
def prior_shapes(n_parents: int, n_units: int, interactions: bool, device: torch.device) -> Tensor:
    """Variance profiles, shape (shapes, p), whose positive mixtures are the priors on h.

    Each parent has a linear, a smooth and a rough profile, and each pair of parents has one. The
    data sets their strengths, so a weak parent or an absent interaction costs little evidence.
    """
    frequency = torch.arange(n_units, dtype=torch.float64)
    linear = (frequency == 0).double()
    smooth = (1 - linear) * (-((frequency / 4) ** 2)).exp()
    rough = (1 - linear) * frequency.clamp(min=2) ** -3.0
    blocks = [linear.new_ones(1, 1), *[torch.stack([linear, smooth, rough])] * n_parents]
    if interactions:
        pair = linear.new_tensor([[(i * j) ** -1.5 for i, j in _INTERACTION_ORDERS]])
        blocks += [pair] * math.comb(n_parents, 2)
    return torch.block_diag(*blocks).to(device)
