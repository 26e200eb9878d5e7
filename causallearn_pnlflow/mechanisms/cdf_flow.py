"""The fast recipe's CDF flow: a straight line plus Gaussian CDFs at fixed centres.

Any positive weighting of the terms is increasing on the whole real line. Value and slope are both
linear in the weights, which is what makes the likelihood convex.
"""

import math

import torch
from torch import Tensor

from ..numerics.passes import map_over_rows

N_TERMS = 16

_REACH = 2.8
_BIN_WIDTH = 0.12


def gaussian_steps(scores: Tensor, centres: Tensor, width: float) -> tuple[Tensor, Tensor]:
    """Centred Gaussian CDFs with peak slope 1, and their slopes: (..., n) -> (..., centres, n)."""
    distance = (scores.unsqueeze(-2) - centres[:, None]).div_(width * math.sqrt(2))
    return distance.erf().mul_(width * math.sqrt(math.pi / 2)), distance.square().neg_().exp_()


def flow_terms(scores: Tensor) -> tuple[Tensor, Tensor]:
    """Each term's value and slope: (..., n) -> two of (..., N_TERMS, n)."""
    values, slopes = map_over_rows(_flow_terms, scores)
    return values, slopes


def _flow_terms(scores: Tensor) -> tuple[Tensor, Tensor]:
    centres = torch.linspace(-_REACH, _REACH, N_TERMS - 1, dtype=scores.dtype, device=scores.device)
    values, slopes = gaussian_steps(scores, centres, 2 * _REACH / (N_TERMS - 2))
    line = scores.unsqueeze(-2)
    return torch.cat([line, values], -2), torch.cat([torch.ones_like(line), slopes], -2)


def representative_rows(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The middle row (m, bins) of each narrow bin of scores (m, n), and the bins' counts (bins,).

    Each member holds the normal scores of n rows without ties. A smooth function of the scores can
    be summed over these rows, at a cost that does not grow with n.
    """
    n_rows = scores.shape[-1]
    # A normal score gives away its rank, which is quicker than sorting.
    ranks = (n_rows * torch.special.ndtr(scores)).long()
    everyone = torch.arange(n_rows, device=scores.device).expand_as(ranks)
    rows = torch.empty_like(ranks).scatter_(1, ranks, everyone)
    middles, counts = _bins(scores[0, rows[0]])
    return rows[:, middles], counts


def binned_slopes(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The flow's slopes (1, N_TERMS, bins) and counts (bins,) that stand in for any scores (n,)."""
    ordered = scores.sort().values
    middles, counts = _bins(ordered)
    return flow_terms(ordered[None, middles])[1], counts


def _bins(ordered: Tensor) -> tuple[Tensor, Tensor]:
    counts = (ordered / _BIN_WIDTH).round().unique_consecutive(return_counts=True)[1]
    return counts.cumsum(0) - (counts + 1) // 2, counts.to(ordered)
