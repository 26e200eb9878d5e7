"""Functions of a conditioning set, from which each variable's regression picks what it needs."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from ...numerics.cosines import cosines
from .classes import indicators
from .columns import GivenColumn

# Cosines for each column and for all together, at 1,000 rows.
_COARSE, _FINE = (22, 150), (48, 220)
_MAX_PRODUCT_COLUMNS = 16
_MAX_LABELS = 32


class Units(NamedTuple):
    """Functions evaluated at the rows, and the variance profiles of the prior on their weights."""

    values: Tensor  # (p, n)
    profiles: Tensor  # (s, p)
    n_classes: int = 0  # how many leading units mark the classes of nominal columns


def join(blocks: Sequence[Units]) -> Units:
    """Several blocks as one, each keeping its own profiles. Those of classes come first."""
    values, profiles, n_classes = zip(*blocks, strict=True)
    return Units(torch.cat(values), torch.block_diag(*profiles), sum(n_classes))


def alike(values: Tensor) -> Units:
    """Units (p, n) whose weights share one prior variance."""
    return Units(values, torch.ones_like(values[None, :, 0]))


def score_angles(standardised: Tensor) -> Tensor:
    """Angles in [0, pi] for values that are roughly normal."""
    return math.pi * torch.special.ndtr(standardised / 1.6)


def curves(lines: Tensor, angles: Tensor, count: int, after: Sequence[Units] = ()) -> Units:
    """For each variable (k, n): a line, a parabola, and cosines with two rates of decay.

    Curves are most of a dictionary, so they are written in place `after` any other blocks.
    """
    start = sum(len(block.values) for block in after)
    values = angles.new_empty(start + len(angles) * (count + 2), angles.shape[1])
    if after:
        torch.cat([block.values for block in after], out=values[:start])
    own = values[start:].view(len(angles), count + 2, -1)
    own[:, 0], own[:, 1] = lines, lines.square() / 2
    cosines(angles, count, own[:, 2:])
    profiles = [block.profiles for block in after]
    profiles += [_curve_profiles(count, angles.device)] * len(angles)
    return Units(values, torch.block_diag(*profiles), sum(block.n_classes for block in after))


def curve_of_scores(standardised: Tensor, count: int) -> Units:
    """`curves` for one variable (n,) that is roughly normal."""
    return curves(standardised[None], score_angles(standardised)[None], count)


@cache
def _curve_profiles(count: int, device: torch.device) -> Tensor:
    frequency = torch.arange(-1, count + 1, dtype=torch.float64, device=device)
    waves = (frequency > 0) * frequency.clamp(min=2) ** -3
    smooth = (frequency >= 0) * (-((frequency / 4) ** 2)).exp()
    return torch.stack([(frequency < 0).to(frequency), smooth, waves])


def surface(lines: Tensor, angles: Tensor, count: int) -> Units:
    """Products of some variables' lines (k, n) and slow cosines, `count` factors for each."""
    values, orders = torch.ones_like(lines[:1]), lines.new_ones(1)
    for line, own_angles in zip(lines, angles, strict=True):
        factors = torch.cat([line[None], cosines(own_angles, count - 1)])
        values = (values[:, None] * factors).flatten(0, 1)
        own = torch.arange(count, device=orders.device).to(orders).clamp(min=1)
        orders = torch.outer(orders, own).flatten()
    first = torch.arange(len(orders), device=orders.device) == 0
    return Units(values, torch.stack([first.to(orders), orders**-2]))


def views(columns: Sequence[GivenColumn]) -> tuple[Tensor, Tensor]:
    """The lines and the angles of some columns, each (k, n)."""
    return torch.stack([c.linear for c in columns]), torch.stack([c.angles for c in columns])


def _count(column: GivenColumn, count: int) -> int:
    """A label, such as a domain's, may act arbitrarily and needs a unit for every level."""
    if not column.continuous and column.n_levels <= _MAX_LABELS:
        return math.ceil(1.5 * column.n_levels)
    return max(count, 3)


def base_dictionary(given: Sequence[GivenColumn], *, fine: bool = False) -> Units:
    """The classes, a constant, a curve for each ordered column, and products of two columns."""
    n_rows = len(given[0].linear)
    growth = max(1, n_rows / 1000) ** 0.15
    # More rows call for finer curves. They also show more surely where a residual lacks detail,
    # so the first fit can start coarser.
    each, most = (_FINE[0] * growth, _FINE[1]) if fine else (_COARSE[0] / growth, _COARSE[1])
    budget = min(most * growth, n_rows / 2.5)
    count = int(min(each, budget / len(given)))
    classes = [indicators(c.levels).to(c.linear) for c in given if c.nominal]
    blocks = [alike(marks)._replace(n_classes=len(marks)) for marks in classes]
    blocks.append(alike(torch.ones_like(given[0].linear)[None]))
    ordered = [c for c in given if not c.nominal]
    # A point mass, such as "none", may act quite unlike the values next to it.
    blocks += [
        alike((c.levels == c.levels.bincount().argmax()).to(c.linear)[None])
        for c in ordered
        if not c.continuous and c.n_levels > 2
    ]
    # Where values pile up at a bound, only their ranks tell them apart.
    blocks += [curve_of_scores(c.scores, max(count, 3)) for c in ordered if c.crowded]
    if 1 < len(given) <= _MAX_PRODUCT_COLUMNS and math.comb(len(given), 2) < budget:
        products = torch.stack([a.linear * b.linear for a, b in combinations(given, 2)])
        blocks.append(Units(products, torch.ones_like(products[None, :, 0]) / len(products)))
    for own in sorted({_count(c, count) for c in ordered}):
        blocks = [curves(*views([c for c in ordered if _count(c, count) == own]), own, blocks)]
    return blocks[0] if ordered else join(blocks)
