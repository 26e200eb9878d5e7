"""The fast recipe's CDF flow: a straight line plus Gaussian CDFs at fixed centres.

Any positive weighting of the terms is increasing on the whole real line. Value and slope are both
linear in the weights, which is what makes the likelihood convex.
"""

import math
from functools import cache

import torch
from torch import Tensor

from ..numerics.passes import map_over_rows
from .gaussian import Jacobian

N_TERMS = 16

# The CDFs' centres span the scores of all but the outermost 0.5% of rows.
_REACH = 2.8
# Under a third of a CDF's width. Past the last bin every slope but the line's is near zero.
_BIN_WIDTH, _BINS_EACH_SIDE = 0.12, 33


def flow_terms(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each term's value and slope: (..., n) -> two of (..., N_TERMS, n)."""
    values, slopes = map_over_rows(_flow_terms, scores)
    return values, slopes


def _flow_terms(scores: Tensor) -> tuple[Tensor, Tensor]:
    centres = torch.linspace(-_REACH, _REACH, N_TERMS - 1, dtype=scores.dtype, device=scores.device)
    width = 2 * _REACH / (N_TERMS - 2)
    distance = (scores.unsqueeze(-2) - centres[:, None]).div_(width * math.sqrt(2))
    # Each CDF is centred, and scaled to a peak slope of 1.
    values = distance.erf().mul_(width * math.sqrt(math.pi / 2))
    slopes = distance.square_().neg_().clamp_(min=-60).exp_()
    line = scores.unsqueeze(-2)
    return torch.cat([line, values], -2), torch.cat([torch.ones_like(line), slopes], -2)


def flow_inverse(weights: Tensor, values: Tensor) -> Tensor:
    """The scores (n,) at which the flow with some weights (N_TERMS,) has these values.

    A fine table gives a start, and one Newton step squares its error. Beyond the table the flow is
    a straight line, which that step solves exactly.
    """
    points = torch.linspace(-7, 7, 4001, dtype=weights.dtype, device=weights.device)
    table = weights @ flow_terms(points)[0]

    def invert(values: Tensor) -> list[Tensor]:
        above = torch.searchsorted(table, values.contiguous()).clamp(1, len(table) - 1)
        fraction = (values - table[above - 1]) / (table[above] - table[above - 1])
        scores = points[above - 1].lerp(points[above], fraction.clamp(0, 1))
        reached, slopes = (weights @ part for part in flow_terms(scores))
        return [scores + (values - reached) / slopes]

    return map_over_rows(invert, values)[0]


def flow_jacobian(scores: Tensor, row_weights: Tensor) -> Jacobian:
    """The flow's slopes on a grid, and the weight of the rows (m, n) nearest each point.

    The slopes are smooth, so this stands in for the rows at a cost that does not grow with them.
    """
    nearest = (scores / _BIN_WIDTH).round_().clamp_(-_BINS_EACH_SIDE, _BINS_EACH_SIDE).long()
    counts = scores.new_zeros(len(scores), 2 * _BINS_EACH_SIDE + 1)
    counts.scatter_add_(1, nearest + _BINS_EACH_SIDE, row_weights)
    return Jacobian(grid_slopes(scores.device), counts)


@cache
def grid_slopes(device: torch.device) -> Tensor:
    """The terms' slopes at the points of `flow_jacobian`, shape (1, N_TERMS, points)."""
    steps = torch.arange(-_BINS_EACH_SIDE, _BINS_EACH_SIDE + 1, dtype=torch.float64, device=device)
    return flow_terms(_BIN_WIDTH * steps[None])[1]
