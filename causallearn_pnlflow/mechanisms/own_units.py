"""A column's own units, as a smooth increasing function of its normal scores."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ..inputs.table import Floats
from .cdf_flow import gaussian_steps

_SPACING = 0.25
_CENTRES = np.arange(-18, 19) * _SPACING
# The curve is tabulated this far out, which no normal score of under a billion rows reaches.
_REACH = 6.2
_N_POINTS = 2048


class OwnUnits(NamedTuple):
    """Standardised values, and the log of their slope in the normal scores. Both are (..., n)."""

    values: Tensor
    log_slopes: Tensor


def own_units(values: Floats, scores: Tensor) -> OwnUnits:
    """The CDF flow that follows the column's quantile function.

    Going through the scores gives a model of the raw values a likelihood on the same scale as a
    model of the ranks. The extreme rows are extrapolated, so no outlier among them matters.
    """
    n_rows = len(values)
    levels, counts = np.unique(values, return_counts=True)
    middle_ranks = counts.cumsum() - counts / 2
    margin = 1 + n_rows // 500
    inner = (middle_ranks > margin) & (middle_ranks < n_rows - margin)
    slopes = np.ones_like(_CENTRES)
    if inner.sum() > 1:
        at, levels = ndtri(middle_ranks[inner] / n_rows), levels[inner]
        # Windows widen in the tails, where rows are few.
        reach = np.minimum(_SPACING * np.abs(_CENTRES).clip(1, 2) / 2, np.ptp(at) / 2)
        centres = _CENTRES.clip(at[0] + reach, at[-1] - reach)
        rises = np.interp(centres + reach, at, levels) - np.interp(centres - reach, at, levels)
        slopes = rises / rises.max() / reach + 1e-6
    position = (scores + _REACH) * ((_N_POINTS - 1) / (2 * _REACH))
    below, weights = position.long(), scores.new_tensor(slopes)
    tables = (weights @ table for table in _steps(scores.device))
    smooth, slope = (table[below].lerp(table[below + 1], position - below) for table in tables)
    spread = float(smooth.detach().std())
    return OwnUnits((smooth - smooth.median()) / spread, slope.log() - math.log(spread))


@cache
def _steps(device: torch.device) -> tuple[Tensor, Tensor]:
    points = torch.linspace(-_REACH, _REACH, _N_POINTS, dtype=torch.float64, device=device)
    return gaussian_steps(points, points.new_tensor(_CENTRES), 0.6 * _SPACING)
