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


def representative_rows(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The middle row (m, bins) of each narrow bin of scores (m, n), and the bins' counts (bins,).

    Every member must hold the same scores, in its own order. A smooth function of the scores can
    then be summed over these rows, at a cost that does not grow with n.
    """
    ordered, rows = scores.sort()
    counts = (ordered[0] / _BIN_WIDTH).round().unique_consecutive(return_counts=True)[1]
    return rows[:, counts.cumsum(0) - (counts + 1) // 2], counts.to(scores)


def binned_slopes(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The flow's slopes (1, N_TERMS, bins) and counts (bins,) that stand in for rows (n,)."""
    rows, counts = representative_rows(scores[None])
    return flow_terms(scores[rows])[1], counts
