"""How well each row fits a full mechanism, at each value that a hidden parent could have."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...mechanisms.columns import Column
from ...mechanisms.stack import Fit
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
        hs, log_spreads = (own.unflatten(-1, (points.shape[1], -1)) for own in at_points(causes))
        if effect.kind.categorical:
            classes = levels.clamp(max=len(hs) - 1).expand_as(hs[:1])
            return [hs.log_softmax(0).gather(0, classes)[0]]
        assert parameters.log_density is not None
        table = floored(parameters.log_density, noise.new_tensor(n_rows)).expand(len(hs), -1)
        noises = (noise * log_spread.exp() + h - hs) / log_spreads.exp()
        return [Placement.of(noises).read(table) - log_spreads]

    def at_points(causes: Tensor) -> Sequence[Tensor]:
        """H and the log spread with the hidden parent at each point in turn: (..., points * n)."""
        grid = causes[:, :, None].repeat(1, 1, points.shape[1], 1)
        grid[place] = points[..., None]
        if (parameters.pairs == place).any():
            return parameters.h_and_log_spread(grid.flatten(2)[None])
        # In an additive fit, the hidden parent moves every row by the same amounts.
        by_point = parameters.h_and_log_spread(grid[None, ..., 0])
        by_row = parameters.h_and_log_spread(grid[None, :, :, 0])
        return [
            (a[..., None] + (b - b[..., :1])[..., None, :]).flatten(-2)
            for a, b in zip(by_point, by_row, strict=True)
        ]

    causes = torch.stack([parent.causes for parent in parents])
    return map_over_rows(evaluate, causes, fit.noise, effect.levels)[0]
