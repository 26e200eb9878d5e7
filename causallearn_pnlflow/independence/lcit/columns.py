"""One column, prepared for the fast LCIT both as a tested and as a conditioning variable."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from ...inputs.kinds import Kind
from ...inputs.table import Floats
from .classes import by_frequency

_N_KNOTS = 9
# The span of angles below which a twentieth of the distinct values counts as a pile.
_CROWDED_SPAN = 0.025


class LcitColumn(NamedTuple):
    """Views of a column that is not constant. Each tensor has shape (n,).

    Ranks make a rough function of the values, and that roughness is shared by everything that
    depends on them. With little noise it would pass for dependence, so a conditioning variable
    is described by smooth functions of its values instead.
    """

    scores: Tensor  # normal scores, the same for tied rows
    continuous: bool
    nominal: bool  # if so, the values are the classes' numbers, from the commonest
    linear: Tensor  # the values, standardised, with their extremes pulled in
    compressed: Tensor  # the same, with long tails shortened
    angles: Tensor  # in [0, pi], increasing fastest where rows are dense
    intact: Tensor  # False where an extreme was pulled in
    levels: Tensor  # each row's position among the distinct values
    n_levels: int
    crowded: bool  # whether many distinct values share nearly one angle
    may_be_label: bool = True  # whether, in z, each of its values may get a unit of its own

    def on(self, rows: Tensor) -> "LcitColumn":
        """The same views at some rows."""
        return LcitColumn(*(v.index_select(0, rows) if isinstance(v, Tensor) else v for v in self))  # type: ignore[arg-type]


def prepare_column(
    values: Floats, level_of_row: np.ndarray, kind: Kind, device: torch.device
) -> LcitColumn:
    """Describe a column in ways that its units and its two most extreme rows do not affect."""
    n_rows, nominal = len(values), kind.name == "nominal"
    if kind.categorical:
        values = by_frequency(level_of_row) if nominal else level_of_row.astype(float)
        level_of_row = values.astype(int)
    counts = np.bincount(level_of_row)
    # Each view is worked out at the distinct values, which are in order and need no more sorting.
    levels, shares = np.empty(len(counts)), counts / n_rows
    levels[level_of_row] = values
    middle_ranks = counts.cumsum() - counts / 2

    inner = levels[(middle_ranks > 1) & (middle_ranks < n_rows - 1)]
    # A rare level is all the information that a nearly constant column has.
    pulled_in = len(inner) > 2 and not nominal
    clipped = levels.clip(inner[0], inner[-1]) if pulled_in else np.arange(len(levels))
    distinct = _distinct(clipped.astype(float))
    low, centre, high = _quantiles(distinct, np.array([0.1, 0.5, 0.9]))
    linear = (clipped - centre) / (high - low) * 2.56
    compressed = _standardise(np.arcsinh(linear / 3), shares)
    views = np.stack(
        [
            _standardise(ndtri(middle_ranks / n_rows), shares),
            _standardise(linear.clip(-12, 12), shares),
            compressed,
            math.pi * _position(compressed),
        ]
    )
    spans = np.diff(_quantiles(_distinct(views[3]), np.arange(21) / 20))
    intact = (clipped == levels) | (not pulled_in)
    tensors = torch.as_tensor(views.take(level_of_row, 1), device=device)
    return LcitColumn(
        scores=tensors[0],
        continuous=not kind.tied,
        nominal=nominal,
        linear=tensors[1],
        compressed=tensors[2],
        angles=tensors[3],
        intact=torch.as_tensor(intact[level_of_row], device=device),
        levels=torch.as_tensor(level_of_row, device=device),
        n_levels=len(distinct),
        crowded=bool(len(distinct) >= 100 and spans.min() < _CROWDED_SPAN),
    )


def spreads(values: Tensor) -> Tensor:
    """Standard deviations (..., 1) of variables (..., n). torch's own are slow along an axis."""
    centred = values - values.mean(-1, keepdim=True)
    return torch.linalg.vector_norm(centred, dim=-1, keepdim=True) / math.sqrt(values.shape[-1] - 1)


def _position(ordered: Floats) -> Floats:
    """Halfway between a smoothed distribution function and a straight line, in [0, 1]."""
    knots = _quantiles(_distinct(ordered), (np.arange(_N_KNOTS) + 0.5) / _N_KNOTS)
    distances = ordered - knots[:, None]
    distances *= math.sqrt(0.5) / np.gradient(knots)[:, None]
    # The Gaussian CDF, up to a constant. torch's erf is vectorised and scipy's is not.
    distribution = torch.from_numpy(distances).erf_().numpy().sum(0) / (2 * _N_KNOTS)
    position = distribution + 0.7 / (ordered[-1] - ordered[0]) * ordered
    return (position - position[0]) / (position[-1] - position[0])


def _distinct(ordered: Floats) -> Floats:
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    """Numpy's quantile spends most of its time on generality that sorted values do not need."""
    return np.interp(shares * (len(ordered) - 1), np.arange(float(len(ordered))), ordered)


def _standardise(values: Floats, shares: Floats) -> Floats:
    """Each value stands for its share of the rows."""
    centred = values - shares @ values
    return centred / math.sqrt(shares @ centred**2)
