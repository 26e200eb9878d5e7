"""The fast recipe's CDF flow: a straight line plus Gaussian CDFs at fixed centres.

Any positive weighting of the terms is increasing on the whole real line. Value and slope are both
linear in the weights, which is what makes the likelihood convex.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor

from .ranks import score_grid

N_TERMS = 16

_REACH = 2.8
_BIN_WIDTH = 0.12


def gaussian_steps(scores: Tensor, centres: Tensor, width: float) -> tuple[Tensor, Tensor]:
    """Centred Gaussian CDFs with peak slope 1, and their slopes: (..., n) -> (..., centres, n)."""
    distance = (scores.unsqueeze(-2) - centres[:, None]) / (width * math.sqrt(2))
    return width * math.sqrt(math.pi / 2) * distance.erf(), (-distance.square()).exp()


def flow_terms(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each term's value and slope: (..., n) -> two of (..., N_TERMS, n)."""
    centres = torch.linspace(-_REACH, _REACH, N_TERMS - 1, dtype=scores.dtype, device=scores.device)
    values, slopes = gaussian_steps(scores, centres, 2 * _REACH / (N_TERMS - 2))
    line = scores.unsqueeze(-2)
    return torch.cat([line, values], -2), torch.cat([torch.ones_like(line), slopes], -2)


@lru_cache(maxsize=8)
def binned_slopes(n_rows: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Slopes (1, N_TERMS, bins) and row counts (bins,) that stand in for any column's rows.

    Every column has the same normal scores, so a sum of log slopes needs no pass over the data.
    """
    grid = score_grid(n_rows, device)
    bins, counts = (grid / _BIN_WIDTH).round().unique_consecutive(return_counts=True)
    totals = grid.cumsum(0)[counts.cumsum(0) - 1].diff(prepend=bins.new_zeros(1))
    return flow_terms(totals / counts)[1][None], counts.to(grid.dtype)
