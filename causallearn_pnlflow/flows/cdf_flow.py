"""The fast recipe's CDF flow: a straight line plus Gaussian CDFs at fixed centres.

Any positive weighting of the terms is increasing on the whole real line. Value and slope are both
linear in the weights, which is what makes the likelihood convex.
"""

import math

import torch
from torch import Tensor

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


def binned_slopes(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Slopes (1, N_TERMS, bins) and row counts (bins,) that stand in for the rows (n,).

    A sum of log slopes over these costs the same however many rows there are.
    """
    bins = ((scores - scores.min()) / _BIN_WIDTH).long()
    counts = bins.bincount().to(scores)
    totals = torch.zeros_like(counts).index_add_(0, bins, scores)
    return flow_terms(totals / counts.clamp(min=1))[1][None], counts
