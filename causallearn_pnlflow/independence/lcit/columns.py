"""One column, prepared for the fast LCIT as a tested or as a conditioning variable."""

import math
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...inputs.kinds import Kind
from ...inputs.table import Codes, Floats
from ...numerics.ranks import level_scores
from .classes import by_frequency

_N_KNOTS = 9
# The span of angles below which a twentieth of the distinct values counts as a pile.
_CROWDED_SPAN = 0.025


@dataclass(frozen=True)
class LcitColumn:
    """A column that is not constant. Each tensor has shape (n,)."""

    scores: Tensor  # normal scores, the same for tied rows, and 0 at gaps
    levels: Tensor  # each row's position among the distinct values, and -1 at gaps
    n_levels: int
    continuous: bool
    nominal: bool  # if so, the values are the classes' numbers, from the commonest

    def on(self, rows: Tensor) -> Self:
        """The same column at some rows."""
        fields = (
            v.index_select(0, rows) if isinstance(v, Tensor) else v for v in vars(self).values()
        )
        return type(self)(*fields)  # type: ignore[arg-type]


@dataclass(frozen=True)
class GivenColumn(LcitColumn):
    """With the further views that a conditioning variable needs.

    Ranks make a rough function of the values, and that roughness is shared by everything that
    depends on them. With little noise it would pass for dependence, so a conditioning variable
    is described by smooth functions of its values instead.
    """

    linear: Tensor  # the values, standardised, with their extremes pulled in
    compressed: Tensor  # the same, with long tails shortened
    angles: Tensor  # in [0, pi], increasing fastest where rows are dense
    intact: Tensor  # False where an extreme was pulled in
    crowded: bool  # whether many distinct values share nearly one angle
    may_be_label: bool = True  # whether each of its values may get a unit of its own


Column = TypeVar("Column", bound=LcitColumn)


def prepare_column(level_of_row: Codes, kind: Kind, device: torch.device) -> LcitColumn:
    """From a column's `Table.levels`."""
    nominal = kind.name == "nominal"
    if nominal:
        level_of_row = by_frequency(level_of_row)
    counts = np.bincount(level_of_row + 1)[1:]
    scores = _standardise(level_scores(counts), counts / counts.sum())
    return LcitColumn(
        scores=torch.as_tensor(np.append(scores, 0)[level_of_row], device=device),
        levels=torch.as_tensor(level_of_row.copy(), device=device),
        n_levels=len(counts),
        continuous=not kind.tied,
        nominal=nominal,
    )


def as_given(column: LcitColumn, values: Floats) -> GivenColumn:
    """For a column without gaps. Its units and its two most extreme rows affect no view."""
    level_of_row, n_rows = column.levels.cpu().numpy(), len(values)
    counts = np.bincount(level_of_row)
    # Each view is worked out at the distinct values, which are in order and need no more sorting.
    levels, shares = np.empty(len(counts)), counts / n_rows
    levels[level_of_row] = values
    inner = levels[int(counts[0] <= 2) : len(levels) - int(counts[-1] <= 2)]
    # A rare level is all the information that a nearly constant column has.
    pulled_in = len(inner) > 2 and not column.nominal
    distinct = inner if pulled_in else np.arange(len(levels), dtype=np.float64)
    clipped = levels.clip(inner[0], inner[-1]) if pulled_in else distinct
    low, centre, high = _quantiles(distinct, np.array([0.1, 0.5, 0.9]))
    linear = (clipped - centre) / (high - low) * 2.56
    compressed = _standardise(np.arcsinh(linear / 3), shares)
    angles = math.pi * _position(compressed)
    spans = np.diff(_quantiles(_distinct(angles), np.arange(21) / 20))

    def at_rows(view: np.ndarray) -> Tensor:
        return torch.as_tensor(view[level_of_row], device=column.levels.device)

    return GivenColumn(
        **vars(replace(column, n_levels=len(distinct))),
        linear=at_rows(_standardise(linear.clip(-12, 12), shares)),
        compressed=at_rows(compressed),
        angles=at_rows(angles),
        intact=at_rows((clipped == levels) | (not pulled_in)),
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
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _quantiles(ordered: Floats, shares: Floats) -> Floats:
    """Numpy's quantile spends most of its time on generality that sorted values do not need."""
    beyond, whole = np.modf(shares * (len(ordered) - 1))
    below = whole.astype(int)
    return ordered[below] + beyond * (ordered.take(below + 1, mode="clip") - ordered[below])


def _standardise(values: Floats, shares: Floats) -> Floats:
    """Each value stands for its share of the rows."""
    centred = values - shares @ values
    return centred / math.sqrt(shares @ centred**2)
