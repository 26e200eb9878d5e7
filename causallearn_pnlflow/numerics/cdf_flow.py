"""The fast recipe's CDF flow: a straight line plus Gaussian CDFs at fixed centres.

Any positive weighting of the terms is increasing on the whole real line. Value and slope are both
linear in the weights, which is what makes the likelihood convex.
"""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.interpolate import CubicHermiteSpline
from torch import Tensor

from ..numerics.passes import map_over_rows
from .gaussian import Jacobian
from .sums import group_sums

Floats = NDArray[np.float64]

N_TERMS = 16

# The CDFs' centres span the scores of all but the outermost 0.5% of rows.
_CENTRES = np.linspace(-2.8, 2.8, N_TERMS - 1)
_WIDTH = float(_CENTRES[1] - _CENTRES[0])
# Under a third of a CDF's width. Past the last bin every slope but the line's is near zero.
_BIN_WIDTH, _BINS_EACH_SIDE = 0.12, 33
GRID = _BIN_WIDTH * np.arange(-_BINS_EACH_SIDE, _BINS_EACH_SIDE + 1)
# Between points this close, a line follows the slopes to a few parts in 100,000.
_TABLE_STEP, _TABLE_REACH = 0.008, 5.6


def flow_terms(scores: Tensor) -> Tensor:
    """Each term's value: (..., n) -> (..., N_TERMS, n)."""
    terms = scores.new_empty(*scores.shape[:-1], N_TERMS, scores.shape[-1])
    terms[..., 0, :] = scores
    # Each CDF is centred, and scaled to a peak slope of 1.
    _distances(scores, terms[..., 1:, :]).erf_().mul_(_WIDTH * math.sqrt(math.pi / 2))
    return terms


def term_slopes(scores: Tensor) -> Tensor:
    """Each term's slope, likewise."""
    slopes = scores.new_ones(*scores.shape[:-1], N_TERMS, scores.shape[-1])
    _distances(scores, slopes[..., 1:, :]).square_().neg_().clamp_(min=-60).exp_()
    return slopes


def flow_slopes(weights: Floats, scores: Tensor) -> Tensor:
    """Of flows (m, N_TERMS) at their own scores (m, n), from a fine table."""
    table = torch.as_tensor(weights @ _table_slopes(), device=scores.device)
    places = scores.clamp(-_TABLE_REACH, _TABLE_REACH).add_(_TABLE_REACH).div_(_TABLE_STEP)
    below = places.long().clamp_(max=table.shape[1] - 2)
    return table.gather(1, below).lerp_(table[:, 1:].gather(1, below), places.sub_(below))


def _distances(scores: Tensor, out: Tensor) -> Tensor:
    scale = 1 / (_WIDTH * math.sqrt(2))
    centres = scores.new_tensor(_CENTRES[:, None] * scale)
    return torch.sub(scores.unsqueeze(-2) * scale, centres, out=out)


class Flow:
    """One fitted flow, or one weight alone, between the `ends` of the scores that it has seen.

    No row teaches the slope beyond those, and the terms' own can be near zero there, which would
    send the inverse far away. So the flow carries on with its mean slope over the last unit.
    """

    def __init__(self, weights: Tensor, ends: Floats) -> None:
        self._weights, self._ends = weights, ends
        self._heights, inner = (self._at(points)[0] for points in (ends, ends + np.r_[1, -1]))
        self._slopes = np.abs(self._heights - inner)

    def forward(self, scores: Floats) -> tuple[Floats, Floats]:
        """The value and its log slope."""
        inside = scores.clip(*self._ends)
        (values, slopes), outer = self._at(inside), self._slopes[1 * (scores > inside)]
        return values + (scores - inside) * outer, np.log(np.where(scores == inside, slopes, outer))

    def inverse(self, values: Floats) -> Floats:
        """Back to scores."""
        inside = values.clip(*self._heights)
        return self._spline(inside) + (values - inside) / self._slopes[1 * (values > inside)]

    @cached_property
    def _spline(self) -> Callable[[Floats], Floats]:
        """Cubics through a fine table's values and slopes are exact to about 1e-9."""
        points = np.linspace(self._ends[0], self._ends[1], 801 if len(self._weights) > 1 else 2)
        values, slopes = self._at(points)
        return CubicHermiteSpline(values, points, 1 / slopes)

    def _at(self, scores: Floats) -> tuple[Floats, Floats]:
        if len(self._weights) == 1:
            return float(self._weights) * scores, np.full_like(scores, float(self._weights))
        values, slopes = map_over_rows(
            lambda rows: [self._weights @ of(rows) for of in (flow_terms, term_slopes)],
            torch.tensor(scores, device="cpu"),
        )
        return values.numpy(), slopes.numpy()


def grid_counts(scores: Tensor, row_weights: Tensor) -> Floats:
    """The weight of the rows (m, n) that are nearest each point of the `GRID`: (m, points)."""
    nearest = (scores / _BIN_WIDTH).round_().clamp_(-_BINS_EACH_SIDE, _BINS_EACH_SIDE).long()
    return group_sums(row_weights, nearest + _BINS_EACH_SIDE, len(GRID)).cpu().numpy()


def flow_jacobian(counts: Floats, n_terms: int = N_TERMS) -> Jacobian:
    """Of the flow's first terms, from `grid_counts`. The first of all is a line.

    The slopes are smooth, so this stands in for the rows at a cost that does not grow with them.
    """
    return Jacobian(_grid_slopes()[:n_terms], counts)


@cache
def _grid_slopes() -> Floats:
    return term_slopes(torch.from_numpy(GRID)).numpy()


@cache
def _table_slopes() -> Floats:
    points = np.linspace(-_TABLE_REACH, _TABLE_REACH, round(2 * _TABLE_REACH / _TABLE_STEP) + 1)
    return term_slopes(torch.from_numpy(points)).numpy()
