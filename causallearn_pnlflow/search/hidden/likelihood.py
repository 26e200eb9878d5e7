"""How well each row fits a full mechanism, at each value that a hidden parent could have."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...mechanisms.columns import Column
from ...mechanisms.parameters import MAX_LOG_SPREAD, Fit, Parameters
from ...numerics.noise_law import Placement, floored
from ...numerics.passes import map_over_rows


def log_likelihoods(
    fit: Fit, effect: Column, parents: Sequence[Column], hidden: Column, points: Tensor
) -> Tensor:
    """Shape (points, n), up to a constant for each row. `points` (3, points) are hidden's causes.

    `parents` are in the fit's order. The bound on the evidence holds for any posterior, so a tied
    row may stand at the noise that was drawn for it, and a point mass speaks only by its logit.
    """
    parameters = fit.parameters
    if parameters.occurrence and effect.parts:
        parameters, effect = parameters.occurrence, effect.parts.occurrence
    place, n_rows = [id(parent) for parent in parents].index(id(hidden)), len(fit.noise)

    def evaluate(causes: Tensor, noise: Tensor, levels: Tensor) -> list[Tensor]:
        h, log_spread = parameters.h_and_log_spread(causes[None])
        hs, log_spreads = _at_points(parameters, causes.float(), place, points.float())
        if effect.kind.categorical:
            classes = levels.clamp(max=len(hs) - 1).expand_as(hs[:1])
            return [hs.log_softmax(0).gather(0, classes)[0]]
        assert parameters.log_density is not None
        table = floored(parameters.log_density, noise.new_tensor(n_rows)).to(hs)
        noises = (noise * log_spread.exp() + h).to(hs).sub(hs).div_(log_spreads.exp())
        return [Placement.of(noises).read(table.expand(len(hs), -1)).sub_(log_spreads)]

    causes = torch.stack([parent.causes for parent in parents])
    return map_over_rows(evaluate, causes, fit.noise, effect.levels)[0]


def _at_points(
    parameters: Parameters, causes: Tensor, place: int, points: Tensor
) -> tuple[Tensor, Tensor]:
    """H and the log spread with one parent at each point in turn, shape (..., points, n).

    Each is its value along the first row, plus its change along the first point, plus what the
    parent's interactions add. So no unit is evaluated on the whole grid.
    """
    n_points = points.shape[1]
    edges = torch.cat([causes[..., :1].expand(-1, -1, n_points), causes], -1)
    edges[place, :, :n_points], edges[place, :, n_points:] = points, points[:, :1]

    def summed(along_edges: Tensor) -> Tensor:
        by_point, by_row = along_edges[..., :n_points], along_edges[..., n_points:]
        return by_point[..., None] + (by_row - by_row[..., :1])[..., None, :]

    h, log_spread = summed(parameters.h_and_log_spread(edges[None])[0]), edges.new_zeros(1, 1)
    if parameters.log_spread is not None:
        # The limits on the spread apply to the sum, and not to its parts.
        units = parameters.spread_basis.units(edges[None])[0]
        log_spread = summed(parameters.log_spread.to(units) @ units)
        log_spread.clamp_(-MAX_LOG_SPREAD, MAX_LOG_SPREAD)
    if not (sides := (parameters.pairs == place).nonzero().tolist()):
        return h, log_spread
    factors = parameters.basis.factors(edges[None])[0]
    matrices = parameters.basis.factor_weights(parameters.weights.to(factors))
    by_point = factors[place, :, :n_points] - factors[place, :, :1]
    for pair, side in sides:
        by_row = factors[int(parameters.pairs[pair, 1 - side]), :, n_points:]
        matrix = matrices[..., pair, :, :]
        h += by_point.T @ (matrix.mT if side else matrix) @ (by_row - by_row[:, :1])
    return h, log_spread
